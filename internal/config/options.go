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
			Usage: `Run LINE with "sh -c" instead of COMMAND, so that its redirections and pipes are also under ` +
				"the lock. Requires --lease.",
			selectsLock: true,
			perProcess:  true,
			set:         into(shellScript, func(c *Config) *string { return &c.Line }),
		},
		{
			Name:  "identity",
			Value: "ID",
			Usage: "The name under which this process holds the Lease. Default: the host name with a random " +
				"suffix.",
			perProcess: true,
			set:        into(singleLine(lease.MaxIdentityLength), func(c *Config) *string { return &c.Identity }),
		},
		messageOption("A reason for holding the Lease, which waiters and status show. Up to " +
			strconv.Itoa(lease.MaxMessageLength) + " bytes."),
		{
			Name:  "wait",
			Value: "D",
			Usage: "Exit as busy if the Lease is still held after D. Default: wait forever.",
			set:   into(optional(duration), func(c *Config) **time.Duration { return &c.Wait }),
		},
		{
			Name:  "no-wait",
			Usage: "Exit as busy immediately if the Lease is held.",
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
		Usage: "The name of the lock. Several names, repeated or separated by commas, are all held together. A " +
			"name like feature/x is converted to a valid one. Default: COMMAND's base name; keys, schedules and " +
			"holds require the flag.",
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
		Usage:   "The exit status that means busy.",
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
			Usage:          "The Lease's namespace. Default: the one that kubectl would use, or the pod's own.",
			selectsLock:    true,
			shapesManifest: true,
			set:            into(NamespaceName, func(c *Config) *string { return &c.Namespace }),
		},
		{
			Name:        "kubeconfig",
			Value:       "FILE",
			Usage:       "The kubeconfig file. Default: the one that kubectl would use, or the pod's service account.",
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
			Usage: "Store Leases in PostgreSQL, for example postgres://user@host/database?sslmode=verify-full. Put " +
				"the password in PGPASSWORD or ~/.pgpass.",
			selectsLock:    true,
			shapesManifest: true,
			set:            setStore,
		},
		{
			Name:        "local",
			Value:       "DIR",
			Usage:       "Store Leases as files in DIR. This locks on one machine only.",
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
			Usage: "How long a Lease lasts without a renewal, in whole seconds (at least 2). A job that cannot " +
				"renew is killed after D - 1s - D/15. The next two defaults scale with D.",
			set: into(wholeSeconds(2), func(c *Config) *time.Duration { return &c.Timing.Lease }),
		},
		{
			Name:  "renew-deadline",
			Value: "D",
			Usage: "Send the job the stop signal if no renewal has succeeded for D. Default: 10s.",
			set:   into(positiveDuration, func(c *Config) *time.Duration { return &c.Timing.Renew }),
		},
		{
			Name:  "retry-period",
			Value: "D",
			Usage: "The time between renewals. Default: 2s.",
			set:   into(positiveDuration, func(c *Config) *time.Duration { return &c.Timing.Retry }),
		},
		{
			Name:  "ride-out",
			Value: "D|auto",
			Usage: "Keep the job running while the API server or database is unreachable, for up to D (at most " +
				"12h). With auto, D is how long the job has run, up to 5m or --max-run. Replacing a lost machine " +
				"then takes that long too, unless a standby has this flag and --listen. Default: auto for " +
				"--schedule and --crontab without --lease-duration or --local; otherwise 0 (off).",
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
			Usage: "The signal with which leaderexec stops COMMAND; its descendants get it later. Sending this " +
				"signal to leaderexec asks it to stop, like TERM or INT.",
			set: into(signals.Parse, func(c *Config) *syscall.Signal { return &c.StopSignal }),
		},
		{
			Name:    "grace",
			Value:   "D",
			Default: "10s",
			Usage:   "The time between the stop signal and SIGKILL. It is shortened if the Lease would expire first.",
			set:     into(duration, func(c *Config) *time.Duration { return &c.Grace }),
		},
		{
			Name:  "kill-after",
			Value: "D",
			Usage: "Send SIGKILL this long after leaderexec is asked to stop. Without --grace, this also applies " +
				"when it yields to another candidate. Default: wait for the job.",
			set: into(duration, func(c *Config) *time.Duration { return &c.KillAfter }),
		},
		{
			Name:  "stop-delay",
			Value: "D",
			Usage: "When asked to stop or yield, remove the pod's label and wait for D before signalling the job. " +
				"Default: 0, or 10s for a schedule.",
			holderOnly: true,
			set:        into(duration, func(c *Config) *time.Duration { return &c.StopDelay }),
		},
		{
			Name:  "linger",
			Value: "D",
			Usage: `How long the processes that COMMAND leaves behind may keep running. "forever" holds the Lease ` +
				`until they exit, for a server that daemonises. "detach" releases the Lease after status 0 and ` +
				"leaves them running, like flock -o. Default: after status 0, 5s, and up to 10m while they are " +
				"busy; 1s after another status; no time after a signal.",
			holderOnly: true,
			set:        setLinger,
		},
	}}
}

