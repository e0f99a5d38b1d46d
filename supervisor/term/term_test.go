package term

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A scenario's events, by name. A duration instead lets that much time pass.
var events = map[string]func(*Machine, clock.Instant){
	"acquired": func(m *Machine, now clock.Instant) {
		m.LeaseChanged(election.Leading, now.Add(time.Hour), now.Add(2*time.Hour), 0)
	},
	"lease-lost":  func(m *Machine, now clock.Instant) { m.LeaseChanged(election.Lost, now, now, 0) },
	"gave-up":     func(m *Machine, _ clock.Instant) { m.LeaseChanged(election.Done, 0, 0, 0) },
	"started":     func(m *Machine, _ clock.Instant) { m.Started() },
	"too-late":    func(m *Machine, _ clock.Instant) { m.TooLate() },
	"exit-0":      func(m *Machine, now clock.Instant) { exit(m, now, Exit{}) },
	"exit-3":      func(m *Machine, now clock.Instant) { exit(m, now, Exit{Status: 3}) },
	"died-of-HUP": func(m *Machine, now clock.Instant) { m.Exited(now, Exit{Status: 129, Signalled: true}) },
	"stopped":     func(m *Machine, now clock.Instant) { exit(m, now, Exit{Status: 137, Signalled: true, Asked: true}) },
	"hook-exit":   func(m *Machine, _ clock.Instant) { m.HookExited(Exit{}) },
	"told":        func(m *Machine, _ clock.Instant) { m.Activated() },

	"leftovers":  func(m *Machine, _ clock.Instant) { m.Leftovers() },
	"empty":      func(m *Machine, _ clock.Instant) { m.Empty() },
	"overdue":    func(m *Machine, _ clock.Instant) { m.Overdue() },
	"guard-died": func(m *Machine, _ clock.Instant) { m.GuardDied() },
	"unkillable": func(m *Machine, _ clock.Instant) { m.Unkillable() },
	"hook":       func(m *Machine, now clock.Instant) { m.RunHook(now, 30*time.Second) },
	"step-ended": func(m *Machine, _ clock.Instant) { m.StepEnded() },
	"let-go":     func(m *Machine, _ clock.Instant) { m.LetGo() },
	"end": func(m *Machine, _ clock.Instant) {
		m.End(lease.Outcome{Reason: "feature", Result: lease.Interrupted, Exit: 75})
	},
	"yield": func(m *Machine, now clock.Instant) {
		m.Yield(now, lease.Outcome{Reason: "yield", Result: lease.Interrupted, Exit: 75})
	},
	"hook-done":     func(m *Machine, now clock.Instant) { m.StoppingHookEnded(now) },
	"busy":          func(m *Machine, now clock.Instant) { m.Surveyed(now, true, true) },
	"idle":          func(m *Machine, now clock.Instant) { m.Surveyed(now, true, false) },
	"only-daemons":  func(m *Machine, now clock.Instant) { m.Surveyed(now, false, false) },
	"cannot-start":  func(m *Machine, now clock.Instant) { m.Exited(now, Exit{Status: 127, Unstarted: true}) },
	"TERM":          terminate(OnlyUs),
	"TERM-to-ours":  terminate(ProbablyCommand),
	"TERM-to-group": terminate(SurelyCommand),
	"HUP": func(m *Machine, now clock.Instant) {
		m.Signalled(now, Signal{Number: syscall.SIGHUP, EndsStandby: true})
	},
}

func terminate(reach Reach) func(*Machine, clock.Instant) {
	return func(m *Machine, now clock.Instant) {
		m.Signalled(now, Signal{Number: syscall.SIGTERM, Stops: true, EndsStandby: true, Reach: reach})
	}
}

// exit is the job's if that is up, and else the hook's.
func exit(m *Machine, now clock.Instant, how Exit) {
	if m.JobIsUp() {
		m.Exited(now, how)
	} else {
		m.HookExited(how)
	}
}

