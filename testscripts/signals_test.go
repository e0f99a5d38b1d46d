package testscripts

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"leaderexec/testscripts/rig"
)

func TestEachSignalReachesTheJobOnce(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --kill-after=300", "-deaf")
	var want []string
	for i, sig := range []syscall.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM,
		syscall.SIGTERM, syscall.SIGWINCH, syscall.SIGTTIN, syscall.SIGCONT, 40,
	} {
		// To the process and to its group in turn.
		s.check(syscall.Kill(a.PID()*(1-i%2*2), sig))
		a.awaitSignal(sig)
		want = append(want, strconv.Itoa(int(sig)))
	}
	if s.awaitRenewals("job", 1); !slices.Equal(a.signals(), want) {
		s.Fatalf("got %v, want %v", a.signals(), want)
	}
}

func TestASignalEndsAStandby(t *testing.T) {
	s := newScene(t)
	s.leader("a", longLease, "")
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT} {
		// env undoes any ignoring by whatever runs the tests.
		b := s.launch("b"+sig.String(), s.command(append([]string{"env", "--default-signal"}, s.witnessCommand("b", longLease, "")...)...))
		b.awaitLog("held by a")
		b.Signal(syscall.SIGUSR1) // Meant for a job, so it is dropped.
		b.Signal(sig)
		b.awaitExit(128 + int(sig))
	}
	if len(s.Entries(rig.Start)) != 1 {
		s.Fatal("a standby started its job")
	}
}

func TestTermReachesAStoppedJob(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease, "-exit=4")
	a.Signal(syscall.SIGTSTP)
	s.await("the job is stopped", func() bool { return rig.Stat(a.awaitJob().PID).State == 'T' })
	a.Signal(syscall.SIGTERM)
	a.awaitExit(4)
}

func TestSignalsThatGoCannotCatchDoNotKill(t *testing.T) {
	s := newScene(t)
	a := s.launch("a", s.command(slices.Concat([]string{staticBinary.get()}, s.witnessCommand("a", longLease, "")[1:])...))
	a.awaitJob()
	for _, sig := range []syscall.Signal{32, 33, 34} {
		s.check(syscall.Kill(a.guard(), sig))
		a.Signal(sig)
		a.stillLeads(1)
	}
	s.wantIn(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", a.awaitJob().PID)))), "SigIgn:\t00000000000")
}

// A plain shell that waits for its child would pass nothing on, but timeout signals its whole group.
func TestASignalToTheGroupReachesTheJobsGroup(t *testing.T) {
	s := newScene(t)
	a := s.launch("a", s.command("timeout", "600", "leaderexec", "--lease=job", "--", "sh", "-c", `trap : TERM; witness "$0" a; echo ended`, s.dir))
	a.awaitJob()
	s.awaitRenewals("job", 1)
	a.Signal(syscall.SIGALRM)
	a.awaitLog("ended")
	a.awaitExit(124)
	s.wantNotIn(a.log(), "left behind")
}

func TestASimpleLineIsTheCommandItself(t *testing.T) {
	s := newScene(t)
	a := s.launch("a", s.command("leaderexec", "--lease=job", "-c", "witness -deaf . a >out 2>&1"))
	a.awaitJob()
	a.Signal(syscall.SIGUSR1)
	a.awaitSignal(syscall.SIGUSR1)

	s.wantError(s.run(127, "leaderexec", "--lease=other", "--once=k", "--rerun-if=never", "-c", "./missing >out"), "the file is missing")
	s.wantIn(s.run(0, "leaderexec", "--lease=other", "--once=k", "--rerun-if=never", "-c", "echo it ran"), "it ran")
}
