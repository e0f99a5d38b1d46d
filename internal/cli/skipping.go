package cli

import (
	"errors"
	"fmt"

	"leaderexec/internal/printable"
	"leaderexec/internal/wiring"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
	"leaderexec/supervisor"
)

// A run that is skipped exits 0 only if that same work is known to have succeeded.

const emptiedStdoutWarning = "the command was skipped, but the shell had emptied the file that is its stdout, " +
	"and so may have destroyed another run's output; " +
	`put the redirection under the lock with -c, as in: -c 'command > file'`

// wasSkipped reports whether COMMAND did not run because it has run already, or the Lease was busy.
func wasSkipped(result supervisor.Result) bool {
	_, isSettled := errors.AsType[runs.SettledError](result.Err)
	return isSettled || errors.Is(result.Err, election.ErrBusy)
}

// exitForSettled returns the exit status for a key or period that another run has settled.
func (run *commandRun) exitForSettled(settled runs.SettledError) error {
	check := run.checkSettledKey
	if run.OncePer {
		check = run.checkSettledPeriod
	}
	if err := check(settled); err != nil {
		return err
	}
	// For a period that failed, only the candidate that ran it logs an error, so cron sends one mail.
	run.log.Info().Msgf("nothing to run: %v", settled)
	return exitError{status: settled.Exit()}
}

// checkSettledKey fails unless the key's run succeeded.
func (run *commandRun) checkSettledKey(settled runs.SettledError) error {
	if settled.Exit() == 0 {
		return nil
	}
	remedy := fmt.Sprintf(`to run it again, use "leaderexec forget", or a --rerun-if that includes %s`,
		settled.Run.Result)
	switch {
	case run.Retries > 0 && settled.Run.Retries > 0:
		remedy = fmt.Sprintf("it is not retried again. To run it again, use: leaderexec forget %s %s",
			run.Leases[0], printable.ShellWord(run.Once))
	case run.Rerun == runs.RerunLater:
		remedy = "this process was waiting for that run; a process that starts now will try it again"
	}
	return exitError{status: settled.Exit(), cause: fmt.Errorf("%w; %s", settled, remedy)}
}

// checkSettledPeriod fails if skipping this run may be wrong, or if nobody else reports the failure.
func (run *commandRun) checkSettledPeriod(settled runs.SettledError) error {
	if !wiring.JobOf(&run.Config.Job, run.Identity).Same(settled.Run.Job) {
		status := settled.Exit()
		if status == 0 {
			status = supervisor.ExitFailure
		}
		return exitError{status: status, cause: runs.OtherJobError(settled)}
	}
	if _, zoneKnown := run.ScheduleAt(run.started); !zoneKnown {
		return fmt.Errorf("this run is skipped, perhaps wrongly: %w, but the current minute does not match %q, in "+
			"CRON_TZ, TZ or the system's zone; give the fields of the crontab line, and cron's zone with "+
			"--timezone", settled, run.Schedule)
	}
	if settled.NeedsLogging() {
		return exitError{status: settled.Exit(), cause: settled}
	}
	return nil
}
