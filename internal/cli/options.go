package cli

import (
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/lease"
	"leaderexec/lock/priority"
	"leaderexec/lock/rollout"
	"leaderexec/lock/runs"
	"leaderexec/signals"
)

// An option defines a flag and its variable. Help, the manual page and
// completion are all made from these.
type option struct {
	name, short string
	// value names the flag's argument; a switch has none.
	value string
	// preset is the default, where that is a value that could be typed.
	preset  string
	usage   string
	choices []string
	// picks is set if the value picks the Lease, the key or the work. A slip in it would be
	// silently wrong, so an empty variable counts as given, and quotes around it are refused.
	picks bool
	set   func(*settings, string) error
}

// A group is a section of the help.
type group struct {
	title string
	// inherited groups' variables reach the job, so that a leaderexec in it finds the same Leases.
	inherited bool
	options   []option
}

const variablePrefix = "LEADEREXEC_"

func (o option) variable() string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(o.name, "-", "_"))
}

// into makes the set function of an option from a parser and a field.
func into[T any](parse func(string) (T, error), field func(*settings) *T) func(*settings, string) error {
	return func(s *settings, text string) error {
		value, err := parse(text)
		if err == nil {
			*field(s) = value
		}
		return err
	}
}

func runGroups() []group {
	return []group{
		leaseGroup(), connectionGroup(), timingGroup(), stoppingGroup(), lifecycleGroup(), standbyGroup(),
		jobsGroup(), deployGroup(), rolloutGroup(), operatingGroup(), loggingGroup(),
	}
}

func leaseGroup() group {
	return group{title: "The Lease", options: []option{
		leaseOption(),
		{name: "command", short: "c", value: "LINE", picks: true, set: into(script, func(s *settings) *string { return &s.line }),
			usage: `Run LINE with "sh -c" in place of COMMAND, so that its redirections and pipes are under the lock. Needs --lease.`},
		{name: "identity", value: "ID", usage: "Shown as the holder. Default: the host name and a random suffix.",
			set: into(label(lease.MaxIdentityLength), func(s *settings) *string { return &s.identity })},
		{name: "message", value: "TEXT", usage: "Why it is held, for waiters and status to show. Up to " + strconv.Itoa(lease.MaxMessageLength) + " bytes.",
			set: into(parseMessage, func(s *settings) *string { return &s.message })},
		{name: "wait", value: "D", usage: "Give up as busy after D. Default: wait for ever.",
			set: into(duration, func(s *settings) *time.Duration { return &s.wait })},
		{name: "no-wait", usage: "Give up as busy at once.", set: into(parseSwitch, func(s *settings) *bool { return &s.noWait })},
		busyOption(),
	}}
}

func leaseOption() option {
	return option{name: "lease", value: "NAME", picks: true, set: into(leaseNames, func(s *settings) *[]string { return &s.leases }),
		usage: "Repeated, or with commas: lead only with all of them. A name like feature/x is made valid. Default: COMMAND's base name, except for keys, schedules and holds."}
}

func busyOption() option {
	return option{name: "busy-exit-code", value: "N", preset: strconv.Itoa(exitBusy), usage: "The exit status for busy.",
		set: into(number(0, 255), func(s *settings) *int { return &s.busyExit })}
}

func connectionGroup() group {
	return group{title: "Connection", inherited: true, options: []option{
		{name: "namespace", short: "n", value: "NAME", picks: true, usage: "Default: as kubectl, then the pod's own.",
			set: into(namespaceName, func(s *settings) *string { return &s.namespace })},
		{name: "kubeconfig", value: "FILE", picks: true, usage: "Default: as kubectl, then the pod's service account.",
			set: into(trimmed, func(s *settings) *string { return &s.kubeconfig })},
		{name: "context", value: "NAME", picks: true, usage: "The kubeconfig context to use.",
			set: into(trimmed, func(s *settings) *string { return &s.context })},
		{name: "local", value: "DIR", picks: true, usage: "Keep Leases as files in DIR: one machine, no cluster.",
			set: into(localDirectory, func(s *settings) *string { return &s.local })},
	}}
}

