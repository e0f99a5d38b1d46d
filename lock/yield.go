package lock

import "leaderexec/lock/lease"

const yieldNote lease.NoteName = "yield"

// A Yield asks the holder of one term to stop its job and release.
type Yield struct {
	Format int         `json:"v"`
	Nonce  string      `json:"nonce"`
	Reason YieldReason `json:"reason"`
	// Priority is the asker's, for Preempted.
	Priority string `json:"priority,omitempty"`
	// Revision is the asker's, if it wants a trial. That is stored as StepDown,
	// which the first release heeds whatever its priority, and read as Preempted.
	Revision string `json:"revision,omitempty"`
}

// A YieldReason says who wants the Lease.
type YieldReason string

// The reasons to yield.
const (
	Preempted YieldReason = "preempted"
	StepDown  YieldReason = "step-down"
)

// yieldAsked returns the request to the present term, if there is one that it must heed.
func yieldAsked(s Sight) (Yield, bool) {
	yield := lease.ReadNote[Yield](s.Record.Notes, yieldNote)
	heeded := yield.Reason == StepDown || yield.Reason == Preempted && preemptible(s.Term)
	if yield.Revision != "" {
		yield.Reason, heeded = Preempted, !s.Term.Once
	}
	return yield, s.Current && yield.Nonce == s.Term.Nonce && heeded
}

func preemptible(term lease.TermNote) bool {
	return !term.Once && !storedPriority(term.Priority).IsZero()
}

func askToYield(notes lease.Notes, term lease.TermNote, reason YieldReason, asker Priority) {
	lease.WriteNote(notes, yieldNote, Yield{Format: lease.NoteFormat, Nonce: term.Nonce, Reason: reason, Priority: asker.String()})
}

// A yieldWatch keeps the request to this candidate's term, for its Status.
type yieldWatch struct {
	asked Yield
	// note is the text that was last looked at.
	note string
}

// Decide has a candidate without a watch look more often while the holder is about to release.
func (*yieldWatch) Decide(v View) Verdict {
	if !v.Polling {
		return Verdict{}
	}
	_, asked := yieldAsked(v.Sight)
	return Verdict{eager: asked}
}

// Annotate ends the request to the last term along with it.
func (*yieldWatch) Annotate(_ View, _ *lease.TermNote, notes lease.Notes) { delete(notes, yieldNote) }

func (w *yieldWatch) leading(v View) func(lease.Notes) {
	if note := v.Record.Notes[yieldNote]; note != w.note && v.Mine() && w.asked.Reason != StepDown {
		w.note = note
		if yield, asked := yieldAsked(v.Sight); asked {
			w.asked = yield
		}
	}
	return nil
}
