package pause

import (
	"leaderexec/internal/clock"
	"leaderexec/lock/election"
)

// A Reader implements [election.PauseReader] for one process.
type Reader struct {
	// ends has the end of the last pause that was seen in force, by the Lease's name. It is kept
	// when the pause is over, because the turns in the queue count from it.
	ends map[string]clock.Instant
}

// ReadPause returns the pause that this candidate must wait for. The owner of a hold is exempt,
// because a pause must not stop a deploy between two of its steps.
func (r *Reader) ReadPause(v election.View) election.Pause {
	if r.ends == nil {
		r.ends = map[string]clock.Instant{}
	}
	stored := Of(v.Record)
	if !stored.InForce(v.Now.Wall) || v.Hold() == election.OwnHold {
		end := min(r.ends[v.Name], v.Now.Mono) // A pause that was ended early counts as ending now.
		r.ends[v.Name] = end
		return election.Pause{Until: end}
	}
	end := clock.Never
	if stored.hasEnd() {
		end = v.At(stored.End())
	}
	r.ends[v.Name] = end
	return election.Pause{Until: end, Description: stored.String()}
}
