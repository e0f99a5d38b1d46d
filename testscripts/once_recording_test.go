package testscripts

import (
	"syscall"
	"testing"

	"leaderexec/testscripts/cluster"
)

// finishDuringOutage has a's run of v1 succeed just after the server has gone, and waits until its Lease has expired.
func (s *scene) finishDuringOutage() (*candidate, *cluster.Relay) {
	relay, via := s.relay()
	a := s.leader("a", shortLease+via+" --once=v1", "")
	relay.Cut()
	s.check(syscall.Kill(a.awaitJob().PID, syscall.SIGTERM))
	a.awaitLog("was not released")
	return a, relay
}

func TestAnOutcomeIsRecordedWhenTheServerReturns(t *testing.T) {
	slow(t)
	eachCase(t, map[string]bool{"nobody came": false, "another key is running": true}, func(s *scene, taken bool) {
		a, relay := s.finishDuringOutage()
		var other *candidate
		if taken {
			other = s.leader("other", longLease+" --once=v2", "")
		}
		relay.Restore()
		a.awaitExit(0)
		s.wantNotIn(a.log(), "error")
		b := s.start("b", "--once=v1", "-for=0")
		b.awaitExit(0)
		if b.neverStarted(); taken {
			other.stillLeads(2)
		}
	})
}

func TestAnOutcomeIsNotRecordedOverALaterRun(t *testing.T) {
	slow(t)
	s := newScene(t)
	a, relay := s.finishDuringOutage()
	s.start("b", "--once=v1", "-for=0 -exit=3").awaitExit(3)
	relay.Restore()
	a.awaitExit(0)
	s.wantError(a.log(), `"v1" succeeded, but that could not be recorded`, "a later run")
	s.wantIn(s.run(0, "leaderexec", "status", "job"), "failed")
}

// This is the longest test. As a subtest it would start only after all top-level tests have started.
func TestAnOutcomeThatIsNeverRecordedIsAnError(t *testing.T) {
	long(t)
	s := newScene(t)
	a, _ := s.finishDuringOutage()
	a.awaitLog("trying for 2m0s more")
	s.leader("clock", "--lease=clock --retry-period=1", "")
	s.awaitRenewals("clock", 80) // So that the rest of that time is within waitTimeout.
	a.wantOutcomeNotRecorded()
}

func TestTermEndsTheAttemptToRecordAnOutcome(t *testing.T) {
	long(t)
	s := newScene(t)
	a, _ := s.finishDuringOutage()
	a.awaitLog("trying for 2m0s more")
	a.Signal(syscall.SIGTERM)
	a.wantOutcomeNotRecorded()
}

func (c *candidate) wantOutcomeNotRecorded() {
	c.scene.Helper()
	c.awaitExit(0)
	c.scene.wantError(c.log(), `"v1" succeeded, but that could not be recorded`)
}
