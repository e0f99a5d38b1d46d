package schedule

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

const noteName lease.NoteName = "schedule"

// timetableLength has room for any SPEC and its zone.
const timetableLength = calendar.MaxLength + 80

// A timetable says by which schedule a Lease's periods go.
type timetable struct {
	Format int `json:"v"`
	// Text is for people. Sum is the schedule's, from Since.
	Text string `json:"text"`
	Sum  uint32 `json:"sum"`
	// Since is in Unix seconds. No tick up to then was due.
	Since int64 `json:"since"`
	pace
	// Crontab is the --lease of the crontab that has the job, if one has.
	Crontab string `json:"crontab,omitempty"`
}

// describes reports whether the note has the given schedule.
func (t timetable) describes(schedule calendar.Schedule) bool {
	return t.Since > 0 && t.Sum == schedule.Sum(time.Unix(t.Since, 0))
}

// A pace says when a tick's run is to start. It is zero if a cron daemon decides that.
type pace struct {
	Scheduled   bool  `json:"scheduled,omitempty"`
	DelayMillis int64 `json:"delay,omitempty"`
}

// Of returns the SPEC and zone that were last used with a Lease, if any.
func Of(r lease.Record) string {
	return lease.Clip(lease.ReadNote[timetable](r.Notes, noteName).Text, timetableLength)
}

// An agreement keeps one candidate's schedule and the Lease's side by side.
type agreement struct {
	election.Base
	schedule calendar.Schedule
	// For --once-per, alternatives are the schedule in other zones that would explain this start as well.
	// ruledOut has it in those of the host's zones that would not.
	alternatives, ruledOut []calendar.Schedule
	since                  time.Time
	pace                   pace
	crontab                string
	warn                   func(string)
	// text is the note as it was last read, and agreed is whether it has this schedule.
	text   string
	agreed bool
}

// Agree warns if a Lease was last used with another schedule, and records this one with the acquisition.
// It takes the schedule in each zone that cron may have used to start this process at the given time.
func Agree(possible []calendar.Schedule, start time.Time, warn func(string)) election.Feature {
	var ticking, ruledOut []calendar.Schedule
	for _, schedule := range possible {
		if schedule.TicksAt(start) {
			ticking = append(ticking, schedule)
		} else {
			ruledOut = append(ruledOut, schedule)
		}
	}
	if len(ticking) == 0 { // A run by hand says nothing about cron's zone.
		ticking, ruledOut = possible, nil
	}
	schedule := ticking[0]
	return &agreement{schedule: schedule, alternatives: ticking[1:], ruledOut: ruledOut, since: schedule.Period(start).Add(-time.Second), warn: warn}
}

// read returns the text of a schedule that differs, the first time that it is seen.
func (a *agreement) read(v election.View) (other string) {
	text := v.Record.Notes[noteName]
	if text == a.text {
		return ""
	}
	note := lease.ReadNote[timetable](v.Record.Notes, noteName)
	a.text = text
	a.agreed = note.describes(a.schedule) || slices.ContainsFunc(a.alternatives, note.describes)
	since := time.Unix(note.Since, 0)
	switch {
	case a.agreed && since.Before(a.since):
		a.since = since
	case a.agreed:
	case slices.ContainsFunc(a.ruledOut, note.describes): // An earlier run picked the wrong zone, which this one corrects.
	default:
		return lease.Clip(note.Text, timetableLength)
	}
	return ""
}

// sameWords reports whether a schedule with other ticks reads like this one.
func (a *agreement) sameWords(other string) bool {
	return other == lease.Clip(a.schedule.String(), timetableLength)
}

func (a *agreement) blameZoneData(v election.View) string {
	return fmt.Sprintf("another candidate for Lease %q has %q too, but finds other ticks in it: the hosts' time zone data differ, or their releases of leaderexec. "+
		"Install the same tzdata on each; a host with none uses the copy in leaderexec, which may be older", v.Name, a.schedule)
}

func (a *agreement) Waiting(v election.View) election.Advice {
	if other := a.read(v); a.sameWords(other) {
		a.warn(a.blameZoneData(v))
	} else if other != "" {
		a.warn(fmt.Sprintf("Lease %q has the schedule %q, and this candidate has %q; while both are in use, the job may run for both, or be skipped. "+
			"Give every candidate the same schedule and --timezone, and each job its own --lease", v.Name, other, a.schedule))
	}
	return election.Advice{}
}

func (a *agreement) Acquiring(_ election.View, _ *lease.TermNote, notes lease.Notes) {
	if !a.agreed {
		a.write(notes)
	}
}

func (a *agreement) write(notes lease.Notes) {
	since := a.since.Truncate(time.Second)
	lease.WriteNote(notes, noteName, timetable{lease.NoteFormat, lease.Clip(a.schedule.String(), timetableLength), a.schedule.Sum(since), since.Unix(), a.pace, a.crontab})
}

// Forget removes a period that is named by a time with any offset, or by a date or month in the schedule's zone.
func Forget(text string) edit.Edit {
	return func(v election.View) edit.Step {
		zone := calendar.ZoneOf(Of(v.Record))
		instant, _ := time.Parse(time.RFC3339, strings.ToUpper(text))
		var keys []string
		for _, run := range runs.Periods(v.Record) {
			tick, err := time.Parse(time.RFC3339, run.Key)
			if local := tick.In(zone); err == nil && (tick.Equal(instant) || local.Format(time.DateOnly) == text || local.Format("2006-01") == text) {
				keys = append(keys, run.Key)
			}
		}
		switch len(keys) {
		case 0:
			return edit.Finish(nil)
		case 1:
			return runs.Forget(keys[0])(v)
		}
		return edit.Finish(fmt.Errorf("several periods began in %s; name one of %s", text, strings.Join(keys, ", ")))
	}
}
