package election

import (
	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// An Edit changes one Lease without acquiring it. It gets a candidate's retries,
// watch and polling, and is asked for its next Step whenever something happens.
type Edit func(View) Step

// A Step is what an Edit wants next. The zero Step waits for news.
type Step struct {
	// Finished ends the Edit, with Err if it has failed.
	Finished bool
	Err      error
	// Amend is written.
	Amend func(lease.Notes)
	// Creates has a missing Lease made for it, with no holder.
	Creates bool
	// AskAgain, unless it has passed, is when to be asked again.
	AskAgain clock.Instant

	// onBehalf is a write for a candidate that cannot make it, which only this package can ask for.
	onBehalf behalf
}

type behalf uint8

const (
	nobody behalf = iota
	releaseIt
	renewIt
	withdrawIt
	vacateIt
)

// edit is the Waiting phase of an Election with an Edit.
func (e *Election) edit() {
	t := e.leases[0]
	step := e.config.Edit(e.View(0))
	if step.Finished {
		e.giveUp(e.now, step.Err)
		return
	}
	e.due(step.AskAgain)
	writes := (step.Amend != nil || step.onBehalf != nobody) && (t.seen.Record.Exists() || step.Creates)
	if t.seen.Known && !writes {
		e.keepWatching(t)
	}
	if t.pace.ReadAt = 0; !e.mayWrite(t) {
		return
	}
	if !writes {
		e.readIfSilent(t, Advice{Eager: true})
		return
	}
	next := lease.Editable(t.seen.Record)
	switch step.onBehalf {
	case nobody:
		step.Amend(next.Notes)
	case releaseIt:
		e.free(&next, lease.Abandoned)
	case renewIt:
		lease.AmendNote(next.Notes, lease.TermNoteName, func(n *lease.TermNote) { n.Format, n.Guarded = max(n.Format, lease.ExtendedFormat), true })
		next.Spec.Renewed = max(lease.StampOf(e.now.Wall), next.Spec.Renewed+1)
	case vacateIt:
		e.vacate(&next)
	case withdrawIt:
		e.giveUp(e.now, nil) // Leaving does the rest, as it would have for that candidate.
		return
	}
	e.request(t, Write, amending, next)
}

// stillOf reports whether the Lease shows a term of the View's candidate, and no other holder.
func stillOf(v View) bool {
	return v.Record.Exists() && v.Term.BelongsTo(v.Candidate) && (v.Current || v.Term.Blanked(v.Record.Spec))
}

// ReleaseOnBehalf leaves for the candidate with the Config's ID. Use it only when that candidate and its job are both dead.
func ReleaseOnBehalf(v View) Step {
	switch {
	case stillOf(v):
		return Step{onBehalf: releaseIt}
	case v.Record.Exists():
		return Step{onBehalf: withdrawIt}
	}
	return Step{Finished: true}
}

// EndReservation removes a holder that is only a reservation, and so has no job.
func EndReservation(v View) Step {
	if !v.Term.Reserves(v.Record.Spec) {
		return Step{}
	}
	return Step{onBehalf: vacateIt}
}

// RenewOnBehalf renews for the candidate with the Config's ID, whose job may have
// outlived it. That starts and extends no term; it only keeps rivals waiting.
func RenewOnBehalf(v View) Step {
	if !stillOf(v) {
		return Step{Finished: true, Err: ErrTaken}
	}
	if at := v.ChangedAt.Add(v.Timing.Retry); v.Renewed && v.Now.Mono < at {
		return Step{AskAgain: at}
	}
	return Step{onBehalf: renewIt}
}
