package config

import (
	"net/http"
	"net/url"
	"strconv"
	"syscall"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/internal/logging"
	"leaderexec/lock/feature/priority"
	"leaderexec/lock/feature/rollout"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
	"leaderexec/signals"
)

// This file defines the flags of the main command, one row each. See [Option] for the fields.

// runGroups returns the main command's options, in the order of the help.
func runGroups() []Group {
	return []Group{
		leaseGroup(),
		connectionGroup(),
		timingGroup(),
		stoppingGroup(),
		lifecycleGroup(),
		standbyGroup(),
		jobsGroup(),
		failuresGroup(),
		deployGroup(),
		rolloutGroup(),
		operatingGroup(),
		loggingGroup(),
	}
}

func leaseGroup() Group {
	return Group{Title: "The Lease", Options: []Option{
		leaseOption(lease.MaxSlots),
		{
			Name:  "command",
			Short: "c",
			Value: "LINE",
			Usage: `Run LINE with "sh -c" in place of COMMAND, so that its redirections and pipes are under the ` +
				"lock. Needs --lease.",
			selectsLock: true,
			perProcess:  true,
			set:         into(shellScript, func(c *Config) *string { return &c.Line }),
		},
		{
			Name:       "identity",
			Value:      "ID",
			Usage:      "Shown as the holder. Default: the host name and a random suffix.",
			perProcess: true,
			set:        into(singleLine(lease.MaxIdentityLength), func(c *Config) *string { return &c.Identity }),
		},
		messageOption("Why it is held, for waiters and status to show. Up to " +
			strconv.Itoa(lease.MaxMessageLength) + " bytes."),
		{
			Name:  "wait",
			Value: "D",
			Usage: "Give up as busy after D. Default: wait forever.",
			set:   into(optional(duration), func(c *Config) **time.Duration { return &c.Wait }),
		},
		{
			Name:  "no-wait",
			Usage: "Give up as busy at once.",
			set:   into(parseSwitch, func(c *Config) *bool { return &c.noWait }),
		},
		busyOption(),
	}}
}

// leaseOption is --lease, with a limit on the number of names.
func leaseOption(most int) Option {
	names := func(text string) ([]string, error) { return leaseNames(text, most) }
	return Option{
		Name:  "lease",
		Value: "NAME",
		Usage: "Repeated, or with commas: lead only with all of them. A name like feature/x is made valid. " +
			"Default: COMMAND's base name, except for keys, schedules and holds.",
		selectsLock:    true,
		perProcess:     true,
		shapesManifest: true,
		listSeparator:  ",",
		set:            into(names, func(c *Config) *[]string { return &c.Leases }),
	}
}

func busyOption() Option {
	return Option{
		Name:    "busy-exit-code",
		Value:   "N",
		Default: "123",
		Usage:   "The exit status for busy.",
		set:     into(numberBetween(0, 255), func(c *Config) *int { return &c.BusyExit }),
	}
}

func messageOption(usage string) Option {
	return Option{
		Name:  "message",
		Value: "TEXT",
		Usage: usage,
		set:   into(parseMessage, func(c *Config) *string { return &c.Message }),
	}
}

func dryRunOption(usage string) Option {
	return Option{
		Name:       "dry-run",
		Usage:      usage,
		perProcess: true,
		set:        into(parseSwitch, func(c *Config) *bool { return &c.DryRun }),
	}
}

const connectionTitle = "Connection"

