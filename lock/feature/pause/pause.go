// Package pause keeps anyone new from starting, until an operator ends that or its time is up.
package pause

import (
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

const noteName lease.NoteName = "pause"

// A Pause is the note. It stays when it is over, so that its ticks are not caught up.
type Pause struct {
	Format int `json:"v"`
	// Since and Until are in Unix milliseconds. Until is 0 for a pause without an end.
	Since int64 `json:"since"`
	Until int64 `json:"until,omitempty"`
	// Ended is set by unpause, which must work at once whatever the clocks say.
	Ended bool `json:"ended,omitempty"`
	// Earlier is when the pause before this one ended.
	Earlier int64 `json:"earlier,omitempty"`
	lease.About
}

// waitingTime allows for a tick that had not started yet when its pause began.
const waitingTime = time.Minute

// Skips reports whether a tick that was to start at the given time falls into this pause, or may have into an earlier one.
func (p Pause) Skips(start time.Time) bool {
	at := start.UnixMilli()
	return at < p.Earlier || p.Since > 0 && at >= p.Since-waitingTime.Milliseconds() && (p.Until <= 0 || at < p.Until)
}

// Overlaps is [Pause.Skips] for a run that may start at any time in the given period.
func (p Pause) Overlaps(start, end time.Time) bool {
	return p.Skips(start) || start.UnixMilli() <= p.Since && p.Since < end.UnixMilli()
}

// Of returns a Lease's last Pause, or the zero one.
func Of(r lease.Record) Pause {
	if !r.Exists() {
		return Pause{}
	}
	return In(r.Notes)
}

// In is [Of] for the notes of a Lease that exists.
func In(notes lease.Notes) Pause { return lease.ReadNote[Pause](notes, noteName) }

// End is zero if none is known.
func (p Pause) End() time.Time {
	if p.Until <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(min(p.Until, 1<<47)).UTC()
}

// InForce goes by the wall clock, which is safe because a pause only delays.
func (p Pause) InForce(wall time.Time) bool {
	return p.Since > 0 && !p.Ended && (p.Until <= 0 || wall.Before(p.End()))
}

// String says who made it, for how long and why.
func (p Pause) String() string {
	text := "paused since " + time.UnixMilli(p.Since).UTC().Format(time.RFC3339)
	if p.Until > 0 {
		text += " until " + p.End().Format(time.RFC3339)
	}
	return text + p.Signature()
}

// Begin replaces any pause with one of the given length, or with no end if that is 0.
// It is a compare-and-swap, so whoever acquires later has seen it.
func Begin(length time.Duration, about lease.About) edit.Edit {
	var sent []Pause
	return func(v election.View) edit.Step {
		last := Of(v.Record)
		if slices.Contains(sent, last) {
			return edit.Finish(nil)
		}
		next := Pause{Format: lease.NoteFormat, Since: v.Now.Wall.UnixMilli(), Earlier: last.Until, About: about}
		if last.InForce(v.Now.Wall) {
			next.Since, next.Earlier = last.Since, last.Earlier
			if next.Message == "" {
				next.Message = last.Message
			}
		}
		if length > 0 {
			next.Until = v.Now.Wall.Add(length).UnixMilli()
		}
		sent = append(sent, next)
		return edit.Step{Creates: true, Amend: next.Write}
	}
}

// Write replaces the note.
func (p Pause) Write(notes lease.Notes) {
	p.Format = lease.NoteFormat
	lease.WriteNote(notes, noteName, p)
}

// End ends a pause. It marks one that has run out too, since another clock may disagree.
func End(v election.View) edit.Step {
	last := Of(v.Record)
	if last.Since <= 0 || last.Ended {
		return edit.Finish(nil)
	}
	return edit.Step{Amend: func(notes lease.Notes) {
		lease.AmendNote(notes, noteName, func(note *Pause) {
			if note.Ended = true; last.InForce(v.Now.Wall) {
				note.Until = v.Now.Wall.UnixMilli()
			}
		})
	}}
}

// A Reader implements [election.PauseReader] for one process.
type Reader struct {
	// ends has, by Lease, the end of the last pause that was seen. Turns in the queue count from it.
	ends map[string]clock.Instant
}

// ReadPause lets the owner of a hold pass, because a pause does not interrupt a pipeline.
func (r *Reader) ReadPause(v election.View) election.Pause {
	if r.ends == nil {
		r.ends = map[string]clock.Instant{}
	}
	stored := Of(v.Record)
	if !stored.InForce(v.Now.Wall) || v.Hold() == election.OwnHold {
		r.ends[v.Name] = min(r.ends[v.Name], v.Now.Mono)
		return election.Pause{Until: r.ends[v.Name]}
	}
	until := clock.Never
	if stored.Until > 0 {
		until = v.At(stored.End())
	}
	r.ends[v.Name] = until
	return election.Pause{Until: until, Description: stored.String()}
}
