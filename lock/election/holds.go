package election

import "leaderexec/internal/clock"

// A HoldState says whether a Lease is reserved for an identity that has no job running.
type HoldState uint8

// The states.
const (
	NoHold HoldState = iota
	// OwnHold is reserved for this candidate's identity, which may acquire it immediately.
	OwnHold
	OthersHold
	// EndedHold has run out, but its holder is still in the spec.
	EndedHold
)

// Hold relies on the wall clock, which is safe because a hold only delays.
func (v View) Hold() HoldState {
	switch {
	case !v.Record.Exists() || v.Tenure > 0 || !v.Term.IsHold(v.Record.Spec):
		return NoHold
	case v.Now.Mono >= v.holdEnds():
		return EndedHold
	case v.Record.Spec.Holder == v.Identity && !v.isExcluder:
		return OwnHold
	default:
		return OthersHold
	}
}

// holdEnds limits the effect of a wrong clock: the hold ends no earlier than when it was first
// seen, and no later than its full length after that.
func (v View) holdEnds() clock.Instant {
	spec := v.Record.Spec
	stated := v.At(spec.Acquired.Time().Add(spec.Duration()))
	latest := v.ChangedAt.Add(spec.Duration())
	return max(min(stated, latest), v.ChangedAt)
}
