package schedule

import (
	"fmt"
	"slices"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// An agreement compares one candidate's schedule with the one that is stored on the Lease.
// It serves both --schedule and --once-per.
type agreement struct {
	schedule calendar.Schedule
	// With --once-per, cron's time zone is a guess. alternatives has the schedule in the other zones
	// that explain this process's start too, and ruledOut has it in those that do not.
	alternatives []calendar.Schedule
	ruledOut     []calendar.Schedule
	// since is the earliest known use of the schedule on this Lease.
	since   time.Time
	start   startRule
	crontab string
	warn    func(string)

	stored lease.Cache[storedSchedule]
	// agreed is set if the stored schedule has the ticks of schedule, or of an alternative.
	agreed bool
}

// text returns this candidate's schedule as it would be stored.
func (a *agreement) text() string { return lease.Clip(a.schedule.String(), maxTextLength) }

// refresh reads the stored schedule. If that has changed, and its ticks differ from this
// candidate's, refresh returns its text. So each difference is returned only once.
func (a *agreement) refresh(v election.View) (otherText string) {
	changed := a.stored.Refresh(scheduleAnnotation, v.Record.Annotations)
	if !changed {
		return ""
	}
	stored := a.stored.Value
	a.agreed = stored.matches(a.schedule) || slices.ContainsFunc(a.alternatives, stored.matches)
	if a.agreed {
		if stored.since().Before(a.since) {
			a.since = stored.since()
		}
		return ""
	}
	if slices.ContainsFunc(a.ruledOut, stored.matches) {
		return "" // An earlier run guessed the wrong zone, and this run corrects it.
	}
	return lease.Clip(stored.Text, maxTextLength)
}

// refreshAndWarn is refresh for a candidate that is waiting for the Lease.
func (a *agreement) refreshAndWarn(v election.View) {
	different := a.refresh(v)
	if different == "" {
		return
	}
	if different == a.text() {
		a.warnOfZoneData(v.Name)
		return
	}
	a.warn(fmt.Sprintf("Lease %q has the schedule %q, and this candidate has %q; "+
		"while both are in use, the job may run for both, or be skipped. "+
		"Give every candidate the same schedule and --timezone, and each job its own --lease",
		v.Name, different, a.schedule))
}

// warnOfZoneData is for a stored schedule that has the same text as this one, but other ticks.
func (a *agreement) warnOfZoneData(leaseName string) {
	a.warn(fmt.Sprintf("another candidate for Lease %q has %q too, but computes different times from it: the "+
		"hosts' time zone data differ, or their releases of leaderexec. Install the same tzdata on each; a host "+
		"with none uses the copy in leaderexec, which may be older",
		leaseName, a.schedule))
}

// isStoredExactly reports whether the Lease has this candidate's ticks, and its other settings too.
func (a *agreement) isStoredExactly() bool {
	stored := a.stored.Value
	return a.agreed && stored.startRule == a.start && stored.Crontab == a.crontab
}

// write replaces the stored schedule with this candidate's.
func (a *agreement) write(annotations lease.Annotations) {
	since := a.since.Truncate(time.Second)
	scheduleAnnotation.Write(annotations, storedSchedule{
		Text:      a.text(),
		Hash:      a.schedule.Hash(since),
		Since:     since.Unix(),
		startRule: a.start,
		Crontab:   a.crontab,
	})
}
