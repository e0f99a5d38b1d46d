// Package config reads the command line and the variables into a typed Config. It refuses
// what is malformed or contradictory, and fills in the defaults. It starts nothing.
package config

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/internal/logging"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/priority"
	"leaderexec/lock/feature/rollout"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/lease"
	"leaderexec/lock/store/postgres"
	"leaderexec/supervisor/feature/health"
)

// A Config is what one invocation is asked to do. An option that is absent leaves its field zero, unless it has a default.
type Config struct {
	Command *Command
	// Words are COMMAND and its arguments, or a subcommand's operands.
	Words         []string
	Help, Version bool
	// Brief is set if Help was asked for by -h.
	Brief bool
	// given holds the options that the user set, by name. A switch that is off is not among them.
	given map[string]source

	Leases []string
	// NamedAfterCommand is set if Leases holds the default name.
	NamedAfterCommand bool
	Identity, Message string
	// Line is the text of --command.
	Line     string
	Wait     *time.Duration
	noWait   bool
	BusyExit int

	Namespace, Kubeconfig, Context, Local string
	Database                              *postgres.Address
	Timing                                lease.Timing

	StopSignal                              syscall.Signal
	Grace, YieldGrace, KillAfter, StopDelay time.Duration
	// Linger is nil by default, and with Detach.
	Linger *time.Duration
	Detach bool

	OnStarted, OnStopping, OnStopped, OnNewLeader Hook
	HookTimeout                                   time.Duration
	HealthCommand, ReadyCommand                   Hook
	HealthURL, ReadyURL                           *url.URL
	Health                                        health.Liveness
	Rejoin, Warm                                  bool
	Priority                                      priority.Priority
	PreemptAfter                                  time.Duration

	Once string
	// Schedule is the SPEC of --once-per or of --schedule; the next two say which.
	Schedule           calendar.Schedule
	OncePer, Scheduled bool
	zone               calendar.Zone
	// cronZones is set if the zone of --once-per depends on the cron daemon.
	cronZones       []calendar.Zone
	CatchUp, MaxRun time.Duration
	jitter          time.Duration
	// Crontab is the file's path. Each of its jobs has a Config of its own, with Cron set instead.
	Crontab string
	Cron    *CronJob
	DryRun  bool
	Rerun   runs.Rerun
	Slots   int

	Supersede, Resume bool
	Sequence          *uint64
	Hold              time.Duration

	Revision, PodTemplate    string
	ProveAfter, readyTimeout time.Duration

	Listen, PodName string
	Advertise       Address
	PodLabel        PodLabel
	Events          bool

	LogLevel        logging.Level
	LogFormat       logging.Format
	quiet           bool
	Output          Output
	Account         Account
	SucceededWithin time.Duration
	Operation       Operation
	Injection       Injection
}

// An Output is the form of what a subcommand prints.
type Output string

// The forms. OneLine is the default with --succeeded-within.
const (
	Table   Output = "table"
	Wide    Output = "wide"
	JSON    Output = "json"
	OneLine Output = "line"
)

// A source is an option's text, and the flag or variable that it came from.
type source struct {
	text, name string
	isFlag     bool
	// shortAndApart is set for the form "-n VALUE".
	shortAndApart bool
	// typed is a flag's long or short name.
	typed string
}

func (c *Config) has(name string) bool {
	_, given := c.given[name]
	return given
}

// Source names the flag or variable that gave an option, for a message.
func (c *Config) Source(option string) string { return c.given[option].name }

// UsesHolds reports whether a hold is made or resumed.
func (c *Config) UsesHolds() bool { return c.Hold > 0 || c.Resume }

// UsesPeriods reports whether Schedule is set.
func (c *Config) UsesPeriods() bool { return c.OncePer || c.Scheduled }

// RecordsRuns reports whether each run's outcome is kept on the Lease.
func (c *Config) RecordsRuns() bool { return c.Once != "" || c.UsesPeriods() }

