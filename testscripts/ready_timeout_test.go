package testscripts

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"leaderexec/testscripts/rig"
)

// A job that takes the Lease and does not serve must give it back.

const neverReady = " --ready-cmd=false"

func TestAReleaseThatNeverServesCostsOneOutage(t *testing.T) {
	long(t) // It waits for the default timeout.
	eachCase(t, map[string]string{"never ready": neverReady, "never healthy": " --health-cmd=false"}, func(s *scene, check string) {
		s.startProvenRevision(longLease, "")
		bad := s.leader("bad", longLease+" --revision=bad"+listening+check, "")
		s.await("the old release leads", func() bool { return strings.HasPrefix(s.startOrder(), "old1 bad old") })
		s.wantError(bad.log(), "--ready-timeout 30s", "leaderexec forget job bad")
		bad.awaitStatus("/readyz", http.StatusServiceUnavailable, "never passed its checks")
	})
}

func TestARevisionThatNeverPassedItsChecksGetsOneTrial(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		s.startProvenRevision(longLease, store)
		flags := longLease + store + " --revision=bad --ready-timeout=1" + neverReady + listening
		s.leader("bad1", flags, "")
		s.await("the old release leads", func() bool { return strings.HasPrefix(s.startOrder(), "old1 bad1 old") })
		second := s.standby("bad2", flags, "")
		second.awaitStatus("/readyz", http.StatusServiceUnavailable, "never passed its checks", "--ready-timeout", "leaderexec forget job bad")
		s.awaitRevision(store, "revision:bad,state:failed,failures:1")
		second.neverStarted()
		s.runLine(0, "forget job bad"+store)
		second.awaitJob()
	})
}

func TestAnUnreadyTrialRunsUntilAnotherRevisionWaits(t *testing.T) {
	s := newScene(t)
	flags := longLease + " --revision=bad --ready-timeout=0.1" + neverReady
	bad := s.leader("bad", flags, "")
	s.standby("twin", flags, "").awaitLog("place 1")
	bad.stillLeads(4)
	s.leader("fix", longLease+" --revision=fix", "")
}

func TestStepDownFailsATrialThatIsNotServing(t *testing.T) {
	s := newScene(t)
	s.startProvenRevision(longLease, "")
	s.leader("bad", longLease+" --revision=bad"+neverReady, "")
	s.runLine(0, "step-down job")
	s.wantIn(s.revisions(""), "revision:bad,state:failed,failures:1")
	s.standby("again", longLease+" --revision=bad"+neverReady, "").awaitLog("never passed its checks")
}

func TestAFailedRevisionGivesWayAsSoonAsAGoodOneWaits(t *testing.T) {
	s := newScene(t)
	old := s.leader("old", longLease+" --revision=old"+quickProof, "")
	s.awaitRevision("", "revision:old,state:proven")
	flags := longLease + " --revision=bad --ready-timeout=1h" + neverReady
	s.leader("bad", flags, "")
	s.runLine(0, "step-down job")
	old.awaitTerm(2)
	rerun := s.standby("again", flags, "")
	old.Signal(syscall.SIGTERM)
	rerun.awaitJob()
	s.leader("replacement", longLease+" --revision=old", "")
}

func TestAWarmJobsReadyTimeoutCountsFromItsActivation(t *testing.T) {
	slow(t)
	s := newScene(t)
	other := s.leader("other", longLease+" --revision=other"+noProof, "") // Nobody asks a trial to yield.
	s.standby("plain", longLease, "")
	next := s.standby("next", warm+" --revision=next --ready-timeout=5"+neverReady, "")
	other.stillLeads(12)
	other.Signal(syscall.SIGTERM)
	next.awaitJob()
	s.await("the standby leads", func() bool { return s.startOrder() == "other next plain" })
	// The job records its start a moment after it is activated.
	if lasted := s.Entries(rig.Signal, "next")[0].At.Sub(next.awaitJob().At); lasted < 2*time.Second {
		s.Fatalf("the trial lasted only %v", lasted)
	}
}

func TestAPriorityThatIsNeverReadyGivesWay(t *testing.T) {
	s := newScene(t)
	low := s.leader("low", longLease+" --priority=1 --rejoin", "")
	high := s.leader("high", longLease+" --priority=2 --ready-timeout=1"+neverReady, "")
	high.awaitExit(75)
	low.awaitTerm(2)
}