func connectionGroup() Group {
	return Group{Title: connectionTitle, inherited: true, perProcess: true, Options: []Option{
		{
			Name:           "namespace",
			Short:          "n",
			Value:          "NAME",
			Usage:          "Default: as kubectl, then the pod's own.",
			selectsLock:    true,
			shapesManifest: true,
			set:            into(NamespaceName, func(c *Config) *string { return &c.Namespace }),
		},
		{
			Name:        "kubeconfig",
			Value:       "FILE",
			Usage:       "Default: as kubectl, then the pod's service account.",
			selectsLock: true,
			set:         into(NonEmpty, func(c *Config) *string { return &c.Kubeconfig }),
		},
		{
			Name:        "context",
			Value:       "NAME",
			Usage:       "The kubeconfig context to use.",
			selectsLock: true,
			set:         into(NonEmpty, func(c *Config) *string { return &c.Context }),
		},
		{
			Name:  "store",
			Value: "URL",
			Usage: "Keep Leases in PostgreSQL, as in postgres://user@host/database?sslmode=verify-full. Give the " +
				"password in PGPASSWORD or ~/.pgpass.",
			selectsLock:    true,
			shapesManifest: true,
			set:            setStore,
		},
		{
			Name:        "local",
			Value:       "DIR",
			Usage:       "Keep Leases as files in DIR: one machine, no cluster.",
			selectsLock: true,
			set:         into(localDirectory, func(c *Config) *string { return &c.Local }),
		},
	}}
}

func timingGroup() Group {
	return Group{Title: "Timing", inherited: true, Options: []Option{
		{
			Name:    "lease-duration",
			Value:   "D",
			Default: "15s",
			Usage: "Whole seconds, 2 or more. Fixes the kill deadline at D - 1s - D/15, and scales the next two " +
				"with it.",
			set: into(wholeSeconds(2), func(c *Config) *time.Duration { return &c.Timing.Lease }),
		},
		{
			Name:  "renew-deadline",
			Value: "D",
			Usage: "With no renewal for this long, the job gets the stop signal. Default: 10s.",
			set:   into(positiveDuration, func(c *Config) *time.Duration { return &c.Timing.Renew }),
		},
		{
			Name:  "retry-period",
			Value: "D",
			Usage: "Between renewals. Default: 2s.",
			set:   into(positiveDuration, func(c *Config) *time.Duration { return &c.Timing.Retry }),
		},
		{
			Name:  "ride-out",
			Value: "D|auto",
			Usage: "Keep the job running through an outage of the server of up to D, at most 12h. With auto, D is " +
				"how long the job has run, up to 5m or --max-run. A lost machine then costs that long too, " +
				"unless a standby has this flag and --listen. Default: auto for --schedule and --crontab " +
				"without --lease-duration or --local; otherwise 0, which is off.",
			set: setRideOut,
		},
	}}
}

func stoppingGroup() Group {
	return Group{Title: "Stopping", Options: []Option{
		{
			Name:    "stop-signal",
			Value:   "SIG",
			Default: "TERM",
			Usage: "What COMMAND gets when leaderexec stops the job itself; the rest get it later. Sent to " +
				"leaderexec, it asks it to stop, as TERM and INT do.",
			set: into(signals.Parse, func(c *Config) *syscall.Signal { return &c.StopSignal }),
		},
		{
			Name:    "grace",
			Value:   "D",
			Default: "10s",
			Usage:   "From that signal to SIGKILL, but never past the kill deadline.",
			set:     into(duration, func(c *Config) *time.Duration { return &c.Grace }),
		},
		{
			Name:  "kill-after",
			Value: "D",
			Usage: "SIGKILL this long after such a request to stop; without --grace, after a yield too. Default: " +
				"let the job drain.",
			set: into(duration, func(c *Config) *time.Duration { return &c.KillAfter }),
		},
		{
			Name:  "stop-delay",
			Value: "D",
			Usage: "On a request to stop or a yield, pause before the signal, with the pod's label gone. " +
				"Default: 0; for a schedule, 10s.",
			holderOnly: true,
			set:        into(duration, func(c *Config) *time.Duration { return &c.StopDelay }),
		},
		{
			Name:  "linger",
			Value: "D",
			Usage: `After COMMAND exits, what it left behind gets D to finish. "forever" holds the Lease for a ` +
				`server that daemonises. "detach" releases the Lease after status 0 and leaves the rest ` +
				"running, like flock -o. Default: after status 0, 5s and then for as long as it is busy, up " +
				"to 10m; 1s after another status, none after a signal.",
			holderOnly: true,
			set:        setLinger,
		},
	}}
}

