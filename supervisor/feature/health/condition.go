// Package health checks the job: whether it is alive, whether it is ready, and whether its revision is proven.
package health

import (
	"context"
	"sync"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// A Condition is what the checks say about the job of the present try.
type Condition struct {
	// Observers hear of each change.
	Observers *supervisor.Observers
	// gate is a warm job's. It follows the last health check.
	gate *queue.Gate

	mu      sync.Mutex
	current reading
}

// A reading is the Condition at one moment.
type reading struct {
	unhealthy, unready bool
	// changed closes when there is another.
	changed chan struct{}
}

func (r reading) passing() bool { return !r.unhealthy && !r.unready }

// EachTry starts each try with the job failing the kinds of check that it has. A warm job queues only once it is healthy.
func (c *Condition) EachTry(attempt supervisor.Attempt, unhealthy, unready, warm bool) supervisor.Attempt {
	return func(first ...election.Feature) supervisor.Result {
		c.current = reading{changed: make(chan struct{})}
		c.update(func(r *reading) { r.unhealthy, r.unready = unhealthy || warm, unready })
		if warm {
			c.gate = new(queue.Gate)
			first = append([]election.Feature{c.gate}, first...)
		}
		return attempt(first...)
	}
}

func (c *Condition) setHealthy(healthy bool) { c.update(func(r *reading) { r.unhealthy = !healthy }) }
func (c *Condition) setReady(ready bool)     { c.update(func(r *reading) { r.unready = !ready }) }

func (c *Condition) update(change func(*reading)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := c.current
	change(&next)
	if next != c.current {
		close(next.changed)
		next.changed = make(chan struct{})
		c.current = next
		c.Observers.Publish(supervisor.Event{Kind: supervisor.ChecksChanged, Unhealthy: next.unhealthy, NotReady: next.unready})
	}
}

func (c *Condition) read() reading {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

// KeepGate is the Watcher of a warm job. Without a health check, the job counts as healthy from its start.
func (c *Condition) KeepGate(checked bool) supervisor.Watcher {
	return func(ctx context.Context, t *supervisor.Term) lease.Reason {
		if t.AwaitLaunch(ctx) && !checked {
			c.setHealthy(true)
		}
		for opened := false; ; {
			now := c.read()
			if !now.unhealthy && !opened && checked {
				t.Log.Info().Msg("the job is healthy, and may lead now")
			}
			if !now.unhealthy {
				opened = true
				c.gate.Open()
			} else if opened {
				c.gate.LetOthersPass()
			}
			t.Wake()
			if !supervisor.Await(ctx, now.changed) {
				return ""
			}
		}
	}
}
