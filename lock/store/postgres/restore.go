package postgres

import (
	"errors"
	"sync/atomic"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/store/postgres/trust"
)

// Restoring a dump replaces the table while its Leases may be held. "pg_restore --clean" takes these
// steps, each in a transaction of its own, with the rest of the database in between:
//
//  1. It drops the primary key.
//  2. It drops the sequence, the table and the schema, and creates them again.
//  3. It loads the old rows.
//  4. It adds the primary key.
//
// Creating anything during (2) makes the restore fail, and so does inserting a row before (3) that
// the dump has too. So a holder waits for its old row, which the election then writes over.
//
// If the restore is too slow for that, stopping the job would be worse, since the job may be the
// restore. The renewal then becomes urgent, and recreates what it needs. The session deletes the old
// row when it arrives, which is usually well before (4).

const (
	// restoreWait is how long a restore has to recreate the table. It is also how long the holders
	// have afterwards to put their Leases back, before this process writes anything else.
	restoreWait = 10 * time.Second
	// deduplicateInterval is short, because the restore may add the primary key at any moment.
	deduplicateInterval = 100 * time.Millisecond
)

var errRestoring = errors.New("the table seems to be in the middle of a restore, or has just been restored")

// A restoreTracker is what a session knows about a restore. Only the session's goroutine may use it,
// except for [restoreTracker.isRecent].
type restoreTracker struct {
	// sequenceSeenIn is the epoch in which the sequence was last seen.
	sequenceSeenIn trust.Epoch
	// missingSince is when the sequence was found to have gone, or 0 if it has not.
	missingSince clock.Instant
	// noticedAt is the instant of the latest sign of a restore, or 0.
	noticedAt atomic.Int64
	// deduplicateAt is when to look for duplicate rows, or zero if this process can have caused none.
	deduplicateAt time.Time
}

// observeLayout looks at the sequence, which a restore drops before the table and creates after it.
// A table that has gone without its sequence was dropped by something else.
func (t *restoreTracker) observeLayout(now clock.Instant, l layout) {
	if l.hasSequence {
		t.sequenceSeenIn = l.epoch
	}
	wasDropped := !l.hasSequence && l.epoch == t.sequenceSeenIn // A failover may have lost it instead.
	if !wasDropped {
		t.missingSince = 0
		return
	}
	if t.missingSince == 0 {
		t.missingSince = now
	}
	if t.mayBeRecreating(now) {
		t.notice(now)
	}
}

// mayBeRecreating reports whether a restore may be about to create the table and its sequence.
func (t *restoreTracker) mayBeRecreating(now clock.Instant) bool {
	return t.missingSince != 0 && now < t.missingSince.Add(restoreWait)
}

func (t *restoreTracker) notice(now clock.Instant) { t.noticedAt.Store(int64(now)) }

// isRecent reports whether a holder may still be about to put its Lease back.
func (t *restoreTracker) isRecent(now clock.Instant) bool {
	noticedAt := clock.Instant(t.noticedAt.Load())
	return noticedAt != 0 && now < noticedAt.Add(restoreWait)
}

// requestFor returns the request for a write, or an error if the write must wait for a restore.
//
// Around a restore only holders may write. An old row can look free while its job runs, and even a
// change of its annotations can keep the holder from recognizing it as old.
func (s *Store) requestFor(w trust.Write) (request, error) {
	r := newWrite(w)
	lastRenewal, isHolders := trust.ReplacedRenewal(w.Record)
	if isHolders {
		r.Urgent = time.Since(lastRenewal).Abs() >= s.restorePatience
		return r, nil
	}
	if w.Kind != trust.Confirm && s.session.restore.isRecent(clock.Now()) {
		return request{}, errRestoring
	}
	return r, nil
}

// leaveToRestore fails the requests that would create something that a restore may be about to
// create, and returns the others.
func (s *session) leaveToRestore(batch []*request) (remaining []*request) {
	if !s.restore.mayBeRecreating(clock.Now()) {
		return batch
	}
	for _, r := range batch {
		if !r.Urgent && needsCreation(s.connection.layout, []*request{r}) {
			r.reply <- reply{err: errRestoring}
			continue
		}
		remaining = append(remaining, r)
	}
	return remaining
}

// deduplicateIfDue queues a request to delete the restored rows that this process has inserted too.
func (s *session) deduplicateIfDue() {
	if s.restore.deduplicateAt.IsZero() || time.Now().Before(s.restore.deduplicateAt) {
		return
	}
	s.restore.deduplicateAt = time.Now().Add(deduplicateInterval)
	if s.connection != nil {
		s.submit(s.ctx, request{operation: deduplicating})
	}
}

// answerDeduplication stops the search for duplicates once there can be no more.
func (s *session) answerDeduplication(g group, rows []row) {
	isFinished := parseBool(rows[0][0])
	if isFinished {
		s.restore.deduplicateAt = time.Time{}
	}
	for _, r := range g {
		r.reply <- reply{}
	}
}