func lifecycleGroup() Group {
	return Group{Title: "Hooks and health", Options: []Option{
		{
			Name:         "on-started",
			Value:        "CMD",
			Usage:        "Run after acquiring, before COMMAND starts or is told. If it fails, the term ends.",
			holderOnly:   true,
			needsCommand: true,
			set:          into(parseHook, func(c *Config) *Hook { return &c.OnStarted }),
		},
		{
			Name:         "on-stopping",
			Value:        "CMD",
			Usage:        "Run beside the job before it is signalled, on a request to stop or a yield, as preStop is.",
			holderOnly:   true,
			needsCommand: true,
			set:          into(parseHook, func(c *Config) *Hook { return &c.OnStopping }),
		},
		{
			Name:       "on-stopped",
			Value:      "CMD",
			Usage:      "Run once a term, after the job is gone.",
			holderOnly: true,
			set:        into(parseHook, func(c *Config) *Hook { return &c.OnStopped }),
		},
		{
			Name:  "on-new-leader",
			Value: "CMD",
			Usage: "Run on every candidate when it sees a new holder.",
			set:   into(parseHook, func(c *Config) *Hook { return &c.OnNewLeader }),
		},
		{
			Name:    "hook-timeout",
			Value:   "D",
			Default: "30s",
			Usage:   "Kill a hook and its children after D.",
			set:     into(positiveDuration, func(c *Config) *time.Duration { return &c.HookTimeout }),
		},
		{
			Name:         "health-cmd",
			Value:        "CMD",
			Usage:        "Checked while COMMAND runs; passes on exit status 0.",
			holderOnly:   true,
			needsCommand: true,
			set:          into(parseHook, func(c *Config) *Hook { return &c.HealthCommand }),
		},
		{
			Name:  "health-url",
			Value: "URL",
			Usage: "Checked while COMMAND runs, as the kubelet would. HTTP passes on a status from 200 to 399, " +
				"tcp://HOST:PORT on a connection, and grpc://HOST:PORT[/SERVICE] on SERVING.",
			holderOnly:   true,
			needsCommand: true,
			set:          into(parseCheckURL, func(c *Config) **url.URL { return &c.HealthURL }),
		},
		headerOption("health", func(c *Config) *http.Header { return &c.HealthHeaders }),
		{
			Name:    "health-interval",
			Value:   "D",
			Default: "10s",
			Usage:   "Between health checks, and the time limit of each health or ready check.",
			set:     into(positiveDuration, func(c *Config) *time.Duration { return &c.Health.Interval }),
		},
		{
			Name:    "health-retries",
			Value:   "N",
			Default: "3",
			Usage:   "Failures in a row that end the term.",
			set:     into(numberBetween(1, 1_000_000), func(c *Config) *int { return &c.Health.Retries }),
		},
		{
			Name:    "health-start-period",
			Value:   "D",
			Default: "30s",
			Usage:   "Failures before the first success do not count for this long.",
			set:     into(duration, func(c *Config) *time.Duration { return &c.Health.StartPeriod }),
		},
		{
			Name:  "ready-cmd",
			Value: "CMD",
			Usage: "Checked while COMMAND runs. While it fails, the pod has no label, /readyz fails and no " +
				"revision is proven, but the term continues.",
			holderOnly:   true,
			needsCommand: true,
			set:          into(parseHook, func(c *Config) *Hook { return &c.ReadyCommand }),
		},
		{
			Name:         "ready-url",
			Value:        "URL",
			Usage:        "The same, with a URL as for --health-url.",
			holderOnly:   true,
			needsCommand: true,
			set:          into(parseCheckURL, func(c *Config) **url.URL { return &c.ReadyURL }),
		},
		headerOption("ready", func(c *Config) *http.Header { return &c.ReadyHeaders }),
		{
			Name:    "ready-interval",
			Value:   "D",
			Default: "1s",
			Usage:   "The time between ready checks, once one has passed.",
			set:     into(positiveDuration, func(c *Config) *time.Duration { return &c.Ready.Interval }),
		},
		{
			Name:    "ready-retries",
			Value:   "N",
			Default: "1",
			Usage:   "How many ready checks in a row must fail before the job is no longer ready.",
			set:     into(numberBetween(1, 1_000_000), func(c *Config) *int { return &c.Ready.Retries }),
		},
	}}
}

