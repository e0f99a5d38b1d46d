package config

import (
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/internal/logging"
	"leaderexec/lock/feature/priority"
	"leaderexec/lock/feature/rollout"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
	"leaderexec/lock/store/postgres"
	"leaderexec/signals"
)

// An Option defines a flag and its variable. Help, the manual page and
// completion are all made from these.
type Option struct {
	Name, Short string
	// Value names the flag's argument; a switch has none.
	Value string
	// Preset is the default, where that is a value that could be typed.
	Preset  string
	Usage   string
	Choices []string
	// picksLock is set if the value picks the Lease, the key or the work. A slip in it would be
	// silently wrong, so an empty variable counts as given, and quotes around it are refused.
	picksLock bool
	// ofTerm is set if a leaderexec inside a job that holds the Lease must ignore it; ofJob, if it needs a COMMAND.
	ofTerm, ofJob bool
	set           func(*Config, string) error
}

// A Group is a section of the help.
type Group struct {
	Title string
	// inherited groups' variables reach the job, so that a leaderexec in it finds the same Leases.
	inherited bool
	Options   []Option
}

// VariablePrefix starts the variable of each flag.
const VariablePrefix = "LEADEREXEC_"

func (o Option) variable() string {
	return VariablePrefix + strings.ToUpper(strings.ReplaceAll(o.Name, "-", "_"))
}

// into makes the set function of an option from a parser and a field.
func into[T any](parse func(string) (T, error), field func(*Config) *T) func(*Config, string) error {
	return func(s *Config, text string) error {
		value, err := parse(text)
		if err == nil {
			*field(s) = value
		}
		return err
	}
}

// optional is for a value whose absence differs from zero.
func optional[T any](parse func(string) (T, error)) func(string) (*T, error) {
	return func(text string) (*T, error) {
		value, err := parse(text)
		return &value, err
	}
}

func runGroups() []Group {
	return []Group{
		leaseGroup(), connectionGroup(), timingGroup(), stoppingGroup(), lifecycleGroup(), standbyGroup(),
		jobsGroup(), deployGroup(), rolloutGroup(), operatingGroup(), loggingGroup(),
	}
}

func leaseGroup() Group {
	return Group{Title: "The Lease", Options: []Option{
		leaseOption(lease.MaxSlots),
		{Name: "command", Short: "c", Value: "LINE", picksLock: true, set: into(script, func(s *Config) *string { return &s.Line }),
			Usage: `Run LINE with "sh -c" in place of COMMAND, so that its redirections and pipes are under the lock. Needs --lease.`},
		{Name: "identity", Value: "ID", Usage: "Shown as the holder. Default: the host name and a random suffix.",
			set: into(label(lease.MaxIdentityLength), func(s *Config) *string { return &s.Identity })},
		messageOption("Why it is held, for waiters and status to show. Up to " + strconv.Itoa(lease.MaxMessageLength) + " bytes."),
		{Name: "wait", Value: "D", Usage: "Give up as busy after D. Default: wait for ever.",
			set: into(optional(duration), func(s *Config) **time.Duration { return &s.Wait })},
		{Name: "no-wait", Usage: "Give up as busy at once.", set: into(parseSwitch, func(s *Config) *bool { return &s.noWait })},
		busyOption(),
	}}
}

func leaseOption(most int) Option {
	names := func(text string) ([]string, error) { return leaseNames(text, most) }
	return Option{Name: "lease", Value: "NAME", picksLock: true, set: into(names, func(s *Config) *[]string { return &s.Leases }),
		Usage: "Repeated, or with commas: lead only with all of them. A name like feature/x is made valid. Default: COMMAND's base name, except for keys, schedules and holds."}
}

func busyOption() Option {
	return Option{Name: "busy-exit-code", Value: "N", Preset: "123", Usage: "The exit status for busy.",
		set: into(number(0, 255), func(s *Config) *int { return &s.BusyExit })}
}

