package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"leaderexec/internal/logging"
	"leaderexec/lock/feature/runs"
)

// This file lists the options that exclude or require each other.

// alternatives are pairs of options that decide the same thing. A flag overrides the variable of its
// alternative, but two flags or two variables conflict.
var alternatives = [][2]string{
	{"wait", "no-wait"}, {"quiet", "log-level"},
	{"local", "kubeconfig"}, {"local", "context"},
	{"store", "local"}, {"store", "kubeconfig"}, {"store", "context"},
}

// contradictions are pairs of options that are never accepted together.
var contradictions = [][2]string{
	// The modes of status.
	{"check", "watch"}, {"check", "succeeded-within"}, {"watch", "succeeded-within"},

	{"once", "once-per"},
	{"slots", "once"}, {"slots", "once-per"}, {"slots", "priority"},

	// Pod labels and Events need a cluster.
	{"local", "label-pod"}, {"local", "events"}, {"store", "label-pod"}, {"store", "events"},

	{"rejoin", "no-wait"},
	{"revision", "priority"}, {"revision", "slots"}, {"revision", "once"}, {"revision", "once-per"},
	{"revision", "no-wait"}, {"revision", "hold"}, {"revision", "resume"},
	{"slots", "hold"}, {"slots", "resume"}, {"rejoin", "resume"},

	// Each of these would let an older deploy run after a newer one.
	{"supersede", "slots"}, {"supersede", "rejoin"}, {"supersede", "revision"},
	{"sequence", "slots"}, {"sequence", "rejoin"}, {"sequence", "revision"}, {"sequence", "schedule"},

	// A schedule decides by itself when to run, how long to wait, and when to stand by again.
	{"schedule", "once"}, {"schedule", "once-per"}, {"schedule", "slots"}, {"schedule", "wait"},
	{"schedule", "no-wait"}, {"schedule", "rejoin"}, {"schedule", "priority"}, {"schedule", "revision"},
	{"schedule", "supersede"}, {"schedule", "hold"}, {"schedule", "resume"},

	// A warm job starts before it is known whether the job is due.
	{"warm", "once"}, {"warm", "once-per"}, {"warm", "schedule"}, {"warm", "hold"}, {"warm", "resume"},
}

// singleLeaseOptions do not work with a set of Leases.
var singleLeaseOptions = []string{
	"slots", "once", "once-per", "schedule", "priority", "revision", "hold", "resume", "supersede", "sequence",
}

// recordingOptions store a record on the Lease, so its name must not depend on COMMAND.
var recordingOptions = []string{"once", "once-per", "schedule", "hold", "resume", "sequence"}

// refinements are flags that have no effect without another option.
var refinements = []struct{ flag, needs string }{
	{flag: "preempt-after", needs: "priority"},
	{flag: "retry-delay", needs: "retries"},
	{flag: "prove-after", needs: "revision"},
	{flag: "pod-template", needs: "revision"},
}

// dropOverriddenVariables forgets the environment variables that a flag makes irrelevant.
func (c *Config) dropOverriddenVariables() {
	for _, pair := range alternatives {
		c.overrideAlternative(pair[0], pair[1])
		c.overrideAlternative(pair[1], pair[0])
	}
	for _, pair := range contradictions {
		c.overrideBlankVariable(pair[0], pair[1])
		c.overrideBlankVariable(pair[1], pair[0])
	}
	// An empty time zone is an error only if there are periods for it to affect.
	if c.isUnsetOrBlank("timezone") && c.isUnsetOrBlank("once-per") && c.isUnsetOrBlank("schedule") {
		delete(c.given, "timezone")
	}
}

// overrideAlternative drops the variable of an option if its alternative was given as a flag.
func (c *Config) overrideAlternative(flag, variable string) {
	if c.hasFlag(flag) && !c.hasFlag(variable) {
		delete(c.given, variable)
	}
}

// overrideBlankVariable drops an empty variable if it contradicts a flag that says when to run.
// That flag shows that the variable's option is not wanted, so its value has not just gone missing.
func (c *Config) overrideBlankVariable(flag, variable string) {
	saysWhenToRun := flag == "once" || flag == "once-per" || flag == "schedule"
	if saysWhenToRun && c.hasFlag(flag) && c.isUnsetOrBlank(variable) {
		delete(c.given, variable)
	}
}

