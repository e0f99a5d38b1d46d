package runs

import (
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

var (
	noon = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)

	succeeded   = lease.Outcome{Reason: lease.Exited, Result: lease.Succeeded}
	failed      = lease.Outcome{Reason: lease.Exited, Result: lease.Failed, Exit: 3}
	interrupted = lease.Outcome{Reason: lease.Signalled, Result: lease.Interrupted, Exit: 143}
	notRun      = lease.Outcome{Reason: lease.Lost}
)

// A testLease is a Lease on which terms begin and end at noon.
type testLease struct{ lease.Record }

func newLease() *testLease {
	return &testLease{lease.Record{Name: "job", Version: 1, Annotations: lease.Annotations{}}}
}

// view returns a candidate's first read.
func (l *testLease) view() election.View {
	v := election.View{
		Now:         lease.Now{Wall: noon},
		Timing:      lease.TimingFor(lease.DefaultDuration),
		Observation: new(election.Observation),
		Features:    Recorder{},
	}
	v.Update(0, l.Record, lease.DefaultDuration)
	return v
}

func (l *testLease) acquire(feature election.Feature) {
	stamp := lease.StampOf(noon)
	l.Spec = lease.Spec{Holder: "a", Seconds: 15, Acquired: stamp, Renewed: stamp}
	term := lease.NewTermInfo("A.1", l.Spec, lease.About{})
	feature.Acquiring(election.View{Now: lease.Now{Wall: noon}}, &term, l.Annotations)
	lease.TermAnnotation.Write(l.Annotations, term)
}

// run has one term for each outcome.
func (l *testLease) run(feature election.Feature, outcomes ...lease.Outcome) {
	for _, outcome := range outcomes {
		l.acquire(feature)
		lease.CloseAndRelease(l.Record, outcome, noon, Recorder{}.Closing)
		lease.Vacate(&l.Record, noon)
	}
}

func (l *testLease) isSettled(key string) bool {
	return Once(key, Runner{Rerun: RerunNever}).Waiting(l.view()).GiveUp != nil
}