func lifecycleGroup() Group {
	return Group{Title: "Hooks and health", Options: []Option{
		{
			Name:  "on-started",
			Value: "CMD",
			Usage: "Run CMD after acquiring the Lease, before COMMAND is started or activated. If it fails, " +
				"the Lease is released.",
			holderOnly:   true,
			needsCommand: true,
			set:          into(parseHook, func(c *Config) *Hook { return &c.OnStarted }),
		},
		{
			Name:         "on-stopping",
			Value:        "CMD",
			Usage:        "When asked to stop or yield, run CMD before signalling the job, like a preStop hook.",
			holderOnly:   true,
			needsCommand: true,
			set:          into(parseHook, func(c *Config) *Hook { return &c.OnStopping }),
		},
		{
			Name:       "on-stopped",
			Value:      "CMD",
			Usage:      "Run CMD at the end of each term, after the job has exited.",
			holderOnly: true,
			set:        into(parseHook, func(c *Config) *Hook { return &c.OnStopped }),
		},
		{
			Name:  "on-new-leader",
			Value: "CMD",
			Usage: "Run CMD whenever this process sees a new holder, including itself.",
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
			Usage:        "A health check to run while COMMAND runs. It passes on exit status 0.",
			holderOnly:   true,
			needsCommand: true,
			set:          into(parseHook, func(c *Config) *Hook { return &c.HealthCommand }),
		},
		{
			Name:  "health-url",
			Value: "URL",
			Usage: "A health check that works like a kubelet probe. HTTP passes on a status from 200 to 399, " +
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
			Usage:   "The time between health checks, and the timeout of each health or ready check.",
			set:     into(positiveDuration, func(c *Config) *time.Duration { return &c.Health.Interval }),
		},
		{
			Name:    "health-retries",
			Value:   "N",
			Default: "3",
			Usage:   "Stop the job after N health checks in a row have failed.",
			set:     into(numberBetween(1, 1_000_000), func(c *Config) *int { return &c.Health.Retries }),
		},
		{
			Name:    "health-start-period",
			Value:   "D",
			Default: "30s",
			Usage:   "Ignore failed health checks for the first D, or until one passes.",
			set:     into(duration, func(c *Config) *time.Duration { return &c.Health.StartPeriod }),
		},
		{
			Name:  "ready-cmd",
			Value: "CMD",
			Usage: "A ready check to run while COMMAND runs. While it fails, the job keeps running, but the pod " +
				"has no leader label, /readyz fails and the revision is not proven.",
			holderOnly:   true,
			needsCommand: true,
			set:          into(parseHook, func(c *Config) *Hook { return &c.ReadyCommand }),
		},
		{
			Name:         "ready-url",
			Value:        "URL",
			Usage:        "A ready check with a URL, in the same forms as --health-url.",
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
			Usage: "Start COMMAND on standbys too, so that it can load. It must do no work until it is activated " +
				"by a line on LEADER_FD or by --on-started.",
			set: into(parseSwitch, func(c *Config) *bool { return &c.Warm }),
		},
		{
			Name:  "rejoin",
			Usage: "After losing or yielding the Lease, wait for it again instead of exiting 75.",
			set:   into(parseSwitch, func(c *Config) *bool { return &c.Rejoin }),
		},
		{
			Name:  "priority",
			Value: "P",
			Usage: "A whole number or a version. The candidate with the highest priority leads, and asks a lower " +
				"holder to yield.",
			set: into(priority.Parse, func(c *Config) *priority.Priority { return &c.Priority }),
		},
		{
			Name:    "preempt-after",
			Value:   "D",
			Default: "0",
			Usage:   `With --priority, wait for D before asking the holder to yield. With "never", only go next.`,
			set:     into(durationOr("never"), func(c *Config) *time.Duration { return &c.PreemptAfter }),
		},
	}}
}

