// Package history records what "leaderexec status" shows about a Lease's past: its last terms
// (history.go, to read first), its last success (success.go), and its name as the user typed it
// (name.go). No election depends on any of these.
package history

import (
	"encoding/json"
	"slices"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

// These limits keep the annotation within its MaxLength.
const (
	maxTerms = 10
	// maxNameLength applies to the holder's user and host names.
	maxNameLength = 64
	// maxRequesterNameLength applies to those of whoever asked for a step-down.
	maxRequesterNameLength = 32
	// maxCauseLength is less than a StepDown can take. A term stores only one of the two.
	maxCauseLength = 240
)

var historyAnnotation = lease.Annotation[storedHistory]{
	Name:      "history",
	MaxLength: 12 << 10,
	Normalize: func(h *storedHistory) { h.Terms = lease.Newest(h.Terms, maxTerms) },
}

// storedHistory is the content of the annotation.
type storedHistory struct {
	Format lease.Format `json:"v"`
	// Terms has the oldest [Term] first. They stay unparsed, because adding one delays the release
	// of the Lease, and does not need the others.
	Terms []json.RawMessage `json:"terms"`
	// SucceededAt is when any term's job last succeeded, in Unix seconds.
	SucceededAt int64 `json:"succeededAt,omitempty"`
}

// A Term describes a term that has ended. Its times are in Unix seconds.
type Term struct {
	Holder string       `json:"holder"`
	Start  int64        `json:"start"`
	End    int64        `json:"end"`
	Reason lease.Reason `json:"reason"`
	Exit   int          `json:"exit,omitempty"`
	// Cause may be empty; see [Term.Explain].
	Cause string `json:"cause,omitempty"`
	lease.About
	// StepDown says who asked the holder to step down, and why.
	StepDown lease.About `json:"stepDown,omitzero"`
}

// Of returns a Lease's last terms, newest first. It leaves out any that is malformed.
func Of(r lease.Record) []Term {
	var terms []Term
	for _, text := range slices.Backward(historyAnnotation.Read(r.Annotations).Terms) {
		var term Term
		if json.Unmarshal(text, &term) == nil {
			terms = append(terms, term)
		}
	}
	return terms
}

// Recorder adds each term to the history when it is closed. Every candidate has this feature.
type Recorder struct{ election.Base }

// Closing implements [election.Feature].
func (Recorder) Closing(c lease.Closing, annotations lease.Annotations) {
	if c.Outcome.Reason == "" {
		return // The Lease was released before any term began.
	}
	term := describeTerm(c, annotations)
	historyAnnotation.Amend(annotations, func(h *storedHistory) {
		h.Terms = append(h.Terms, lease.Encode(term))
		if c.Outcome.Result == lease.Succeeded {
			h.SucceededAt = c.At.Unix()
		}
	})
}

func describeTerm(c lease.Closing, annotations lease.Annotations) Term {
	term := Term{
		Holder: lease.Clip(c.Spec.Holder, lease.MaxIdentityLength),
		Start:  c.Term.Acquired.Time().Unix(),
		End:    c.End().Unix(),
		Reason: c.Outcome.Reason,
		Exit:   c.Outcome.Exit,
		About:  clipAbout(c.Term.About, maxNameLength),
	}
	request := yield.RequestTo(c.Term, annotations)
	switch {
	case request.Reason == lease.StepDown:
		term.StepDown = clipAbout(request.About, maxRequesterNameLength)
	case term.Reason == lease.Preempted:
		term.Cause = lease.Clip(preemptionCause(request), maxCauseLength)
	default:
		term.Cause = lease.Clip(c.Outcome.Cause, maxCauseLength)
	}
	return term
}

func preemptionCause(request yield.Request) string {
	switch {
	case request.Revision != "":
		return "it yielded to a trial of revision " + request.Revision
	case request.Priority != "":
		return "it yielded to a candidate with the higher priority " + request.Priority
	default:
		return ""
	}
}

func clipAbout(about lease.About, nameLength int) lease.About {
	return lease.About{
		Message: lease.Clip(about.Message, lease.MaxMessageLength),
		User:    lease.Clip(about.User, nameLength),
		Host:    lease.Clip(about.Host, nameLength),
	}
}
