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

// events holds the events that a scenario's script can name.
var events = map[string]func(*Machine, clock.Instant){
	"acquired": func(m *Machine, now clock.Instant) {
		m.LeaseChanged(election.Leading, now.Add(time.Hour), now.Add(2*time.Hour), 0)
	},
	"lease-lost":  func(m *Machine, now clock.Instant) { m.LeaseChanged(election.Lost, now, now, 0) },
	"gave-up":     func(m *Machine, _ clock.Instant) { m.LeaseChanged(election.Done, 0, 0, 0) },
	"started":     func(m *Machine, _ clock.Instant) { m.Started() },
	"too-late":    func(m *Machine, _ clock.Instant) { m.TooLate() },
	"exit-0":      exits(Exit{}),
	"exit-3":      exits(Exit{Status: 3}),
	"died-of-HUP": func(m *Machine, now clock.Instant) { m.Exited(now, Exit{Status: 129, Signalled: true}) },
	"stopped":     exits(Exit{Status: 137, Signalled: true, Asked: true}),
	"hook-exit":   func(m *Machine, _ clock.Instant) { m.HookExited(Exit{}) },
	"activated":   func(m *Machine, _ clock.Instant) { m.Activated() },

	"leftovers":     func(m *Machine, _ clock.Instant) { m.Leftovers() },
	"empty":         func(m *Machine, _ clock.Instant) { m.Empty() },
	"overdue":       func(m *Machine, _ clock.Instant) { m.Overdue() },
	"guard-died":    func(m *Machine, _ clock.Instant) { m.GuardDied() },
	"unkillable":    func(m *Machine, _ clock.Instant) { m.Unkillable() },
	"hook":          func(m *Machine, now clock.Instant) { m.RunHook(now, 30*time.Second) },
	"step-ended":    func(m *Machine, _ clock.Instant) { m.StepEnded() },
	"release-early": func(m *Machine, _ clock.Instant) { m.ReleaseEarly() },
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

// exits returns the exit of the job's command if that is up, and otherwise of a hook.
func exits(exit Exit) func(*Machine, clock.Instant) {
	return func(m *Machine, now clock.Instant) {
		if m.JobIsUp() {
			m.Exited(now, exit)
		} else {
			m.HookExited(exit)
		}
	}
}

const usualGrace = 10 * time.Second

// actionWords names actions in scripts. The actions that it lacks are not checked.
var actionWords = map[ActionKind]string{
	SetDeadlines:      "deadlines",
	StartJob:          "job",
	StartHook:         "start-hook",
	Activate:          "activate",
	ClosePipe:         "close-pipe",
	Forward:           "forward",
	AskToStop:         "forward",
	StopTree:          "stop",
	SignalEveryone:    "everyone",
	Survey:            "survey",
	RunBefore:         "before",
	RunAfter:          "after",
	EndHook:           "hook-ended",
	StartStoppingHook: "stopping-hook",
	KillStoppingHook:  "kill-hook",
	Release:           "release",
}

// describe returns the words with which a script names the actions.
func describe(actions []Action) string {
	var words []string
	for _, a := range actions {
		word := actionWords[a.Kind]
		switch {
		case a.Kind == StopTree && a.Grace == 0:
			word = "kill"
		case a.Kind == StopTree && a.Grace != usualGrace:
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

func describeEnding(outcome lease.Outcome) string {
	text := fmt.Sprintln(outcome.Reason, outcome.Result, outcome.Exit, outcome.Faulty)
	return strings.Join(strings.Fields(text), " ")
}

// newMachine adds the durations that all scenarios share.
func newMachine(config Config) *Machine {
	config.Grace = usualGrace
	config.YieldGrace = 16 * time.Second
	config.KillAfter = 20 * time.Second
	if config.Linger == nil {
		config.Linger = func(exit Exit) time.Duration {
			if exit.Signalled {
				return 0
			}
			return 5 * time.Second
		}
	}
	return New(config)
}

func TestScenarios(t *testing.T) {
	for name, tt := range scenarios {
		t.Run(name, func(t *testing.T) {
			m := newMachine(tt.config)
			now := clock.Instant(1)
			for line := range strings.SplitSeq(tt.script, "; ") {
				event, want, _ := strings.Cut(line, ": ")
				if d, err := time.ParseDuration(event); err == nil {
					now = now.Add(d)
				} else {
					events[event](m, now)
				}
				actions, _ := m.Actions(now)
				if got := describe(actions); got != want {
					t.Fatalf("after %s: %q, want %q", event, got, want)
				}
			}
			if got := describeEnding(m.Ending()); got != tt.ending || m.State() < Over {
				t.Errorf("%q in state %d, want %q", got, m.State(), tt.ending)
			}
		})
	}
}
