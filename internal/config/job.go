package config

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/priority"
	"leaderexec/lock/feature/rollout"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/lease"
	"leaderexec/supervisor/feature/health"
)

// Job holds the settings of one job: everything that may differ between the lines of a crontab.
// A field without a comment is the value of the flag that it is named after.
type Job struct {
	// Words are COMMAND and its arguments. For a subcommand they are its operands.
	Words []string
	// Line is the text of --command. Words then runs it with "sh -c".
	Line string
	// Cron is set if the job is a line of a crontab.
	Cron *CronJob

	// Acquiring the Lease.

	Leases []string
	// NamedAfterCommand is set if --lease was not given, so Leases has COMMAND's base name.
	NamedAfterCommand bool
	Slots             int
	Message           string
	// Wait limits the wait for the Lease. It is nil for no limit, and 0 with --no-wait.
	Wait     *time.Duration
	noWait   bool
	BusyExit int
	Timing   lease.Timing
	// RideOutIsDefault is set if the job has --ride-out auto only because it has a schedule.
	RideOutIsDefault bool

	// Stopping the job.

	StopSignal syscall.Signal
	Grace      time.Duration
	// YieldGrace replaces Grace when the job is stopped in order to yield.
	YieldGrace time.Duration
	KillAfter  time.Duration
	StopDelay  time.Duration
	MaxRun     time.Duration
	// Linger is nil if --linger is absent or "detach". Detach is set for the latter.
	Linger *time.Duration
	Detach bool

	// Hooks, checks and Kubernetes Events.

	OnStarted, OnStopping, OnStopped, OnNewLeader Hook
	HookTimeout                                   time.Duration
	HealthCommand, ReadyCommand                   Hook
	HealthURL, ReadyURL                           *url.URL
	HealthHeaders, ReadyHeaders                   http.Header
	Health                                        health.Liveness
	Ready                                         health.ReadyOptions
	Events                                        bool

	// Reporting failures.

	OnFailure Hook
	// Ping is the text of --ping; see [Job.PingURL].
	Ping       string
	KeepOutput bool

	// Standing by.

	Rejoin       bool
	Warm         bool
	Priority     priority.Priority
	PreemptAfter time.Duration

	// Running once, or on a schedule.

	Once string
	// Schedule is the SPEC of --once-per if OncePer is set, or of --schedule if Scheduled is.
	Schedule           calendar.Schedule
	OncePer, Scheduled bool
	CatchUp            time.Duration
	Rerun              runs.Rerun
	Retries            int
	retryDelay         time.Duration
	jitter             time.Duration
	zone               calendar.Zone
	// cronZones lists the zones that the cron daemon may be using, the likeliest first.
	// It is set only if the zone of --once-per depends on that daemon.
	cronZones []calendar.Zone

	// Deploy locks.

	Supersede bool
	Sequence  *uint64
	Hold      time.Duration
	Resume    bool

	// Rollouts.

	Revision     string
	PodTemplate  string
	ProveAfter   time.Duration
	readyTimeout time.Duration

	// given has the text and origin of every option that the user set, by name, including the options
	// of the process. A switch that is off is left out.
	given map[string]source
}

// UsesHolds reports whether the job makes or resumes a hold.
func (j *Job) UsesHolds() bool { return j.Hold > 0 || j.Resume }

// UsesPeriods reports whether Schedule is set.
func (j *Job) UsesPeriods() bool { return j.OncePer || j.Scheduled }

// RecordsRuns reports whether the outcome of each run is stored on the Lease.
func (j *Job) RecordsRuns() bool { return j.Once != "" || j.UsesPeriods() }

// RetryPolicy returns the zero policy without --retries.
func (j *Job) RetryPolicy() runs.RetryPolicy {
	if j.Retries == 0 {
		return runs.RetryPolicy{}
	}
	return runs.RetryPolicy{Retries: j.Retries, DelayMillis: j.retryDelay.Milliseconds()}
}

