package ticks

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

func (t *Ticker) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	case <-t.Shared.retired():
	}
	return cmp.Or(ctx.Err(), t.Shared.check())
}

// errPruned means that the schedule must be registered again, or nobody could check or trigger the job.
var errPruned = errors.New("the Lease has been deleted")

// await returns once the pause is over, and a tick is due or a request waits. Requests go first, or a job that is always due would starve them.
func (t *Ticker) await(ctx context.Context, pause time.Duration) error {
	if err := t.sleep(ctx, pause); err != nil {
		return err
	}
	var changes <-chan lease.Record
	var seen election.Observation
	for due, before := (time.Time{}), (time.Time{}); ; {
		now := time.Now().Round(0)
		if !now.Before(due) || now.Before(before) {
			due = t.Scheduler.Due(now)
		}
		if before = now; t.Taker.Seek(t.last, now) || !due.After(now) {
			return t.Shared.awaitTurn(ctx)
		}
		if changes == nil {
			t.Plan.Observers.Publish(supervisor.Event{Kind: supervisor.TroubleChanged})
			changes = t.watch(ctx)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-t.Shared.retired():
			return ErrRetired
		case r := <-changes:
			if !r.Exists() && t.last.Exists() && t.last.Spec.Holder == "" { // A holder puts its own back.
				return errPruned
			}
			present := lease.Present()
			seen.Update(present.Mono, r, t.Plan.Election.Timing.Lease)
			t.saw(election.View{Now: present, Name: r.Name, Observation: &seen})
		case <-time.After(min(due.Sub(now), schedule.LookEvery)):
		}
	}
}

func (t *Ticker) saw(v election.View) {
	t.last = v.Record
	t.Plan.Observers.Publish(supervisor.Event{Kind: supervisor.LeaseSeen, Lease: v.Name, Record: v.Record, LiveUntil: v.LiveUntil()})
}

// watch follows the Lease between ticks, for requests and pauses. Where watches are refused, it reads once a lease duration.
func (t *Ticker) watch(ctx context.Context) <-chan lease.Record {
	changes := make(chan lease.Record)
	report := func(r lease.Record) {
		select {
		case changes <- r:
		case <-ctx.Done():
		}
	}
	link, name, timing := lock.Link{Store: t.Plan.Store}, t.Plan.Election.Elector.Names()[0], t.Plan.Election.Timing
	go func() {
		for pause := time.Duration(0); ctx.Err() == nil; link.Sleep(ctx, pause/2+rand.N(pause/2)) {
			began := time.Now()
			err := link.Store.Watch(ctx, name, report)
			if time.Since(began) > timing.Lease {
				pause = 0
			}
			if pause = min(max(2*pause, timing.Retry/4, time.Millisecond), timing.Lease); !lease.Incurable(err) {
				continue
			}
			if r, err := link.Send(ctx, election.Request{Op: election.Read, Record: lease.Record{Name: name}, Timeout: timing.Renew}); err == nil {
				report(r)
			}
		}
	}()
	return changes
}
