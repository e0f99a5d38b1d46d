package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/oklog/run"

	"leaderexec/internal/config"
	"leaderexec/internal/redirect"
	"leaderexec/internal/wiring"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/hold"
	"leaderexec/lock/feature/runs"
	"leaderexec/signals"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/nest"
	"leaderexec/supervisor/guard"
)

// observerPatience is how long observers get to finish once the Lease is released.
const observerPatience = 3 * time.Second

// runJob is the main command.
func (call *invocation) runJob() error {
	if call.DryRun {
		return call.showTicks()
	} else if call.Crontab != "" {
		return call.runCrontab()
	}
	if call.Detach && os.Getpid() == 1 {
		return fmt.Errorf(`%s is "detach", but leaderexec is PID 1, and its exit ends every other process; use "forever" to keep them running`, call.Source("linger"))
	}
	started, emptied := time.Now(), redirect.EmptiedStdout()
	var job supervisor.Program
	if len(call.Words) > 0 {
		found, status, err := wiring.FindJob(call.Config)
		if err != nil {
			return exitError{status, err}
		}
		job = found
	}
	if err := call.NameLeases(); err != nil {
		return err
	}
	where, err := call.open()
	if err != nil {
		return err
	}
	around := nest.Nest{Place: where.ID, Key: call.Once}
	if call.Slots > 0 {
		around.SlotsOf = call.Leases[0]
	}
	if call.UsesPeriods() {
		around.Key = periodKey(call.Config)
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

	plan := &supervisor.Plan{Job: job, Signals: call.subscribe()}
	calls := nest.ServeTurns()
	defer calls.Close()
	around.Turns = calls.Name
	attempt, err := (&wiring.Job{Config: call.Config, Log: call.log, Place: where, Nest: around, Started: started, Plan: plan}).Wire()
	if err != nil {
		return err
	}
	time.AfterFunc(100*time.Millisecond, call.tuneRuntime)
	return guard.Supervise(func() error {
		result := runActors(plan, attempt, plan.ListenToGroup)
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

// periodKey tells a nested call which periods the job around it runs.
func periodKey(c *config.Config) string { return "\x00" + c.Schedule.String() }

func (call *invocation) subscribe() *signals.Subscription {
	subscription := signals.Subscribe()
	if !subscription.StopOn(call.StopSignal) && call.StopSignal != syscall.SIGKILL {
		call.log.Warn().Msgf("%s cannot be caught, so only TERM and INT ask leaderexec itself to stop", signals.Name(call.StopSignal))
	}
	return subscription
}

// tuneRuntime trades speed for memory, once start-up is over.
func (call *invocation) tuneRuntime() {
	debug.SetGCPercent(25) // By default garbage would grow to 4 MiB, twice all that is in use.
	if call.Listen == "" {
		// Waking spare threads for each watch event costs a quarter of a crowded handover.
		runtime.GOMAXPROCS(1)
	}
	// A collection is due now. It would otherwise start with the next event, which may be the handover.
	debug.FreeOSMemory()
}

// runActors runs the attempt, the observers and any others, and stops them all when the attempt has ended.
func runActors(plan *supervisor.Plan, attempt supervisor.Attempt, others ...func(context.Context)) (result supervisor.Result) {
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
	for _, other := range others {
		group.Add(func() error { other(ctx); return nil }, func(error) {})
	}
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