func timingGroup() group {
	return group{title: "Timing", inherited: true, options: []option{
		{name: "lease-duration", value: "D", preset: "15s",
			set:   into(wholeSeconds(2), func(s *settings) *time.Duration { return &s.timing.Lease }),
			usage: "Whole seconds, 2 or more. Fixes the kill deadline at D - 1s - D/15, and scales the next two with it."},
		{name: "renew-deadline", value: "D", set: into(positive, func(s *settings) *time.Duration { return &s.timing.Renew }),
			usage: "With no renewal for this long, the job gets the stop signal. Default: 10s."},
		{name: "retry-period", value: "D", usage: "Between renewals. Default: 2s.",
			set: into(positive, func(s *settings) *time.Duration { return &s.timing.Retry })},
	}}
}

func stoppingGroup() group {
	return group{title: "Stopping", options: []option{
		{name: "stop-signal", value: "SIG", preset: "TERM", usage: "What COMMAND gets when leaderexec stops the job itself; the rest get it later. Sent to leaderexec, it asks it to stop, as TERM and INT do.",
			set: into(signals.Parse, func(s *settings) *syscall.Signal { return &s.stopSignal })},
		{name: "grace", value: "D", preset: "10s", usage: "From that signal to SIGKILL, but never past the kill deadline.",
			set: into(duration, func(s *settings) *time.Duration { return &s.grace })},
		{name: "kill-after", value: "D", usage: "SIGKILL this long after such a request to stop; without --grace, after a yield too. Default: let the job drain.",
			set: into(duration, func(s *settings) *time.Duration { return &s.killAfter })},
		{name: "stop-delay", value: "D", set: into(duration, func(s *settings) *time.Duration { return &s.stopDelay }),
			usage: "On a request to stop or a yield, pause before the signal, with the pod's label gone. Default: 0; for a schedule, 10s."},
		{name: "linger", value: "D", set: into(durationOr("forever"), func(s *settings) *time.Duration { return &s.linger }),
			usage: `After COMMAND exits, what it left behind gets D to finish; "forever" is for a server that daemonises. ` +
				"Default: after status 0, 5s and then for as long as it is busy, up to 10m; 1s after another status, none after a signal."},
	}}
}

func lifecycleGroup() group {
	return group{title: "Hooks and health", options: []option{
		{name: "on-started", value: "CMD", usage: "Run after acquiring, before COMMAND starts or is told. If it fails, the term ends.",
			set: into(parseHook, func(s *settings) *hook { return &s.onStarted })},
		{name: "on-stopping", value: "CMD", usage: "Run beside the job before it is signalled, on a request to stop or a yield, as preStop is.",
			set: into(parseHook, func(s *settings) *hook { return &s.onStopping })},
		{name: "on-stopped", value: "CMD", usage: "Run once a term, after the job is gone.",
			set: into(parseHook, func(s *settings) *hook { return &s.onStopped })},
		{name: "on-new-leader", value: "CMD", usage: "Run on every candidate when it sees a new holder.",
			set: into(parseHook, func(s *settings) *hook { return &s.onNewLeader })},
		{name: "hook-timeout", value: "D", preset: "30s", usage: "Kill a hook and its children after D.",
			set: into(positive, func(s *settings) *time.Duration { return &s.hookTimeout })},
		{name: "health-cmd", value: "CMD", usage: "Checked while COMMAND runs; passes on exit status 0.",
			set: into(parseHook, func(s *settings) *hook { return &s.healthCommand })},
		{name: "health-url", value: "URL", usage: "Checked while COMMAND runs; passes on a status from 200 to 399, or for tcp://HOST:PORT on a connection.",
			set: into(checkURL, func(s *settings) **url.URL { return &s.healthURL })},
		{name: "health-interval", value: "D", preset: "10s", usage: "Between health checks, and the time limit of each health or ready check.",
			set: into(positive, func(s *settings) *time.Duration { return &s.health.Interval })},
		{name: "health-retries", value: "N", preset: "3", usage: "Failures in a row that end the term.",
			set: into(number(1, 1_000_000), func(s *settings) *int { return &s.health.Retries })},
		{name: "health-start-period", value: "D", preset: "30s", usage: "Failures before the first success do not count for this long.",
			set: into(duration, func(s *settings) *time.Duration { return &s.health.StartPeriod })},
		{name: "ready-cmd", value: "CMD", usage: "Checked every second. While it fails the pod has no label, /readyz fails and no proof is given, but the term goes on.",
			set: into(parseHook, func(s *settings) *hook { return &s.readyCommand })},
		{name: "ready-url", value: "URL", usage: "The same, with a URL as for --health-url.",
			set: into(checkURL, func(s *settings) **url.URL { return &s.readyURL })},
	}}
}

