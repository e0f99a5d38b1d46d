package lock

import (
	"context"
	"errors"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// inFlight has the functions that cancel one Lease's current request and watch.
type inFlight struct {
	abandonRequest func()
	stopWatch      func()
}

// start carries out one of the Election's requests in the background.
func (c *Campaign) start(ctx context.Context, req election.Request) {
	for len(c.inFlight) <= req.Index {
		c.inFlight = append(c.inFlight, inFlight{abandonRequest: func() {}, stopWatch: func() {}})
	}
	current := &c.inFlight[req.Index]
	switch req.Op {
	case election.Read, election.Write:
		current.abandonRequest()
		current.abandonRequest = c.startRequest(ctx, req)
	case election.Watch:
		current.stopWatch()
		current.stopWatch = c.startWatch(ctx, req)
	case election.Unwatch:
		current.stopWatch()
	case election.Ask:
		c.requests.Go(func() { c.ask(ctx, req) })
	}
}

// startRequest sends a read or a write. Abandoning it counts as a timeout, which makes the Store
// drop its connection.
func (c *Campaign) startRequest(ctx context.Context, req election.Request) (abandon func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	c.requests.Go(func() {
		r, err := Link{Store: c.store}.Send(ctx, req)
		cancel(nil)
		c.post(func(now lease.Now) { c.answer(now, req, r, err) })
	})
	return func() { cancel(context.DeadlineExceeded) }
}

func (c *Campaign) answer(now lease.Now, req election.Request, r lease.Record, err error) {
	relevant := c.election.Answer(now, req, r, err)
	if !relevant || errors.Is(err, lease.ErrConflict) {
		return
	}
	listener := c.announcer.listener
	if sentAt, isRenewal := election.RenewalSentAt(req); isRenewal {
		listener.Renewed(now.Mono.Sub(sentAt), err)
	}
	if err != nil && c.election.Status().Phase < election.Leaving {
		listener.Failed(err)
	}
}

// startWatch reports a Lease's changes until it is stopped. Run cancels its goroutine but does not
// wait for it, because a Store ignores the context while its disk hangs.
func (c *Campaign) startWatch(ctx context.Context, req election.Request) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	report := func(r lease.Record) {
		c.postEvent(func(now lease.Now) bool { return c.election.Report(now, req, r) })
	}
	go func() {
		defer cancel()
		err := c.store.Watch(ctx, req.Record.Name, report)
		if ctx.Err() == nil {
			c.post(func(now lease.Now) { c.election.Answer(now, req, lease.Record{}, err) })
		}
	}()
	return cancel
}

func (c *Campaign) ask(ctx context.Context, req election.Request) {
	ctx, cancel := context.WithTimeout(ctx, req.Timeout)
	defer cancel()
	answer, err := c.Peers.Ask(ctx, req.Peer, req.Question)
	c.post(func(now lease.Now) {
		c.election.Promised(now, req, answer, err)
		c.announcer.listener.Asked(req.Peer, err)
	})
}
