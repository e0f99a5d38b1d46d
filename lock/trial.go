package lock

import (
	"fmt"
	"sync/atomic"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// trialPriority is what an unproven revision bids with: the first release defers to nothing else.
var trialPriority = storedPriority("99999999999999999999-trial")

// lastInLine is how much longer than any other a revision that has failed leaves a free Lease alone.
const lastInLine = 500 * time.Millisecond

// afterEveryone is when a free Lease has been left to all others for long enough.
func afterEveryone(v View) clock.Instant {
	return max(v.FreeAt(), Deference().Decide(v).NotBefore).Add(lastInLine)
}

// A Revision is the Policy of a candidate that belongs to one release. Until that
// is proven, the candidate asks for a trial. After that, it waits in its Queue.
type Revision struct {
	id    string
	queue *Queue
	// note is what text says. Most news is a renewal, which need not be parsed.
	text string
	note revisions
	// proved is set once the present term has shown that the release works.
	proved atomic.Bool
	// trial is nil unless the present term is one. It has the least time that it must last.
	trial atomic.Pointer[time.Duration]
}

// NewRevision returns the Policy for one process.
func NewRevision(id string, queue *Queue) *Revision { return &Revision{id: id, queue: queue} }

// Prove says that the job has been healthy for long enough. Wake the Campaign after it.
func (r *Revision) Prove() { r.proved.Store(true) }

// Trial reports whether the present term is one. After a proof was taken back, it must last at least the given time.
func (r *Revision) Trial() (least time.Duration, onTrial bool) {
	if trial := r.trial.Load(); trial != nil {
		return *trial, true
	}
	return 0, false
}

func (r *Revision) read(v View) *revisions {
	if text := v.Record.Notes[revisionsNote]; text != r.text {
		r.text, r.note = text, readRevisions(v.Record.Notes)
	}
	return &r.note
}

// Decide implements [Policy].
func (r *Revision) Decide(v View) Verdict {
	note := r.read(v)
	if note.proven(r.id) {
		return r.queue.Decide(v)
	}
	mayAsk := v.Held() && !leftAlone(v) && !v.Term.Closed && !note.holder(v.Sight).Trial && note.holder(v.Sight).ID != r.id
	// After a failure it goes first only where it has asked, so that no wrong clock gives it two trials in a row.
	if failed := note.failures(r.id); failed.Failures > 0 && lease.ReadNote[Yield](v.Record.Notes, yieldNote).Revision != r.id {
		asksAt := failed.ends(v)
		if failed.Failures >= MaxTrials {
			asksAt = clock.Never
		}
		if v.Now.Mono < asksAt || !mayAsk {
			return Verdict{AskAgain: asksAt, NotBefore: afterEveryone(v)}
		}
	}
	if _, asked := yieldAsked(v.Sight); asked || !mayAsk {
		return Succession(trialPriority).Decide(v)
	}
	return Verdict{Amend: func(next *lease.Record) {
		lease.WriteNote(next.Notes, yieldNote, Yield{Format: lease.ExtendedFormat, Nonce: v.Term.Nonce, Reason: StepDown, Revision: r.id})
		placeBid(next.Notes, v, trialPriority) // In the same write, or a quick release would go to another.
	}}
}

// leftAlone reports whether the holder is one that no revision may ask.
func leftAlone(v View) bool { return !v.Current || v.Term.Once }

// Annotate implements [Policy].
func (r *Revision) Annotate(v View, term *lease.TermNote, notes lease.Notes) {
	r.proved.Store(false)
	r.queue.Annotate(v, term, notes)
	amendRevisions(notes, func(note *revisions) {
		if last := note.Running; last.Trial {
			// It died, and the first release closed its term.
			note.fail(last.ID, v.Timing.Lease, v.Now.Wall)
		}
		if note.Running = (revisionTerm{ID: r.id, Nonce: term.Nonce, Trial: true}); note.proven(r.id) {
			note.prove(r.id) // One that is in use is the last to be pushed out.
			r.trial.Store(nil)
		} else {
			r.trial.Store(new(note.failures(r.id).trialLength()))
		}
	})
}

func (r *Revision) leading(v View) func(lease.Notes) {
	if !r.proved.Load() || r.read(v).proven(r.id) || v.Trouble != nil || v.Term.Closed {
		return nil
	}
	return func(notes lease.Notes) { markProven(notes, r.id, v.Now.Wall) }
}

// closing is for a term that ends before its proof has been written.
func (r *Revision) closing(c lease.Closing, notes lease.Notes) {
	if running := readRevisions(notes).Running; r.proved.Load() && running == (revisionTerm{r.id, c.Term.Nonce, true}) {
		markProven(notes, r.id, c.At)
	}
}

// Unready says why a rollout should not count on this candidate yet, unless its job serves.
// Only a Listener may call it.
func (r *Revision) Unready(v View) string {
	note := r.read(v)
	switch failures := note.failures(r.id).Failures; {
	case note.proven(r.id):
		return ""
	case failures >= MaxTrials:
		return fmt.Sprintf("revision %s has failed %d trials and asks for no more; mend it, or use: leaderexec forget %s %[1]s", r.id, failures, v.Name)
	case failures > 0:
		return fmt.Sprintf("revision %s has failed %d of %d trials", r.id, failures, MaxTrials)
	case v.Held() && v.Record.Spec.Holder != "" && leftAlone(v):
		return "" // It may never get a trial.
	}
	return fmt.Sprintf("revision %s is not proven yet", r.id)
}
