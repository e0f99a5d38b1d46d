package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/internal/logging"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// alternatives are two ways to say one thing, so a flag overrides the other's variable.
var alternatives = [...][2]string{
	{"wait", "no-wait"}, {"quiet", "log-level"}, {"local", "kubeconfig"}, {"local", "context"},
	{"store", "local"}, {"store", "kubeconfig"}, {"store", "context"},
}

// contradictions are never accepted together.
var contradictions = [...][2]string{
	{"check", "watch"}, {"check", "succeeded-within"}, {"watch", "succeeded-within"},
	{"once", "once-per"}, {"slots", "once"}, {"slots", "once-per"}, {"slots", "priority"},
	{"local", "label-pod"}, {"local", "events"}, {"store", "label-pod"}, {"store", "events"}, {"rejoin", "no-wait"},
	{"revision", "priority"}, {"revision", "slots"}, {"revision", "once"}, {"revision", "once-per"}, {"revision", "no-wait"},
	{"revision", "hold"}, {"revision", "resume"}, {"slots", "hold"}, {"slots", "resume"}, {"rejoin", "resume"},
	// Each of these would let an older deploy land after a newer one.
	{"supersede", "slots"}, {"supersede", "rejoin"}, {"supersede", "revision"},
	{"sequence", "slots"}, {"sequence", "rejoin"}, {"sequence", "revision"}, {"sequence", "schedule"},
	// A schedule says by itself when to run, how long to wait, and when to stand by again.
	{"schedule", "once"}, {"schedule", "once-per"}, {"schedule", "slots"}, {"schedule", "wait"}, {"schedule", "no-wait"}, {"schedule", "rejoin"},
	{"schedule", "priority"}, {"schedule", "revision"}, {"schedule", "supersede"}, {"schedule", "hold"}, {"schedule", "resume"},
	// A warm job starts before anyone knows whether it is due.
	{"warm", "once"}, {"warm", "once-per"}, {"warm", "schedule"}, {"warm", "hold"}, {"warm", "resume"},
}

// overrule drops the variables that a flag overrides.
func overrule(given map[string]source) {
	for _, pair := range alternatives {
		for i, name := range pair {
			if other, ok := given[pair[1-i]]; ok && given[name].isFlag && !other.isFlag {
				delete(given, pair[1-i])
			}
		}
	}
	// An empty variable says nothing against a flag, and an empty zone matters only to periods.
	isEmpty := func(name string) bool { return !given[name].isFlag && strings.TrimSpace(given[name].text) == "" }
	for _, pair := range contradictions {
		for i, name := range pair {
			if given[name].isFlag && isEmpty(pair[1-i]) && slices.Contains([]string{"once", "once-per", "schedule"}, name) {
				delete(given, pair[1-i])
			}
		}
	}
	if isEmpty("timezone") && isEmpty("once-per") && isEmpty("schedule") {
		delete(given, "timezone")
	}
}

// reconcile refuses what does not go together, and fills in what depends on other options.
func (c *Config) reconcile() error {
	if c.has("crontab") {
		return c.reconcileCrontab()
	}
	c.OncePer, c.Scheduled = c.has("once-per"), c.has("schedule")
	for _, pair := range append(alternatives[:], contradictions[:]...) {
		agree := pair[0] == "quiet" && c.LogLevel == logging.Error || pair[0] == "wait" && c.Wait != nil && *c.Wait == 0
		if c.has(pair[0]) && c.has(pair[1]) && !agree {
			why := ""
			if pair[1] == "label-pod" || pair[1] == "events" {
				why = ", since the second needs a cluster"
			}
			return fmt.Errorf("%s and %s contradict each other%s; leave one out", c.Source(pair[0]), c.Source(pair[1]), why)
		}
	}
	for _, name := range [...]string{"slots", "once", "once-per", "schedule", "priority", "revision", "hold", "resume", "supersede", "sequence"} {
		if len(c.Leases) > 1 && c.has(name) {
			return fmt.Errorf("%s works with one Lease, but %s names %d; leave one out", c.Source(name), c.Source("lease"), len(c.Leases))
		}
	}
	for _, name := range [...]string{"once", "once-per", "schedule", "hold", "resume", "sequence"} {
		if c.has(name) && !c.has("lease") {
			return fmt.Errorf("%s keeps its record on the Lease, which must not change with COMMAND; name it with --lease", c.Source(name))
		}
	}
	if c.has("command") && !c.has("lease") {
		return fmt.Errorf("%s has no program to name the Lease after; name it with --lease", c.Source("command"))
	}
	if c.Resume && !c.has("identity") {
		return fmt.Errorf("%s goes by the identity that made the hold; give that with --identity", c.Source("resume"))
	}
	if err := placeholder(c.Identity); err != nil && c.UsesHolds() {
		return fmt.Errorf("%s %w", c.Source("identity"), err) // Every pipeline would own the hold.
	}
	if c.given["rerun-if"].isFlag && !c.RecordsRuns() {
		return errors.New("--rerun-if does nothing alone; add --once or --once-per, or --schedule")
	}
	if err := c.reconcileSchedule(); err != nil {
		return err
	}
	for _, pair := range [...][2]string{{"preempt-after", "priority"}, {"prove-after", "revision"}, {"pod-template", "revision"}} {
		if c.given[pair[0]].isFlag && !c.has(pair[1]) {
			return fmt.Errorf("--%s does nothing alone; add --%s", pair[0], pair[1])
		}
	}
	if c.given["ready-timeout"].isFlag && !c.has("revision") && (!c.has("priority") || !c.HasReadyCheck()) {
		return errors.New("--ready-timeout does nothing alone; add --revision, or both --priority and a ready check")
	}
	if c.given["advertise"].isFlag && (!c.has("listen") || !c.has("ride-out")) {
		return errors.New("--advertise needs both --listen and --ride-out; add what is missing")
	}
	c.fillDefaults()
	return cmp.Or(c.reconcileLinger(), c.reconcileTiming(), c.reconcileOperation(), c.checkForCommand())
}