func connectionGroup() Group {
	return Group{Title: "Connection", inherited: true, Options: []Option{
		{Name: "namespace", Short: "n", Value: "NAME", picksLock: true, Usage: "Default: as kubectl, then the pod's own.",
			set: into(NamespaceName, func(s *Config) *string { return &s.Namespace })},
		{Name: "kubeconfig", Value: "FILE", picksLock: true, Usage: "Default: as kubectl, then the pod's service account.",
			set: into(NonEmpty, func(s *Config) *string { return &s.Kubeconfig })},
		{Name: "context", Value: "NAME", picksLock: true, Usage: "The kubeconfig context to use.",
			set: into(NonEmpty, func(s *Config) *string { return &s.Context })},
		{Name: "store", Value: "URL", picksLock: true, set: setStore,
			Usage: "Keep Leases in PostgreSQL, as in postgres://user@host/database?sslmode=verify-full. Give the password in PGPASSWORD or ~/.pgpass."},
		{Name: "local", Value: "DIR", picksLock: true, Usage: "Keep Leases as files in DIR: one machine, no cluster.",
			set: into(localDirectory, func(s *Config) *string { return &s.Local })},
	}}
}

func setStore(c *Config, text string) error {
	address, err := postgres.ParseAddress(text)
	if err != nil {
		return err
	}
	c.Database = address
	c.databaseURL = text
	return nil
}

func timingGroup() Group {
	return Group{Title: "Timing", inherited: true, Options: []Option{
		{Name: "lease-duration", Value: "D", Preset: "15s",
			set:   into(wholeSeconds(2), func(s *Config) *time.Duration { return &s.Timing.Lease }),
			Usage: "Whole seconds, 2 or more. Fixes the kill deadline at D - 1s - D/15, and scales the next two with it."},
		{Name: "renew-deadline", Value: "D", set: into(positive, func(s *Config) *time.Duration { return &s.Timing.Renew }),
			Usage: "With no renewal for this long, the job gets the stop signal. Default: 10s."},
		{Name: "retry-period", Value: "D", Usage: "Between renewals. Default: 2s.",
			set: into(positive, func(s *Config) *time.Duration { return &s.Timing.Retry })},
		{Name: "ride-out", Value: "D", set: into(outageLength, func(s *Config) *time.Duration { return &s.Timing.RideOut }),
			Usage: "Keep the job running through an outage of the server of up to D, at most 12h. A lost machine then costs that long too, unless a standby has this flag and --listen."},
	}}
}

func stoppingGroup() Group {
	return Group{Title: "Stopping", Options: []Option{
		{Name: "stop-signal", Value: "SIG", Preset: "TERM", Usage: "What COMMAND gets when leaderexec stops the job itself; the rest get it later. Sent to leaderexec, it asks it to stop, as TERM and INT do.",
			set: into(signals.Parse, func(s *Config) *syscall.Signal { return &s.StopSignal })},
		{Name: "grace", Value: "D", Preset: "10s", Usage: "From that signal to SIGKILL, but never past the kill deadline.",
			set: into(duration, func(s *Config) *time.Duration { return &s.Grace })},
		{Name: "kill-after", Value: "D", Usage: "SIGKILL this long after such a request to stop; without --grace, after a yield too. Default: let the job drain.",
			set: into(duration, func(s *Config) *time.Duration { return &s.KillAfter })},
		{Name: "stop-delay", ofTerm: true, Value: "D", set: into(duration, func(s *Config) *time.Duration { return &s.StopDelay }),
			Usage: "On a request to stop or a yield, pause before the signal, with the pod's label gone. Default: 0; for a schedule, 10s."},
		{Name: "linger", ofTerm: true, Value: "D", set: setLinger,
			Usage: `After COMMAND exits, what it left behind gets D to finish. "forever" holds the Lease for a server that daemonises. ` +
				`"detach" releases the Lease after status 0 and leaves the rest running, like flock -o. ` +
				"Default: after status 0, 5s and then for as long as it is busy, up to 10m; 1s after another status, none after a signal."},
	}}
}

