package testscripts

import (
	"strings"
	"syscall"
	"testing"

	"leaderexec/testscripts/rig"
)

func TestStepDownAndRejoin(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		stepDown := append(strings.Fields("leaderexec step-down job"), strings.Fields(store)...)
		a := s.leader("a", shortLease+store+" --rejoin", "-drain=300ms", reportStop)
		b := s.standby("b", shortLease+store, "")
		if s.run(0, stepDown...); len(s.Entries(rig.End, "a")) != 1 {
			s.Fatal("step-down returned before the term was over")
		}
		b.awaitJob()
		s.run(0, stepDown...)
		b.awaitExit(75)
		// It had to let others go first for a lease duration.
		if pause := a.awaitTerm(2).At.Sub(s.Entries(rig.End, "a")[0].At); pause.Seconds() < 6 {
			s.Fatalf("it came back after %v", pause)
		}
		a.Signal(syscall.SIGTERM)
		if a.awaitExit(0); s.read("stopped") != "step-down 75 true\nsignal 0 true\n" {
			s.Fatalf("the hook got %q", s.read("stopped"))
		}
	})
}

func TestStepDownGivesUpAsBusy(t *testing.T) {
	s := newScene(t)
	s.leader("a", longLease+" --grace=300", "-deaf")
	s.wantIn(s.run(123, "leaderexec", "step-down", "job", "--wait=1"), "held by a")
}

func TestStepDownSaysWhoAskedAndWhoLeft(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --rejoin", "")
	s.standby("b", longLease, "")
	s.wantIn(s.runLine(0, "step-down job", "--message=draining \x1b[31m"), `the term of a on Lease "job" is over`)
	a.awaitLog("asked to step down by ")
	s.wantIn(s.runLine(0, "status job -o json"), `"stepDown": {`, `"message": "draining `)
	s.await("status says why a is not next", func() bool {
		return strings.Contains(s.runLine(0, "status job -o wide"), "letting others go first after its last term")
	})
	s.wantNotIn(s.runLine(0, "status job -o wide")+a.log(), "\x1b")
	a.Signal(syscall.SIGTERM)
	a.awaitExit(143)
	s.wantNotIn(s.runLine(0, "status job -o wide"), "letting others go first")
}
