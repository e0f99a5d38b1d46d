package policy

import (
	"time"

	"github.com/rs/zerolog"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/wait"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// Rejoin implements --rejoin: the candidate stands by again after a term that leaderexec itself ended.
type Rejoin struct {
	// MinBackoff is the shortest time for which other candidates go first, where they do.
	MinBackoff time.Duration
	Log        zerolog.Logger

	// lastBackoff is the back-off after the last failure of the job. It doubles with each failure.
	lastBackoff time.Duration
}

// Next decides whether to stand by again. If so, it returns the election feature with which the next
// attempt lets other candidates go first.
func (r *Rejoin) Next(result supervisor.Result, now lease.Now) (othersFirst election.Feature, again bool) {
	if result.IsFinal() {
		return nil, false
	}
	var backoff time.Duration
	switch result.Reason {
	case "", lease.Exited, lease.Signalled, lease.OutOfTime, lease.Died:
		return nil, false
	case lease.Lost, lease.Preempted:
		backoff = 0
	case lease.StepDown:
		// During a pause nobody else can take over, so there is nobody to let go first.
		if !pause.Of(result.LastSeen).InForce(now.Wall) {
			backoff = r.MinBackoff
		}
	case lease.Unhealthy, lease.HookFailed:
		backoff = r.increaseBackoff(result.Lasted)
	}

	if backoff == 0 {
		r.Log.Info().Msg("standing by again")
	} else {
		r.Log.Info().Msgf("standing by again; others go first for %v", backoff)
	}
	return wait.RejoinDelay{Until: now.Mono.Add(backoff)}, true
}

// increaseBackoff returns the back-off after a job that failed in a term of the given length.
func (r *Rejoin) increaseBackoff(lasted time.Duration) time.Duration {
	if lasted > yield.MaxPenalty {
		r.lastBackoff = 0 // After a long term, start again from the minimum.
	}
	doubled := min(2*r.lastBackoff, yield.MaxPenalty)
	r.lastBackoff = max(doubled, r.MinBackoff)
	return r.lastBackoff
}
