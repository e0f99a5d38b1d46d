package lock

import (
	"fmt"
	"sync"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/internal/campaign"
	"leaderexec/lock/lease"
)

// A Listener hears what a Campaign sees. It is called on the way to renewals,
// so it must not block.
type Listener interface {
	// Saw is called when a Lease is not what it was.
	Saw(View)
	// Renewed is called with the result of each renewal.
	Renewed(took time.Duration, err error)
	// Failed is called for each failed request that will be tried again.
	Failed(err error)
	// Polling is called when it turns out that a Lease may not be watched.
	Polling(err error)
}

// A Campaign runs an Election against a Store.
type Campaign struct {
	driver   *campaign.Campaign
	election *Election

	mu      sync.Mutex
	status  Status
	changed chan struct{}
}

// NewCampaign prepares a Campaign that tells the time with present.
func NewCampaign(store lease.Store, config Config, listener Listener, present func() lease.Now) *Campaign {
	c := &Campaign{election: NewElection(config, present()), changed: make(chan struct{})}
	c.driver = campaign.New(store, c.election.rules, len(config.Elector.Names()), relay{listener, c}, present)
	return c
}

// Status returns the latest Status, and a channel that closes when there is another.
func (c *Campaign) Status() (Status, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status, c.changed
}

// Conclude is [Election.Conclude].
func (c *Campaign) Conclude(outcome lease.Outcome) { c.driver.Conclude(outcome) }

// Leave is [Election.Leave], with the Outcome if none was set.
func (c *Campaign) Leave(outcome lease.Outcome) { c.driver.Leave(outcome) }

// Wake has the policies asked again, after one has been told something.
func (c *Campaign) Wake() { c.driver.Wake() }

// Run returns when the Election is Done, with its Status.Err.
func (c *Campaign) Run() error {
	c.driver.Run()
	return c.election.Status().Err
}

// A relay passes the driver's news on.
type relay struct {
	Listener
	campaign *Campaign
}

func (r relay) Saw(v election.View) { r.Listener.Saw(viewOf(v)) }

func (r relay) Advanced() {
	c := r.campaign
	next, last := c.election.Status(), c.status
	if next.Phase != last.Phase || next.KillAt != last.KillAt || next.Yield != last.Yield || next.Recorded != last.Recorded ||
		fmt.Sprint(next.Trouble) != fmt.Sprint(last.Trouble) {
		c.mu.Lock()
		defer c.mu.Unlock()
		close(c.changed)
		c.status, c.changed = next, make(chan struct{})
	}
}
