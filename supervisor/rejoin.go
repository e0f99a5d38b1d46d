package supervisor

import (
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/clock"
	"leaderexec/lock"
)

// Rejoin stands by again whenever leaderexec itself ended the term.
func Rejoin(attempt Attempt, lease time.Duration, log zerolog.Logger) Attempt {
	return func(first ...lock.Policy) Result {
		var lastPause time.Duration
		for policies := first; ; {
			result := attempt(policies...)
			var pause time.Duration
			switch result.Reason {
			case Lost, Preempted:
			case StepDown:
				pause = lease
			case Unhealthy, HookFailed:
				if result.Lasted > lock.MaxPenalty {
					lastPause = 0 // A long term is no repeat.
				}
				pause = max(min(2*lastPause, lock.MaxPenalty), lease)
				lastPause = pause
			case "", Exited, Signalled, OutOfTime:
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
			policies = append([]lock.Policy{lock.HoldBack(clock.Now().Add(pause))}, first...)
		}
	}
}
