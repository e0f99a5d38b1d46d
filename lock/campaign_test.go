package lock

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// deafStore ignores its context while it hangs, as client-go does during a credential plugin.
type deafStore struct {
	lease.Store
	record atomic.Pointer[lease.Record]
	hangs  atomic.Bool
	wake   chan struct{}
}

func (s *deafStore) Get(context.Context, string) (lease.Record, error) { return *s.record.Load(), nil }

func (s *deafStore) Swap(_ context.Context, next lease.Record) (lease.Record, error) {
	if s.hangs.Load() {
		<-s.wake
		return lease.Record{}, errSilent
	}
	next.Version++
	s.record.Store(&next)
	return next, nil
}

func (*deafStore) Watch(context.Context, string, func(lease.Record)) error {
	return lease.IncurableError{Err: lease.ErrDenied}
}

var errSilent = errors.New("no answer")

type tally struct{ renewed, failed, polling atomic.Int32 }

func (*tally) Saw(election.View, election.Role)      {}
func (c *tally) Failed(error)                        { c.failed.Add(1) }
func (*tally) Silent(election.View)                  {}
func (*tally) SilenceChanged(Silence, election.View) {}
func (*tally) Asked(lease.Offer, error)              {}
func (c *tally) Polling(error)                       { c.polling.Add(1) }
func (c *tally) Renewed(_ time.Duration, err error) {
	if err == nil {
		c.renewed.Add(1)
	}
}

func TestTheDriverKeepsTimeWhileTheStoreHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, heard, began := &deafStore{wake: make(chan struct{})}, &tally{}, time.Now()
		defer close(store.wake)
		store.record.Store(&lease.Record{})
		campaign := NewCampaign(store, election.Config{ID: "ME", Identity: "me", Requirement: election.All("job"), Timing: lease.TimingFor(15 * time.Second)}, heard,
			func() lease.Now {
				return lease.Now{Mono: clock.Instant(time.Hour + time.Since(began)), Wall: time.Now()}
			})
		finished := make(chan error)
		go func() { finished <- campaign.Run() }()

		time.Sleep(7 * time.Second)
		store.hangs.Store(true)
		for status, changed := campaign.Status(); status.Phase != election.Lost; status, changed = campaign.Status() {
			<-changed
		}
		if lost := time.Since(began); lost != 16*time.Second || heard.renewed.Load() != 3 || heard.failed.Load() != 5 || heard.polling.Load() == 0 {
			t.Errorf("lost after %v, having heard %+v", lost, heard)
		}
		campaign.Leave(lease.Outcome{})
		if err := <-finished; !errors.Is(err, election.ErrUnreleased) || time.Since(began) != 21*time.Second {
			t.Errorf("finished after %v with %v", time.Since(began), err)
		}
	})
}
