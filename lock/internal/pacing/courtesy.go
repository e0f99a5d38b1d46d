package pacing

import (
	"time"

	"leaderexec/lock/internal/lease"
)

// Every write by a waiter can defeat a renewal that is on its way, and a holder
// on a slow link has only a few tries. So waiters write only while the last
// renewal is young. One that watched it happen knows that by its own clock. One
// that merely found it has to trust wall clocks, so it writes only if no other
// waiter has since that renewal, which this note tells.

// WaitersNote names the note.
const WaitersNote lease.NoteName = "waiters"

type waiters struct {
	Format int `json:"v"`
	// WroteAfter is the renewal time that the spec had when a waiter last wrote.
	WroteAfter lease.Stamp `json:"wroteAfter"`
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

// MayDisturb reports whether a waiter may write to a Lease that is held. One that
// is leaving cannot wait for the next renewal, and the last to write was most likely itself.
func (p *Pace) MayDisturb(r Renewal, wall time.Time, leaving bool) bool {
	// A seventh is a little over the default retry period. Our own delays count against it.
	young := min(r.Tenure/7, p.timing.Retry+p.timing.Retry/8)
	switch {
	case r.Seen > max(young-p.RoundTrip, young/8):
		return false
	case r.Watched:
		return true
	case !r.Changed && wall.Sub(r.Record.Spec.Renewed.Time()).Abs() > young:
		return false
	}
	note := lease.ReadNote[waiters](r.Record.Notes, WaitersNote)
	return leaving || note.Format == 0 || note.WroteAfter != r.Record.Spec.Renewed
}

// MarkDisturbed notes a waiter's write in that write.
func MarkDisturbed(r lease.Record) {
	lease.WriteNote(r.Notes, WaitersNote, waiters{Format: lease.NoteFormat, WroteAfter: r.Spec.Renewed})
}
