// Package rollout has a new release prove itself in a trial, before it replaces the old one.
package rollout

import (
	"fmt"
	"sync/atomic"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/hold"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

// askersGrace is how long a free Lease is left to a revision that has asked for it and has no place.
const askersGrace = 500 * time.Millisecond

// A Revision is the feature of a candidate that belongs to one release. Until that
// is proven, the candidate asks for a trial. It must come before its Queue.
type Revision struct {
	election.Base
	// ReadyDeadline applies during a trial.
	ReadyDeadline
	id, template string
	ready        ReadyOptions
	// spare is set for a pod that a trial would gain nothing: the last holder was of its own template, or is replacing that.
	spare bool
	// note is what text says. Most changes are renewals, which leave the note as it was.
	text string
	note revisions
	// nonce names this process's current or last term.
	nonce string
	// proved is set once the present term has shown that the release works.
	proved atomic.Bool
	// trial is nil unless the present term is one. It has the least time that it must last.
	trial atomic.Pointer[time.Duration]
}

// New returns the Revision for one process. The template is empty, unless each pod is a revision of its own.
func New(id, template string, ready ReadyOptions) *Revision {
	return &Revision{id: id, template: template, ready: ready}
}

// Prove says that the job has been healthy for long enough. Wake the Campaign after it.
func (r *Revision) Prove() {
	r.update(func(term *readiness) { term.timeout = 0 })
	r.proved.Store(true)
}

// Trial reports whether the present term is one. After a proof was taken back, it must last at least the given time.
func (r *Revision) Trial() (least time.Duration, onTrial bool) {
	if trial := r.trial.Load(); trial != nil {
		return *trial, true
	}
	return 0, false
}

func (r *Revision) read(v election.View) *revisions {
	if text := v.Record.Notes[noteName]; text != r.text {
		r.text, r.note = text, readNote(v.Record.Notes)
	}
	return &r.note
}

// Waiting implements [election.Feature].
func (r *Revision) Waiting(v election.View) election.Advice {
	note := r.read(v)
	holder := note.holder(v.Term, v.Current)
	if r.template != "" && holder.ID != "" {
		r.spare = holder.Template == r.template || holder.Template == ""
	}
	asker := yield.To(v.Term, v.Record.Notes).Revision
	if note.proven(r.id) || r.spare {
		if asker != "" && !note.proven(asker) {
			return election.Advice{NotBefore: v.LaterTurnsFrom().Add(askersGrace)}
		}
		return election.Advice{}
	}
	advice := election.Advice{Eligibility: election.Eligibility{Trial: true}}
	mayAsk := v.Held() && !v.Paused() && !leftAlone(v) && !v.Term.Closed && !holder.Trial && holder.ID != r.id
	// After a failure it goes first only where it has asked, so that no wrong clock gives it two trials in a row.
	if failed := note.failures(r.id); failed.Failures > 0 && asker != r.id {
		asksAt := failed.Ends(v)
		if failed.outOfTrials() {
			asksAt = clock.Never
		}
		if v.Now.Mono < asksAt || !mayAsk {
			advice.Eligibility.Level = election.LastResort
			advice.Eligibility.Reason = "revision " + r.id + " " + failed.summary()
			advice.AskAgain = asksAt
			return advice
		}
	}
	if _, pending := yield.Pending(v); mayAsk && !pending {
		advice.Preempt = yield.Ask(v, yield.Request{Reason: lease.Preempted, Revision: r.id})
	}
	return advice
}

// leftAlone reports whether the holder is one that no revision may ask.
func leftAlone(v election.View) bool { return !v.Current || v.Term.Once || hold.Involves(v) }

// Acquiring implements [election.Feature].
func (r *Revision) Acquiring(_ election.View, term *lease.TermNote, notes lease.Notes) {
	r.nonce = term.Nonce
	r.proved.Store(false)
	var start readiness
	amendNote(notes, func(note *revisions) {
		note.Running = revisionTerm{ID: r.id, Nonce: term.Nonce, Trial: true, Template: r.template}
		if note.proven(r.id) {
			note.prove(r.id) // Move it to the end, so that a revision in use is the last to be dropped.
			r.trial.Store(nil)
			return
		}
		r.trial.Store(new(note.failures(r.id).trialLength()))
		if !r.ready.HasChecks {
			return
		}
		note.Running.Checks = neverPassed
		start.timeout = r.ready.timeout(note.defaultReadyTimeout())
		if note.failures(r.id).Checks == neverPassed {
			start.timeout = NoTimeLeft
		}
	})
	r.update(func(current *readiness) { *current = start })
}

// Leading records the first pass of the checks, and then the proof.
// The first is written immediately, since another candidate closes the term if this one dies.
func (r *Revision) Leading(v election.View) lease.Amendment {
	note := r.read(v)
	r.findStandby(v, func(w queue.Waiter) bool { return w.Revision != r.id && note.failures(w.Revision).Failures == 0 })
	checks := r.current()
	switch {
	case v.Trouble != nil || v.Term.Closed || note.proven(r.id):
		return nil
	case r.proved.Load():
		return func(notes lease.Notes) { markProven(notes, r.id, checks.firstPass, v.Now.Wall) }
	case checks.hasPassed && note.Running.Checks == neverPassed:
		return func(notes lease.Notes) { recordChecks(notes, notRecorded) }
	}
	return nil
}

func recordChecks(notes lease.Notes, result checkResult) {
	amendNote(notes, func(note *revisions) { note.Running.Checks = result })
}

// Closing brings the note up to date for the [Recorder], which comes later and judges the term.
func (r *Revision) Closing(c lease.Closing, notes lease.Notes) {
	running := readNote(notes).Running
	if !running.Trial || running.Nonce != c.Term.Nonce || running.Nonce != r.nonce {
		return
	}
	switch checks := r.current(); {
	case r.proved.Load():
		markProven(notes, r.id, checks.firstPass, c.At)
	case checks.passing:
		recordChecks(notes, notRecorded)
	case checks.hasPassed:
		recordChecks(notes, nowFailing)
	}
}

// Unready says why a rollout should not count on this candidate yet, unless its job serves.
// Call it only from the Election's goroutine.
func (r *Revision) Unready(v election.View) string {
	note := r.read(v)
	switch failed := note.failures(r.id); {
	case note.proven(r.id):
		return ""
	case r.spare:
		return fmt.Sprintf("this pod asks only one of another --pod-template for a trial; to have it lead, use: leaderexec step-down %s", v.Name)
	case failed.Checks == neverPassed:
		return fmt.Sprintf("revision %s never passed its checks, and asks for no more trials; fix it, or raise --ready-timeout if it only needs longer. "+
			"To try it again, use: leaderexec forget %s %[1]s", r.id, v.Name)
	case failed.outOfTrials():
		return fmt.Sprintf("revision %s has failed %d trials and asks for no more; fix it, or use: leaderexec forget %s %[1]s", r.id, failed.Failures, v.Name)
	case failed.Failures > 0:
		return "revision " + r.id + " " + failed.summary()
	case v.Held() && v.Record.Spec.Holder != "" && leftAlone(v):
		return "" // This holder never yields, so waiting for a trial could stall the rollout for ever.
	}
	return fmt.Sprintf("revision %s is not proven yet", r.id)
}

// Forget lets a revision have new trials.
func Forget(id string) edit.Edit {
	return func(v election.View) edit.Step {
		switch note := readNote(v.Record.Notes); {
		case !v.Record.Exists() || note.failures(id).Failures == 0 && !note.proven(id):
			return edit.Finish(nil)
		case note.proven(id) && note.holder(v.Term, v.Current).ID == id:
			return edit.Finish(fmt.Errorf("revision %q is proven and leads now, on %s; end its term with step-down first", id, v.Record.Spec.Holder))
		}
		return edit.Step{Amend: func(notes lease.Notes) { amendNote(notes, func(note *revisions) { note.forget(id) }) }}
	}
}