func jobsGroup() Group {
	reruns := []runs.Rerun{runs.RerunFailed, runs.RerunInterrupted, runs.RerunNever}
	return Group{Title: "Jobs", Options: []Option{
		{
			Name:  "once",
			Value: "KEY",
			Usage: "Run COMMAND only once for KEY, among all candidates. KEY may have up " +
				"to " + strconv.Itoa(runs.MaxKeyLength) + " bytes.",
			selectsLock:  true,
			needsCommand: true,
			set:          into(identifier(runs.MaxKeyLength), func(c *Config) *string { return &c.Once }),
		},
		{
			Name:  "once-per",
			Value: "SPEC",
			Usage: `Run COMMAND only once in each period. SPEC is day, week, month, five crontab fields like "30 2 ` +
				`* * *", or a duration counted from the Unix epoch.`,
			selectsLock:  true,
			needsCommand: true,
			set:          into(parseSchedule, func(c *Config) *calendar.Schedule { return &c.Schedule }),
		},
		{
			Name:  "schedule",
			Value: "SPEC",
			Usage: "Keep running, and run COMMAND on one candidate at each time in SPEC, which is as for " +
				"--once-per.",
			selectsLock: true,
			perProcess:  true,
			set:         into(parseSchedule, func(c *Config) *calendar.Schedule { return &c.Schedule }),
		},
		{
			Name:  "crontab",
			Value: "FILE",
			Usage: "Run each line of FILE like --schedule, on the Lease NAME-JOB. The file is reloaded on HUP and " +
				"when it changes. Requires --lease NAME, and takes no COMMAND.",
			selectsLock:    true,
			perProcess:     true,
			shapesManifest: true,
			set:            into(NonEmpty, func(c *Config) *string { return &c.Crontab }),
		},
		dryRunOption("With --schedule or --crontab, print each job, its Lease and its next runs, and exit."),
		{
			Name:  "jitter",
			Value: "D",
			Usage: "Delay scheduled runs by up to D (at most 24h). The delay is always the same for one Lease.",
			set:   into(jitterDuration, func(c *Config) *time.Duration { return &c.jitter }),
		},
		{
			Name:  "timezone",
			Value: "ZONE",
			Usage: "The time zone of SPEC, such as Europe/Berlin. Default: the local zone, or cron's for " +
				"--once-per with five fields.",
			selectsLock: true,
			set:         into(calendar.ParseZone, func(c *Config) *calendar.Zone { return &c.zone }),
		},
		{
			Name:    "catch-up",
			Value:   "D",
			Default: "forever",
			Usage:   "Make up the latest missed run of a schedule only if it is at most D late.",
			set:     into(durationOr("forever"), func(c *Config) *time.Duration { return &c.CatchUp }),
		},
		choice(Option{
			Name: "rerun-if",
			Usage: "Which unsuccessful runs another candidate may repeat. Default: interrupted ones; a failed " +
				"--once key is also repeated by a candidate that starts later.",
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
			Usage: "Allow up to N jobs at the same time (at most 64), on the Leases NAME-0 to NAME-(N-1). A run " +
				"without this flag, a hold or a pause on NAME excludes them all.",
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
			Usage: "Retry a failed --once, --once-per or scheduled run up to N times, on any candidate. The next " +
				"scheduled run or a pause ends the retries.",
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
			Usage: "Run CMD when a run has failed and will not be retried. It gets the cause and the last 8 KiB of " +
				"output on stdin; a URL gets them by POST.",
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
			Usage: "Exit as busy if a later process with this flag is waiting or has already held the Lease.",
			set:   into(parseSwitch, func(c *Config) *bool { return &c.Supersede }),
		},
		{
			Name:  "sequence",
			Value: "N",
			Usage: "Like --supersede, but a higher N counts as later; use CI's run number, for example. An equal N " +
				`may run again. "leaderexec forget NAME sequence" resets the number.`,
			selectsLock: true,
			set:         into(optional(sequenceNumber), func(c *Config) **uint64 { return &c.Sequence }),
		},
		{
			Name:  "hold",
			Value: "D",
			Usage: "After the job ends, keep the Lease reserved for this --identity for D (at most 366d). COMMAND " +
				"is optional.",
			set: into(holdDuration, func(c *Config) *time.Duration { return &c.Hold }),
		},
		{
			Name: "resume",
			Usage: "Run only if this --identity still has its hold, and otherwise exit 75. Without COMMAND, end " +
				"the hold, or extend it with --hold.",
			set: into(parseSwitch, func(c *Config) *bool { return &c.Resume }),
		},
	}}
}

func rolloutGroup() Group {
	return Group{Title: "Rollouts", Options: []Option{
		{
			Name:  "revision",
			Value: "ID",
			Usage: "Identifies the release, for example by its pod-template-hash. A standby of an unproven release " +
				"fails /readyz and asks to lead for a trial. Implies --rejoin.",
			selectsLock: true,
			holderOnly:  true,
			set:         into(identifier(rollout.MaxIDLength), func(c *Config) *string { return &c.Revision }),
		},
		{
			Name:  "pod-template",
			Value: "ID",
			Usage: "The pod-template-hash, for when --revision is the pod's name. The pod then asks for a trial " +
				"only if the holder has this flag with a different value.",
			set: into(identifier(rollout.MaxIDLength), func(c *Config) *string { return &c.PodTemplate }),
		},
		{
			Name:    "prove-after",
			Value:   "D",
			Default: "10s",
			Usage:   "A revision is proven when its job has been healthy and ready for D, and passes one more check.",
			set:     into(positiveDuration, func(c *Config) *time.Duration { return &c.ProveAfter }),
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
			Usage:      "Serve /healthz, /readyz, /leader and /metrics on ADDR, such as :29090.",
			perProcess: true,
			set:        into(listenAddress, func(c *Config) *string { return &c.Listen }),
		},
		{
			Name:  "advertise",
			Value: "HOST[:PORT]",
			Usage: "The address at which other candidates can reach --listen, for --ride-out. Default: the address " +
				"of --listen, or this host's address on the route to the server.",
			perProcess: true,
			set:        into(parseAddress, func(c *Config) *Address { return &c.Advertise }),
		},
		{
			Name:       "label-pod",
			Value:      "KEY=VALUE",
			Usage:      "Set this label and a deletion cost on the leader's pod, and on no other.",
			perProcess: true,
			set:        into(parsePodLabel, func(c *Config) *PodLabel { return &c.PodLabel }),
		},
		{
			Name:       "pod-name",
			Value:      "NAME",
			Usage:      "The name of this pod, for --label-pod. Default: the host name.",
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
			Usage:   "The lowest level that is logged. Logs go to stderr.",
		}, levels, func(c *Config) *logging.Level { return &c.LogLevel }),
		choice(Option{
			Name:    "log-format",
			Default: "text",
			Usage:   "The format of log lines.",
		}, formats, func(c *Config) *logging.Format { return &c.LogFormat }),
		{
			Name:  "quiet",
			Short: "q",
			Usage: "Log only errors, so that cron sends no mail for a normal run.",
			set:   into(parseSwitch, func(c *Config) *bool { return &c.quiet }),
		},
	}}
}
