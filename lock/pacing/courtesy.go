package pacing

import (
	"time"

	"leaderexec/lock/lease"
)

// Every write by a waiter can defeat a renewal that is on its way, and a holder
// on a slow link has only a few tries. So waiters write only while the last
// renewal is young. One that watched it happen knows that by its own clock. One
// that merely found it has to trust wall clocks. So behind a holder that says its
// link is slow, it writes only if no other waiter has since that renewal. This note tells both.

// WaitersNote names the note.
const WaitersNote lease.NoteName = "waiters"

type waiters struct {
	Format int  `json:"v"`
	Slow   bool `json:"slow,omitempty"`
	// WroteAfter is the renewal time that the spec had when a waiter last wrote.
	WroteAfter lease.Stamp `json:"wroteAfter,omitempty"`
}

// A Renewal is what a waiter knows of the holder's last write.
type Renewal struct {
	Record lease.Record
	Tenure time.Duration
	// Seen is how long ago it was first seen.
	Seen time.Duration
	// Watched is set if a watch brought it as it happened; Changed, if it at least replaced another.
	Watched, Changed bool
}

// MayDisturb reports whether a waiter may write to a Lease that is held.
func (p *Pace) MayDisturb(r Renewal, wall time.Time) bool {
	// A seventh is a little over the default retry period. Our own delays count against it.
	young := r.Tenure / 7
	if r.Tenure == p.timing.Lease { // Then the holder's other timings are likely to be ours too.
		young = min(young, p.timing.Retry+p.timing.Retry/8)
	}
	switch {
	case r.Seen > max(young-p.RoundTrip, young/8):
		return false
	case r.Watched:
		return true
	case !r.Changed && wall.Sub(r.Record.Spec.Renewed.Time()).Abs() > young:
		return false
	}
	note := lease.ReadNote[waiters](r.Record.Notes, WaitersNote)
	return !note.Slow || note.WroteAfter != r.Record.Spec.Renewed
}

// MarkHolder has a holder's write say whether its link is slow.
func (p *Pace) MarkHolder(r lease.Record) {
	if p.RoundTrip > p.timing.Retry/8 {
		lease.WriteNote(r.Notes, WaitersNote, waiters{Format: lease.NoteFormat, Slow: true})
	} else {
		delete(r.Notes, WaitersNote)
	}
}

// MarkDisturbed notes a waiter's write in that write.
func MarkDisturbed(r lease.Record) {
	if lease.ReadNote[waiters](r.Notes, WaitersNote).Slow {
		lease.WriteNote(r.Notes, WaitersNote, waiters{Format: lease.NoteFormat, Slow: true, WroteAfter: r.Spec.Renewed})
	}
}
