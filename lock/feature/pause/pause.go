// Package pause implements "leaderexec pause". While a Lease is paused, its holder continues but
// nobody new may acquire it. The pause lasts until its time is up, or an operator ends it.
//
// Read pause.go first, for the annotation. edit.go begins and ends a pause, reader.go makes
// candidates wait for it, and ticks.go says which scheduled runs it skips.
package pause

import (
	"time"

	"leaderexec/lock/lease"
)

// maxUntil is in the year 6429. It keeps an edited time within what RFC 3339 can express.
const maxUntil = 1 << 47

var pauseAnnotation = lease.Annotation[Pause]{Name: "pause"}

// A Pause is the content of the annotation. It stays on the Lease when it is over, so that
// schedulers do not catch up on the ticks that it skipped. Its times are in Unix milliseconds.
type Pause struct {
	Format lease.Format `json:"v"`
	// Since is 0 if the Lease has never been paused.
	Since int64 `json:"since"`
	// Until is 0 for a pause without an end.
	Until int64 `json:"until,omitempty"`
	// Ended is set by unpause, which must take effect immediately even where a clock is behind.
	Ended bool `json:"ended,omitempty"`
	// PreviousEnd is when the pause before this one ended.
	PreviousEnd int64 `json:"earlier,omitempty"`
	lease.About
}

// Of returns a Lease's current or last Pause. It is zero if there is none, or the Lease is missing.
func Of(r lease.Record) Pause {
	if !r.Exists() {
		return Pause{} // The Record of a deleted Lease may still have its annotations.
	}
	return In(r.Annotations)
}

// In is like [Of], for the annotations of a Lease that exists.
func In(annotations lease.Annotations) Pause { return pauseAnnotation.Read(annotations) }

// Write replaces the annotation.
func (p Pause) Write(annotations lease.Annotations) { pauseAnnotation.Write(annotations, p) }

func (p Pause) hasBegun() bool { return p.Since > 0 }

func (p Pause) hasEnd() bool { return p.Until > 0 }

// End returns when the pause ends or ended, or the zero time if it has no end.
func (p Pause) End() time.Time {
	if !p.hasEnd() {
		return time.Time{}
	}
	return time.UnixMilli(min(p.Until, maxUntil)).UTC()
}

// InForce relies on the wall clock, which is safe because a pause only delays.
func (p Pause) InForce(wall time.Time) bool {
	if !p.hasBegun() || p.Ended {
		return false
	}
	return !p.hasEnd() || wall.Before(p.End())
}

// LastsBeyond reports whether any part of the pause lies after the given time.
func (p Pause) LastsBeyond(t time.Time) bool {
	return p.hasBegun() && (!p.hasEnd() || p.End().After(t))
}

// String says who paused the Lease, for how long and why. The text follows "the Lease is".
func (p Pause) String() string {
	text := "paused since " + time.UnixMilli(p.Since).UTC().Format(time.RFC3339)
	if p.hasEnd() {
		text += " until " + p.End().Format(time.RFC3339)
	}
	return text + p.Signature()
}