func lifecycleGroup() Group {
	return Group{Title: "Hooks and health", Options: []Option{
		{Name: "on-started", ofJob: true, ofTerm: true, Value: "CMD", Usage: "Run after acquiring, before COMMAND starts or is told. If it fails, the term ends.",
			set: into(parseHook, func(s *Config) *Hook { return &s.OnStarted })},
		{Name: "on-stopping", ofJob: true, ofTerm: true, Value: "CMD", Usage: "Run beside the job before it is signalled, on a request to stop or a yield, as preStop is.",
			set: into(parseHook, func(s *Config) *Hook { return &s.OnStopping })},
		{Name: "on-stopped", ofTerm: true, Value: "CMD", Usage: "Run once a term, after the job is gone.",
			set: into(parseHook, func(s *Config) *Hook { return &s.OnStopped })},
		{Name: "on-new-leader", Value: "CMD", Usage: "Run on every candidate when it sees a new holder.",
			set: into(parseHook, func(s *Config) *Hook { return &s.OnNewLeader })},
		{Name: "hook-timeout", Value: "D", Preset: "30s", Usage: "Kill a hook and its children after D.",
			set: into(positive, func(s *Config) *time.Duration { return &s.HookTimeout })},
		{Name: "health-cmd", ofJob: true, ofTerm: true, Value: "CMD", Usage: "Checked while COMMAND runs; passes on exit status 0.",
			set: into(parseHook, func(s *Config) *Hook { return &s.HealthCommand })},
		{Name: "health-url", ofJob: true, ofTerm: true, Value: "URL", Usage: "Checked while COMMAND runs; passes on a status from 200 to 399, or for tcp://HOST:PORT on a connection.",
			set: into(checkURL, func(s *Config) **url.URL { return &s.HealthURL })},
		{Name: "health-interval", Value: "D", Preset: "10s", Usage: "Between health checks, and the time limit of each health or ready check.",
			set: into(positive, func(s *Config) *time.Duration { return &s.Health.Interval })},
		{Name: "health-retries", Value: "N", Preset: "3", Usage: "Failures in a row that end the term.",
			set: into(number(1, 1_000_000), func(s *Config) *int { return &s.Health.Retries })},
		{Name: "health-start-period", Value: "D", Preset: "30s", Usage: "Failures before the first success do not count for this long.",
			set: into(duration, func(s *Config) *time.Duration { return &s.Health.StartPeriod })},
		{Name: "ready-cmd", ofJob: true, ofTerm: true, Value: "CMD", Usage: "Checked every second. While it fails the pod has no label, /readyz fails and no proof is given, but the term goes on.",
			set: into(parseHook, func(s *Config) *Hook { return &s.ReadyCommand })},
		{Name: "ready-url", ofJob: true, ofTerm: true, Value: "URL", Usage: "The same, with a URL as for --health-url.",
			set: into(checkURL, func(s *Config) **url.URL { return &s.ReadyURL })},
	}}
}

func standbyGroup() Group {
	return Group{Title: "Standing by", Options: []Option{
		{Name: "warm", set: into(parseSwitch, func(s *Config) *bool { return &s.Warm }),
			Usage: "Start COMMAND at once, so that it can load. It must do no work until it is told: by a line on LEADER_FD, or by --on-started."},
		{Name: "rejoin", Usage: "Where it would exit 75, stand by again.",
			set: into(parseSwitch, func(s *Config) *bool { return &s.Rejoin })},
		{Name: "priority", Value: "P", Usage: "A whole number or a version. The highest leads, and asks a lower holder to yield.",
			set: into(priority.Parse, func(s *Config) *priority.Priority { return &s.Priority })},
		{Name: "preempt-after", Value: "D", Preset: "0", Usage: `Stand by this long before asking; "never" only orders the succession.`,
			set: into(durationOr("never"), func(s *Config) *time.Duration { return &s.PreemptAfter })},
	}}
}

