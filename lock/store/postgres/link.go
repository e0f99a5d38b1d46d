package postgres

import (
	"context"
	"errors"
	"maps"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/lock/store/postgres/trust"
)

// A link is the [trust.Link] of a Store. It turns each call into a request to the session.
type link struct{ store *Store }

func (link) Now() clock.Instant { return clock.Now() }

func (l link) Read(ctx context.Context, at key) (trust.Row, error) {
	read := l.store.session.do(ctx, request{operation: getting, change: change{Namespace: at.Namespace, Name: at.Name}})
	if err := l.store.recordResult(reading, at.Name, read.err); err != nil {
		return trust.Row{}, err
	}
	if len(read.records) == 0 {
		return trust.Row{Record: lease.Record{Namespace: at.Namespace, Name: at.Name}, Epoch: read.epoch}, nil
	}
	r := read.records[0]
	r.Annotations = maps.Clone(r.Annotations) // Other requests in the batch may have read the same row.
	return trust.Row{Record: r, InDoubt: read.inDoubt, Epoch: read.epoch}, nil
}

func (l link) Write(ctx context.Context, w trust.Write) (version uint64, err error) {
	r, err := l.store.requestFor(w)
	if err == nil {
		version, err = l.writeWhenUnlocked(ctx, r)
	}
	if w.Kind == trust.Confirm { // The caller has asked for a read.
		return version, l.store.recordResult(reading, w.Key.Name, err)
	}
	return version, l.store.recordResult(writing, w.Key.Name, err)
}

func (l link) Stamp(next trust.Stamp) {
	l.store.session.submit(context.Background(), request{
		operation: stamping,
		change:    change{Epoch: next.Epoch, Seconds: int32(next.Age / time.Second)},
	})
}

// A row is usually locked only while a rival commits, so the back-off starts short.
const (
	firstLockBackoff = time.Millisecond
	maxLockBackoff   = 500 * time.Millisecond
)

// writeWhenUnlocked repeats a write while its row is locked. It waits here because waiting in the
// server would block the connection for all other jobs.
func (l link) writeWhenUnlocked(ctx context.Context, r request) (version uint64, err error) {
	for backoff := firstLockBackoff; ; backoff = min(2*backoff, maxLockBackoff) {
		answer := l.store.session.do(ctx, r)
		if !errors.Is(answer.err, errRowLocked) {
			return answer.version, answer.err
		}
		// Give up before the deadline, or the caller would see a timeout and blame the connection.
		deadline, hasDeadline := ctx.Deadline()
		if hasDeadline && time.Until(deadline) < 2*backoff {
			return 0, errRowLocked
		}
		select {
		case <-time.After(backoff):
		case <-ctx.Done():
			return 0, errRowLocked
		}
	}
}
