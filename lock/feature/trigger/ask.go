package trigger

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/lease"
)

// clockSlack lets a candidate whose clock is ahead take up a request.
const clockSlack = time.Minute

// ErrNoSchedule is for a Lease that has no candidates to ask.
var ErrNoSchedule = errors.New("no schedule")

// An Asker makes one request, and follows it to its end.
type Asker struct {
	// ID is unique to it.
	ID string
	// Limit is how long the request waits for a candidate.
	Limit time.Duration
	// Started, if set, hears who runs it.
	Started func(runner string)
	// Request is as it was last seen. Its ID is empty until then.
	Request Request

	// withdrawn is why the request is being taken back.
	withdrawn error
}

// Step is the [edit.Edit]. It ends without an error once the run has ended. After [election.ErrBusy], nobody will run it.
func (a *Asker) Step(v election.View) edit.Step {
	n := readNote(v.Record)
	stored := n.find(a.ID)
	switch {
	case stored != nil && stored.Result != lease.NotRun:
		return a.follow(v, *stored)
	case stored == nil && a.withdrawn != nil:
		return edit.Finish(a.withdrawn)
	case stored == nil && a.Request.ID != "":
		return edit.Finish(fmt.Errorf("the request has gone from Lease %q, so its outcome is not known; see the history in status -o wide", v.Name))
	case stored == nil && schedule.Of(v.Record) == "":
		return edit.Finish(ErrNoSchedule)
	}
	if a.withdrawn == nil {
		a.withdrawn = a.whyGiveUp(v, stored != nil)
	}
	switch {
	case stored == nil && a.withdrawn != nil:
		return edit.Finish(a.withdrawn)
	case stored == nil:
		return a.ask(v, n)
	case a.withdrawn != nil:
		return a.Withdraw(v)
	}
	a.Request = *stored
	return edit.Step{}
}

func (a *Asker) whyGiveUp(v election.View, asked bool) error {
	waited := v.Now.Mono.Sub(v.Began)
	switch p := pause.Of(v.Record); {
	case p.InForce(v.Now.Wall):
		return fmt.Errorf("%w: Lease %q is %s; unpause it first", election.ErrBusy, v.Name, p)
	case waited < a.Limit || !asked && waited < v.Timing.Lease:
		return nil
	case v.Held():
		return fmt.Errorf("%w; wait longer with --wait", v.Busy())
	}
	return fmt.Errorf("%w: no candidate has taken up the request within %v; check that one runs with --schedule or --crontab, and can watch Lease %q",
		election.ErrBusy, a.Limit, v.Name)
}

func (a *Asker) ask(v election.View, n note) edit.Step {
	requests := n.Requests
	if len(requests) >= room {
		i := slices.IndexFunc(requests, func(r Request) bool { return !r.waits(v.Now.Wall) && r.Result != lease.Started })
		if i < 0 {
			return edit.Finish(fmt.Errorf("%w: Lease %q already has %d requests; wait for those", election.ErrBusy, v.Name, room))
		}
		requests = slices.Delete(requests, i, i+1)
	}
	requests = append(requests, Request{ID: a.ID, At: v.Now.Wall.Unix(), Expires: v.Now.Wall.Add(a.Limit).Add(clockSlack).Unix()})
	return edit.Step{Amend: func(notes lease.Notes) {
		amendNote(notes, func(n *note) { n.Requests = requests })
	}}
}

func (a *Asker) follow(v election.View, run Request) edit.Step {
	if a.Request.By != run.By && a.Started != nil {
		a.Started(run.By)
	}
	a.Request = run
	switch {
	case run.Result != lease.Started:
		return edit.Finish(nil)
	case v.Now.Mono < v.FirstTurnAt():
		return edit.Step{}
	}
	return edit.Step{Amend: func(notes lease.Notes) { v.CloseTerm(notes, lease.Abandoned) }}
}

// Withdraw is an [edit.Edit] that takes the request back, unless a candidate has taken it up.
func (a *Asker) Withdraw(v election.View) edit.Step {
	n := readNote(v.Record)
	stored := n.find(a.ID)
	if stored == nil {
		return edit.Finish(nil)
	} else if a.Request = *stored; stored.Result != lease.NotRun {
		return edit.Finish(nil)
	}
	return edit.Step{Amend: func(notes lease.Notes) {
		amendNote(notes, func(n *note) {
			n.Requests = slices.DeleteFunc(n.Requests, func(r Request) bool { return r.ID == a.ID })
		})
	}}
}

// Exit is the status of the run that has ended: 0 only after a success.
func (a *Asker) Exit() int {
	if run := a.Request; run.Result == lease.Succeeded {
		return 0
	} else if run.Exit >= 1 && run.Exit <= 255 {
		return run.Exit
	}
	return lease.ExitInterrupted
}
