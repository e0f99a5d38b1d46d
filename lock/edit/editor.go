package edit

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/lock/pacing"
)

// firstPollDelay follows a read after which the Edit only waits. It doubles each time, up to a
// quarter of the retry period.
const firstPollDelay = 25 * time.Millisecond

// A Link gives access to a store and a clock, either real or simulated.
type Link interface {
	Now() lease.Now
	Sleep(context.Context, time.Duration)
	Send(context.Context, election.Request) (lease.Record, error)
}

// An Editor makes edits.
type Editor struct {
	Link   Link
	Timing lease.Timing
	// Features record the outcome when an Edit ends a term.
	Features election.Feature
	// RetryFor is how long to retry a failing server, if that is longer than the lease duration.
	RetryFor time.Duration
	// FromLastAnswer counts that time from the last answer and not from the start. It is for an Edit that
	// follows a job, however long that runs.
	FromLastAnswer bool
	// Seed determines the jitter.
	Seed uint64
	// Failed, if set, is called for each failed request that will be retried.
	Failed func(error)
}

// A Result is what an Editor knows about the Lease at the end.
type Result struct {
	election.View
	// Changed is set if a write was sent.
	Changed bool
}

// An editing is the state of one call to [Editor.Make].
type editing struct {
	Editor
	result     Result
	pace       pacing.Pace
	answeredAt clock.Instant
	pollDelay  time.Duration
}

// Make returns when the Edit is done, the server has failed for too long, or the context ends.
func (e Editor) Make(ctx context.Context, name string, edit Edit) (Result, error) {
	began := e.Link.Now().Mono
	view := election.View{
		Name:        name,
		Timing:      e.Timing,
		Began:       began,
		Features:    e.Features,
		Observation: new(election.Observation),
	}
	state := &editing{
		Editor:     e,
		result:     Result{View: view},
		pace:       pacing.New(e.Timing, rand.New(rand.NewPCG(e.Seed, 0))),
		answeredAt: began,
		pollDelay:  firstPollDelay,
	}
	err := state.run(ctx, edit)
	return state.result, err
}

func (e *editing) run(ctx context.Context, edit Edit) error {
	request := e.readRequest()
	for {
		stored, err := e.sendUntilAnswered(ctx, &request)
		if err != nil {
			return err
		}
		step := edit(e.result.View)
		if err := lease.CheckAnnotationsKept(request.Record, stored); err != nil {
			return err
		}
		if step.Done {
			return step.Err
		}
		next, writes := step.recordToWrite(e.result.View, &e.pace)
		if writes {
			request = election.Request{Op: election.Write, Record: next}
			e.result.Changed = true
			continue
		}
		request = e.readRequest()
		e.Link.Sleep(ctx, e.pollDelay)
		e.pollDelay = min(2*e.pollDelay, e.Timing.Retry/4)
	}
}

func (e *editing) readRequest() election.Request {
	return election.Request{Op: election.Read, Record: lease.Record{Name: e.result.Name}}
}

// sendUntilAnswered sends a request, and updates the View from the answer. After any failure it
// replaces the request with a read, because only that shows whether a write was stored.
func (e *editing) sendUntilAnswered(ctx context.Context, request *election.Request) (lease.Record, error) {
	for {
		request.Timeout = e.pace.WaiterTimeout()
		sentAt := e.Link.Now().Mono
		stored, err := e.Link.Send(ctx, *request)
		e.result.Now = e.Link.Now()
		e.result.RequestErr = err
		took := e.result.Now.Mono.Sub(sentAt)
		if ctx.Err() != nil {
			return stored, context.Cause(ctx)
		}
		if err == nil {
			e.answered(request.Op, stored, took)
			return stored, nil
		}
		delay, fatal := e.failed(err, took)
		if fatal != nil {
			return stored, fatal
		}
		e.Link.Sleep(ctx, delay)
		*request = e.readRequest()
	}
}

func (e *editing) answered(op election.Op, stored lease.Record, took time.Duration) {
	now := e.result.Now.Mono
	e.pace.Answered(took)
	if op == election.Write {
		e.pace.Recovered() // A server that answers reads may still refuse writes.
	}
	if e.FromLastAnswer && now.Sub(e.answeredAt) > e.Timing.Lease {
		e.result.RecoveredAt = now
	}
	e.answeredAt = now
	e.result.Update(now, stored, e.Timing.Lease)
}

// failed returns how long to wait before the next request, or an error to give up with.
func (e *editing) failed(err error, took time.Duration) (delay time.Duration, fatal error) {
	v := e.result.View
	now := v.Now.Mono
	if errors.Is(err, lease.ErrConflict) {
		e.pace.LostRace(now)
		return min(e.pace.RetryAt.Sub(now), e.Timing.Retry/4), nil
	}
	if lease.Incurable(err) && now.Sub(v.Began) < e.Timing.Lease {
		return 0, err
	}
	if e.FromLastAnswer {
		v.Began = e.answeredAt
	}
	if why := v.RetryFor(e.RetryFor).GiveUp; why != nil {
		return 0, why
	}
	if e.Failed != nil {
		e.Failed(err)
	}
	timedOut := took >= e.pace.WaiterTimeout()
	e.pace.WaiterFailed(now, err, timedOut)
	return e.pace.SendAt.Sub(now), nil
}
