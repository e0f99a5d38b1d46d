package lock

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// NewForgetting removes a key or period from a Lease's memory, unless it is running; or else a revision.
func NewForgetting(given string) *Edit {
	edit, key := &Edit{needless: true}, given
	edit.next = func(core election.View) election.Step {
		v := viewOf(core)
		if periods := periodsCalled(given, v.Record); len(periods) > 1 {
			return failed(fmt.Errorf("Lease %q has several periods in %s; name one of %s", v.Name, given, strings.Join(periods, ", "))) //nolint:staticcheck // A Lease is a name.
		} else if len(periods) == 1 && edit.needless {
			key = periods[0]
		}
		if earlierKeys(v.Record).has(key) && v.Record.Exists() {
			edit.needless = false
			return election.Step{Amend: func(notes lease.Notes) {
				lease.AmendNote(notes, lease.KeysNote, func(note *runs) { note.Earlier = note.Earlier.without(key) })
			}}
		}
		for _, name := range runNotes {
			list := lease.ReadRuns(v.Record, name)
			i := slices.IndexFunc(list, func(run lease.Run) bool { return run.Key == key })
			if i < 0 || !v.Record.Exists() {
				continue
			}
			if list[i].Result == lease.Started && v.Held() {
				if v.Now.Mono >= v.LiveUntil(v.Now) {
					return election.Step{AskAgain: v.FreeAt()} // Its runner looks dead, but only time can prove it.
				}
				return failed(fmt.Errorf("%q is running now, on %s; wait for it, or end it with step-down", key, v.Record.Spec.Holder))
			}
			edit.needless = false
			return election.Step{Amend: func(notes lease.Notes) {
				amendRuns(notes, name, func(list []lease.Extensible[lease.Run]) []lease.Extensible[lease.Run] {
					return slices.DeleteFunc(list, func(e lease.Extensible[lease.Run]) bool { return e.Known.Key == key })
				})
			}}
		}
		if note := readRevisions(v.Record.Notes); v.Record.Exists() && (note.failures(key).Failures > 0 || note.proven(key) && note.holder(v.Sight).ID != key) {
			edit.needless = false
			return election.Step{Amend: func(notes lease.Notes) { amendRevisions(notes, func(note *revisions) { note.forget(key) }) }}
		} else if note.proven(key) && v.Record.Exists() && edit.needless {
			return failed(fmt.Errorf("revision %q is proven and leads now, on %s; end its term with step-down first", key, v.Record.Spec.Holder))
		}
		return finished
	}
	return edit
}

// periodsCalled finds periods by a time with any offset, or by a date or month in the zone of the Lease's schedule.
func periodsCalled(text string, r lease.Record) (keys []string) {
	if slices.ContainsFunc(r.Keys(), func(run lease.Run) bool { return run.Key == text }) {
		return nil
	}
	zone := calendar.ZoneOf(ScheduleOf(r))
	instant, _ := time.Parse(time.RFC3339, strings.ToUpper(text))
	for _, run := range r.Periods() {
		tick, err := time.Parse(time.RFC3339, run.Key)
		if local := tick.In(zone); err == nil && (tick.Equal(instant) || local.Format(time.DateOnly) == text || local.Format("2006-01") == text) {
			keys = append(keys, run.Key)
		}
	}
	return keys
}