func jobsGroup() Group {
	reruns := []runs.Rerun{runs.RerunFailed, runs.RerunInterrupted, runs.RerunNever}
	return Group{Title: "Jobs", Options: []Option{
		{Name: "once", ofJob: true, Value: "KEY", picksLock: true, Usage: "Run KEY once among all candidates. Up to " + strconv.Itoa(runs.MaxKeyLength) + " bytes.",
			set: into(identifier(runs.MaxKeyLength), func(s *Config) *string { return &s.Once })},
		{Name: "once-per", ofJob: true, Value: "SPEC", picksLock: true, set: into(spec, func(s *Config) *calendar.Schedule { return &s.Schedule }),
			Usage: `Run once in each period: day, week, month, five crontab fields like "30 2 * * *", or a duration from the Unix epoch.`},
		{Name: "schedule", Value: "SPEC", picksLock: true, Usage: "Stay running, and at each tick of SPEC run COMMAND once among all candidates.",
			set: into(spec, func(s *Config) *calendar.Schedule { return &s.Schedule })},
		{Name: "crontab", Value: "FILE", picksLock: true, set: into(NonEmpty, func(s *Config) *string { return &s.Crontab }),
			Usage: "Run each line as --schedule would, on the Lease NAME-JOB. It is read again on HUP, and when it changes. Needs --lease NAME, and no COMMAND."},
		dryRunOption("With --schedule or --crontab: print each job, its Lease and its next ticks, and exit."),
		{Name: "jitter", Value: "D", Usage: "Start each tick up to D late, by an amount that is fixed for the Lease. At most 24h.",
			set: into(jitterLength, func(s *Config) *time.Duration { return &s.jitter })},
		{Name: "timezone", Value: "ZONE", picksLock: true, Usage: "For SPEC, like Europe/Berlin. Default: the local zone; for --once-per with five fields, cron's.",
			set: into(calendar.ParseZone, func(s *Config) *calendar.Zone { return &s.zone })},
		{Name: "catch-up", Value: "D", Preset: "forever", Usage: "With --schedule, run the latest missed tick if it is at most D old.",
			set: into(durationOr("forever"), func(s *Config) *time.Duration { return &s.CatchUp })},
		choice(Option{Name: "rerun-if", Usage: "Which runs another candidate tries again. Default: interrupted; and a key that has failed, by one that starts later."},
			reruns, func(s *Config) *runs.Rerun { return &s.Rerun }),
		{Name: "max-run", ofJob: true, ofTerm: true, Value: "D", Usage: "Stop the job after D, and exit 124.",
			set: into(positive, func(s *Config) *time.Duration { return &s.MaxRun })},
		{Name: "slots", Value: "N", picksLock: true, Usage: "Let up to N run at once (at most 64), on Leases NAME-0 to NAME-(N-1). A run without this flag, a hold or a pause on NAME excludes them all.",
			set: into(number(1, lease.MaxSlots), func(s *Config) *int { return &s.Slots })},
	}}
}

func deployGroup() Group {
	return Group{Title: "Deploy locks", Options: []Option{
		{Name: "supersede", Usage: "Give up as busy once one with this flag that started later is waiting, or has held the Lease.",
			set: into(parseSwitch, func(s *Config) *bool { return &s.Supersede })},
		{Name: "sequence", Value: "N", picksLock: true, set: into(optional(wholeNumber), func(s *Config) **uint64 { return &s.Sequence }),
			Usage: `--supersede by a number, such as CI's run number, in place of arrival. An equal one may run again; "forget NAME sequence" resets it.`},
		{Name: "hold", Value: "D", set: into(holdLength, func(s *Config) *time.Duration { return &s.Hold }),
			Usage: "When the job has ended, keep the Lease for this --identity for D, at most 366d. COMMAND may be left out."},
		{Name: "resume", set: into(parseSwitch, func(s *Config) *bool { return &s.Resume }),
			Usage: "Run only if this identity's hold still stands; else exit 75. Without COMMAND, just end or extend the hold."},
	}}
}

