package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/oklog/run"

	"leaderexec/lock/election"
	"leaderexec/lock/hold"
	"leaderexec/lock/runs"
	"leaderexec/signals"
	"leaderexec/supervisor"
	"leaderexec/supervisor/guard"
	"leaderexec/supervisor/nest"
)

// observerPatience is how long observers get to finish once the Lease is released.
const observerPatience = 3 * time.Second

// runJob is the main command.
func runJob(call *invocation) error {
	started, emptied := time.Now(), stdoutWasEmptied()
	var job supervisor.Program
	if len(call.Words) > 0 {
		var err error
		if job, err = lookUp(call.Words); err != nil {
			return call.hintAtQuotes(err)
		}
	} else if name := call.needsCommand(); name != "" {
		return fmt.Errorf("%s is about a command, and there is none; add one, or leave it out", name)
	}
	if err := call.NameLeases(); err != nil {
		return err
	}
	where, err := call.open()
	if err != nil {
		return err
	}
	around := nest.Nest{Place: where.ID, Key: call.Once}
	if call.UsesPeriods() {
		around.Key = "\x00" + call.Schedule.String()
	}
	nested, err := call.leaveOutHeld(around)
	if err != nil {
		return err
	}
	if err := call.takeTurns(nested); err != nil {
		return err
	}
	if nested.complete {
		return call.execNested(job, nested, where.Namespace)
	}

	plan := &supervisor.Plan{Job: job, Signals: signals.Subscribe()}
	if !plan.Signals.StopOn(call.StopSignal) && call.StopSignal != syscall.SIGKILL {
		call.log.Warn().Msgf("%s cannot be caught, so only TERM and INT ask leaderexec itself to stop", signals.Name(call.StopSignal))
	}
	calls := nest.ServeTurns()
	defer calls.Close()
	around.Turns = calls.Name
	attempt, err := call.wire(plan, where, around, started)
	if err != nil {
		return err
	}
	time.AfterFunc(100*time.Millisecond, call.settleIn)
	return guard.Supervise(func() error {
		result := attend(plan, attempt)
		if result.DismissedBy == syscall.SIGINT && result.Exit == signals.ExitStatus(syscall.SIGINT) {
			call.log.Close()
			plan.Signals.DieOfKeystroke()
		}
		_, settled := errors.AsType[runs.SettledError](result.Err)
		if emptied && (settled || errors.Is(result.Err, election.ErrBusy)) {
			call.log.Error().Msg(emptiedStdout)
		}
		return call.exitFor(result, started)
	})
}

// hintAtQuotes is for crontab fields without quotes: the first passes for seconds, and the second for COMMAND.
func (call *invocation) hintAtQuotes(err error) error {
	if exit, ok := errors.AsType[exitError](err); ok && call.UsesPeriods() && !call.Schedule.Zoned() && slices.Contains(call.Words, "--") &&
		!strings.ContainsAny(call.Words[0], "= ") {
		return exitError{exit.status, fmt.Errorf(`%q is taken for the command, and not found; put crontab fields in quotes, like "30 2 * * *"`, call.Words[0])}
	}
	return err
}

// needsCommand names a flag that would mislead in a term with no job. Variables are meant for the other steps.
func (call *invocation) needsCommand() string {
	for _, name := range [...]string{"once", "once-per", "on-started", "on-stopping", "health-cmd", "health-url", "ready-cmd", "ready-url", "max-run"} {
		if given := call.given[name]; given.isFlag || call.has(name) && strings.HasPrefix(name, "once") {
			return given.name
		}
	}
	return ""
}

// settleIn tunes the runtime for a long stay, once the hurry of starting is over.
func (call *invocation) settleIn() {
	debug.SetGCPercent(25) // By default garbage would grow to 4 MiB, twice all that is in use.
	if !call.has("listen") {
		// Waking spare threads for each watch event costs a quarter of a crowded handover.
		runtime.GOMAXPROCS(1)
	}
}

// NameLeases fills in the default name, and checks the names of slots.
func (call *invocation) NameLeases() error {
	if len(call.Leases) == 0 {
		name, err := defaultLease(call.Words[0])
		if err != nil {
			return err
		}
		call.Leases = []string{name}
	}
	names := call.Elector().Names()
	if _, err := ObjectName(names[len(names)-1]); err != nil {
		return fmt.Errorf("--slots makes the Lease's name too long: %w", err)
	}
	return nil
}

func (call *invocation) Elector() election.Elector {
	if call.Slots > 0 {
		return election.Slots(call.Leases[0], call.Slots)
	}
	return election.All(call.Leases...)
}

// attend runs the attempt beside the observers, and lets those finish.
func attend(plan *supervisor.Plan, attempt supervisor.Attempt) (result supervisor.Result) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var group run.Group
	var observing sync.WaitGroup
	for _, observer := range plan.Observers {
		observing.Add(1)
		group.Add(func() error {
			observer.Run(ctx)
			observing.Done()
			<-ctx.Done()
			return nil
		}, func(error) {})
	}
	group.Add(func() error { plan.ListenToGroup(ctx); return nil }, func(error) {})
	group.Add(func() error {
		result = attempt()
		for _, observer := range plan.Observers {
			observer.Close()
		}
		// A standby leaves at once, and so must a process whose exit ends its job.
		if (result.DismissedBy == 0 || result.Reason != "") && !result.MustExit() {
			awaitObservers(plan.Signals, &observing)
		}
		return nil
	}, func(error) { cancel() })
	_ = group.Run()
	return result
}

func (call *invocation) exitFor(result supervisor.Result, started time.Time) error {
	settled, isSettled := errors.AsType[runs.SettledError](result.Err)
	switch {
	case isSettled:
		return call.exitForSettled(settled, started)
	case errors.Is(result.Err, hold.ErrGone):
		return exitError{supervisor.ExitEnded, result.Err}
	case errors.Is(result.Err, election.ErrBusy):
		// Not an error: it is what the user asked for, and cron should send no mail.
		call.log.Info().Msg(result.Err.Error())
		return exitError{status: call.BusyExit}
	case result.Err != nil:
		return result.Err
	}
	return exitError{status: result.Exit}
}

// InheritedEnv is our environment without the variables that would make a
// leaderexec inside the job repeat this one's hooks, keys and Lease.
func (call *invocation) InheritedEnv() []string {
	var kept []string
	for _, g := range call.Groups {
		for _, o := range g.Options {
			if g.inherited {
				kept = append(kept, o.variable())
			}
		}
	}
	var env []string
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if value = strings.TrimSpace(value); value != "" && (name == VariablePrefix+"LOCAL" || name == VariablePrefix+"KUBECONFIG") {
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

// awaitObservers returns when they have finished, on a request to stop, or after observerPatience.
func awaitObservers(subscription *signals.Subscription, observing *sync.WaitGroup) {
	ctx, finished := context.WithTimeout(context.Background(), observerPatience)
	go func() {
		observing.Wait()
		finished()
	}()
	for {
		select {
		case sig := <-subscription.C:
			if subscription.EndsStandby(sig.(syscall.Signal)) {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}
