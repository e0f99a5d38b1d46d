package health

import (
	"sync"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/queue"
	"leaderexec/supervisor"
)

// A Publisher passes events to the observers. A supervisor.Supervisor is one.
type Publisher interface {
	Publish(supervisor.Event)
}

// A Condition holds what the checks say about the job of the current attempt.
// Set the exported fields, and then call BeginAttempt before each attempt.
type Condition struct {
	// Health and Ready are the job's checks. Either may be empty.
	Health, Ready Checks
	// Warm is set if the job starts before its term.
	Warm bool

	publisher Publisher
	// gate keeps a warm job from leading until it is healthy. It is nil for other jobs.
	gate *queue.WarmGate

	mu      sync.Mutex
	current reading
	// healthErr and readyErr are the results of the latest checks.
	healthErr, readyErr error
}

// A reading is the Condition at one moment.
type reading struct {
	unhealthy, notReady bool
	// changed closes when there is a different reading.
	changed chan struct{}
}

func (r reading) passing() bool { return !r.unhealthy && !r.notReady }

// BeginAttempt resets the Condition, so that the job fails each of its checks until that has passed.
// It returns the election features that this attempt needs.
func (c *Condition) BeginAttempt(publisher Publisher) []election.Feature {
	c.publisher = publisher
	c.recordResult(&c.healthErr, nil)
	c.recordResult(&c.readyErr, nil)
	c.current = reading{changed: make(chan struct{})}
	c.update(func(r *reading) {
		r.unhealthy = len(c.Health) > 0 || c.Warm // A warm job is not healthy before it has started.
		r.notReady = len(c.Ready) > 0
	})
	if !c.Warm {
		return nil
	}
	c.gate = new(queue.WarmGate)
	return []election.Feature{c.gate}
}

func (c *Condition) setHealthy(healthy bool) { c.update(func(r *reading) { r.unhealthy = !healthy }) }

func (c *Condition) setReady(ready bool) { c.update(func(r *reading) { r.notReady = !ready }) }

// recordResult sets c.healthErr or c.readyErr.
func (c *Condition) recordResult(latest *error, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*latest = err
}

// describeFailure returns a suffix that names a failing check and its error, or "" if none has failed yet.
func (c *Condition) describeFailure() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.healthErr != nil:
		return " (health check: " + withoutOutput(c.healthErr).Error() + ")"
	case c.readyErr != nil:
		return " (ready check: " + withoutOutput(c.readyErr).Error() + ")"
	default:
		return ""
	}
}

// update applies a change. If the reading differs, it notifies the watchers and observers.
func (c *Condition) update(change func(*reading)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := c.current
	change(&next)
	if next == c.current {
		return
	}
	close(c.current.changed)
	next.changed = make(chan struct{})
	c.current = next
	c.publisher.Publish(supervisor.Event{
		Kind:      supervisor.ChecksChanged,
		Unhealthy: next.unhealthy,
		NotReady:  next.notReady,
	})
}

func (c *Condition) read() reading {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}
