// Package yield lets one process ask a Lease's holder to stop its job and release the Lease. The
// request comes from "leaderexec step-down", from a higher priority, or from a new revision that
// wants a trial. It is an annotation, so the holder sees it like any other change to the Lease.
//
// Read request.go first, and then watch.go for the holder's side.
package yield

import (
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

var requestAnnotation = lease.Annotation[Request]{
	Name: "yield",
	Normalize: func(request *Request) {
		if request.Revision != "" {
			request.Reason = lease.Preempted // Format 2 stores a request for a trial as a step-down.
		}
	},
}

// A Request asks the holder of one term to yield.
type Request struct {
	Format lease.Format `json:"v"`
	// Nonce identifies the term, so that a stale request cannot stop a later holder.
	Nonce string `json:"nonce"`
	// Reason is StepDown or Preempted.
	Reason lease.Reason `json:"reason"`
	// Priority or Revision says who preempts.
	Priority string `json:"priority,omitempty"`
	Revision string `json:"revision,omitempty"`
	// About says who asks for a step-down, and why.
	lease.About
}

// Ask returns an Amendment that asks the current holder to yield. It replaces any earlier request.
func Ask(v election.View, request Request) lease.Amendment {
	request.Nonce = v.Term.Nonce
	return func(annotations lease.Annotations) { requestAnnotation.Write(annotations, request) }
}

// RequestTo returns the request that is addressed to a term, or the zero Request if there is none.
func RequestTo(term lease.TermInfo, annotations lease.Annotations) Request {
	request := requestAnnotation.Read(annotations)
	if request.Nonce != term.Nonce {
		return Request{}
	}
	return request
}

// Pending returns the request to the last term, and whether a current holder must obey it.
func Pending(v election.View) (Request, bool) {
	request := RequestTo(v.Term, v.Record.Annotations)
	return request, v.TermIsCurrent && request.isBindingOn(v.Term)
}

func (r Request) isBindingOn(term lease.TermInfo) bool {
	switch {
	case r.Reason == lease.StepDown:
		return true
	case r.Reason != lease.Preempted:
		return false
	case term.Once:
		return false // A run of a key, a period or a trigger is never preempted.
	default:
		// A trial stops any holder. A priority stops only a holder that has a priority too.
		return r.Revision != "" || term.Priority != ""
	}
}

// IsExpected reports whether a candidate that polls should expect a release soon.
// It is false for one that has a working watch, which needs no warning.
func IsExpected(v election.View) bool {
	if !v.Polling {
		return false
	}
	_, isPending := Pending(v)
	return isPending
}