// isUnsetOrBlank reports whether an option has no flag, and at most an empty variable.
func (c *Config) isUnsetOrBlank(option string) bool {
	return !c.hasFlag(option) && c.given[option].isBlank()
}

// checkConflicts rejects two options that exclude each other.
func (c *Config) checkConflicts() error {
	for _, pair := range slices.Concat(alternatives, contradictions) {
		first, second := pair[0], pair[1]
		if !c.has(first) || !c.has(second) || c.agreesWithAlternative(first) {
			continue
		}
		reason := ""
		if second == "label-pod" || second == "events" {
			reason = ", since the second needs a cluster"
		}
		return c.given[first].errorf("and %s contradict each other%s; remove one", c.Source(second), reason)
	}
	return nil
}

// agreesWithAlternative recognizes "--quiet --log-level error" and "--wait 0 --no-wait", which only
// say the same thing twice.
func (c *Config) agreesWithAlternative(option string) bool {
	switch option {
	case "quiet":
		return c.LogLevel == logging.Error
	case "wait":
		return c.Wait != nil && *c.Wait == 0
	default:
		return false
	}
}

// checkLeaseRequirements rejects options that need a single Lease, or one that is named explicitly.
func (c *Config) checkLeaseRequirements() error {
	if option, found := c.firstGiven(singleLeaseOptions...); found && len(c.Leases) > 1 {
		return option.errorf("works with one Lease, but %s names %d; remove one", c.Source("lease"), len(c.Leases))
	}
	if c.has("lease") {
		return nil
	}
	if option, found := c.firstGiven(recordingOptions...); found {
		return option.errorf("stores its state on the Lease, so the Lease needs a name that does not depend on " +
			"COMMAND; name it with --lease")
	}
	if c.has("command") {
		return c.given["command"].errorf("has no program to name the Lease after; name it with --lease")
	}
	return nil
}

// checkHoldIdentity checks the identity that owns a hold.
func (c *Config) checkHoldIdentity() error {
	if c.Resume && !c.has("identity") {
		return c.given["resume"].errorf("needs the identity that made the hold; give that with --identity")
	}
	if !c.UsesHolds() {
		return nil
	}
	// Every pipeline would have the same placeholder as its identity, and so own the hold.
	if err := checkNotPlaceholder(c.Identity); err != nil {
		return optionError{source: c.given["identity"], problem: err}
	}
	return nil
}

// checkRerun rejects --rerun-if where no run is recorded.
func (c *Config) checkRerun() error {
	if c.hasFlag("rerun-if") && !c.RecordsRuns() {
		return errors.New("--rerun-if does nothing alone; add --once or --once-per, or --schedule")
	}
	return nil
}

// checkRetries rejects --retries where nothing could be retried, or another option decides that.
func (c *Config) checkRetries() error {
	option := c.given["retries"]
	switch {
	case c.Retries == 0:
		return nil
	case !c.RecordsRuns() && option.isFlag:
		return errors.New("--retries is counted for a key, a period or a tick; add --once, --once-per or --schedule")
	case !c.RecordsRuns():
		return nil // The variable may be meant for another invocation.
	case c.Rerun == runs.RerunFailed || c.Rerun == runs.RerunNever:
		return option.errorf("cannot be used while %s is %q; for a job that needs that, set the retries to 0",
			c.Source("rerun-if"), c.Rerun)
	}
	if hold, found := c.firstGiven("hold", "resume"); found {
		return option.errorf("and %s contradict each other, since the Lease is free between tries; remove one",
			hold.name)
	}
	return nil
}