// HasReadyCheck reports whether --ready-cmd or --ready-url was given.
func (c *Config) HasReadyCheck() bool { return c.has("ready-cmd") || c.has("ready-url") }

// ReadyOptions say how long a new job may take to pass its checks.
func (c *Config) ReadyOptions() rollout.ReadyOptions {
	return rollout.ReadyOptions{
		HasChecks:   c.HasReadyCheck() || c.has("health-cmd") || c.has("health-url"),
		Timeout:     c.readyTimeout,
		StartPeriod: c.Health.StartPeriod,
	}
}

// PossibleSchedules has the Schedule in each zone that a cron daemon may have used, the likeliest first.
func (c *Config) PossibleSchedules() []calendar.Schedule {
	if c.cronZones == nil {
		return []calendar.Schedule{c.Schedule}
	}
	var possible []calendar.Schedule
	for _, zone := range c.cronZones {
		possible = append(possible, c.Schedule.In(zone))
	}
	return possible
}

// ScheduleAt puts the fields of a crontab line in the zone by which they tick now. It reports whether the zone is known.
func (c *Config) ScheduleAt(started time.Time) (zoned calendar.Schedule, known bool) {
	for _, zoned := range c.PossibleSchedules() {
		if zoned.TicksAt(started) {
			return zoned, true
		}
	}
	return c.Schedule, c.cronZones == nil
}

// Delay is how long after each tick its run starts.
func (c *Config) Delay() time.Duration { return schedule.Delay(c.Leases[0], c.jitter) }

// TypedNames maps each Lease's name to the one that was typed, where they differ.
func (c *Config) TypedNames() map[string]string {
	names := map[string]string{}
	for typed := range strings.SplitSeq(c.given["lease"].text, ",") {
		typed = strings.TrimSpace(typed)
		if name, err := LeaseName(typed); err == nil && name != typed {
			names[name] = typed
			for slot := range c.Slots {
				names[name+"-"+strconv.Itoa(slot)] = typed + "-" + strconv.Itoa(slot)
			}
		}
	}
	return names
}

// Elector says which Leases a term needs.
func (c *Config) Elector() election.Elector {
	if c.Slots > 0 {
		return election.Slots(c.Leases[0], c.Slots)
	}
	return election.All(c.Leases...)
}

// TermOptions names the given options that only the leaderexec that holds the Lease can follow.
func (c *Config) TermOptions() (sources []string) {
	for _, o := range c.Command.Options() {
		if o.ofTerm && c.has(o.Name) {
			sources = append(sources, c.Source(o.Name))
		}
	}
	return sources
}

// PassOn repeats the options of a stand-in that were given, as flags.
func (c *Config) PassOn(to *Command) (flags []string) {
	for _, o := range to.Options() {
		if c.has(o.Name) && o.Name != "lease" && o.Name != "store" {
			flags = append(flags, "--"+o.Name+"="+c.given[o.Name].text)
		}
	}
	return flags
}

// StoreVariable passes --store to a stand-in. Its arguments would show the password to every user.
func (c *Config) StoreVariable() []string {
	if !c.has("store") {
		return nil
	}
	return []string{storeVariable + "=" + c.given["store"].text}
}

const storeVariable = VariablePrefix + "STORE"

// InheritedEnv is our environment without the variables that would make a
// leaderexec inside the job repeat this one's hooks, keys and Lease.
func (c *Config) InheritedEnv() []string {
	var kept, env []string
	for _, g := range c.Command.Groups {
		for _, o := range g.Options {
			if g.inherited {
				kept = append(kept, o.variable())
			}
		}
	}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		value = strings.TrimSpace(value)
		if value != "" && (name == VariablePrefix+"LOCAL" || name == VariablePrefix+"KUBECONFIG") {
			// After a cd, a relative path would silently name other Leases.
			if path, err := filepath.Abs(value); err == nil {
				entry = name + "=" + path
			}
		}
		if !strings.HasPrefix(name, VariablePrefix) || slices.Contains(kept, name) {
			env = append(env, entry)
		}
	}
	return env
}
