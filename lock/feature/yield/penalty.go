package yield

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
)

// MaxPenalty is the length at which a Penalty stops doubling.
const MaxPenalty = 10 * time.Minute

// A Penalty is a time in which a priority or a revision that has failed may not ask a holder to
// yield. It is stored on the Lease, because a process that crashes and restarts remembers nothing.
type Penalty struct {
	// Seconds is its full length.
	Seconds int64 `json:"pause"`
	Until   int64 `json:"until"` // Unix seconds.
}

// length limits Seconds, which anyone who may write the Lease can edit.
func (p Penalty) length() time.Duration {
	seconds := min(max(p.Seconds, 0), int64(MaxPenalty/time.Second))
	return time.Duration(seconds) * time.Second
}

// Doubled returns the Penalty for one more failure at the given time.
func (p Penalty) Doubled(minLength time.Duration, wall time.Time) Penalty {
	length := min(max(2*p.length(), minLength), MaxPenalty)
	return Penalty{
		Seconds: int64(length / time.Second),
		Until:   wall.Add(length).Unix() + 1, // Rounded up.
	}
}

// Ends returns when the Penalty is over, by the candidate's clock. That is based on the stored wall
// time. But however wrong a clock is, it is at most the full length after this holder was first seen.
func (p Penalty) Ends(v election.View) clock.Instant {
	stated := v.At(time.Unix(p.Until, 0))
	latest := v.HolderChangedAt.Add(p.length())
	return min(stated, latest)
}
