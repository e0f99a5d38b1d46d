package testscripts

import (
	"syscall"
	"testing"
)

func TestRejoinAfterALostTerm(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	a := s.leader("a", shortLease+via+" --rejoin", stubbornJob)
	relay.Cut()
	a.awaitLog("standing by again")
	relay.Restore()
	a.awaitTerm(2)
}

func TestRejoinBacksOffWhenFailuresRepeat(t *testing.T) {
	s := newScene(t)
	a := s.start("a", "--lease-duration=3 --rejoin --on-started=false", "")
	a.awaitLog("others go first for 3s")
	a.awaitLog("others go first for 6s")
	a.Signal(syscall.SIGTERM)
	a.awaitExit(143)
}

func TestBackingOffDoesNotHideASettledKey(t *testing.T) {
	s := newScene(t)
	a := s.start("a", longLease+" --once=key --rejoin --on-started=false", "")
	a.awaitLog("others go first for 5m")
	s.start("b", "--once=key", "-for=0").awaitExit(0)
	a.awaitExit(0)
}
