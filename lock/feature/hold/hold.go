// Package hold keeps a Lease for an identity while none of its processes runs. To the
// election a hold is a free Lease; to other electors, a holder with a long duration.
package hold

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

const noteName lease.NoteName = "hold"

// Max is the longest hold.
const Max = 366 * 24 * time.Hour

// A plan says what is to follow one term. It is on the Lease so that a guard can carry it out.
type plan struct {
	Format  int    `json:"v"`
	Nonce   string `json:"nonce"`
	Seconds int64  `json:"seconds,omitempty"`
	// Resumed is when the hold that this term took up would have ended, in Unix seconds.
	Resumed int64 `json:"resumed,omitempty"`
}

// After keeps the Lease for this identity for the given time, once the job has ended.
type After struct {
	election.Base
	Length time.Duration
}

// Acquiring implements [election.Feature].
func (a After) Acquiring(_ election.View, term *lease.TermNote, notes lease.Notes) {
	lease.WriteNote(notes, noteName, plan{Format: lease.NoteFormat, Nonce: term.Nonce, Seconds: int64((a.Length + time.Second - 1) / time.Second)})
}

// ErrGone ends the Election of a candidate that was to resume a hold.
var ErrGone = errors.New("no hold to resume")

// Resume leads only from this identity's hold, and waits for a step of its own. It needs no place in the queue.
type Resume struct{ election.Base }

// Waiting implements [election.Feature].
func (Resume) Waiting(v election.View) election.Advice {
	state, ours := "free, so the hold has run out or been ended", v.Record.Spec.Holder == v.Identity
	switch {
	case !v.Known, v.Hold() == election.OwnHold, v.Held() && v.Current && ours:
		return election.Advice{}
	case v.Paused() && v.Record.Spec.Holder == "":
		state += ", and " + v.Pause.Description
	case v.Held():
		state = v.Record.Describe()
	case ours && v.Hold() == election.NoHold:
		state = "left by a step that died"
	case !v.Record.Exists():
		state = "missing"
	}
	return election.Advice{GiveUp: fmt.Errorf("%w for %s: Lease %q is %s; start again from the first step", ErrGone, v.Identity, v.Name, state)}
}

// ErrStands ends the Election of a candidate that is only to extend its own hold. Make the Extension instead.
var ErrStands = errors.New("the hold stands")

// ExtendOnly is for a candidate with no command. Acquiring and releasing would
// take two writes, and a fault between them would end the hold.
type ExtendOnly struct{ election.Base }

// Waiting implements [election.Feature].
func (ExtendOnly) Waiting(v election.View) election.Advice {
	if v.Hold() == election.OwnHold {
		return election.Advice{GiveUp: ErrStands}
	}
	return election.Advice{}
}

// Extension replaces the end of an identity's hold in one write. It fails with ErrGone if there is none.
func Extension(identity string, length time.Duration, message string) edit.Edit {
	var sent []lease.Stamp
	return func(v election.View) edit.Step {
		v.Identity = identity
		if v.Record.Spec.Holder == identity && slices.Contains(sent, v.Record.Spec.Acquired) {
			return edit.Finish(nil)
		} else if v.Hold() != election.OwnHold {
			return edit.Finish(ErrGone)
		}
		sent = append(sent, lease.StampOf(v.Now.Wall))
		return edit.ReplaceHold(v, length, message)
	}
}

// Involves reports whether the present term has taken up a hold, or is to leave one.
func Involves(v election.View) bool {
	return v.Current && lease.ReadNote[plan](v.Record.Notes, noteName).Nonce == v.Term.Nonce
}

// Follows reports whether a term that ends for this reason is followed by its hold.
func Follows(reason lease.Reason) bool {
	return slices.Contains([]lease.Reason{lease.Exited, lease.Signalled, lease.OutOfTime, lease.Died}, reason)
}

// Recorder waits for the holds of others, and makes the hold when a term ends. Every candidate has it.
type Recorder struct{ election.Base }

// Waiting implements [election.Feature].
func (Recorder) Waiting(v election.View) election.Advice {
	if v.Hold() != election.OthersHold {
		return election.Advice{}
	}
	return election.Advice{NotBefore: v.FreeAt()}
}

// Acquiring removes an earlier term's plan, and notes a hold that is taken up.
func (Recorder) Acquiring(v election.View, term *lease.TermNote, notes lease.Notes) {
	next := lease.ReadNote[plan](notes, noteName)
	if next.Nonce != term.Nonce {
		next = plan{Format: lease.NoteFormat, Nonce: term.Nonce}
		delete(notes, noteName)
	}
	if until, _ := v.Record.HoldEnds(); v.Hold() == election.OwnHold {
		next.Resumed = until.Unix()
		lease.WriteNote(notes, noteName, next)
	}
}

// Closing removes the plan of a term that leaves no hold.
func (Recorder) Closing(c lease.Closing, notes lease.Notes) {
	next := lease.ReadNote[plan](notes, noteName)
	switch {
	case next.Nonce != c.Term.Nonce || yield.To(c.Term, notes).Reason == lease.StepDown:
		delete(notes, noteName)
	case c.Outcome.Reason == "" && next.Resumed > c.At.Unix():
		next.Seconds = next.Resumed - c.At.Unix() // No term began, so the hold goes on as it was.
		lease.WriteNote(notes, noteName, next)
	case !Follows(c.Outcome.Reason):
		delete(notes, noteName)
	}
}

// HoldAfter reads the plan of a term that has been closed.
func (Recorder) HoldAfter(notes lease.Notes) time.Duration {
	next := lease.ReadNote[plan](notes, noteName)
	if next.Seconds <= 0 || next.Nonce != lease.ReadNote[lease.TermNote](notes, lease.TermNoteName).Nonce {
		return 0
	}
	return time.Duration(min(next.Seconds, int64(Max/time.Second))) * time.Second
}