// checkScheduleFlags rejects flags that would have no effect on the schedule, or lack of one.
func (c *Config) checkScheduleFlags() error {
	isDryRun := c.DryRun && c.Command.Name == Run
	switch {
	case !c.Scheduled && (c.hasFlag("jitter") || isDryRun):
		option, _ := c.firstGiven("dry-run", "jitter")
		return option.errorf("applies only to leaderexec's own schedules; add --schedule or --crontab, or leave it out")
	case c.hasFlag("catch-up") && c.OncePer:
		return errors.New("--catch-up does nothing with --once-per, which runs only when it is started; " +
			"leave it out, or use --schedule instead")
	case c.hasFlag("catch-up") && !c.Scheduled:
		return errors.New("--catch-up does nothing alone; add --schedule")
	case c.hasFlag("timezone") && !c.UsesPeriods():
		return errors.New("--timezone does nothing alone; add --schedule or --once-per")
	case c.hasFlag("timezone") && !c.Schedule.Zoned():
		return errors.New("--timezone does nothing for a duration, which counts from the Unix epoch; " +
			`write day, week, month or fields like "0 */6 * * *"`)
	}
	return nil
}

// checkRefinements rejects the other flags that would have no effect. It lets variables pass, since
// they may be meant for another invocation.
func (c *Config) checkRefinements() error {
	for _, refinement := range refinements {
		if c.hasFlag(refinement.flag) && !c.has(refinement.needs) {
			return fmt.Errorf("--%s does nothing alone; add --%s", refinement.flag, refinement.needs)
		}
	}
	if option, found := c.firstGiven("ready-interval", "ready-retries"); found && option.isFlag && !c.HasReadyCheck() {
		return option.errorf("does nothing alone; add --ready-url or --ready-cmd")
	}
	usesReadyTimeout := c.has("revision") || (c.has("priority") && c.HasReadyCheck())
	if c.hasFlag("ready-timeout") && !usesReadyTimeout {
		return errors.New("--ready-timeout does nothing alone; add --revision, or both --priority and a ready check")
	}
	// The lines of a crontab share --advertise, and need not all ride out outages.
	canBePeer := c.has("listen") && (c.has("ride-out") || c.Cron != nil)
	if c.hasFlag("advertise") && !canBePeer {
		return errors.New("--advertise needs both --listen and --ride-out; add what is missing")
	}
	return nil
}

// checkHeaders rejects headers for a check that sends no HTTP request.
func (c *Config) checkHeaders() error {
	for _, check := range []string{"health", "ready"} {
		sendsHTTP := isHTTP(c.given[check+"-url"].text) || isHTTP(c.given[check+"-cmd"].text)
		// In a pod, the URL may be a variable that the kubelet has yet to expand.
		isUnknown := strings.HasPrefix(c.given[check+"-url"].text, "$(")
		if c.hasFlag(check+"-header") && !sendsHTTP && !isUnknown {
			return fmt.Errorf("--%s-header does nothing without an HTTP check; add --%[1]s-url with an http URL", check)
		}
	}
	return nil
}

// checkDetach rejects --linger detach for a job that is started repeatedly, or whose output is captured.
func (c *Config) checkDetach() error {
	obstacle := c.DetachObstacle()
	if !c.Detach || obstacle == "" {
		return nil
	}
	return c.given["linger"].errorf(`is "detach", which cannot be combined with %s; use "forever" to hold the `+
		"Lease instead", obstacle)
}

// checkOptionsNeedingCommand rejects options that would mislead in a term without a COMMAND. It lets
// most variables pass, since they are probably meant for the other steps of a pipeline.
func (c *Config) checkOptionsNeedingCommand() error {
	if c.Command.Name != Run || len(c.Words) > 0 || c.DryRun {
		return nil
	}
	for _, option := range c.Command.Options() {
		if !option.needsCommand || !c.has(option.Name) {
			continue
		}
		if c.hasFlag(option.Name) || option.selectsLock {
			return c.given[option.Name].errorf("needs a command; add one, or remove the flag")
		}
	}
	return nil
}

// Excludes reports whether adding the named option would conflict with those that the job has.
func (j *Job) Excludes(option string) bool {
	if option == "revision" && len(j.Leases) > 1 {
		return true
	}
	for _, pair := range contradictions {
		if (pair[0] == option && j.has(pair[1])) || (pair[1] == option && j.has(pair[0])) {
			return true
		}
	}
	return false
}
