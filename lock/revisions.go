package lock

import (
	"math"
	"slices"
	"time"

	"leaderexec/lock/lease"
)

const revisionsNote lease.NoteName = "revisions"

const (
	// MaxRevisionLength has room for a label's value, or an image's digest.
	MaxRevisionLength = 128
	// MaxTrials is after how many failures a revision asks no more.
	MaxTrials = 3
	// rememberedRevisions bounds the proven ones and the failed ones, each by themselves.
	rememberedRevisions = 8
	// probation is how long after its proof a revision's failure takes that back.
	probation = 10 * time.Minute
)

// revisions is what a Lease remembers of releases. In both lists the oldest comes first.
type revisions struct {
	Format int                                `json:"v"`
	Proven []string                           `json:"proven,omitempty"`
	Failed []lease.Extensible[failedRevision] `json:"failed,omitempty"`
	// Running is the last term that had a revision, until that is closed.
	Running revisionTerm `json:"running,omitzero"`
	// Newest is the last proof that was given.
	Newest proof `json:"newest,omitzero"`
}

type proof struct {
	ID string `json:"id"`
	At int64  `json:"at"` // Unix seconds.
}

type failedRevision struct {
	ID       string `json:"id"`
	Failures int    `json:"failures"`
	penalty
	// TrialSeconds is set if a proof was taken back.
	TrialSeconds int64 `json:"trial,omitempty"`
}

func (f failedRevision) trialLength() time.Duration {
	return time.Duration(min(max(f.TrialSeconds, 0), 24*60*60)) * time.Second
}

type revisionTerm struct {
	ID    string `json:"id"`
	Nonce string `json:"nonce"`
	Trial bool   `json:"trial,omitempty"`
}

func readRevisions(notes lease.Notes) revisions {
	return lease.ReadNote[revisions](notes, revisionsNote)
}

func amendRevisions(notes lease.Notes, change func(*revisions)) {
	lease.AmendNote(notes, revisionsNote, func(note *revisions) {
		change(note)
		note.Format, note.Proven, note.Failed = max(note.Format, lease.NoteFormat), newest(note.Proven, rememberedRevisions), newest(note.Failed, rememberedRevisions)
	})
}

func (r *revisions) proven(id string) bool { return slices.Contains(r.Proven, id) }

func (r *revisions) failures(id string) failedRevision {
	for _, f := range r.Failed {
		if f.Known.ID == id {
			return f.Known
		}
	}
	return failedRevision{ID: id}
}

// holder describes the term of the View's holder, if that has a revision.
func (r *revisions) holder(s Sight) revisionTerm {
	if s.Current && r.Running.Nonce == s.Term.Nonce {
		return r.Running
	}
	return revisionTerm{}
}

func (r *revisions) forget(id string) {
	r.Proven = slices.DeleteFunc(r.Proven, func(other string) bool { return other == id })
	r.Failed = slices.DeleteFunc(r.Failed, func(f lease.Extensible[failedRevision]) bool { return f.Known.ID == id })
}

func (r *revisions) prove(id string) {
	r.forget(id)
	r.Proven = append(r.Proven, id)
	r.Running.Trial = r.Running.Trial && r.Running.ID != id
}

// markProven also ends the bid of the revision's other pods, which now wait like any others.
func markProven(notes lease.Notes, id string, wall time.Time) {
	amendRevisions(notes, func(note *revisions) {
		note.prove(id)
		note.Newest = proof{id, wall.Unix()}
	})
	dropTrialBid(notes)
}

func dropTrialBid(notes lease.Notes) {
	if standingBid(notes).Priority == trialPriority.String() && lease.ReadNote[Yield](notes, yieldNote).Revision == "" {
		delete(notes, bidNote)
	}
}

func (r *revisions) fail(id string, least time.Duration, wall time.Time) {
	last := r.failures(id)
	r.forget(id)
	r.Failed = append(r.Failed, lease.Extensible[failedRevision]{Known: failedRevision{id, min(max(last.Failures, 0), 1e6) + 1, last.doubled(least, wall), last.TrialSeconds}})
}

// trialMemory counts failed trials, whether or not this candidate has a revision.
type trialMemory struct{ defaults }

