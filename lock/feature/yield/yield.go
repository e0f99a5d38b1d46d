// Package yield owns the note that asks a holder to stop its job and release.
package yield

import (
	"sync"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

const noteName lease.NoteName = "yield"

// A Request asks the holder of one term to yield.
type Request struct {
	Format int    `json:"v"`
	Nonce  string `json:"nonce"`
	// Reason is StepDown or Preempted.
	Reason lease.Reason `json:"reason"`
	// Priority or Revision says who preempts.
	Priority string `json:"priority,omitempty"`
	Revision string `json:"revision,omitempty"`
	// About says who asks for a step-down, and why.
	lease.About
}

// To returns the request to a term, or the zero Request.
func To(term lease.TermNote, notes lease.Notes) Request {
	request := lease.ReadNote[Request](notes, noteName)
	if request.Nonce != term.Nonce {
		return Request{}
	}
	if request.Revision != "" {
		request.Reason = lease.Preempted // Format 2 stores a request for a trial as a step-down.
	}
	return request
}

// Pending returns the request to the present holder, if there is one that it must heed.
func Pending(v election.View) (Request, bool) {
	request := To(v.Term, v.Record.Notes)
	preempts := request.Reason == lease.Preempted && !v.Term.Once && (request.Revision != "" || v.Term.Priority != "")
	return request, v.Current && (request.Reason == lease.StepDown || preempts)
}

// Ask returns what asks the present holder to yield.
func Ask(v election.View, request Request) lease.Amendment {
	request.Format, request.Nonce = lease.NoteFormat, v.Term.Nonce
	return func(notes lease.Notes) { lease.WriteNote(notes, noteName, request) }
}

// A Watch notices requests to this process's terms. Every candidate has one, after all other features.
type Watch struct {
	election.Base
	// text is the note as it was last looked at.
	text string

	mu      sync.Mutex
	request Request
	changed chan struct{}
}

// Request returns the one to the present term, if any, and a channel that closes when there is another.
func (w *Watch) Request() (Request, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return w.request, w.changed
}

func (w *Watch) set(request Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed != nil {
		close(w.changed)
	}
	w.request, w.changed = request, nil
}

// IsExpected reports whether a candidate without a watch should expect a release soon.
func IsExpected(v election.View) bool {
	if !v.Polling {
		return false
	}
	_, pending := Pending(v)
	return pending
}

// Waiting makes a candidate that polls read more often while the holder is about to release.
func (*Watch) Waiting(v election.View) election.Advice {
	if IsExpected(v) {
		return election.Advice{Read: election.ReadOften}
	}
	return election.Advice{}
}

// Acquiring removes the request to the last term.
func (w *Watch) Acquiring(_ election.View, _ *lease.TermNote, notes lease.Notes) {
	delete(notes, noteName)
	w.set(Request{})
}

// Leading keeps a step-down, which is never withdrawn, from being replaced.
func (w *Watch) Leading(v election.View) lease.Amendment {
	if text := v.Record.Notes[noteName]; text != w.text && v.Mine() && w.request.Reason != lease.StepDown {
		w.text = text
		if request, pending := Pending(v); pending {
			w.set(request)
		}
	}
	return nil
}
