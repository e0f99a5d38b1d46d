package trigger

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

const limit = 5 * time.Second

var noon = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)

// A fixture has a Lease with a schedule, and a Requester that begins at noon.
type fixture struct {
	record    lease.Record
	seen      election.Observation
	requester Requester
}

func newFixture() *fixture {
	return &fixture{
		record:    lease.Record{Name: "job", Version: 1, Annotations: lease.Annotations{"schedule": `{"text":"1h"}`}},
		requester: Requester{ID: "request", Limit: limit},
	}
}

func (f *fixture) view(elapsed time.Duration) election.View {
	now := lease.Now{Mono: clock.Instant(0).Add(elapsed), Wall: noon.Add(elapsed)}
	f.seen.Update(now.Mono, lease.Editable(f.record), lease.DefaultDuration)
	return election.View{
		Now:         now,
		Candidate:   "RUNNER",
		Identity:    "runner",
		Timing:      lease.TimingFor(lease.DefaultDuration),
		Observation: &f.seen,
		Features:    Recorder{},
	}
}

// step applies the Requester's next Step.
func (f *fixture) step(elapsed time.Duration) edit.Step {
	step := f.requester.Step(f.view(elapsed))
	step.Amend.Apply(f.record.Annotations)
	return step
}

// take makes a candidate acquire the Lease for the request.
func (f *fixture) take() *Taker {
	taker := new(Taker)
	taker.ChooseRequest(f.record, noon)
	v := f.view(0)
	f.record.Spec = lease.Spec{Holder: "runner", Seconds: 15, Acquired: 1, Renewed: 1}
	term := lease.NewTermInfo("RUNNER.1", f.record.Spec, lease.About{})
	taker.Acquiring(v, &term, f.record.Annotations)
	lease.TermAnnotation.Write(f.record.Annotations, term)
	return taker
}

func TestTheRequesterLearnsTheOutcome(t *testing.T) {
	for _, tt := range []struct {
		name    string
		outcome lease.Outcome
		want    lease.RunResult
		exit    int
	}{
		{name: "a success", outcome: lease.Outcome{Result: lease.Succeeded}, want: lease.Succeeded},
		{name: "a failure", outcome: lease.Outcome{Result: lease.Failed, Exit: 3}, want: lease.Failed, exit: 3},
		{name: "a failed hook", outcome: lease.Outcome{Reason: lease.HookFailed}, want: lease.Failed, exit: 75},
		{name: "a term lost before its job", outcome: lease.Outcome{Reason: lease.Lost}, want: lease.NotRun},
	} {
		f := newFixture()
		var runners []string
		f.requester.Started = func(runner string) { runners = append(runners, runner) }
		f.step(0)
		f.take()
		f.step(0)
		lease.CloseAndRelease(f.record, tt.outcome, noon, Recorder{}.Closing)
		step := f.step(time.Second)
		if f.requester.Request.Result != tt.want || step.Done != (tt.want != lease.NotRun) || len(runners) != 1 {
			t.Errorf("%s: got %+v for %+v, run by %v", tt.name, step, f.requester.Request, runners)
		}
		if step.Done && f.requester.Exit() != tt.exit {
			t.Errorf("%s: the status is %d", tt.name, f.requester.Exit())
		}
	}
}

func TestTheRequesterClosesADeadRunnersTerm(t *testing.T) {
	f := newFixture()
	f.step(0)
	f.take()
	f.step(0)
	f.step(lease.DefaultDuration)
	if step := f.step(lease.DefaultDuration); !step.Done || f.requester.Request.Result != lease.Interrupted {
		t.Errorf("got %+v for %+v", step, f.requester.Request)
	}
}

func TestARequestIsWithdrawnBeforeTheRequesterFails(t *testing.T) {
	f := newFixture()
	f.step(0)
	if step := f.step(limit); step.Done || len(readList(f.record).Requests) != 0 {
		t.Fatalf("got %+v with %+v", step, readList(f.record))
	}
	if err := f.step(limit).Err; !errors.Is(err, election.ErrBusy) {
		t.Errorf("got %v", err)
	}
}

func TestTheRequesterDoesNotGiveUpWhileItsWriteCanStillBeStored(t *testing.T) {
	f := newFixture()
	f.requester.Step(f.view(0)) // This write times out.
	if step := f.requester.Step(f.view(time.Hour)); step.Done {
		t.Fatalf("it gave up with %v", step.Err)
	}
	f.record.Version++
	if err := f.step(time.Hour).Err; !errors.Is(err, election.ErrBusy) {
		t.Errorf("once another write has defeated it, got %v", err)
	}
}

func TestTheRequesterNamesTheWaitAfterAFailover(t *testing.T) {
	f := newFixture()
	f.record.Annotations["failover"] = fmt.Sprintf(`{"until":%d}`, noon.Add(limit+time.Minute).Unix())
	f.step(0)
	f.step(limit)
	if err := f.step(limit).Err; !errors.Is(err, election.ErrBusy) || !strings.Contains(err.Error(), "failover") {
		t.Errorf("got %v", err)
	}
}

func TestALeaseWithoutAScheduleGetsNoRequest(t *testing.T) {
	f := newFixture()
	clear(f.record.Annotations)
	if err := f.step(0).Err; !errors.Is(err, ErrNoSchedule) {
		t.Errorf("got %v", err)
	}
}

func TestAFullListDropsOnlyARequestThatIsOver(t *testing.T) {
	f := newFixture()
	ask := func(id int, elapsed time.Duration) error {
		f.requester = Requester{ID: fmt.Sprint(id), Limit: time.Hour}
		return f.step(elapsed).Err
	}
	f.step(0) // This request expires first.
	for id := 1; id < maxRequests; id++ {
		if err := ask(id, 0); err != nil {
			t.Fatal(err)
		}
	}
	if err := ask(maxRequests, 0); !errors.Is(err, election.ErrBusy) {
		t.Errorf("while all are waiting: %v", err)
	}
	if err := ask(maxRequests, 10*time.Minute); err != nil || readList(f.record).Requests[0].ID != "1" {
		t.Errorf("after one has expired: %v, with %+v", err, readList(f.record))
	}
}
