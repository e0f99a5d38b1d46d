package trigger

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/feature/wait"
	"leaderexec/lock/lease"
)

// clockMargin extends a request's life, so that a candidate whose clock is ahead can take it.
const clockMargin = time.Minute

// ErrNoSchedule means that the Lease has no schedule, and so no candidate that could be asked.
var ErrNoSchedule = errors.New("no schedule")

// A Requester makes one request, and follows it until its run has ended.
type Requester struct {
	// ID must be unique to this request.
	ID string
	// Limit is how long the request waits for a candidate.
	Limit time.Duration
	// Started, if set, is called with the identity of the candidate that takes the request.
	Started func(runner string)
	// Request is the request as it was last seen on the Lease. Until then it is zero.
	Request Request

	// gaveUp is why the Requester no longer wants a run, or nil.
	gaveUp error
	// addedTo is the last version against which the request was written, or 0.
	addedTo uint64
}

// Step is the Requester's [edit.Edit]. It finishes without an error once the run has ended, whatever
// the result. If it fails with [election.ErrBusy], the request has not run and never will.
func (r *Requester) Step(v election.View) edit.Step {
	list := readList(v.Record)
	stored := list.find(hasID(r.ID))
	switch {
	case stored == nil:
		return r.stepWhileAbsent(v, list)
	case stored.isTaken():
		return r.followRun(v, *stored) // It is too late to give up.
	default:
		return r.awaitCandidate(v, *stored)
	}
}

// stepWhileAbsent handles a Lease that lacks the request. The request has been withdrawn, has been
// lost, or has yet to be written.
func (r *Requester) stepWhileAbsent(v election.View, list requestList) edit.Step {
	if r.gaveUp != nil {
		return edit.Finish(r.gaveUp)
	}
	if r.Request.ID != "" {
		return edit.Finish(fmt.Errorf("the request has disappeared from Lease %q, so its outcome is not known; see "+
			"the history in status -o wide", v.Name))
	}
	if schedule.Of(v.Record) == "" {
		return edit.Finish(ErrNoSchedule)
	}
	if r.addedTo == v.Record.Version {
		// A write that has timed out can still be stored, so it is too early to say that nothing will run.
		return r.addRequest(v, list.Requests)
	}
	// However short the Limit is, there must be time to write the request.
	r.gaveUp = r.reasonToGiveUp(v, max(r.Limit, v.Timing.Lease))
	if r.gaveUp != nil {
		return edit.Finish(r.gaveUp)
	}
	return r.addRequest(v, list.Requests)
}

// addRequest makes room in a full list by dropping the oldest request that is over.
func (r *Requester) addRequest(v election.View, requests []Request) edit.Step {
	now := v.Now.Wall
	if len(requests) >= maxRequests {
		i := slices.IndexFunc(requests, func(old Request) bool { return old.isOver(now) })
		if i < 0 {
			return edit.Finish(fmt.Errorf("%w: Lease %q already has %d requests; wait for those",
				election.ErrBusy, v.Name, maxRequests))
		}
		requests = slices.Delete(requests, i, i+1)
	}
	r.addedTo = v.Record.Version
	expires := now.Add(r.Limit).Add(clockMargin)
	requests = append(requests, Request{ID: r.ID, At: now.Unix(), Expires: expires.Unix()})
	return edit.Step{Amend: func(annotations lease.Annotations) {
		triggerAnnotation.Amend(annotations, func(list *requestList) { list.Requests = requests })
	}}
}

// awaitCandidate handles a request that nobody has taken. Giving up means withdrawing it first, so
// that it cannot run after the Requester has reported a failure.
func (r *Requester) awaitCandidate(v election.View, stored Request) edit.Step {
	if r.gaveUp == nil {
		r.gaveUp = r.reasonToGiveUp(v, r.Limit)
	}
	if r.gaveUp != nil {
		return r.Withdraw(v)
	}
	r.Request = stored
	return edit.Step{}
}

// reasonToGiveUp returns an [election.ErrBusy] if the Lease is paused or the timeout has passed.
func (r *Requester) reasonToGiveUp(v election.View, timeout time.Duration) error {
	if lastPause := pause.Of(v.Record); lastPause.InForce(v.Now.Wall) {
		return fmt.Errorf("%w: Lease %q is %s; unpause it first", election.ErrBusy, v.Name, lastPause)
	}
	if v.Now.Mono.Sub(v.Began) < timeout {
		return nil
	}
	if v.Unavailable() {
		return fmt.Errorf("%w; wait longer with --wait", v.Busy())
	}
	if end, isWaiting := wait.FailoverWaitEnd(v.Record, v.Now.Wall); isWaiting {
		return fmt.Errorf("%w: after a failover of the store, no run can start on Lease %q before %s; "+
			"wait longer with --wait", election.ErrBusy, v.Name, end.UTC().Format(time.RFC3339))
	}
	return fmt.Errorf("%w: no candidate has accepted the request within %v; check that one runs with --schedule or "+
		"--crontab, and can watch Lease %q", election.ErrBusy, r.Limit, v.Name)
}

// followRun waits for the run to end. If its runner dies, the Requester closes the term itself.
func (r *Requester) followRun(v election.View, stored Request) edit.Step {
	hasNewRunner := stored.By != r.Request.By
	if hasNewRunner && r.Started != nil {
		r.Started(stored.By)
	}
	r.Request = stored
	if stored.Result != lease.Started {
		return edit.Finish(nil)
	}
	if v.Now.Mono < v.FirstTurnAt() {
		return edit.Step{}
	}
	return edit.Step{Amend: func(annotations lease.Annotations) { v.CloseTerm(annotations, lease.Abandoned) }}
}

// Withdraw is an [edit.Edit] that removes the request, unless a candidate has taken it.
func (r *Requester) Withdraw(v election.View) edit.Step {
	stored := readList(v.Record).find(hasID(r.ID))
	if stored == nil {
		return edit.Finish(nil)
	}
	r.Request = *stored
	if stored.isTaken() {
		return edit.Finish(nil)
	}
	return edit.Step{Amend: func(annotations lease.Annotations) {
		triggerAnnotation.Amend(annotations, func(list *requestList) {
			list.Requests = slices.DeleteFunc(list.Requests, hasID(r.ID))
		})
	}}
}

// Exit returns the status of the run that has ended. It is 0 only after a success.
func (r *Requester) Exit() int { return runs.ExitStatus(r.Request.Result, r.Request.Exit) }