// describe leaves out what is only news.
func describe(actions []Action) string {
	var words []string
	for _, a := range actions {
		word := map[ActionKind]string{
			SetDeadlines: "deadlines", StartJob: "job", StartHook: "start-hook", Forward: "forward", StopTree: "stop",
			RunBefore: "before", RunAfter: "after", EndHook: "hook-ended", Release: "release", Activate: "tell", ClosePipe: "never",
			AskToStop: "forward", SignalEveryone: "everyone", Survey: "survey", StartStoppingHook: "stopping-hook", KillStoppingHook: "kill-hook",
		}[a.Kind]
		switch {
		case a.Kind == StopTree && a.Grace == 0:
			word = "kill"
		case a.Kind == StopTree && a.Grace != 10*time.Second:
			word = "stop-within-" + a.Grace.String()
		case a.Hook.TooLate:
			word = "hook-too-late"
		case a.Hook.TimedOut:
			word = "hook-timed-out"
		}
		if word != "" {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

const (
	runs  = "acquired: deadlines job; started; "
	loads = "0s: job; started; "
)

var (
	warm    = Config{Warm: true, After: 1}
	hooked  = Config{Warm: true, Before: 1}
	paused  = Config{StopDelay: 3 * time.Second}
	wound   = Config{StopDelay: 3 * time.Second, StoppingHook: true}
	patient = Config{FinishWork: 12 * time.Second}
	daemon  = Config{Warm: true, Linger: func(Exit) time.Duration { return 1<<63 - 1 }}
)

func TestScenarios(t *testing.T) {
	// Each is "event: actions; event: actions", and then the reason, result, status and fault.
	for name, tt := range map[string]struct {
		config         Config
		script, ending string
	}{
		"a success":                 {script: runs + "exit-0; empty: release", ending: "exited succeeded 0 false"},
		"a failure":                 {script: runs + "exit-3; empty: release", ending: "exited failed 3 true"},
		"a command that cannot run": {script: "acquired: deadlines job; exit-3: release", ending: "exited failed 3 true"},
		"a standby that gives up":   {script: "gave-up: release", ending: "0 false"},
		"a signal to a standby":     {script: "HUP: release; acquired", ending: "129 false"},

		"a drain":                  {script: runs + "TERM: forward; 14s; 1s: everyone; 4s; exit-0: stop-within-16s; empty: release", ending: "signal interrupted 0 false"},
		"a drain that is too long": {script: runs + "TERM: forward; 20s: stop kill; stopped: stop; empty: release", ending: "signal interrupted 137 false"},
		"a drain that is lost":     {script: runs + "TERM: forward; overdue: stop; stopped: stop; empty: release", ending: "lost interrupted 75 true"},
		"death by a forwarded HUP": {script: runs + "HUP: forward; died-of-HUP: stop; empty: release", ending: "exited interrupted 129 false"},

		"a job that never started": {script: "acquired: deadlines job; cannot-start: release", ending: "exited 127 true"},

		"a second request is passed on": {script: runs + "TERM: forward; TERM: forward; exit-0: stop-within-16s; empty: release", ending: "signal interrupted 0 false"},
		"a request that the command has had": {wound,
			runs + "TERM-to-group; 14s; exit-0: stop-within-16s; empty: release", "signal interrupted 0 false"},
		"a request that it may have had": {wound,
			runs + "TERM-to-ours; 9s; 1s: forward; exit-0: stop-within-16s; empty: release", "signal interrupted 0 false"},
		"a request after the stop signal": {script: runs + "end: stop; TERM; stopped: stop; empty: release", ending: "feature interrupted 75 false"},

		"a yield": {script: runs + "yield: stop-within-16s; stopped: stop-within-16s; empty: release", ending: "yield interrupted 75 false"},
		"a wind-down": {wound,
			runs + "TERM: stopping-hook; 2s; hook-done; 2s; 1s: forward; exit-0: stop-within-16s; empty: release", "signal interrupted 0 false"},
		"a wind-down gets half the time": {wound,
			runs + "TERM: stopping-hook; 9s; 1s: kill-hook forward; hook-done; exit-0: stop-within-16s; empty: release", "signal interrupted 0 false"},
		"and so does a yield's": {wound,
			runs + "yield: stopping-hook; 7s; hook-done; 1s: stop-within-8s; stopped: stop-within-8s; empty: release", "yield interrupted 75 false"},
		"a second request ends the pause": {paused, runs + "TERM; TERM: forward; exit-0: stop-within-16s; empty: release", "signal interrupted 0 false"},
		"a job ends in the pause":         {paused, runs + "TERM; exit-0; empty: release", "exited succeeded 0 false"},
		"its leftovers do not outlast it": {paused, runs + "TERM; exit-0; 3s: stop; leftovers; empty: release", "signal interrupted 0 false"},
		"a job that the hook has stopped": {wound,
			runs + "yield: stopping-hook; exit-0: kill-hook stop; empty: release", "yield interrupted 75 false"},
		"a loss ends the wind-down": {wound,
			runs + "TERM: stopping-hook; overdue: kill-hook stop; stopped: stop; empty: release", "lost interrupted 75 true"},
		"no wind-down for a failure": {wound, runs + "end: stop; stopped: stop; empty: release", "feature interrupted 75 false"},

		"busy leftovers finish":     {patient, runs + "exit-0; 5s: survey; busy; 5s: survey; busy; 1s; empty: release", "exited succeeded 0 false"},
		"but not for ever":          {patient, runs + "exit-0; 5s: survey; busy; 5s: survey; busy; 2s: survey; busy: stop; empty: release", "exited failed 75 true"},
		"idle leftovers fail a run": {patient, runs + "exit-0; 5s: survey; idle: stop; leftovers; empty: release", "exited failed 75 true"},
		"daemons do not":            {patient, runs + "exit-0; 5s: survey; only-daemons: stop; leftovers; empty: release", "exited succeeded 0 false"},
		"a request stops leftovers": {patient, runs + "exit-0; TERM: stop; leftovers; empty: release", "signal interrupted 75 false"},

		"the first reason stands":   {script: runs + "end: stop; overdue; stopped: stop; empty: release", ending: "feature interrupted 75 false"},
		"an exit overtakes the end": {script: runs + "end: stop; exit-0: stop; empty: release", ending: "exited succeeded 0 false"},
		"but not with work left":    {script: runs + "end: stop; exit-0: stop; leftovers; empty: release", ending: "feature interrupted 75 false"},
		"a kill that we hear first": {script: runs + "stopped: stop; empty: release", ending: "lost interrupted 75 true"},

		"lingering runs out":         {script: runs + "exit-0; 4s; 1s: stop; leftovers; 1h; empty: release", ending: "exited succeeded 0 false"},
		"lingering is ended":         {script: runs + "exit-0; HUP; TERM: stop; leftovers; empty: release", ending: "signal interrupted 0 false"},
		"lingering is lost":          {script: runs + "exit-0; lease-lost: deadlines stop; leftovers; empty: release", ending: "lost interrupted 75 true"},
		"lingering was over already": {script: runs + "exit-0; end: stop; empty: release", ending: "exited succeeded 0 false"},

		"lost before the start":  {script: "lease-lost: deadlines release", ending: "lost 75 true"},
		"too late for the guard": {script: "acquired: deadlines job; too-late: stop release", ending: "lost 75 true"},
		"the guard dies":         {script: runs + "guard-died: stop release", ending: "lost interrupted 75 true"},
		"a standby's guard dies": {script: "guard-died; " + runs + "exit-0; empty: release", ending: "exited succeeded 0 false"},

		"what cannot be killed is waited for": {
			script: runs + "end: stop; unkillable; stopped: stop; 24h; empty: release", ending: "feature interrupted 75 false"},
		"PID 1 exits instead": {Config{Init: true},
			runs + "TERM: forward; 20s: stop kill; unkillable; stopped; empty", "signal interrupted 137 false"},

		"a hook's leftovers join the job": {Config{Before: 1},
			"acquired: deadlines before; hook: start-hook; started; exit-0: hook-ended; step-ended: job; started; exit-3; 5s: stop; empty: release",
			"exited failed 3 true"},
		"a signal during a hook": {Config{Before: 2},
			"acquired: deadlines before; hook: start-hook; started; TERM: stop; stopped: hook-ended; empty; step-ended: release",
			"signal interrupted 143 false"},
		"a hook that hangs": {Config{Before: 1},
			"acquired: deadlines before; hook: start-hook; started; 30s: kill; stopped: hook-timed-out; end: stop; step-ended; empty: release",
			"feature interrupted 75 false"},
		"a hook after the job": {Config{After: 1},
			runs + "exit-0; empty: after; hook: start-hook; started; let-go; exit-3: stop; empty: hook-ended; step-ended: release",
			"exited succeeded 0 false"},
		"no hook runs under a lost term": {Config{After: 1},
			runs + "overdue: stop; stopped: stop; empty: after; hook: hook-too-late; let-go: release; step-ended: release",
			"lost interrupted 75 true"},
		"nor after letting go": {Config{After: 1},
			runs + "exit-0; empty: after; let-go: release; hook: hook-too-late; step-ended: release", "exited succeeded 0 false"},

		"a warm job is told": {warm,
			loads + "acquired: deadlines tell; told; exit-0; empty: after; step-ended: release", "exited succeeded 0 false"},
		"but only once it has started": {warm, "acquired: deadlines job; exit-3: never after; step-ended: release", "exited 3 true"},
		"or too late": {warm,
			loads + "acquired: deadlines tell; overdue: stop; stopped: stop; empty: after; step-ended: release", "lost 75 true"},
		"a warm standby exits": {warm, loads + "exit-3: never release; acquired; empty: release", "exited 3 true"},
		"a warm standby drains": {warm,
			loads + "HUP: forward; TERM: forward never release; acquired; exit-0: stop-within-16s; empty: release", "signal 0 false"},
		"a warm standby gives up":     {warm, loads + "gave-up: stop never release; stopped: stop; empty: release", "0 false"},
		"a warm standby is ended":     {warm, loads + "end: stop never release; stopped: stop; empty: release", "feature 75 false"},
		"a warm standby's guard dies": {warm, loads + "guard-died: stop never release release", "lost interrupted 75 true"},
		"a signal before a warm job":  {warm, "TERM: release", "143 false"},
		"a hook beside a warm job": {hooked,
			loads + "acquired: deadlines before; hook: start-hook; started; hook-exit: hook-ended; step-ended: tell; told; exit-3; empty: release",
			"exited failed 3 true"},
		"a signal beside that hook": {hooked,
			loads + "acquired: deadlines before; hook: start-hook; started; TERM: stop never; stopped: stop; hook-exit: hook-ended; step-ended; empty: release",
			"signal interrupted 137 false"},
		"that hook hangs": {hooked,
			loads + "acquired: deadlines before; hook: start-hook; 30s: hook-timed-out; end: stop never; step-ended; stopped: stop; empty; " +
				"started; hook-exit; empty: release", "feature interrupted 75 false"},
		"a warm daemon is told":    {daemon, loads + "exit-0; 1h; acquired: deadlines tell; told; 1s; empty: release", "exited succeeded 0 false"},
		"a warm daemon ends":       {daemon, loads + "exit-0; empty: never release release", "exited 0 false"},
		"a warm daemon is stopped": {daemon, loads + "exit-0; HUP; TERM: stop never release; empty: release", "signal 0 false"},
	} {
		t.Run(name, func(t *testing.T) {
			tt.config.Grace, tt.config.YieldGrace, tt.config.KillAfter = 10*time.Second, 16*time.Second, 20*time.Second
			if tt.config.Linger == nil {
				tt.config.Linger = func(exit Exit) time.Duration { return map[bool]time.Duration{false: 5 * time.Second}[exit.Signalled] }
			}
			m, now := New(tt.config), clock.Instant(1)
			for line := range strings.SplitSeq(tt.script, "; ") {
				event, want, _ := strings.Cut(line, ": ")
				if d, err := time.ParseDuration(event); err == nil {
					now = now.Add(d)
				} else {
					events[event](m, now)
				}
				if actions, _ := m.Actions(now); describe(actions) != want {
					t.Fatalf("after %s: %q, want %q", event, describe(actions), want)
				}
			}
			e := m.Ending()
			if got := strings.Join(strings.Fields(fmt.Sprint(e.Reason, " ", e.Result, " ", e.Exit, e.Faulty)), " "); got != tt.ending || m.State() < Over {
				t.Errorf("%q in state %d, want %q", got, m.State(), tt.ending)
			}
		})
	}
}