func headerOption(check string, field func(*Config) *http.Header) Option {
	return Option{
		Name:          check + "-header",
		Value:         "'NAME: VALUE'",
		Usage:         "Send this header with the " + check + " check's HTTP request. May be repeated.",
		listSeparator: headerSeparator,
		set:           into(parseHeaders, field),
	}
}

func standbyGroup() Group {
	return Group{Title: "Standing by", Options: []Option{
		{
			Name: "warm",
			Usage: "Start COMMAND at once, so that it can load. It must do no work until it is told: by a line " +
				"on LEADER_FD, or by --on-started.",
			set: into(parseSwitch, func(c *Config) *bool { return &c.Warm }),
		},
		{
			Name:  "rejoin",
			Usage: "Where it would exit 75, stand by again.",
			set:   into(parseSwitch, func(c *Config) *bool { return &c.Rejoin }),
		},
		{
			Name:  "priority",
			Value: "P",
			Usage: "A whole number or a version. The highest leads, and asks a lower holder to yield.",
			set:   into(priority.Parse, func(c *Config) *priority.Priority { return &c.Priority }),
		},
		{
			Name:    "preempt-after",
			Value:   "D",
			Default: "0",
			Usage:   `Stand by this long before asking; "never" only orders the succession.`,
			set:     into(durationOr("never"), func(c *Config) *time.Duration { return &c.PreemptAfter }),
		},
	}}
}

func jobsGroup() Group {
	reruns := []runs.Rerun{runs.RerunFailed, runs.RerunInterrupted, runs.RerunNever}
	return Group{Title: "Jobs", Options: []Option{
		{
			Name:         "once",
			Value:        "KEY",
			Usage:        "Run KEY once among all candidates. Up to " + strconv.Itoa(runs.MaxKeyLength) + " bytes.",
			selectsLock:  true,
			needsCommand: true,
			set:          into(identifier(runs.MaxKeyLength), func(c *Config) *string { return &c.Once }),
		},
		{
			Name:  "once-per",
			Value: "SPEC",
			Usage: `Run once in each period: day, week, month, five crontab fields like "30 2 * * *", or a ` +
				"duration from the Unix epoch.",
			selectsLock:  true,
			needsCommand: true,
			set:          into(parseSchedule, func(c *Config) *calendar.Schedule { return &c.Schedule }),
		},
		{
			Name:        "schedule",
			Value:       "SPEC",
			Usage:       "Stay running, and at each tick of SPEC run COMMAND once among all candidates.",
			selectsLock: true,
			perProcess:  true,
			set:         into(parseSchedule, func(c *Config) *calendar.Schedule { return &c.Schedule }),
		},
		{
			Name:  "crontab",
			Value: "FILE",
			Usage: "Run each line as --schedule would, on the Lease NAME-JOB. It is read again on HUP, and when " +
				"it changes. Needs --lease NAME, and no COMMAND.",
			selectsLock:    true,
			perProcess:     true,
			shapesManifest: true,
			set:            into(NonEmpty, func(c *Config) *string { return &c.Crontab }),
		},
		dryRunOption("With --schedule or --crontab: print each job, its Lease and its next ticks, and exit."),
		{
			Name:  "jitter",
			Value: "D",
			Usage: "Start each tick up to D late, by an amount that is fixed for the Lease. At most 24h.",
			set:   into(jitterDuration, func(c *Config) *time.Duration { return &c.jitter }),
		},
		{
			Name:  "timezone",
			Value: "ZONE",
			Usage: "For SPEC, like Europe/Berlin. Default: the local zone; for --once-per with five fields, " +
				"cron's.",
			selectsLock: true,
			set:         into(calendar.ParseZone, func(c *Config) *calendar.Zone { return &c.zone }),
		},
		{
			Name:    "catch-up",
			Value:   "D",
			Default: "forever",
			Usage:   "With --schedule, run the latest missed tick if it is at most D old.",
			set:     into(durationOr("forever"), func(c *Config) *time.Duration { return &c.CatchUp }),
		},
		choice(Option{
			Name: "rerun-if",
			Usage: "Which runs another candidate tries again. Default: interrupted; and a key that has failed, " +
				"by one that starts later.",
		}, reruns, func(c *Config) *runs.Rerun { return &c.Rerun }),
		{
			Name:         "max-run",
			Value:        "D",
			Usage:        "Stop the job after D, and exit 124.",
			holderOnly:   true,
			needsCommand: true,
			set:          into(positiveDuration, func(c *Config) *time.Duration { return &c.MaxRun }),
		},
		{
			Name:  "slots",
			Value: "N",
			Usage: "Let up to N run at once (at most 64), on Leases NAME-0 to NAME-(N-1). A run without this " +
				"flag, a hold or a pause on NAME excludes them all.",
			selectsLock:    true,
			shapesManifest: true,
			set:            into(numberBetween(1, lease.MaxSlots), func(c *Config) *int { return &c.Slots }),
		},
	}}
}

