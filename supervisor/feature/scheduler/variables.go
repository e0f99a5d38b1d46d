package scheduler

import (
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
	"leaderexec/supervisor"
)

// PeriodVariables tells the job which tick it runs for, in UTC and in the schedule's time zone.
func PeriodVariables(schedule calendar.Schedule, currentTick func() time.Time) supervisor.VariableSource {
	return func(election.Holding) []string { return TickVariables(schedule, currentTick()) }
}

// TickVariables returns those variables for one tick.
func TickVariables(schedule calendar.Schedule, tick time.Time) []string {
	return []string{"LEADER_PERIOD=" + runs.PeriodKey(tick), "LEADER_PERIOD_LOCAL=" + schedule.Format(tick)}
}
