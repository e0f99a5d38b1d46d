// Package rejoin keeps a candidate standing by after a term that leaderexec ended.
package rejoin

import (
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	pauses "leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/wait"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// Attempts stands by again whenever leaderexec itself ended the term.
func Attempts(attempt supervisor.Attempt, least time.Duration, log zerolog.Logger) supervisor.Attempt {
	return func(first ...election.Feature) supervisor.Result {
		var lastPause time.Duration
		for policies := first; ; {
			result := attempt(policies...)
			var pause time.Duration
			switch result.Reason {
			case lease.Lost, lease.Preempted:
			case lease.StepDown:
				if !pauses.Of(result.Last).InForce(time.Now()) { // A pause moves the term to nobody.
					pause = least
				}
			case lease.Unhealthy, lease.HookFailed:
				if result.Lasted > yield.MaxPenalty {
					lastPause = 0 // After a long term, the pause starts again from its least.
				}
				pause = max(min(2*lastPause, yield.MaxPenalty), least)
				lastPause = pause
			case "", lease.Exited, lease.Signalled, lease.OutOfTime, lease.Died:
				return result
			}
			if result.DismissedBy != 0 || result.MustExit() {
				return result
			}
			if pause == 0 {
				log.Info().Msg("standing by again")
			} else {
				log.Info().Msgf("standing by again; others go first for %v", pause)
			}
			policies = append([]election.Feature{wait.OthersFirst{Until: clock.Now().Add(pause)}}, first...)
		}
	}
}