func standbyGroup() group {
	return group{title: "Standing by", options: []option{
		{name: "warm", set: into(parseSwitch, func(s *settings) *bool { return &s.warm }),
			usage: "Start COMMAND at once, so that it can load. It must do no work until it is told: by a line on LEADER_FD, or by --on-started."},
		{name: "rejoin", usage: "Where it would exit 75, stand by again.",
			set: into(parseSwitch, func(s *settings) *bool { return &s.rejoin })},
		{name: "priority", value: "P", usage: "A whole number or a version. The highest leads, and asks a lower holder to yield.",
			set: into(priority.Parse, func(s *settings) *priority.Priority { return &s.priority })},
		{name: "preempt-after", value: "D", preset: "0", usage: `Stand by this long before asking; "never" only orders the succession.`,
			set: into(durationOr("never"), func(s *settings) *time.Duration { return &s.preemptAfter })},
	}}
}

func jobsGroup() group {
	reruns := []runs.Rerun{runs.RerunFailed, runs.RerunInterrupted, runs.RerunNever}
	return group{title: "Jobs", options: []option{
		{name: "once", value: "KEY", picks: true, usage: "Run KEY once among all candidates. Up to " + strconv.Itoa(runs.MaxKeyLength) + " bytes.",
			set: into(identifier(runs.MaxKeyLength), func(s *settings) *string { return &s.once })},
		{name: "once-per", value: "SPEC", picks: true, set: into(spec, func(s *settings) *calendar.Schedule { return &s.schedule }),
			usage: `Run once in each period: day, week, month, five crontab fields like "30 2 * * *", or a duration from the Unix epoch.`},
		{name: "schedule", value: "SPEC", picks: true, usage: "Stay running, and at each tick of SPEC run COMMAND once among all candidates.",
			set: into(spec, func(s *settings) *calendar.Schedule { return &s.schedule })},
		{name: "timezone", value: "ZONE", picks: true, usage: "For SPEC, like Europe/Berlin. Default: the local zone; for --once-per with five fields, cron's.",
			set: into(calendar.ParseZone, func(s *settings) *calendar.Zone { return &s.zone })},
		{name: "catch-up", value: "D", preset: "forever", usage: "With --schedule, run the latest missed tick if it is at most D old.",
			set: into(durationOr("forever"), func(s *settings) *time.Duration { return &s.catchUp })},
		choice(option{name: "rerun-if", usage: "Which runs another candidate tries again. Default: interrupted; and a key that has failed, by one that starts later."},
			reruns, func(s *settings) *runs.Rerun { return &s.rerun }),
		{name: "max-run", value: "D", usage: "Stop the job after D, and exit 124.",
			set: into(positive, func(s *settings) *time.Duration { return &s.maxRun })},
		{name: "slots", value: "N", picks: true, usage: "Let up to N run at once (at most 64), on Leases NAME-0 to NAME-(N-1).",
			set: into(number(1, maxLeases), func(s *settings) *int { return &s.slots })},
	}}
}