func rolloutGroup() Group {
	return Group{Title: "Rollouts", Options: []Option{
		{Name: "revision", ofTerm: true, Value: "ID", picksLock: true, set: into(identifier(rollout.MaxIDLength), func(s *Config) *string { return &s.Revision }),
			Usage: "This release, such as the pod-template-hash. Until it is proven, a standby fails /readyz and asks for a trial. Implies --rejoin."},
		{Name: "pod-template", Value: "ID", set: into(identifier(rollout.MaxIDLength), func(s *Config) *string { return &s.PodTemplate }),
			Usage: "Where --revision is the pod's name: its pod-template-hash. It then asks for a trial only behind a pod that has this flag with another value."},
		{Name: "prove-after", Value: "D", Preset: "10s", Usage: "A revision is proven once its job has run, and been healthy and ready, for D, and passes one more check.",
			set: into(positive, func(s *Config) *time.Duration { return &s.ProveAfter })},
		{Name: "ready-timeout", ofTerm: true, Value: "D", set: into(positive, func(s *Config) *time.Duration { return &s.readyTimeout }),
			Usage: "How long the job of an unproven revision may take to pass its health and ready checks, if a standby of another revision is waiting. " +
				"Default: the longest of 30s, --health-start-period, and twice what the last proven revision needed."},
	}}
}

func operatingGroup() Group {
	return Group{Title: "Operating", Options: []Option{
		{Name: "listen", Value: "ADDR", Usage: "Serve /healthz, /readyz, /leader and /metrics, as on :8080.",
			set: into(listenAddress, func(s *Config) *string { return &s.Listen })},
		{Name: "advertise", Value: "HOST[:PORT]", set: into(parseAddress, func(s *Config) *Address { return &s.Advertise }),
			Usage: "Where other candidates reach --listen, for --ride-out. Default: its own address, or else this host's on the route to the server."},
		{Name: "label-pod", Value: "KEY=VALUE", Usage: "Keep this label, and a deletion cost, on the leader's pod alone.",
			set: into(parsePodLabel, func(s *Config) *PodLabel { return &s.PodLabel })},
		{Name: "pod-name", Value: "NAME", Usage: "This pod, for --label-pod. Default: the host name.",
			set: into(ObjectName, func(s *Config) *string { return &s.PodName })},
		{Name: "events", Usage: "Record each term's start and end as Events on the Lease.",
			set: into(parseSwitch, func(s *Config) *bool { return &s.Events })},
	}}
}

func loggingGroup() Group {
	return Group{Title: "Logging", inherited: true, Options: []Option{
		choice(Option{Name: "log-level", Preset: "info", Usage: "Logs go to stderr only."},
			[]logging.Level{logging.Debug, logging.Info, logging.Warn, logging.Error}, func(s *Config) *logging.Level { return &s.LogLevel }),
		choice(Option{Name: "log-format", Preset: "text", Usage: "One line for each message."},
			[]logging.Format{logging.Text, logging.JSON}, func(s *Config) *logging.Format { return &s.LogFormat }),
		{Name: "quiet", Short: "q", Usage: "Errors only, so that cron sends no mail.",
			set: into(parseSwitch, func(s *Config) *bool { return &s.quiet })},
	}}
}

// choice completes an option that takes one of a few words.
func choice[T ~string](o Option, values []T, field func(*Config) *T) Option {
	for _, value := range values {
		o.Choices = append(o.Choices, string(value))
	}
	o.Value, o.set = strings.Join(o.Choices, "|"), into(oneOf[T](o.Choices), field)
	return o
}
