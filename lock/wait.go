package lock

import (
	"errors"
	"fmt"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// longestVigil is how long a candidate with a time limit watches a holder that looks dead.
const longestVigil = 24 * time.Hour

// Wait gives up on a live holder after limit.
func Wait(limit time.Duration) Policy { return wait{limit: limit} }

type wait struct {
	defaults
	limit time.Duration
}

func (w wait) Decide(v View) Verdict {
	limit := v.Began.Add(w.limit)
	switch {
	case v.Now.Mono < limit:
		return Verdict{AskAgain: limit}
	case v.Trouble != nil:
		return outlast(v, w.limit)
	case !v.Known || !v.Held():
		return Verdict{}
	case v.ConfirmedAt < limit && v.ChangedAt < limit:
		return Verdict{Refresh: true} // A silent server must not pass for a busy Lease.
	case v.hold == anothersHold || v.Record.LooksLive(v.Tenure, v.Now.Wall) || v.Renewed && v.ChangedAt >= limit || v.Tenure > longestVigil:
		return Verdict{GiveUp: busy(v)}
	}
	// The holder is dead or its clock is wrong. Watching it for its tenure tells which.
	return Verdict{}
}

// outlast gives a failing server the longer of limit and one lease duration.
func outlast(v View, limit time.Duration) Verdict {
	patience := max(limit, v.Timing.Lease)
	if end := v.Began.Add(patience); v.Now.Mono < end {
		return Verdict{AskAgain: end}
	}
	why := fmt.Errorf("still failing after %v: %w", patience, v.Trouble)
	if !errors.Is(why, lease.ErrRefused) {
		why = fmt.Errorf("%w; check the server and the network", why)
	}
	return Verdict{GiveUp: why}
}

func busy(v View) error {
	return fmt.Errorf("%w: Lease %q is %s", election.ErrBusy, v.Name, v.Record.Describe())
}
