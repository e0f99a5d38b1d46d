package cli

import (
	"cmp"
	"fmt"
	"time"

	"leaderexec/internal/wiring"
	"leaderexec/lock/feature/runs"
	"leaderexec/supervisor"
)

// A run that is skipped exits 0 only if this very work is known to have succeeded.

// exitForSettled is for a key or period that another run has settled.
func (call *invocation) exitForSettled(settled runs.SettledError, started time.Time) error {
	if !call.OncePer {
		if settled.Exit() != 0 {
			return exitError{settled.Exit(), fmt.Errorf("%w; %s", settled, call.howToRerun(settled))}
		}
	} else if !wiring.JobOf(call.Config).Same(settled.Run.Job) {
		return exitError{cmp.Or(settled.Exit(), supervisor.ExitFailure), runs.OtherJobError(settled)}
	} else if _, known := call.ScheduleAt(started); !known {
		return fmt.Errorf("this run is skipped, perhaps wrongly: %w, but this minute is no tick of %q, nor by CRON_TZ, TZ or the system's zone; "+
			"give the fields of the crontab line, and cron's zone with --timezone", settled, call.Schedule)
	} else if settled.Deadly() {
		return exitError{settled.Exit(), settled}
	}
	// Only the candidate that ran a failed period logs an error, so that cron sends one mail.
	call.log.Info().Msgf("nothing to run: %v", settled)
	return exitError{status: settled.Exit()}
}

func (call *invocation) howToRerun(settled runs.SettledError) string {
	if call.Rerun == runs.RerunLater {
		return "this candidate was waiting for that run, and one that starts now tries again"
	}
	return fmt.Sprintf(`to run it again, use "leaderexec forget", or a --rerun-if that includes %s`, settled.Run.Result)
}

const emptiedStdout = "the command was skipped, but the shell had emptied the file that is its stdout, and so may have destroyed another run's output; " +
	`put the redirection under the lock with -c, as in: -c 'command > file'`
