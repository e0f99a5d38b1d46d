// Package edit changes one Lease without acquiring it, for subcommands such as pause and forget.
// An [Editor] reads the Lease, asks an [Edit] what to do, writes by compare-and-swap, and repeats
// until the Edit is done.
//
// Read edit.go first, and then editor.go. spec.go has the few edits that change a Lease's spec.
package edit

import (
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/lock/pacing"
)

// An Edit is asked for its next Step after each successful read or write. After a write it sees
// its own change, and should then finish. A write can be stored although it seemed to fail.
type Edit func(election.View) Step

// A Step is what an Edit wants next. The zero Step waits a moment, and reads again.
type Step struct {
	// Done ends the Edit. Err is set if it has failed.
	Done bool
	Err  error
	// Amend is written to the Lease.
	Amend lease.Amendment
	// Creates allows Amend to create a missing Lease, which then has no holder.
	Creates bool

	// rewrite may change the spec too. Only spec.go sets it.
	rewrite func(*lease.Record)
	// asWaiter delays the write until it cannot defeat the holder's next renewal.
	asWaiter bool
}

// Finish ends an Edit. The error may be nil.
func Finish(err error) Step { return Step{Done: true, Err: err} }

// Each makes the edits one after another, and stops at the first that fails.
func Each(edits ...Edit) Edit {
	return func(v election.View) Step {
		for _, edit := range edits {
			step := edit(v)
			if !step.Done || step.Err != nil {
				return step
			}
		}
		return Finish(nil)
	}
}

// recordToWrite returns what the Step wants written now, if anything.
func (s Step) recordToWrite(v election.View, pace *pacing.Pace) (next lease.Record, writes bool) {
	if s.Amend == nil && s.rewrite == nil {
		return next, false
	}
	if !v.Record.Exists() && !s.Creates {
		return next, false
	}
	next = lease.Editable(v.Record)
	s.Amend.Apply(next.Annotations)
	if s.rewrite != nil {
		s.rewrite(&next)
	}
	last, hasHolder := v.LastRenewal(v.Now.Mono)
	if s.asWaiter && hasHolder {
		pacing.MarkWaiterWrite(next)
		return next, pace.WaiterMayWrite(last, v.Now.Wall)
	}
	return next, true
}
