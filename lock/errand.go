package lock

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"leaderexec/internal/clock"
)

// An errand is a Policy that changes a Lease without ever acquiring it. As an
// Election it gets a candidate's retries, watch and polling.
type errand struct {
	waitsOnly
	// limit is how long a failing server is tried, if longer than the lease duration.
	limit  time.Duration
	decide func(View) Verdict
}

// How an errand ends well: with or without having had anything to do.
var (
	ErrErrandDone  = errors.New("done")
	ErrNothingToDo = errors.New("nothing to do")
)

func (e errand) Decide(v View) Verdict {
	var verdict Verdict
	if v.Trouble != nil {
		if verdict = outlast(v, e.limit); verdict.GiveUp != nil {
			return verdict
		}
	}
	if v.Known && v.Trouble == nil {
		verdict = e.decide(v)
	} else if v.Known {
		verdict.Amend = e.decide(v).Amend
	}
	verdict.NotBefore = clock.Never
	return verdict
}

// AskToStepDown asks the present holder to yield, and waits up to limit for its term to end.
func AskToStepDown(limit time.Duration) Policy {
	var asked Spec // The term that was found on the first read.
	return errand{limit: limit, decide: func(v View) Verdict {
		spec := v.Record.Spec
		if !v.Waited {
			return Verdict{GiveUp: ErrNothingToDo}
		}
		if asked == (Spec{}) {
			asked = spec
		}
		if !v.Held() || spec.Transitions != asked.Transitions || spec.Holder != "" && spec.Acquired != asked.Acquired {
			return Verdict{GiveUp: ErrErrandDone}
		}
		if spec.Holder != "" && !v.Current && v.Now.Mono < v.LiveUntil(v.Now) {
			return Verdict{GiveUp: fmt.Errorf("the holder of Lease %q, %s, is not leaderexec and cannot be asked; stop it yourself", v.Name, spec.Holder)}
		}
		if yield, pending := yieldAsked(v.Sight); v.Current && v.Record.Exists() && (!pending || yield.Reason != StepDown) {
			return Verdict{Amend: func(r *Record) {
				writeNote(r.Notes, yieldNote, Yield{Format: noteFormat, Nonce: v.Term.Nonce, Reason: StepDown})
			}}
		}
		if end := v.Began.Add(limit); v.Now.Mono < end {
			return Verdict{AskAgain: end}
		}
		return Verdict{GiveUp: busy(v)}
	}}
}

// Forget removes a key or period from a Lease's memory, unless it is running.
func Forget(key string) Policy {
	result := ErrNothingToDo
	return errand{decide: func(v View) Verdict {
		for _, name := range runNotes {
			list := readRuns(v.Record, name)
			i := slices.IndexFunc(list, func(run Run) bool { return run.Key == key })
			if i < 0 || !v.Record.Exists() {
				continue
			}
			if list[i].Result == Started && v.Held() {
				if v.Now.Mono >= v.LiveUntil(v.Now) {
					return Verdict{} // Its runner looks dead, but only time can prove it.
				}
				return Verdict{GiveUp: fmt.Errorf("%q is running now, on %s; wait for it, or end it with step-down", key, v.Record.Spec.Holder)}
			}
			result = ErrErrandDone
			return Verdict{Amend: func(r *Record) {
				amendRuns(r.Notes, name, func(list []Extensible[Run]) []Extensible[Run] {
					return slices.DeleteFunc(list, func(e Extensible[Run]) bool { return e.Known.Key == key })
				})
			}}
		}
		return Verdict{GiveUp: result}
	}}
}

// ReleaseFor releases what the Election with the given ID left behind, and
// withdraws its bid. Use it only when that Election and its job are both dead.
func ReleaseFor(candidate string) Policy {
	return errand{decide: func(v View) Verdict {
		switch {
		case !v.Record.Exists():
		case releasable(v.Sight, candidate):
			return Verdict{Amend: func(r *Record) { release(r, abandoned, v.Now.Wall) }}
		case readNote[bid](v.Record.Notes, bidNote).Candidate == candidate:
			return Verdict{Amend: func(r *Record) { delete(r.Notes, bidNote) }}
		}
		return Verdict{GiveUp: ErrErrandDone}
	}}
}

// RenewFor renews what the Election with the given ID holds, for a job that has
// outlived it. It outlasts any failure, and ends only if the Lease is not that Election's.
func RenewFor(candidate string) Policy {
	return errand{limit: math.MaxInt64, decide: func(v View) Verdict {
		if !releasable(v.Sight, candidate) {
			return Verdict{GiveUp: fmt.Errorf("%w of Lease %q", ErrTaken, v.Name)}
		}
		if at := v.ChangedAt.Add(v.Timing.Retry); v.Renewed && v.Now.Mono < at {
			return Verdict{AskAgain: at}
		}
		return Verdict{Amend: func(r *Record) {
			amendNote(r.Notes, termNote, func(t *Term) { t.Format, t.Guarded = max(t.Format, guardedFormat), true })
			r.Spec.Renewed = max(StampOf(v.Now.Wall), r.Spec.Renewed+1)
		}}
	}}
}
