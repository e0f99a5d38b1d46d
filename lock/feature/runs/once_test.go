package runs

import (
	"errors"
	"testing"
	"time"

	"leaderexec/lock/lease"
)

func TestWhichOutcomesSettleAKey(t *testing.T) {
	const open = -1
	for _, tt := range []struct {
		name    string
		outcome lease.Outcome
		rerun   Rerun
		// started is the process's start, relative to the end of the run.
		started time.Duration
		exit    int
	}{
		{name: "a success", outcome: succeeded, rerun: RerunFailed, exit: 0},
		{name: "a failure, rerun", outcome: failed, rerun: RerunFailed, exit: open},
		{name: "a failure, not rerun", outcome: failed, rerun: RerunInterrupted, exit: 3},
		{name: "a failure before the start", outcome: failed, started: time.Second, exit: open},
		{name: "a failure after the start", outcome: failed, started: -time.Second, exit: 3},
		{name: "an interruption, rerun", outcome: interrupted, rerun: RerunInterrupted, exit: open},
		{name: "an interruption, not rerun", outcome: interrupted, rerun: RerunNever, exit: 143},
		{name: "a term without a job", outcome: notRun, rerun: RerunNever, exit: open},
	} {
		l := newLease()
		l.run(Once("key", Runner{}), tt.outcome)
		advice := Once("key", Runner{Rerun: tt.rerun, Started: noon.Add(tt.started)}).Waiting(l.view())
		exit := open
		if settled, ok := errors.AsType[SettledError](advice.GiveUp); ok {
			exit = settled.Exit()
		}
		if exit != tt.exit {
			t.Errorf("%s: the status is %d, want %d", tt.name, exit, tt.exit)
		}
	}
}

func TestAnExpiredRunIsRecordedAsInterrupted(t *testing.T) {
	l := newLease()
	l.acquire(Once("key", Runner{}))
	waiter := Once("key", Runner{})
	v := l.view()
	if waiter.Waiting(v).Amend != nil {
		t.Fatal("it closes a term that has not expired")
	}
	v.Now.Mono = v.ExpiresAt()
	waiter.Waiting(v).Amend.Apply(l.Annotations)
	if run := Keys(l.Record)[0]; run.Result != lease.Interrupted {
		t.Errorf("the run is %+v", run)
	}
}

func TestForget(t *testing.T) {
	l := newLease()
	l.run(Once("done", Runner{}), succeeded)
	l.acquire(Once("running", Runner{}))
	if step := Forget("running")(l.view()); step.Err == nil {
		t.Error("it forgets a run that is in progress")
	}
	Forget("done")(l.view()).Amend.Apply(l.Annotations)
	if l.isSettled("done") || !Forget("done")(l.view()).Done {
		t.Errorf("the list is %v", Keys(l.Record))
	}
}

func TestRecordLate(t *testing.T) {
	for _, tt := range []struct {
		name string
		// meanwhile changes the Lease before the late write.
		meanwhile func(*testLease)
		want      lease.RunResult
	}{
		{name: "the term is still open", meanwhile: func(*testLease) {}, want: lease.Succeeded},
		{name: "another candidate has closed it", want: lease.Succeeded, meanwhile: func(l *testLease) {
			l.view().CloseTerm(l.Annotations, lease.Abandoned)
		}},
		{name: "a later run has failed", want: lease.Failed, meanwhile: func(l *testLease) {
			l.run(Once("key", Runner{}), failed)
		}},
	} {
		l := newLease()
		l.acquire(Once("key", Runner{}))
		began := lease.Editable(l.Record)
		tt.meanwhile(l)
		key, record := RecordLate(began, began, succeeded)
		record(l.view()).Amend.Apply(l.Annotations)
		if got := Keys(l.Record)[0].Result; key != "key" || got != tt.want {
			t.Errorf("%s: %q has the result %q, want %q", tt.name, key, got, tt.want)
		}
	}
}
