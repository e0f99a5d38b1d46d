package lock

import (
	"fmt"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/lease"
)

const timetableNote lease.NoteName = "schedule"

const timetableLength = 160

// A timetable says by which schedule a Lease's periods go.
type timetable struct {
	Format int `json:"v"`
	// Text is for people. Sum is the schedule's, from Since.
	Text string `json:"text"`
	Sum  uint32 `json:"sum"`
	// Since is in Unix seconds. No tick up to then was due.
	Since int64 `json:"since"`
}

// ScheduleOf returns the SPEC and zone that were last used with a Lease, if any.
func ScheduleOf(r lease.Record) string {
	return clip(lease.ReadNote[timetable](r.Notes, timetableNote).Text, timetableLength)
}

// An agreement keeps one candidate's schedule and the Lease's side by side.
type agreement struct {
	schedule calendar.Schedule
	since    time.Time
	warn     func(string)
	// text is the note as it was last read, and agreed is whether it has this schedule.
	text   string
	agreed bool
}

// Agree has warn told if a Lease was last used with another schedule, and records
// this one with the acquisition. The Election began at start.
func Agree(schedule calendar.Schedule, start time.Time, warn func(string)) Policy {
	return &agreement{schedule: schedule, since: schedule.Period(start).Add(-time.Second), warn: warn}
}

// read returns the text of a schedule that differs, the first time that it is seen.
func (a *agreement) read(v View) (other string) {
	text := v.Record.Notes[timetableNote]
	if text == a.text {
		return ""
	}
	note := lease.ReadNote[timetable](v.Record.Notes, timetableNote)
	since := time.Unix(note.Since, 0)
	if a.text, a.agreed = text, note.Since > 0 && note.Sum == a.schedule.Sum(since); !a.agreed {
		return clip(note.Text, timetableLength)
	}
	if since.Before(a.since) {
		a.since = since
	}
	return ""
}

// sameWords reports whether a schedule with other ticks reads like this one.
func (a *agreement) sameWords(other string) bool {
	return other == clip(a.schedule.String(), timetableLength)
}

func (a *agreement) blameZoneData(v View) string {
	return fmt.Sprintf("another candidate for Lease %q has %q too, but finds other ticks in it: the hosts' time zone data differ, or their releases of leaderexec. "+
		"Install the same tzdata on each; a host with none uses the copy in leaderexec, which may be older", v.Name, a.schedule)
}

func (a *agreement) Decide(v View) Verdict {
	if other := a.read(v); a.sameWords(other) {
		a.warn(a.blameZoneData(v))
	} else if other != "" {
		a.warn(fmt.Sprintf("Lease %q has the schedule %q, and this candidate has %q; while both are in use, the job may run for both, or be skipped. "+
			"Give every candidate the same schedule and --timezone, and each job its own --lease", v.Name, other, a.schedule))
	}
	return Verdict{}
}

func (a *agreement) Annotate(_ View, _ *lease.TermNote, notes lease.Notes) {
	if !a.agreed {
		a.write(notes)
	}
}

func (a *agreement) write(notes lease.Notes) {
	since := a.since.Truncate(time.Second)
	lease.WriteNote(notes, timetableNote, timetable{lease.NoteFormat, clip(a.schedule.String(), timetableLength), a.schedule.Sum(since), since.Unix()})
}