func failuresGroup() Group {
	return Group{Title: "Failures", Options: []Option{
		{
			Name:  "retries",
			Value: "N",
			Usage: "Try a failed key, period or tick up to N more times, on any candidate. A newer tick or a pause " +
				"ends the retries.",
			holderOnly: true,
			set:        into(numberBetween(0, runs.MaxRetries), func(c *Config) *int { return &c.Retries }),
		},
		{
			Name:    "retry-delay",
			Value:   "D",
			Default: "10s",
			Usage:   "The wait before the first retry, at most 24h. It doubles each time, up to 10m or D.",
			set:     into(retryDelay, func(c *Config) *time.Duration { return &c.retryDelay }),
		},
		{
			Name:  "on-failure",
			Value: "CMD",
			Usage: "Run once for each failed key, tick or term, with the cause and the last 8 KiB of output on " +
				"stdin. A URL gets that text by POST.",
			holderOnly:   true,
			needsCommand: true,
			set:          into(parseOnFailure, func(c *Config) *Hook { return &c.OnFailure }),
		},
		{
			Name:  "ping",
			Value: "URL",
			Usage: "Report to a monitor such as Healthchecks, by POST to URL/start and then to URL/STATUS. " +
				"{lease} in URL stands for the Lease's name.",
			holderOnly:   true,
			needsCommand: true,
			set:          into(parsePing, func(c *Config) *string { return &c.Ping }),
		},
		{
			Name: "keep-output",
			Usage: "Store the last 2 KiB of the latest failed run's output on the Lease, for status to show, and " +
				"send it with the ping.",
			holderOnly:   true,
			needsCommand: true,
			set:          into(parseSwitch, func(c *Config) *bool { return &c.KeepOutput }),
		},
	}}
}

func deployGroup() Group {
	return Group{Title: "Deploy locks", Options: []Option{
		{
			Name:  "supersede",
			Usage: "Give up as busy once one with this flag that started later is waiting, or has held the Lease.",
			set:   into(parseSwitch, func(c *Config) *bool { return &c.Supersede }),
		},
		{
			Name:  "sequence",
			Value: "N",
			Usage: "--supersede by a number, such as CI's run number, in place of arrival. An equal one may run " +
				`again; "forget NAME sequence" resets it.`,
			selectsLock: true,
			set:         into(optional(sequenceNumber), func(c *Config) **uint64 { return &c.Sequence }),
		},
		{
			Name:  "hold",
			Value: "D",
			Usage: "When the job has ended, keep the Lease for this --identity for D, at most 366d. COMMAND may " +
				"be left out.",
			set: into(holdDuration, func(c *Config) *time.Duration { return &c.Hold }),
		},
		{
			Name: "resume",
			Usage: "Run only if this identity's hold still stands; else exit 75. Without COMMAND, just end or " +
				"extend the hold.",
			set: into(parseSwitch, func(c *Config) *bool { return &c.Resume }),
		},
	}}
}

