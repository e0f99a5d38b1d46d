package lock

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"leaderexec/lock/lease"
)

// A hold keeps a Lease for an identity while none of its processes runs. To the
// election it is a free Lease; to other electors, a holder with a long duration.
// Here it only delays, so it can go by the wall clock.

const holdNote lease.NoteName = "hold"

// MaxHold is the longest hold.
const MaxHold = 366 * 24 * time.Hour

// A holdWish says what is to follow one term. It is on the Lease so that a guard can carry it out.
type holdWish struct {
	Format  int    `json:"v"`
	Nonce   string `json:"nonce"`
	Seconds int64  `json:"seconds,omitempty"`
	// Resumed is when the hold that this term took up would have ended, in Unix seconds.
	Resumed int64 `json:"resumed,omitempty"`
}

type holdState uint8

const (
	noHold holdState = iota
	ownHold
	anothersHold
	// endedHold has run out, but still shows to other electors.
	endedHold
)

// seeHold makes another's hold look like any holder.
func (v *View) seeHold(identity string) {
	spec := v.Record.Spec
	if !v.Record.Exists() || v.Tenure > 0 || !v.Term.Reserves(spec) {
		return
	}
	// A clock that is far behind cannot make it longer than it is.
	ends := min(v.Now.Mono.Add(spec.Acquired.Time().Add(spec.Duration()).Sub(v.Now.Wall)), v.ChangedAt.Add(spec.Duration()))
	switch v.Tenure = max(ends.Sub(v.ChangedAt), 0); {
	case !v.Held():
		v.hold = endedHold
	case spec.Holder == identity:
		v.hold, v.Tenure = ownHold, 0
	default:
		v.hold = anothersHold
	}
}

// Hold keeps the Lease for this identity for the given time, once the job has ended.
func Hold(d time.Duration) Policy { return hold{length: d} }

type hold struct {
	defaults
	length time.Duration
}

func (h hold) Annotate(_ View, term *lease.TermNote, notes lease.Notes) {
	lease.WriteNote(notes, holdNote, holdWish{Format: lease.NoteFormat, Nonce: term.Nonce, Seconds: int64((h.length + time.Second - 1) / time.Second)})
}

// ErrNoHold ends the Election of a candidate that was to resume a hold.
var ErrNoHold = errors.New("no hold to resume")

// Resume leads only from this identity's hold, and waits for a step of its own. It needs no place in the queue.
func Resume(identity string, priority Priority) Policy { return resume{identity, priority} }

type resume struct {
	identity string
	priority Priority
}

func (r resume) Annotate(_ View, term *lease.TermNote, _ lease.Notes) {
	term.Priority = r.priority.String()
}

func (r resume) Decide(v View) Verdict {
	state := "free, so the hold has run out or been ended"
	switch {
	case !v.Known, v.hold == ownHold, v.Held() && v.Current && v.Record.Spec.Holder == r.identity:
		return Verdict{}
	case v.Held():
		state = v.Record.Describe()
	case v.Record.Spec.Holder == r.identity && v.hold == noHold:
		state = "left by a step that died"
	case !v.Record.Exists():
		state = "missing"
	}
	return Verdict{GiveUp: fmt.Errorf("%w for %s: Lease %q is %s; start again from the first step", ErrNoHold, r.identity, v.Name, state)}
}

// LeavesHold reports whether a term that ends for this reason is followed by its hold.
func LeavesHold(reason lease.Reason) bool {
	return slices.Contains([]lease.Reason{lease.Exited, lease.Signalled, lease.OutOfTime, lease.Died}, reason)
}

// holds has every candidate wait for a hold, and settles the wish when a term ends.
type holds struct{}

func (holds) Decide(v View) Verdict {
	if v.hold != anothersHold {
		return Verdict{}
	}
	return Verdict{NotBefore: v.FreeAt()}
}

func (holds) Annotate(v View, term *lease.TermNote, notes lease.Notes) {
	wish := lease.ReadNote[holdWish](notes, holdNote)
	if wish.Nonce != term.Nonce {
		wish = holdWish{Format: lease.NoteFormat, Nonce: term.Nonce}
		delete(notes, holdNote)
	}
	if until, _ := v.Record.ReservedUntil(); v.hold == ownHold {
		wish.Resumed = until.Unix()
		lease.WriteNote(notes, holdNote, wish)
	}
}

func (holds) closing(c lease.Closing, notes lease.Notes) {
	wish, yield := lease.ReadNote[holdWish](notes, holdNote), lease.ReadNote[Yield](notes, yieldNote)
	switch steppedDown := yield.Nonce == c.Term.Nonce && yield.Reason == StepDown && yield.Revision == ""; {
	case wish.Nonce != c.Term.Nonce || steppedDown:
		delete(notes, holdNote)
	case c.Outcome.Reason == "" && wish.Resumed > c.At.Unix():
		wish.Seconds = wish.Resumed - c.At.Unix() // No term began, so the hold goes on as it was.
		lease.WriteNote(notes, holdNote, wish)
	case !LeavesHold(c.Outcome.Reason):
		delete(notes, holdNote)
	}
}

// holdAfter reads the notes of a term that has been closed.
func holdAfter(notes lease.Notes) time.Duration {
	wish := lease.ReadNote[holdWish](notes, holdNote)
	if wish.Seconds <= 0 || wish.Nonce != lease.ReadNote[lease.TermNote](notes, lease.TermNoteName).Nonce {
		return 0
	}
	return time.Duration(min(wish.Seconds, int64(MaxHold/time.Second))) * time.Second
}
