package scheduler

import (
	"context"
	"sync"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

const (
	maxConcurrentStarts = 8
	// maxPermitTime keeps a few jobs that cannot acquire their Leases from blocking all the others.
	maxPermitTime = 2 * time.Second
	// retirementCheckInterval is how soon a waiting attempt notices that its job has been retired.
	retirementCheckInterval = time.Second
)

// A permitPool lets only a few jobs at a time acquire their Leases. If the server or the machine is
// slow, jobs then start later, instead of delaying the renewals of the jobs that are running.
// It is a semaphore, with one element for each permit in use.
type permitPool chan struct{}

func newPermitPool() permitPool { return make(permitPool, maxConcurrentStarts) }

// acquire waits for a permit. It fails if the job is retired or ctx is done.
func (pool permitPool) acquire(ctx context.Context, job *Job) (Permit, error) {
	select {
	case pool <- struct{}{}:
	case <-job.retired:
		return nil, ErrRetired
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	release := sync.OnceFunc(func() { <-pool })
	if err := job.errIfRetired(); err != nil {
		release()
		return nil, err
	}
	time.AfterFunc(maxPermitTime, release)
	return &startPermit{job: job, release: release, retiredAt: clock.Never}, nil
}

// A startPermit is a Permit from a permitPool. It is released as soon as this candidate or
// another holds the Lease, when the attempt ends, or after maxPermitTime.
type startPermit struct {
	election.Base
	job     *Job
	release func()
	// retiredAt is when the Election first saw that the job is retired, or clock.Never.
	retiredAt clock.Instant
}

func (p *startPermit) Release() { p.release() }

// Waiting also makes a retired job give up.
func (p *startPermit) Waiting(v election.View) election.Advice {
	if v.Unavailable() {
		p.release()
	}
	if p.job.errIfRetired() == nil {
		return election.Advice{AskAgain: v.Now.Mono.Add(retirementCheckInterval)}
	}
	p.retiredAt = min(p.retiredAt, v.Now.Mono)
	// A peer that leaves during an outage stops the holder's job, so it first waits for a renewal.
	if v.PeerStatus.Admitted && v.ChangedAt <= p.retiredAt {
		return election.Advice{Eligibility: election.Eligibility{Level: election.Ineligible}, FreeIfExpired: true}
	}
	return election.Advice{GiveUp: ErrRetired}
}

func (p *startPermit) Leading(election.View) lease.Amendment {
	p.release()
	return nil
}