func (trialMemory) closing(c lease.Closing, notes lease.Notes) {
	running := readRevisions(notes).Running
	if running.Nonce != c.Term.Nonce {
		return
	}
	excused := slices.Contains([]lease.Reason{"", lease.Signalled, lease.Reason(StepDown)}, c.Outcome.Reason)
	takenBack := !running.Trial && !excused && c.Outcome.Reason != lease.Reason(Preempted) && onProbation(notes, running.ID, c.At)
	amendRevisions(notes, func(note *revisions) {
		note.Running = revisionTerm{}
		if running.Trial && !excused || takenBack {
			note.fail(running.ID, time.Duration(c.Term.Seconds)*time.Second, c.At)
		}
		if takenBack {
			note.Newest = proof{}
			note.Failed[len(note.Failed)-1].Known.TrialSeconds = int64(math.Ceil(2 * termLength(c).Seconds()))
		}
	})
	if takenBack { // Its other pods would go first.
		apply(dequeue(notes, candidatesOf(slices.DeleteFunc(readQueue(notes).Waiters, func(w Waiter) bool { return w.Revision != running.ID }))...), notes)
	}
	if running.Trial && !excused {
		dropTrialBid(notes) // Its other pods would keep a proven one waiting.
	}
}

// onProbation reports whether a revision's proof is the newest and recent, and an earlier proven one waits to take over.
func onProbation(notes lease.Notes, id string, wall time.Time) bool {
	note := readRevisions(notes)
	return note.Newest.ID == id && note.proven(id) && wall.Sub(time.Unix(note.Newest.At, 0)).Abs() <= probation &&
		slices.ContainsFunc(readQueue(notes).Waiters, func(w Waiter) bool { return w.Revision != id && note.proven(w.Revision) })
}

// termLength counts a dead holder's term up to its last renewal.
func termLength(c lease.Closing) time.Duration {
	end := c.At
	if c.Outcome.Reason == lease.Died && c.Spec.Renewed != 0 {
		end = c.Spec.Renewed.Time()
	}
	return end.Sub(c.Term.Acquired.Time())
}

// Annotate counts it as a failure when a revision stopped the last holder and then
// did not take the Lease, so that it cannot do so in a loop.
func (trialMemory) Annotate(v View, term *lease.TermNote, notes lease.Notes) {
	yield, note := lease.ReadNote[Yield](notes, yieldNote), readRevisions(notes)
	onTrial := note.Running.Nonce == term.Nonce && note.Running.Trial
	if yield.Revision != "" && yield.Nonce == v.Term.Nonce && !onTrial && !note.proven(yield.Revision) && len(yield.Revision) <= MaxRevisionLength {
		amendRevisions(notes, func(note *revisions) { note.fail(yield.Revision, v.Timing.Lease, v.Now.Wall) })
	}
}

// A RevisionState says what is known of a revision.
type RevisionState string

// The states.
const (
	Proven  RevisionState = "proven"
	OnTrial RevisionState = "trial"
	// Failing is for one that is not proven, and has failed a trial.
	Failing RevisionState = "failed"
)

// A RevisionStatus is one revision that a Lease remembers.
type RevisionStatus struct {
	ID       string        `json:"revision"`
	State    RevisionState `json:"state"`
	Failures int           `json:"failures,omitempty"`
	Leading  bool          `json:"leading,omitempty"`
}

// RevisionsOf lists them: one on trial, then the proven, then the failed, each with the newest first.
func RevisionsOf(r lease.Record) []RevisionStatus {
	note := readRevisions(r.Notes)
	term, current := r.Term()
	holder := note.holder(Sight{Term: term, Current: current})
	var list []RevisionStatus
	add := func(id string, state RevisionState) {
		if !slices.ContainsFunc(list, func(s RevisionStatus) bool { return s.ID == id }) {
			list = append(list, RevisionStatus{id, state, note.failures(id).Failures, id == holder.ID})
		}
	}
	if holder.Trial {
		add(holder.ID, OnTrial)
	}
	for _, id := range slices.Backward(note.Proven) {
		add(id, Proven)
	}
	for _, f := range slices.Backward(note.Failed) {
		add(f.Known.ID, Failing)
	}
	return list
}
