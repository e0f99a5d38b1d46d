package schedule

import (
	"fmt"
	"strings"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

// Forget returns an Edit that removes one period, so that it can run again. The text is either the
// period's tick in RFC 3339 with any offset, or its date or month in the schedule's time zone.
func Forget(text string) edit.Edit {
	return func(v election.View) edit.Step {
		keys := periodsNamedBy(text, v.Record)
		switch len(keys) {
		case 0:
			return edit.Finish(nil)
		case 1:
			return runs.Forget(keys[0])(v)
		default:
			return edit.Finish(fmt.Errorf("several periods began in %s; name one of %s",
				text, strings.Join(keys, ", ")))
		}
	}
}

func periodsNamedBy(text string, r lease.Record) (keys []string) {
	zone := calendar.ZoneOf(Of(r))
	for _, run := range runs.Periods(r) {
		tick, valid := run.Tick()
		if valid && namesTick(text, tick.In(zone)) {
			keys = append(keys, run.Key)
		}
	}
	return keys
}

func namesTick(text string, localTick time.Time) bool {
	const yearAndMonth = "2006-01"
	if instant, err := time.Parse(time.RFC3339, strings.ToUpper(text)); err == nil {
		return localTick.Equal(instant)
	}
	return text == localTick.Format(time.DateOnly) || text == localTick.Format(yearAndMonth)
}
