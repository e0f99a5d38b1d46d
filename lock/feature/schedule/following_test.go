package schedule

import (
	"testing"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

// holdAndRideOut makes another candidate hold the Lease for something other than a tick.
func (f *fixture) holdAndRideOut(now string) {
	term := f.hold(now)
	term.RideOut(lease.TimingFor(lease.DefaultDuration))
	lease.TermAnnotation.Write(f.record.Annotations, term)
}

func TestACandidateFollowsAHolderThatRidesOut(t *testing.T) {
	for _, tt := range []struct {
		name, now string
		prepare   func(*fixture)
	}{
		{name: "no tick is due", now: "11h45m", prepare: func(*fixture) {}},
		{name: "the tick is settled", now: "12h", prepare: func(f *fixture) { f.addRun("12h", ownJob, succeeded) }},
		{name: "the Lease is paused", now: "12h", prepare: func(f *fixture) { f.addPause("11h50m", "12h10m") }},
	} {
		f := newFixture("11h30m", Options{})
		tt.prepare(f)
		f.holdAndRideOut(tt.now)
		f.attempt(tt.now)
		f.record.Spec.Renewed = lease.StampOf(at(tt.now + "2s"))
		advice := f.attempt(tt.now + "2s")
		follows := advice.GiveUp == nil && advice.Eligibility.Level == election.Ineligible && advice.FreeIfExpired
		if !follows || !ShouldFollow(f.record) {
			t.Errorf("%s: during the term, the advice is %+v", tt.name, advice)
		}

		lease.CloseAndRelease(f.record, succeeded, at(tt.now+"3s"), runs.Recorder{}.Closing)
		lease.Vacate(&f.record, at(tt.now+"3s"))
		if f.attempt(tt.now+"3s").GiveUp == nil || ShouldFollow(f.record) {
			t.Errorf("%s: it still follows after the release", tt.name)
		}
	}
}

func TestAnOrdinaryHolderIsNotFollowed(t *testing.T) {
	f := newFixture("11h30m", Options{})
	f.hold("11h45m")
	if f.attempt("11h45m").GiveUp == nil || ShouldFollow(f.record) {
		t.Error("it follows")
	}
}

func TestAFollowerCompetesForTheNextTick(t *testing.T) {
	f := newFixture("11h30m", Options{})
	f.holdAndRideOut("11h59m59s")
	f.attempt("11h59m59s")
	if advice := f.attempt("12h"); advice.GiveUp != nil || advice.Eligibility.Level != election.Eligible {
		t.Errorf("the advice is %+v", advice)
	}
}
