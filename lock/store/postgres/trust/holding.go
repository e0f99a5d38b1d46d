package trust

import (
	"errors"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A pool and its slots exclude each other by a read that follows the acquisition. A former primary
// may still answer that read, with a row from before a rival's acquisition. So while a candidate
// holds a Lease, it believes other rows only in the epoch of its last acknowledged commit. After a
// real failover, its next renewal moves that to the new epoch.

var errOtherEpoch = errors.New("the database has failed over, " +
	"and this server has not yet acknowledged a commit, so it may be a former primary")

// holding is what a Client knows of its own acknowledged commits.
type holding struct {
	// rows has the Leases that the candidate has acquired, and not released.
	rows        map[Key]bool
	committedIn Epoch
	committedAt clock.Instant
}

func (h *holding) observeCommit(now clock.Instant, w Write) {
	h.committedIn = w.Epoch
	h.committedAt = now
	switch {
	case !hasCurrentTerm(w.Record):
		delete(h.rows, w.Key)
	case w.Kind == Confirm || beginsTerm(w.Record): // A confirmation may be that of an acquisition.
		h.rows[w.Key] = true
	}
}

func hasCurrentTerm(r lease.Record) bool {
	_, isCurrent := r.Term()
	return isCurrent
}

// checkRead fails if a row cannot be believed. A commit that is older than the candidate's duration
// no longer matters, because no term can begin from it.
func (h *holding) checkRead(now clock.Instant, at Key, readIn Epoch, duration time.Duration) error {
	holdsAnother := len(h.rows) > 0 && !h.rows[at]
	if holdsAnother && readIn != h.committedIn && now < h.committedAt.Add(duration) {
		return errOtherEpoch
	}
	return nil
}