func rolloutGroup() Group {
	return Group{Title: "Rollouts", Options: []Option{
		{
			Name:  "revision",
			Value: "ID",
			Usage: "This release, such as the pod-template-hash. Until it is proven, a standby fails /readyz and " +
				"asks for a trial. Implies --rejoin.",
			selectsLock: true,
			holderOnly:  true,
			set:         into(identifier(rollout.MaxIDLength), func(c *Config) *string { return &c.Revision }),
		},
		{
			Name:  "pod-template",
			Value: "ID",
			Usage: "Where --revision is the pod's name: its pod-template-hash. It then asks for a trial only " +
				"behind a pod that has this flag with another value.",
			set: into(identifier(rollout.MaxIDLength), func(c *Config) *string { return &c.PodTemplate }),
		},
		{
			Name:    "prove-after",
			Value:   "D",
			Default: "10s",
			Usage: "A revision is proven once its job has run, and been healthy and ready, for D, and passes one " +
				"more check.",
			set: into(positiveDuration, func(c *Config) *time.Duration { return &c.ProveAfter }),
		},
		{
			Name:  "ready-timeout",
			Value: "D",
			Usage: "How long the job of an unproven revision may take to pass its health and ready checks, if a " +
				"standby of another revision is waiting. Default: the longest of 30s, --health-start-period, " +
				"and twice what the last proven revision needed.",
			holderOnly: true,
			set:        into(positiveDuration, func(c *Config) *time.Duration { return &c.readyTimeout }),
		},
	}}
}

func operatingGroup() Group {
	return Group{Title: "Operating", Options: []Option{
		{
			Name:       "listen",
			Value:      "ADDR",
			Usage:      "Serve /healthz, /readyz, /leader and /metrics, as on :8080.",
			perProcess: true,
			set:        into(listenAddress, func(c *Config) *string { return &c.Listen }),
		},
		{
			Name:  "advertise",
			Value: "HOST[:PORT]",
			Usage: "Where other candidates reach --listen, for --ride-out. Default: its own address, or else " +
				"this host's on the route to the server.",
			perProcess: true,
			set:        into(parseAddress, func(c *Config) *Address { return &c.Advertise }),
		},
		{
			Name:       "label-pod",
			Value:      "KEY=VALUE",
			Usage:      "Keep this label, and a deletion cost, on the leader's pod alone.",
			perProcess: true,
			set:        into(parsePodLabel, func(c *Config) *PodLabel { return &c.PodLabel }),
		},
		{
			Name:       "pod-name",
			Value:      "NAME",
			Usage:      "This pod, for --label-pod. Default: the host name.",
			perProcess: true,
			set:        into(ObjectName, func(c *Config) *string { return &c.PodName }),
		},
		{
			Name:  "events",
			Usage: "Record each term's start and end as Events on the Lease.",
			set:   into(parseSwitch, func(c *Config) *bool { return &c.Events }),
		},
	}}
}

func loggingGroup() Group {
	levels := []logging.Level{logging.Debug, logging.Info, logging.Warn, logging.Error}
	formats := []logging.Format{logging.Text, logging.JSON}
	return Group{Title: "Logging", inherited: true, perProcess: true, Options: []Option{
		choice(Option{
			Name:    "log-level",
			Default: "info",
			Usage:   "Logs go to stderr only.",
		}, levels, func(c *Config) *logging.Level { return &c.LogLevel }),
		choice(Option{
			Name:    "log-format",
			Default: "text",
			Usage:   "One line for each message.",
		}, formats, func(c *Config) *logging.Format { return &c.LogFormat }),
		{
			Name:  "quiet",
			Short: "q",
			Usage: "Errors only, so that cron sends no mail.",
			set:   into(parseSwitch, func(c *Config) *bool { return &c.quiet }),
		},
	}}
}
