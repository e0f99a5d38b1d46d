package supervisor

import (
	"cmp"
	"context"
	"os"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/supervisor/guard"
	"leaderexec/supervisor/term"
)

// A sideRun is a program that runs beside the job or outside a term. It is a small
// term of its own, with a hook and no job, so that its processes alone can be killed.
type sideRun struct {
	program Program
	env     []string
	// output replaces stderr, if set.
	output *os.File
	// limit bounds the program; grace is for what it leaves behind.
	limit, grace time.Duration
	// within, if set, is the term whose kill deadline applies as well.
	within leaseSource
}

// runBeside returns when all of the program's processes are gone.
func (p *Plan) runBeside(ctx context.Context, s sideRun) (failure error) {
	side := &Plan{Job: s.program, Signals: p.Signals, StopSignal: p.StopSignal, Grace: min(s.grace, s.limit), Log: p.Log}
	side.Before = append(side.Before, func(t *Term) lease.Reason {
		failure = t.runHook(s.program, nil, s.limit).failure(s.limit)
		return lease.Exited
	})
	t := side.newTerm(borrowedLease{s.within}, guard.Options{Output: s.output}, sideHerald{}, false)
	t.env = s.env
	defer t.dismiss()
	defer context.AfterFunc(ctx, func() { t.call(func() { t.machine.Kill(endingFor(lease.Signalled)) }) })()
	if err := t.drive(); err != nil {
		return err
	}
	return cmp.Or(ctx.Err(), failure)
}

// A borrowedLease has the kill deadline of a real term, or none, and releases nothing.
type borrowedLease struct{ owner leaseSource }

func (b borrowedLease) Status() (election.Status, <-chan struct{}) {
	if b.owner == nil {
		return election.Status{Phase: election.Leading, StopAt: clock.Never, KillAt: clock.Never}, nil
	}
	status, changed := b.owner.Status()
	killAt := cmp.Or(status.KillAt, clock.Never) // A warm standby has none yet.
	return election.Status{Phase: election.Leading, StopAt: killAt, KillAt: killAt}, changed
}

func (borrowedLease) Conclude(lease.Outcome) {}
func (borrowedLease) Leave(lease.Outcome)    {}
func (borrowedLease) Wake()                  {}

// A sideHerald reports only what the caller cannot learn from the result.
type sideHerald struct{}

func (sideHerald) action(*Term, term.Action) {}
func (sideHerald) leaseChanged(*Term)        {}
func (sideHerald) conditionChanged(*Term)    {}

func (sideHerald) guardEvent(t *Term, event guard.Event) {
	switch event.Kind { //nolint:exhaustive // The others are no faults.
	case guard.Leftovers:
		t.Log.Error().Msgf("stopping what a hook left behind: %s; have it wait for them", event.Processes)
	case guard.Survivors, guard.Trouble:
		t.Log.Error().Msg(event.Err.Error())
	}
}
