package rollout

import (
	"math"
	"slices"
	"time"

	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/lock/queue"
	"leaderexec/lock/yield"
)

const noteName lease.NoteName = "revisions"

const (
	// MaxIDLength has room for a label's value, or an image's digest.
	MaxIDLength = 128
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
	yield.Penalty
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
	// Template is set if the ID is that of one pod.
	Template string `json:"template,omitempty"`
}

func readNote(notes lease.Notes) revisions {
	return lease.ReadNote[revisions](notes, noteName)
}

func amendNote(notes lease.Notes, change func(*revisions)) {
	lease.AmendNote(notes, noteName, func(note *revisions) {
		change(note)
		note.Format, note.Proven, note.Failed = max(note.Format, lease.NoteFormat), lease.Newest(note.Proven, rememberedRevisions), lease.Newest(note.Failed, rememberedRevisions)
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

// holder describes the present term, if that has a revision.
func (r *revisions) holder(term lease.TermNote, current bool) revisionTerm {
	if current && r.Running.Nonce == term.Nonce {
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

func markProven(notes lease.Notes, id string, wall time.Time) {
	amendNote(notes, func(note *revisions) {
		note.prove(id)
		note.Newest = proof{id, wall.Unix()}
	})
}

func (r *revisions) fail(id string, least time.Duration, wall time.Time) {
	last := r.failures(id)
	r.forget(id)
	r.Failed = append(r.Failed, lease.Extensible[failedRevision]{Known: failedRevision{id, min(max(last.Failures, 0), 1e6) + 1, last.Doubled(least, wall), last.TrialSeconds}})
}

// Recorder counts failed trials. Every candidate has it.
type Recorder struct{ lock.Base }

// Closing implements [election.Hooks].
func (Recorder) Closing(c lease.Closing, notes lease.Notes) {
	running := readNote(notes).Running
	if running.Nonce != c.Term.Nonce {
		return
	}
	excused := slices.Contains([]lease.Reason{"", lease.Signalled, lease.StepDown}, c.Outcome.Reason)
	takenBack := !running.Trial && !excused && c.Outcome.Reason != lease.Preempted && onProbation(notes, running.ID, c.At)
	failed := running.Trial && !excused || takenBack
	amendNote(notes, func(note *revisions) {
		note.Running = revisionTerm{}
		if failed {
			note.fail(running.ID, c.Term.ShortDuration(), c.At)
		}
		if takenBack {
			note.Newest = proof{}
			note.Failed[len(note.Failed)-1].Known.TrialSeconds = int64(math.Ceil(2 * c.End().Sub(c.Term.Acquired.Time()).Seconds()))
		}
	})
	if failed { // Otherwise the failed revision's other pods would be next in the queue.
		queue.Remove(notes, func(w queue.Waiter) bool { return w.Revision == running.ID }).Apply(notes)
	}
}

// onProbation reports whether a revision's proof is the newest and recent, and an earlier proven one waits to take over.
func onProbation(notes lease.Notes, id string, wall time.Time) bool {
	note := readNote(notes)
	return note.Newest.ID == id && note.proven(id) && wall.Sub(time.Unix(note.Newest.At, 0)).Abs() <= probation &&
		slices.ContainsFunc(queue.Of(notes), func(w queue.Waiter) bool { return w.Revision != id && note.proven(w.Revision) })
}

// Acquiring counts it as a failure when a revision stopped the last holder and then
// did not take the Lease, so that it cannot do so in a loop.
func (Recorder) Acquiring(v election.View, term *lease.TermNote, notes lease.Notes) {
	asker, note := yield.To(v.Term, notes).Revision, readNote(notes)
	onTrial := note.Running.Nonce == term.Nonce && note.Running.Trial
	if asker != "" && !onTrial && !note.proven(asker) && len(asker) <= MaxIDLength {
		amendNote(notes, func(note *revisions) { note.fail(asker, v.Timing.Lease, v.Now.Wall) })
	}
}

// A State says what is known of a revision.
type State string

// The states.
const (
	Proven  State = "proven"
	OnTrial State = "trial"
	// Failing is for one that is not proven, and has failed a trial.
	Failing State = "failed"
)

// A Status is one revision that a Lease remembers.
type Status struct {
	ID       string `json:"revision"`
	State    State  `json:"state"`
	Failures int    `json:"failures,omitempty"`
	Leading  bool   `json:"leading,omitempty"`
}

// Of lists them: one on trial, then the proven, then the failed, each with the newest first.
func Of(r lease.Record) []Status {
	note := readNote(r.Notes)
	holder := note.holder(r.Term())
	var list []Status
	add := func(id string, state State) {
		if !slices.ContainsFunc(list, func(s Status) bool { return s.ID == id }) {
			list = append(list, Status{id, state, note.failures(id).Failures, id == holder.ID})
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
