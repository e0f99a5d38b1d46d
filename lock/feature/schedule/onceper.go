package schedule

import (
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// OncePerCheck returns the feature that keeps the stored schedule up to date for --once-per. It warns if
// the Lease was last used with a different schedule, and stores this one when it acquires.
//
// Cron does not say which time zone it uses, so possible has the schedule in each zone that it may
// have used, with the likeliest first. The process's start time rules some of them out.
func OncePerCheck(possible []calendar.Schedule, start time.Time, warn func(string)) election.Feature {
	plausible, ruledOut := splitByStart(possible, start)
	schedule := plausible[0]
	return &oncePerCheck{agreement: agreement{
		schedule:     schedule,
		alternatives: plausible[1:],
		ruledOut:     ruledOut,
		since:        schedule.Period(start).Add(-time.Second), // So this run's own tick was due.
		warn:         warn,
	}}
}

// splitByStart separates the schedules that have a tick at the start time from those that do not.
func splitByStart(possible []calendar.Schedule, start time.Time) (plausible, ruledOut []calendar.Schedule) {
	for _, schedule := range possible {
		if schedule.TicksAt(start) {
			plausible = append(plausible, schedule)
		} else {
			ruledOut = append(ruledOut, schedule)
		}
	}
	if len(plausible) == 0 {
		return possible, nil // A run that was started by hand says nothing about cron's zone.
	}
	return plausible, ruledOut
}

type oncePerCheck struct {
	election.Base
	agreement agreement
}

// Waiting only warns. A different schedule does not stop the run.
func (c *oncePerCheck) Waiting(v election.View) election.Advice {
	c.agreement.refreshAndWarn(v)
	return election.Advice{}
}

// Acquiring stores the schedule, unless the Lease has it already.
func (c *oncePerCheck) Acquiring(_ election.View, _ *lease.TermInfo, annotations lease.Annotations) {
	if !c.agreement.agreed {
		c.agreement.write(annotations)
	}
}
