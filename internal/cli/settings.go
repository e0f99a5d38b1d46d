package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/lease"
	"leaderexec/lock/priority"
	"leaderexec/lock/runs"
	"leaderexec/supervisor/health"
)

// Config holds the values of all options.
type Config struct {
	// given holds the options that the user set, by name. A switch that is off is not among them.
	given map[string]source

	Leases            []string
	Identity, Message string
	// Line is the text of --command.
	Line     string
	Wait     time.Duration
	noWait   bool
	BusyExit int

	Namespace, Kubeconfig, Context, Local string
	Timing                                lease.Timing

	StopSignal                          syscall.Signal
	Grace, KillAfter, StopDelay, Linger time.Duration

	OnStarted, OnStopping, OnStopped, OnNewLeader Hook
	HookTimeout                                   time.Duration
	HealthCommand, ReadyCommand                   Hook
	HealthURL, ReadyURL                           *url.URL
	Health                                        health.Liveness
	Rejoin, Warm                                  bool
	Priority                                      priority.Priority
	PreemptAfter                                  time.Duration

	Once     string
	Schedule calendar.Schedule
	zone     calendar.Zone
	// cronZones is set if the zone of --once-per depends on the cron daemon.
	cronZones       []calendar.Zone
	CatchUp, MaxRun time.Duration
	Rerun           runs.Rerun
	Slots           int

	Supersede, Resume bool
	Sequence          uint64
	Hold              time.Duration

	Revision   string
	ProveAfter time.Duration

	Listen, PodName string
	PodLabel        PodLabel
	Events          bool

	LogLevel          Level
	LogFormat, Output Format
	quiet             bool
	Account           Account
	SucceededWithin   time.Duration
}

// A source is an option's text, and the flag or variable that it came from.
type source struct {
	text, name string
	isFlag     bool
}

func (s *Config) has(name string) bool {
	_, given := s.given[name]
	return given
}

func (s *Config) UsesHolds() bool { return s.has("hold") || s.has("resume") }

func (s *Config) UsesPeriods() bool { return s.has("once-per") || s.has("schedule") }
func (s *Config) RecordsRuns() bool { return s.has("once") || s.UsesPeriods() }

// alternatives are two ways to say one thing, so a flag overrides the other's variable.
var alternatives = [...][2]string{
	{"wait", "no-wait"}, {"quiet", "log-level"}, {"local", "kubeconfig"}, {"local", "context"},
}

// contradictions are never accepted together.
var contradictions = [...][2]string{
	{"once", "once-per"}, {"slots", "once"}, {"slots", "once-per"}, {"slots", "priority"},
	{"local", "label-pod"}, {"local", "events"}, {"rejoin", "no-wait"},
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
func (s *Config) reconcile() error {
	for _, pair := range append(alternatives[:], contradictions[:]...) {
		agree := pair[0] == "quiet" && s.LogLevel == Error || pair[0] == "wait" && s.Wait == 0
		if s.has(pair[0]) && s.has(pair[1]) && !agree {
			return fmt.Errorf("%s and %s contradict each other; leave one out", s.given[pair[0]].name, s.given[pair[1]].name)
		}
	}
	for _, name := range [...]string{"slots", "once", "once-per", "schedule", "priority", "revision", "hold", "resume", "supersede", "sequence"} {
		if len(s.Leases) > 1 && s.has(name) {
			return fmt.Errorf("%s works with one Lease, but %s names %d; leave one out", s.given[name].name, s.given["lease"].name, len(s.Leases))
		}
	}
	for _, name := range [...]string{"once", "once-per", "schedule", "hold", "resume", "sequence"} {
		if s.has(name) && !s.has("lease") {
			return fmt.Errorf("%s keeps its record on the Lease, which must not change with COMMAND; name it with --lease", s.given[name].name)
		}
	}
	if s.has("command") && !s.has("lease") {
		return fmt.Errorf("%s has no program to name the Lease after; name it with --lease", s.given["command"].name)
	}
	if s.Resume && !s.has("identity") {
		return fmt.Errorf("%s goes by the identity that made the hold; give that with --identity", s.given["resume"].name)
	}
	if err := placeholder(s.Identity); err != nil && s.UsesHolds() {
		return fmt.Errorf("%s %w", s.given["identity"].name, err) // Every pipeline would own the hold.
	}
	if s.given["rerun-if"].isFlag && !s.RecordsRuns() {
		return errors.New("--rerun-if does nothing alone; add --once or --once-per, or --schedule")
	}
	if err := s.reconcileSchedule(); err != nil {
		return err
	}
	if s.given["preempt-after"].isFlag && !s.has("priority") {
		return errors.New("--preempt-after does nothing alone; add --priority")
	}
	if s.given["prove-after"].isFlag && !s.has("revision") {
		return errors.New("--prove-after does nothing alone; add --revision")
	}
	if s.Rejoin = s.Rejoin || s.has("revision"); s.quiet {
		s.LogLevel = Error
	}
	return s.reconcileTiming()
}

func (s *Config) reconcileSchedule() (err error) {
	zoned := s.UsesPeriods() && s.Schedule.Zoned()
	switch {
	case s.given["catch-up"].isFlag && s.has("once-per"):
		return errors.New("--catch-up does nothing with --once-per, which runs only when it is started; leave it out, or use --schedule instead")
	case s.given["catch-up"].isFlag && !s.has("schedule"):
		return errors.New("--catch-up does nothing alone; add --schedule")
	case s.given["timezone"].isFlag && !s.UsesPeriods():
		return errors.New("--timezone does nothing alone; add --schedule or --once-per")
	case s.given["timezone"].isFlag && !zoned:
		return errors.New(`--timezone does nothing for a duration, which counts from the Unix epoch; write day, week, month or fields like "0 */6 * * *"`)
	case !zoned:
		return nil
	case !s.has("timezone") && s.has("once-per") && s.Schedule.HasFields():
		s.cronZones, err = calendar.CronZones()
		s.zone = s.cronZones[0]
	case !s.has("timezone"):
		s.zone, err = calendar.LocalZone()
	}
	s.Schedule = s.Schedule.In(s.zone)
	return err
}

func (s *Config) reconcileTiming() error {
	t := &s.Timing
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
