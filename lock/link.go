package lock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// explanationTime is how long a Store gets, after a timeout, to return an error that says why.
const explanationTime = 20 * time.Millisecond

// A Link makes requests to a Store in real time.
type Link struct{ Store lease.Store }

// Now reads the clocks.
func (Link) Now() lease.Now { return lease.ReadClocks() }

// Sleep returns early if the context ends.
func (Link) Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

type reply struct {
	record lease.Record
	err    error
}

// Send makes a Read or Write, and returns by the request's timeout.
func (l Link) Send(ctx context.Context, req election.Request) (lease.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, req.Timeout)
	defer cancel()
	replies := make(chan reply, 1)
	// Nobody waits for this goroutine, because a Store ignores the context while its disk hangs.
	go func() { replies <- l.call(ctx, req) }()

	r, arrived := awaitReply(ctx, replies)
	onlySaysTimeout := r.err != nil && ctx.Err() != nil && !errors.Is(r.err, lease.ErrRefused)
	if !arrived || onlySaysTimeout {
		return lease.Record{}, fmt.Errorf("no answer about Lease %q within %v",
			req.Record.Name, req.Timeout.Round(time.Millisecond))
	}
	return r.record, r.err
}

func (l Link) call(ctx context.Context, req election.Request) (r reply) {
	if req.Op == election.Read {
		r.record, r.err = l.Store.Get(ctx, req.Record.Name)
	} else {
		r.record, r.err = l.Store.Swap(ctx, req.Record)
	}
	return r
}

func awaitReply(ctx context.Context, replies <-chan reply) (r reply, arrived bool) {
	select {
	case r = <-replies:
		return r, true
	case <-ctx.Done():
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return r, false // The caller no longer wants an explanation.
	}
	select {
	case r = <-replies:
		return r, true
	case <-time.After(explanationTime):
		return r, false
	}
}
