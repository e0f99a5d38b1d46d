package yield

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
)

// MaxPenalty is where the pause after repeated failures stops doubling.
const MaxPenalty = 10 * time.Minute

// A Penalty is a time in which one who has failed does not ask anyone to yield.
type Penalty struct {
	Seconds int64 `json:"pause"`
	Until   int64 `json:"until"` // Unix seconds.
}

func (p Penalty) pause() time.Duration {
	return time.Duration(min(max(p.Seconds, 0), int64(MaxPenalty/time.Second))) * time.Second
}

// Doubled is the Penalty for one more failure.
func (p Penalty) Doubled(least time.Duration, wall time.Time) Penalty {
	pause := min(max(2*p.pause(), least), MaxPenalty)
	return Penalty{Seconds: int64(pause / time.Second), Until: wall.Add(pause).Unix() + 1}
}

// Ends goes by the wall clock, since a crashed process has no memory. A clock
// that is far off cannot make the pause longer than it is.
func (p Penalty) Ends(v election.View) clock.Instant {
	return min(v.At(time.Unix(p.Until, 0)), v.HolderChangedAt.Add(p.pause()))
}