func deployGroup() group {
	return group{title: "Deploy locks", options: []option{
		{name: "supersede", usage: "Give up as busy once one with this flag that started later is waiting, or has held the Lease.",
			set: into(parseSwitch, func(s *settings) *bool { return &s.supersede })},
		{name: "sequence", value: "N", picks: true, set: into(wholeNumber, func(s *settings) *uint64 { return &s.sequence }),
			usage: `--supersede by a number, such as CI's run number, in place of arrival. An equal one may run again; "forget NAME sequence" resets it.`},
		{name: "hold", value: "D", set: into(holdLength, func(s *settings) *time.Duration { return &s.hold }),
			usage: "When the job has ended, keep the Lease for this --identity for D, at most 366d. COMMAND may be left out."},
		{name: "resume", set: into(parseSwitch, func(s *settings) *bool { return &s.resume }),
			usage: "Run only if this identity's hold still stands; else exit 75. Without COMMAND, just end or extend the hold."},
	}}
}

func rolloutGroup() group {
	return group{title: "Rollouts", options: []option{
		{name: "revision", value: "ID", picks: true, set: into(identifier(rollout.MaxIDLength), func(s *settings) *string { return &s.revision }),
			usage: "This release, such as the pod-template-hash. Until it is proven, a standby fails /readyz and asks for a trial. Implies --rejoin."},
		{name: "prove-after", value: "D", preset: "10s", usage: "A revision is proven once its job has run, and been healthy and ready, for D, and passes one more check.",
			set: into(positive, func(s *settings) *time.Duration { return &s.proveAfter })},
	}}
}

func operatingGroup() group {
	return group{title: "Operating", options: []option{
		{name: "listen", value: "ADDR", usage: "Serve /healthz, /readyz, /leader and /metrics, as on :8080.",
			set: into(listenAddress, func(s *settings) *string { return &s.listen })},
		{name: "label-pod", value: "KEY=VALUE", usage: "Keep this label, and a deletion cost, on the leader's pod alone.",
			set: into(parsePodLabel, func(s *settings) *podLabel { return &s.podLabel })},
		{name: "pod-name", value: "NAME", usage: "This pod, for --label-pod. Default: the host name.",
			set: into(objectName, func(s *settings) *string { return &s.podName })},
		{name: "events", usage: "Record each term's start and end as Events on the Lease.",
			set: into(parseSwitch, func(s *settings) *bool { return &s.events })},
	}}
}

func loggingGroup() group {
	return group{title: "Logging", inherited: true, options: []option{
		choice(option{name: "log-level", preset: "info", usage: "Logs go to stderr only."},
			[]level{levelDebug, levelInfo, levelWarn, levelError}, func(s *settings) *level { return &s.logLevel }),
		choice(option{name: "log-format", preset: "text", usage: "One line for each message."},
			[]format{formatText, formatJSON}, func(s *settings) *format { return &s.logFormat }),
		{name: "quiet", short: "q", usage: "Errors only, so that cron sends no mail.",
			set: into(parseSwitch, func(s *settings) *bool { return &s.quiet })},
	}}
}

func statusGroup() group {
	return group{title: "Output", options: []option{
		choice(option{name: "output", short: "o", preset: "table", usage: "wide adds the schedule, the queue, the last terms and the revisions. JSON is an array of objects."},
			[]format{formatTable, formatWide, formatJSON}, func(s *settings) *format { return &s.output }),
		{name: "succeeded-within", value: "D", usage: "Exit 1 unless COMMAND has succeeded under the named Lease within D.",
			set: into(positive, func(s *settings) *time.Duration { return &s.succeededWithin })},
	}}
}

func stepDownGroup() group {
	return group{title: "Waiting", options: []option{
		{name: "wait", value: "D", preset: "1m", usage: "Give up as busy after D. The request stands.",
			set: into(duration, func(s *settings) *time.Duration { return &s.wait })},
		busyOption(),
	}}
}

func rbacGroup() group {
	return group{title: "Subject", options: []option{
		{name: "service-account", value: "NAME", preset: "default", usage: "Who gets the Role; NAMESPACE:NAME for one from another namespace.",
			set: into(parseAccount, func(s *settings) *account { return &s.account })},
	}}
}

// choice completes an option that takes one of a few words.
func choice[T ~string](o option, values []T, field func(*settings) *T) option {
	for _, value := range values {
		o.choices = append(o.choices, string(value))
	}
	o.value, o.set = strings.Join(o.choices, "|"), into(oneOf[T](o.choices), field)
	return o
}