// scheduleStopDelay lets a short run finish, which another candidate would otherwise do again.
const scheduleStopDelay = 10 * time.Second

// fillDefaults sets those that depend on other options.
func (c *Config) fillDefaults() {
	c.Rejoin = c.Rejoin || c.Revision != ""
	c.Supersede = c.Supersede || c.Sequence != nil
	if c.quiet {
		c.LogLevel = logging.Error
	}
	if c.noWait {
		c.Wait = new(time.Duration)
	}
	c.YieldGrace = c.Grace
	if !c.has("kill-after") {
		c.KillAfter = supervisor.Forever
	} else if !c.has("grace") {
		c.YieldGrace = c.KillAfter // A rollout stops the job either way, so both get the same time.
	}
	if c.Scheduled && !c.has("stop-delay") {
		c.StopDelay = scheduleStopDelay
	}
	if c.SucceededWithin > 0 && !c.has("output") {
		c.Output = OneLine
	}
}

// checkForCommand refuses what would mislead in a term with no job. Most variables are meant for the pipeline's other steps.
func (c *Config) checkForCommand() error {
	for _, o := range c.Command.Options() {
		misleads := o.ofJob && (c.given[o.Name].isFlag || c.has(o.Name) && o.picksLock)
		if misleads && c.Command.Name == Run && len(c.Words) == 0 && !c.DryRun {
			return fmt.Errorf("%s is about a command, and there is none; add one, or leave it out", c.Source(o.Name))
		}
	}
	return nil
}

func (c *Config) reconcileSchedule() (err error) {
	zoned := c.UsesPeriods() && c.Schedule.Zoned()
	if zoned {
		c.Schedule = c.Schedule.For(c.Leases[0])
	}
	switch {
	case c.given["jitter"].isFlag && !c.Scheduled, c.DryRun && !c.Scheduled && c.Command.Name == Run:
		return fmt.Errorf("%s is for ticks that leaderexec waits for itself; add --schedule or --crontab, or leave it out", cmp.Or(c.Source("dry-run"), c.Source("jitter")))
	case c.given["catch-up"].isFlag && c.has("once-per"):
		return errors.New("--catch-up does nothing with --once-per, which runs only when it is started; leave it out, or use --schedule instead")
	case c.given["catch-up"].isFlag && !c.has("schedule"):
		return errors.New("--catch-up does nothing alone; add --schedule")
	case c.given["timezone"].isFlag && !c.UsesPeriods():
		return errors.New("--timezone does nothing alone; add --schedule or --once-per")
	case c.given["timezone"].isFlag && !zoned:
		return errors.New(`--timezone does nothing for a duration, which counts from the Unix epoch; write day, week, month or fields like "0 */6 * * *"`)
	case !zoned:
		return nil
	case !c.has("timezone") && c.has("once-per") && c.Schedule.HasFields():
		c.cronZones, err = calendar.CronZones()
		c.zone = c.cronZones[0]
	case !c.has("timezone"):
		c.zone, err = calendar.LocalZone()
	}
	c.Schedule = c.Schedule.In(c.zone)
	return err
}

func (c *Config) reconcileTiming() error {
	t := &c.Timing
	if t.Lease == 0 {
		return nil // This subcommand holds no election.
	}
	scaled := lease.TimingFor(t.Lease)
	t.Renew = cmp.Or(t.Renew, scaled.Renew)
	t.Retry = cmp.Or(t.Retry, min(scaled.Retry, t.Renew/2))
	if t.Renew > t.Kill() {
		return fmt.Errorf("--renew-deadline %v is past the kill deadline, %v, that --lease-duration %v sets; shorten the first or lengthen the second",
			t.Renew, t.Kill().Round(time.Millisecond), t.Lease)
	}
	if t.Retry >= t.Renew {
		return fmt.Errorf("--retry-period %v leaves no time to renew within --renew-deadline %v; shorten the first, or lengthen the second and --lease-duration",
			t.Retry, t.Renew)
	}
	return nil
}
