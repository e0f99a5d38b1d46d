package edit

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// These are the only edits that change a Lease's spec. None of them can start or extend a job.

// withdrawTimeout limits the time for removing a dead waiter's annotations. It comes on top of one
// retry period, because the write may have to wait for the holder's next renewal.
const withdrawTimeout = time.Second

// isStillHeldBy reports whether the Lease shows a term of the candidate, and no other holder.
func isStillHeldBy(candidate string, v election.View) bool {
	hasNoOtherHolder := v.TermIsCurrent || v.Term.Blanked(v.Record.Spec)
	return v.Record.Exists() && v.Term.BelongsTo(candidate) && hasNoOtherHolder
}

// Release frees a Lease that the candidate with the given ID holds, and removes what it wrote as a
// waiter. Use it only when that candidate's Election is over and its job is dead.
func Release(candidate string, outcome lease.Outcome) Edit {
	withdrawDeadline := clock.Never
	return func(v election.View) Step {
		if isStillHeldBy(candidate, v) {
			return Step{rewrite: func(r *lease.Record) { election.Free(r, outcome, v.Now.Wall, v.Features) }}
		}
		if withdrawDeadline == clock.Never {
			withdrawDeadline = v.Now.Mono.Add(v.Timing.Retry + withdrawTimeout)
		}
		v.Candidate = candidate
		withdraw := v.Features.Withdraw(v)
		if withdraw == nil || !v.Record.Exists() || v.Now.Mono >= withdrawDeadline {
			return Finish(nil)
		}
		return Step{Amend: withdraw, asWaiter: true}
	}
}

// Renew keeps rivals waiting for a job that has outlived its candidate's Election and cannot be
// killed. It ends only with [election.ErrTaken].
func Renew(candidate string) Edit {
	return func(v election.View) Step {
		if !isStillHeldBy(candidate, v) {
			return Finish(election.ErrTaken)
		}
		if v.SeenToChange && v.Now.Mono < v.ChangedAt.Add(v.Timing.Retry) {
			return Step{}
		}
		return Step{rewrite: func(r *lease.Record) {
			lease.TermAnnotation.Amend(r.Annotations, func(term *lease.TermInfo) {
				term.Format = max(term.Format, lease.ExtendedFormat)
				term.Guarded = true
			})
			r.Spec.Renewed = max(lease.StampOf(v.Now.Wall), r.Spec.Renewed+1)
		}}
	}
}

// ReplaceHold gives a hold a new length, and a new message unless that is empty.
func ReplaceHold(v election.View, length time.Duration, message string) Step {
	if v.Hold() == election.NoHold {
		return Step{}
	}
	return Step{rewrite: func(r *lease.Record) {
		lease.MakeHold(r, length, v.Now.Wall)
		if message != "" {
			lease.TermAnnotation.Amend(r.Annotations, func(term *lease.TermInfo) { term.Message = message })
		}
	}}
}

// EndHold frees a Lease whose holder is only a hold.
func EndHold(v election.View) Step {
	if v.Hold() == election.NoHold {
		return Step{}
	}
	return Step{rewrite: func(r *lease.Record) { lease.Vacate(r, v.Now.Wall) }}
}

// FreeDeadHolder closes and releases the term that the View shows, and leaves no hold. The write is a
// compare-and-swap, so any renewal defeats it. Use it only when a person vouches that the job is dead.
func FreeDeadHolder(v election.View, holder string) Step {
	return Step{rewrite: func(r *lease.Record) {
		r.Spec.Holder = holder // The history needs the name, even if someone has removed it from the spec.
		lease.CloseAndRelease(*r, lease.Forced, v.Now.Wall, v.Features.Closing)
		lease.Vacate(r, v.Now.Wall)
	}}
}
