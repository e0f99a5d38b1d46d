package ticks

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// ErrRetired ends the attempts of a job that has left its crontab, or has been changed there.
var ErrRetired = errors.New("the job has been retired")

// Starts lets only a few jobs at a time acquire their Leases. So when the server or the machine is slow,
// jobs start later, and do not crowd out the renewals of those that run.
type Starts chan struct{}

// longestTurn keeps a few jobs that cannot acquire from holding up the rest.
const startsAtOnce, longestTurn = 8, 2 * time.Second

// NewStarts is for one crontab.
func NewStarts() Starts { return make(Starts, startsAtOnce) }

// Shared is what a job has from the crontab around it. A schedule that stands alone has a nil one.
type Shared struct {
	Starts Starts
	// Retired closes when the job is to start no more runs.
	Retired <-chan struct{}

	endTurn func()
}

func (s *Shared) retired() <-chan struct{} {
	if s == nil {
		return nil
	}
	return s.Retired
}

func (s *Shared) check() error {
	if supervisor.IsClosed(s.retired()) {
		return ErrRetired
	}
	return nil
}

func (s *Shared) awaitTurn(ctx context.Context) error {
	if s == nil {
		return nil
	}
	select {
	case s.Starts <- struct{}{}:
	case <-s.Retired:
		return ErrRetired
	case <-ctx.Done():
		return ctx.Err()
	}
	s.endTurn = sync.OnceFunc(func() { <-s.Starts })
	time.AfterFunc(longestTurn, s.endTurn)
	return s.check()
}

// inTurn makes the attempt that awaitTurn has allowed.
func (s *Shared) inTurn(attempt supervisor.Attempt, first []election.Feature) supervisor.Result {
	if s == nil {
		return attempt(first...)
	}
	defer s.endTurn()
	return attempt(append(slices.Clip(first), turn{shared: s, end: s.endTurn})...)
}

// A turn ends once the Lease has been acquired, by anyone.
type turn struct {
	lock.Base
	shared *Shared
	end    func()
}

// Waiting also ends the wait of a job that is retired. The scheduler has it asked every second.
func (t turn) Waiting(v election.View) election.Advice {
	if v.Held() {
		t.end()
	}
	return election.Advice{GiveUp: t.shared.check()}
}

func (t turn) Leading(election.View) lease.Amendment {
	t.end()
	return nil
}
