package notice

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/history"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

const (
	// takeoverTime is how long other candidates have to start a run, once nothing keeps them from it.
	takeoverTime = 5 * time.Second
	// runnersHeadStart lets the last runner report, because only it has the output.
	runnersHeadStart = time.Second
)

// A Claim follows one try that has not succeeded, until it is clear whether this candidate reports it.
// Pass its Step to an editor.
type Claim struct {
	// Run is the try. It and IsOwn never change.
	Run runs.Run
	// IsOwn is set if this candidate made the try.
	IsOwn bool
	// Won is set, once the edit has finished, if this candidate must report the run.
	Won bool

	follower *Follower
	id       string
	// outcome is set only for a try that this candidate has just ended.
	outcome lease.Outcome
	// isForRetry is set by [Follower.AfterRetryTime].
	isForRetry bool
	// idleSince is when the try was first seen to be over, or 0.
	idleSince clock.Instant
	isOver    atomic.Bool
}

// Close lets the Follower make another Claim for the same try. Call it when the edit has ended.
func (c *Claim) Close() { c.isOver.Store(true) }

// Step is an [edit.Edit].
func (c *Claim) Step(v election.View) edit.Step {
	if c.idleSince == 0 {
		c.idleSince = v.Now.Mono
	}
	listed := c.follower.runsOf(v.Record)
	i := slices.IndexFunc(listed, func(run runs.Run) bool { return run.Key == c.Run.Key })
	if i < 0 || !v.Record.Exists() {
		return c.stepWithoutRun(v)
	}
	run := listed[i]
	// A try whose job never started is taken off the count.
	wasUndone := c.neverStarted() && run.Notice.ID == c.Run.Notice.ID && run.Tries == c.Run.Tries-1
	switch {
	case run.Notice.ClaimedBy == c.id:
		return c.finish(true)
	case !isSameTry(run, c.Run) && !wasUndone:
		return c.finish(false)
	case run.Result == lease.Started:
		c.idleSince = 0 // The release that records the outcome is still being tried.
		return edit.Step{}
	case !run.IsUnreported():
		return c.finish(false)
	}

	wall := v.Now.Wall
	prospect := c.follower.prospectOf(run, v.Record, wall)
	if c.isForRetry && prospect == expected && !hasBlockedWaiter(v.Record, wall) {
		prospect = possible // This host's own clock has set the time, so it needs no allowance.
	}
	if prospect == expected {
		return c.finish(false) // The Follower sees the next change.
	}
	if !c.hasWaited(v, prospect) {
		return edit.Step{}
	}
	return edit.Step{Amend: runs.ClaimNotice(run, c.id)}
}

func (c *Claim) neverStarted() bool { return c.Run.Result == lease.NotRun }

// stepWithoutRun is for a run that the Lease does not list: its job never started, or newer runs have
// replaced it. There is nothing to write, so only the runner reports it.
func (c *Claim) stepWithoutRun(v election.View) edit.Step {
	switch {
	case !c.IsOwn || c.isForRetry:
		return c.finish(false)
	case !c.neverStarted() || c.follower.hasNewerTick(c.Run, v.Now.Wall):
		return c.finish(true)
	case c.anotherHasFailedSince(v):
		return c.finish(false)
	case c.hasWaited(v, possible):
		return c.finish(true)
	default:
		return edit.Step{}
	}
}

// anotherHasFailedSince reports whether the last term was another candidate's, and ended just like this
// one's. Of the candidates that cannot start a job, only the last reports that.
func (c *Claim) anotherHasFailedSince(v election.View) bool {
	terms := history.Of(v.Record)
	if len(terms) == 0 || !v.Term.Closed {
		return false
	}
	last := terms[0]
	return !strings.HasPrefix(last.Holder, c.Run.By) && last.Reason == c.outcome.Reason && last.Exit == c.outcome.Exit
}

// hasWaited reports whether the others have had their time to start the run, or to report it.
func (c *Claim) hasWaited(v election.View, prospect prospect) bool {
	var length time.Duration
	if prospect == possible {
		length = max(takeoverTime, 2*v.Timing.Retry) // A waiter without a watch polls once a retry period.
	}
	if !c.IsOwn {
		length += runnersHeadStart
	}
	return v.Now.Mono.Sub(c.idleSince) >= length
}

func (c *Claim) finish(won bool) edit.Step {
	c.Won = won
	return edit.Finish(nil)
}
