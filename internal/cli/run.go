package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"leaderexec/internal/wiring"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/hold"
	"leaderexec/lock/feature/runs"
	"leaderexec/signals"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/nest"
	"leaderexec/supervisor/feature/notify"
	"leaderexec/supervisor/guard"
)

// startupTime is how long the Go runtime keeps its default settings, which favour speed.
const startupTime = 100 * time.Millisecond

// runJob is the main command.
func (call *invocation) runJob() error {
	switch {
	case call.DryRun:
		return call.showTicks()
	case call.Crontab != "":
		return call.runCrontab()
	}
	return call.runCommand()
}

// A commandRun is the job of the command line, while it is being set up and run.
type commandRun struct {
	*invocation
	started time.Time
	// stdoutWasEmptied is set if the shell has just truncated the file that is our stdout.
	stdoutWasEmptied bool
	// program is zero if there is no COMMAND.
	program supervisor.Program
	process wiring.Process
	nest    nest.Nest
}

// runCommand runs the one job that the command line describes, with or without --schedule.
func (call *invocation) runCommand() error {
	if call.Detach && os.Getpid() == 1 {
		return fmt.Errorf(`%s is "detach", but leaderexec is PID 1, and its exit ends every other process; `+
			`use "forever" to keep them running`, call.Source("linger"))
	}
	run := &commandRun{invocation: call, started: time.Now(), stdoutWasEmptied: shellEmptiedStdout()}
	if err := run.prepare(); err != nil {
		return err
	}

	outer, err := run.findOuterTerms()
	if err != nil {
		return err
	}
	if len(outer.missing) > 0 && call.Slots == 0 {
		call.Leases = outer.missing
	}
	if err := run.lockMutexes(outer); err != nil {
		return err
	}
	if len(outer.missing) == 0 {
		return run.execUnderOuterTerm(outer.held)
	}
	return run.supervise()
}

// prepare finds COMMAND and opens the store. It sends no request.
func (run *commandRun) prepare() error {
	if len(run.Words) > 0 {
		program, status, err := wiring.FindCommand(&run.Job)
		if err != nil {
			return exitError{status: status, cause: err}
		}
		run.program = program
	}
	err := run.NameLeases()
	if err != nil {
		return err
	}
	run.process, err = run.openProcess()
	if err != nil {
		return err
	}

	run.nest = nest.Nest{Location: run.process.Backend.ID, Key: run.Once}
	if run.UsesPeriods() {
		run.nest.Key = nest.ScheduleKey(run.Schedule)
	}
	if run.Slots > 0 {
		run.nest.SlotsOf = run.Leases[0]
	}
	return nil
}

// supervise competes for the Leases and runs the job.
func (run *commandRun) supervise() error {
	subscription := run.subscribeToSignals()
	mutex := nest.ServeMutex()
	defer mutex.Close()
	run.nest.MutexName = mutex.Name

	inputs := wiring.JobInputs{Config: &run.Job, Signals: subscription, Nest: run.nest, Started: run.started}
	job, err := run.process.NewJob(inputs, run.program)
	if err != nil {
		return err
	}
	tuning := time.AfterFunc(startupTime, run.reduceMemoryUse)
	defer tuning.Stop()

	return guard.Supervise(func() error {
		result := job.Run()
		notify.WriteTerminationLog(result)
		if !result.MustExit {
			run.process.Finish(subscription, result.StoppedBy != 0)
		}
		if result.StoppedBy == syscall.SIGINT && result.Exit == signals.ExitStatus(syscall.SIGINT) {
			run.log.Close()
			subscription.ReraiseCtrlC()
		}
		if run.stdoutWasEmptied && wasSkipped(result) {
			run.log.Error().Msg(emptiedStdoutWarning)
		}
		return run.exitFor(result)
	})
}

// exitFor turns the last result into the process's exit status.
func (run *commandRun) exitFor(result supervisor.Result) error {
	if settled, isSettled := errors.AsType[runs.SettledError](result.Err); isSettled {
		return run.exitForSettled(settled)
	}
	switch {
	case errors.Is(result.Err, hold.ErrGone):
		return exitError{status: supervisor.ExitEnded, cause: result.Err}
	case errors.Is(result.Err, election.ErrBusy):
		return run.exitForBusy(result.Err)
	case result.Err != nil:
		return result.Err
	}
	return exitError{status: result.Exit}
}

// exitForBusy logs no error: giving up is what the user asked for, and cron should send no mail.
func (run *commandRun) exitForBusy(why error) error {
	run.log.Info().Msg(why.Error())
	return exitError{status: run.BusyExit}
}

// reduceMemoryUse trades speed for memory, once start-up is over.
func (run *commandRun) reduceMemoryUse() {
	debug.SetGCPercent(25) // By default, garbage would grow to 4 MiB, which is twice the memory in use.
	if run.Listen == "" {
		// With many waiters, waking spare threads for each watch event takes a quarter of a handover.
		runtime.GOMAXPROCS(1)
	}
	// The new percentage makes a collection due. Do it now, or else it would start with the next event,
	// which may be the handover.
	debug.FreeOSMemory()
}

// openProcess opens the store, for one job or for a crontab.
func (call *invocation) openProcess() (wiring.Process, error) {
	opened, err := call.openBackend()
	return wiring.NewProcess(&call.Process, call.log, opened), err
}

func (call *invocation) subscribeToSignals() *signals.Subscription {
	subscription := signals.Subscribe()
	catchable := subscription.StopOn(call.StopSignal)
	if !catchable && call.StopSignal != syscall.SIGKILL {
		call.log.Warn().Msgf("%s cannot be caught, so only TERM and INT ask leaderexec itself to stop",
			signals.Name(call.StopSignal))
	}
	return subscription
}
