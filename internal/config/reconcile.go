package config

import (
	"fmt"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/internal/logging"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// reconcile runs after every option has been parsed by itself. It rejects options that do not go
// together (see conflicts.go), and fills in the values that depend on other options.
func (c *Config) reconcile() error {
	if c.has("crontab") {
		return c.reconcileCrontab()
	}
	c.OncePer = c.has("once-per")
	c.Scheduled = c.has("schedule")
	err := untilError(
		c.checkConflicts,
		c.checkLeaseRequirements,
		c.checkHoldIdentity,
		c.checkRerun,
		c.checkRetries,
		c.checkScheduleFlags,
		c.resolveSchedule,
		c.defaultRideOut,
		c.checkRefinements,
		c.checkHeaders,
	)
	if err != nil {
		return err
	}
	c.fillDefaults()
	return untilError(
		c.checkDetach,
		c.resolveTiming,
		c.checkOperation,
		c.checkOptionsNeedingCommand,
	)
}

// untilError calls the steps in order, and stops at the first that fails.
func untilError(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// scheduleStopDelay is the default --stop-delay of a schedule. It lets a short run finish, which
// another candidate would otherwise have to repeat.
const scheduleStopDelay = 10 * time.Second

// fillDefaults sets the fields that other options imply.
func (c *Config) fillDefaults() {
	if c.Revision != "" {
		c.Rejoin = true
	}
	if c.Sequence != nil {
		c.Supersede = true
	}
	if c.quiet {
		c.LogLevel = logging.Error
	}
	if c.noWait {
		c.Wait = new(time.Duration)
	}
	if !c.has("kill-after") {
		c.KillAfter = supervisor.Forever
	}
	c.YieldGrace = c.Grace
	if c.has("kill-after") && !c.has("grace") {
		// A rollout may stop the job by a signal or by a yield, so both should allow the same time.
		c.YieldGrace = c.KillAfter
	}
	if c.Scheduled && !c.has("stop-delay") {
		c.StopDelay = scheduleStopDelay
	}
	c.capRideOut()
	if c.SucceededWithin > 0 && !c.has("output") {
		c.Output = OneLine
	}
}

// resolveSchedule binds a calendar schedule to its Lease, which decides the value of any H field,
// and to its time zone. A schedule that is a plain duration needs neither.
func (j *Job) resolveSchedule() error {
	if !j.UsesPeriods() || !j.Schedule.Zoned() {
		return nil
	}
	if !j.has("timezone") {
		if err := j.findDefaultZone(); err != nil {
			return err
		}
	}
	j.Schedule = j.Schedule.For(j.Leases[0]).In(j.zone)
	return nil
}

// findDefaultZone chooses the zone when there is no --timezone. With --once-per and crontab fields,
// a cron daemon has presumably started this process, so the fields are in that daemon's zone.
func (j *Job) findDefaultZone() (err error) {
	if !j.OncePer || !j.Schedule.HasFields() {
		j.zone, err = calendar.LocalZone()
		return err
	}
	j.cronZones, err = calendar.CronZones()
	if err != nil {
		return err
	}
	j.zone = j.cronZones[0]
	return nil
}

// resolveTiming scales the durations that were not given to --lease-duration, and checks their order.
func (j *Job) resolveTiming() error {
	t := &j.Timing
	if t.Lease == 0 {
		return nil // This subcommand has no timing flags.
	}
	scaled := lease.TimingFor(t.Lease)
	if t.Renew == 0 {
		t.Renew = scaled.Renew
	}
	if t.Retry == 0 {
		t.Retry = min(scaled.Retry, t.Renew/2)
	}
	if t.Renew > t.Kill() {
		return fmt.Errorf("--renew-deadline %v is past the kill deadline, %v, that --lease-duration %v sets; "+
			"shorten the first or lengthen the second", t.Renew, t.Kill().Round(time.Millisecond), t.Lease)
	}
	if t.Retry >= t.Renew {
		return fmt.Errorf("--retry-period %v leaves no time to renew within --renew-deadline %v; "+
			"shorten the first, or lengthen the second and --lease-duration", t.Retry, t.Renew)
	}
	return nil
}
