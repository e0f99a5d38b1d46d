package edit

import (
	"cmp"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// These are the only edits that change a Lease's spec. None can start or extend a job.

// withdrawPatience bounds taking back a dead waiter's notes. It comes on top of a retry period,
// since the write may have to wait for the holder's next renewal.
const withdrawPatience = time.Second

// stillOf reports whether the Lease shows a term of the candidate, and no other holder.
func stillOf(candidate string, v election.View) bool {
	return v.Record.Exists() && v.Term.BelongsTo(candidate) && (v.Current || v.Term.Blanked(v.Record.Spec))
}

// Release frees what the Election with the given ID holds, and takes back its notes.
// Use it only when that Election is over and its job is dead.
func Release(candidate string, outcome lease.Outcome) Edit {
	withdrawUntil := clock.Never
	return func(v election.View) Step {
		if stillOf(candidate, v) {
			return Step{rewrite: func(r *lease.Record) { election.Free(r, outcome, v.Now.Wall, v.Features) }}
		}
		v.Candidate, withdrawUntil = candidate, min(withdrawUntil, v.Now.Mono.Add(v.Timing.Retry+withdrawPatience))
		withdraw := v.Features.Leaving(v)
		return Step{Amend: withdraw, polite: true, Done: withdraw == nil || !v.Record.Exists() || v.Now.Mono >= withdrawUntil}
	}
}

// Renew keeps rivals waiting for a job that has outlived the Election with the given ID.
// It ends only with [election.ErrTaken].
func Renew(candidate string) Edit {
	return func(v election.View) Step {
		if !stillOf(candidate, v) {
			return Finish(election.ErrTaken)
		}
		if v.Renewed && v.Now.Mono < v.ChangedAt.Add(v.Timing.Retry) {
			return Step{}
		}
		return Step{rewrite: func(r *lease.Record) {
			lease.AmendNote(r.Notes, lease.TermNoteName, func(n *lease.TermNote) { n.Format, n.Guarded = max(n.Format, lease.ExtendedFormat), true })
			r.Spec.Renewed = max(lease.StampOf(v.Now.Wall), r.Spec.Renewed+1)
		}}
	}
}

// ReplaceHold gives a hold a new end, and a new message unless that is empty.
func ReplaceHold(v election.View, length time.Duration, message string) Step {
	if v.Hold() == election.NoHold {
		return Step{}
	}
	return Step{rewrite: func(r *lease.Record) {
		lease.MakeHold(r, length, v.Now.Wall)
		lease.AmendNote(r.Notes, lease.TermNoteName, func(t *lease.TermNote) { t.Message = cmp.Or(message, t.Message) })
	}}
}

// EndHold removes a holder that is only a hold.
func EndHold(v election.View) Step {
	if v.Hold() == election.NoHold {
		return Step{}
	}
	return Step{rewrite: func(r *lease.Record) { lease.Vacate(r, v.Now.Wall) }}
}
