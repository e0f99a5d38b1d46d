package testscripts

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// An image's own stop signal has the same meaning as SIGTERM.

func TestTheStopSignalInterruptsARun(t *testing.T) {
	s := newScene(t)
	a := s.launch("a", s.command(s.wrapperCommand("a", "--stop-signal=QUIT --once=v1", "sh", "-c", `trap 'exit 0' QUIT; echo ready; while :; do sleep 0.1; done`)...))
	a.awaitLog("ready")
	a.Signal(syscall.SIGQUIT)
	a.awaitExit(75)
	s.wantIn(s.run(0, "leaderexec", "status", "job"), "interrupted")
}

func TestTheStopSignalEndsAStandby(t *testing.T) {
	eachCase(t, map[string]syscall.Signal{"WINCH": syscall.SIGWINCH, "USR1": syscall.SIGUSR1, "37": 37}, func(s *scene, sig syscall.Signal) {
		a := s.leader("a", longLease, "")
		b := s.standby("b", fmt.Sprintf("%s --stop-signal=%d", longLease, sig), "")
		b.Signal(sig)
		a.Signal(syscall.SIGTERM)
		b.awaitExit(128 + int(sig))
		b.neverStarted()
	})
}

func TestTheStopSignalStartsADrain(t *testing.T) {
	s := newScene(t)
	s.write("healthy", "")
	a := s.leader("a", longLease+" --stop-signal=QUIT --kill-after=3 --grace=300 --rejoin --health-interval=0.5 --health-retries=2 --health-start-period=0",
		"-deaf", "--health-cmd=test -e healthy")
	a.Signal(syscall.SIGQUIT)
	a.awaitSignal(syscall.SIGQUIT)
	s.check(os.Remove(s.path("healthy")))
	a.awaitExit(137)
	if s.wantNotIn(a.log(), "so the term ends", "standing by again"); !slices.Equal(a.signals(), []string{"3"}) {
		s.Fatalf("the job got %v, want one QUIT", a.signals())
	}
}

func TestAsPID1AStandbyWarnsOfADroppedSignal(t *testing.T) {
	s := newScene(t)
	s.leader("a", longLease, "")
	b := s.launch("b", s.command(append(asInit, s.witnessCommand("b", longLease, "")...)...))
	b.awaitLog("held by a")
	for _, sig := range []syscall.Signal{syscall.SIGWINCH, syscall.SIGUSR1} {
		s.check(syscall.Kill(b.supervisor(), sig))
		b.awaitLog("give --stop-signal SIGWINCH")
	}
	s.check(syscall.Kill(b.supervisor(), syscall.SIGTERM))
	if b.awaitExit(143); strings.Count(b.log(), "warning") != 1 {
		s.Fatal("want one warning")
	}
}
