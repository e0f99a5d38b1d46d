package lock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// explanationTime is how long a Store gets to say why a request has timed out.
const explanationTime = 20 * time.Millisecond

// A Link makes requests to a Store in real time.
type Link struct{ Store lease.Store }

// Now reads the clocks.
func (Link) Now() lease.Now { return lease.Present() }

// Sleep returns early if the context ends.
func (Link) Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// Send makes a Read or Write. It returns by the request's timeout even if
// the Store ignores the context, as it does while a disk hangs.
func (l Link) Send(ctx context.Context, req election.Request) (lease.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, req.Timeout)
	defer cancel()
	var record lease.Record
	answered := make(chan error, 1)
	go func() {
		var err error
		if req.Op == election.Read {
			record, err = l.Store.Get(ctx, req.Record.Name)
		} else {
			record, err = l.Store.Swap(ctx, req.Record)
		}
		answered <- err
	}()
	for expired, explained := ctx.Done(), (<-chan time.Time)(nil); ; {
		select {
		case <-expired:
			expired, explained = nil, time.After(explanationTime)
			continue
		case err := <-answered:
			if err == nil || ctx.Err() == nil || errors.Is(err, lease.ErrRefused) {
				return record, err
			}
		case <-explained:
		}
		return lease.Record{}, fmt.Errorf("no answer about Lease %q within %v", req.Record.Name, req.Timeout.Round(time.Millisecond))
	}
}
