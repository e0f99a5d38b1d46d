// Package edit changes one Lease without acquiring it: it reads, asks an Edit
// what to do, and writes by compare-and-swap, until the Edit is done.
package edit

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/lock/pacing"
)

// An Edit is asked for its next Step after each read or write that succeeds.
type Edit func(election.View) Step

// A Step is what an Edit wants next. The zero Step waits a moment, and reads again.
type Step struct {
	// Done ends the Edit, with Err if it has failed.
	Done bool
	Err  error
	// Amend is written. A missing Lease is made for it only with Creates, and has no holder.
	Amend   lease.Amendment
	Creates bool

	// rewrite may change the spec too. All such steps are in spec.go.
	rewrite func(*lease.Record)
	// polite delays the write until it cannot conflict with the holder's next renewal.
	polite bool
}

// Finish ends an Edit. The error may be nil.
func Finish(err error) Step { return Step{Done: true, Err: err} }

// Each makes the edits one after the other.
func Each(edits ...Edit) Edit {
	return func(v election.View) Step {
		for _, edit := range edits {
			if step := edit(v); !step.Done || step.Err != nil {
				return step
			}
		}
		return Finish(nil)
	}
}

// A Link is the way to a store and a clock.
type Link interface {
	Now() lease.Now
	Sleep(context.Context, time.Duration)
	Send(context.Context, election.Request) (lease.Record, error)
}

// An Editor makes edits.
type Editor struct {
	Link     Link
	Timing   lease.Timing
	Features election.Feature
	// Patience is how long a failing server is tried, if that is longer than the lease duration.
	Patience time.Duration
	// Follows counts that from the last answer and not from the start, for an Edit that follows a job of any length.
	Follows bool
	Seed    uint64
	// Failed, if set, hears of each failed request that will be tried again.
	Failed func(error)
}

// A Result is what an Editor knows at the end.
type Result struct {
	election.View
	// Changed is set if a write was sent.
	Changed bool
}

// firstPause follows a read that calls for nothing yet. It doubles, up to a quarter of the retry period.
const firstPause = 25 * time.Millisecond

// Make returns when the Edit is done, the server has failed for too long, or the context ends.
func (e Editor) Make(ctx context.Context, name string, edit Edit) (Result, error) {
	pace := pacing.New(e.Timing, rand.New(rand.NewPCG(e.Seed, 0)))
	result := Result{View: election.View{Name: name, Timing: e.Timing, Began: e.Link.Now().Mono, Features: e.Features, Observation: new(election.Observation)}}
	v, read := &result.View, election.Request{Op: election.Read, Record: lease.Record{Name: name}}
	answeredAt := v.Began
	for request, pause := read, firstPause; ; {
		request.Timeout = pace.WaiterTimeout()
		sent, sentAt := request.Record, e.Link.Now().Mono
		stored, err := e.Link.Send(ctx, request)
		v.Now, v.Trouble, request = e.Link.Now(), err, read
		took := v.Now.Mono.Sub(sentAt)
		switch {
		case ctx.Err() != nil:
			return result, context.Cause(ctx)
		case errors.Is(err, lease.ErrConflict):
			pace.LostRace(v.Now.Mono)
			e.Link.Sleep(ctx, min(pace.RetryAt.Sub(v.Now.Mono), e.Timing.Retry/4))
			continue
		case lease.Incurable(err) && v.Now.Mono.Sub(v.Began) < e.Timing.Lease:
			return result, err
		case err != nil:
			failing := *v
			if e.Follows {
				failing.Began = answeredAt
			}
			if why := failing.Outlast(e.Patience).GiveUp; why != nil {
				return result, why
			}
			if e.Failed != nil {
				e.Failed(err)
			}
			pace.WaiterFailed(v.Now.Mono, err, took >= pace.WaiterTimeout())
			e.Link.Sleep(ctx, pace.SendAt.Sub(v.Now.Mono))
			continue
		}
		if pace.Answered(took, sent.Notes != nil); v.Now.Mono.Sub(answeredAt) > e.Timing.Lease && e.Follows {
			v.BackAt = v.Now.Mono
		}
		answeredAt = v.Now.Mono
		v.Update(v.Now.Mono, stored, e.Timing.Lease)
		step := edit(*v)
		if err := lease.CheckNotes(sent, stored); step.Done || err != nil {
			return result, cmp.Or(err, step.Err)
		}
		if next, writes := step.record(*v, &pace); writes {
			request, result.Changed = election.Request{Op: election.Write, Record: next}, true
		} else {
			e.Link.Sleep(ctx, pause)
			pause = min(2*pause, e.Timing.Retry/4)
		}
	}
}

// record returns what the Step wants written now, if anything.
func (s Step) record(v election.View, pace *pacing.Pace) (next lease.Record, writes bool) {
	if s.Amend == nil && s.rewrite == nil || !v.Record.Exists() && !s.Creates {
		return next, false
	}
	next = lease.Editable(v.Record)
	s.Amend.Apply(next.Notes)
	if s.rewrite != nil {
		s.rewrite(&next)
	}
	if last, hasHolder := v.LastRenewal(v.Now.Mono); s.polite && hasHolder {
		pacing.MarkDisturbed(next)
		return next, pace.MayDisturb(last, v.Now.Wall)
	}
	return next, true
}