// HasReadyCheck reports whether --ready-cmd or --ready-url was given.
func (j *Job) HasReadyCheck() bool { return j.has("ready-cmd") || j.has("ready-url") }

// ReadyOptions returns the settings that decide how long a new job may take to pass its checks.
func (j *Job) ReadyOptions() rollout.ReadyOptions {
	return rollout.ReadyOptions{
		HasChecks:   j.HasReadyCheck() || j.has("health-cmd") || j.has("health-url"),
		Timeout:     j.readyTimeout,
		StartPeriod: j.Health.StartPeriod,
	}
}

// PossibleSchedules returns Schedule in each zone that the cron daemon may be using, the likeliest
// first. If the zone does not depend on the daemon, it returns only Schedule.
func (j *Job) PossibleSchedules() []calendar.Schedule {
	if j.cronZones == nil {
		return []calendar.Schedule{j.Schedule}
	}
	var possible []calendar.Schedule
	for _, zone := range j.cronZones {
		possible = append(possible, j.Schedule.In(zone))
	}
	return possible
}

// ScheduleAt infers the cron daemon's zone from the time at which it started this process: it
// returns the first of the [Job.PossibleSchedules] that ticks at that time. If none does it returns
// Schedule, and zoneKnown is false unless the zone never depended on the daemon.
func (j *Job) ScheduleAt(started time.Time) (zoned calendar.Schedule, zoneKnown bool) {
	for _, possible := range j.PossibleSchedules() {
		if possible.TicksAt(started) {
			return possible, true
		}
	}
	return j.Schedule, j.cronZones == nil
}

// Delay returns how long after each tick the run starts, because of --jitter.
func (j *Job) Delay() time.Duration { return schedule.Delay(j.Leases[0], j.jitter) }

// TypedNames maps the valid name of each Lease and slot to the name that the user typed, such as
// feature/x. It leaves out names that are the same in both forms.
func (j *Job) TypedNames() map[string]string {
	names := map[string]string{}
	for typed := range strings.SplitSeq(j.given["lease"].text, ",") {
		typed = strings.TrimSpace(typed)
		name, err := LeaseName(typed)
		if err != nil || name == typed {
			continue
		}
		names[name] = typed
		for slot := range j.Slots {
			suffix := "-" + strconv.Itoa(slot)
			names[name+suffix] = typed + suffix
		}
	}
	return names
}

// Requirement returns the rule for which Leases a term needs: one of the slots, or all of Leases.
func (j *Job) Requirement() election.Requirement {
	if j.Slots > 0 {
		return election.Slots(j.Leases[0], j.Slots)
	}
	return election.All(j.Leases...)
}

// HolderOnlyOptions names the given flags and variables that only the leaderexec that holds the Lease can
// act on. A nested leaderexec that runs under an outer term has to ignore them.
func (j *Job) HolderOnlyOptions() []string {
	var sources []string
	for _, option := range Main(Run).Options() {
		if option.holderOnly && j.has(option.Name) {
			sources = append(sources, j.Source(option.Name))
		}
	}
	return sources
}

// StandInFlags returns, as flags, the given options that a stand-in command accepts too. It leaves out
// --lease, which the caller chooses, and --store, which [Process.StoreVariable] passes.
func (j *Job) StandInFlags(standIn *Command) []string {
	var flags []string
	for _, option := range standIn.Options() {
		name := option.Name
		if j.has(name) && name != "lease" && name != "store" {
			flags = append(flags, "--"+name+"="+j.given[name].text)
		}
	}
	return flags
}

// DetachObstacle names a given flag that rules out --linger detach, with the reason, or returns "".
func (j *Job) DetachObstacle() string {
	if obstacle, found := j.firstGiven("crontab", "schedule", "warm", "revision"); found {
		return obstacle.name + ": what it leaves running would overlap the next job"
	}
	if obstacle, found := j.firstGiven("on-failure", "keep-output"); found {
		return obstacle.name + ": what it leaves running would lose its output when leaderexec exits"
	}
	return ""
}
