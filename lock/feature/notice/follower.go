package notice

import (
	"slices"
	"strconv"
	"time"

	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/wait"
	"leaderexec/lock/lease"
)

// retryOverdueAfter allows for clocks that differ, before a retry counts as one that nobody makes.
const retryOverdueAfter = time.Minute

// A Follower finds the runs that one candidate may have to report. Only one goroutine may use it.
type Follower struct {
	// ID is unique to this Follower.
	ID string
	// NextStart returns when the tick after the given one starts. It is nil for a candidate with a key.
	NextStart func(tick time.Time) time.Time

	// claims has those that may be in progress, and count numbers all of them.
	claims []*Claim
	count  int
	// lastOwn is this candidate's last try, and isRunning is set until that has ended.
	lastOwn   runs.Run
	isRunning bool
}

// A prospect says what may still happen to a run that is unreported.
type prospect uint8

const (
	// expected: a retry is not due yet, or a waiter cannot start yet.
	expected prospect = iota
	// possible: any candidate could start it now, so it is reported unless one does so soon.
	possible
	// none: it is reported immediately.
	none
)

// Started takes the run of a term that this candidate has begun.
func (f *Follower) Started(run runs.Run) {
	f.lastOwn = run
	f.isRunning = true
}

// Ended takes that term's outcome, and returns the ended run. Unless that [runs.Run.IsFinal], it may also
// return a Claim for it.
func (f *Follower) Ended(outcome lease.Outcome, wall time.Time) (runs.Run, *Claim) {
	f.isRunning = false
	run := f.lastOwn.After(outcome, wall)
	neverBegan := outcome.Result == lease.NotRun && !outcome.Faulty
	if run.IsFinal() || run.AwaitsRetry() || neverBegan {
		return run, nil
	}
	claim := f.newClaim(run)
	claim.outcome = outcome
	return run, claim
}

// AfterRetryTime returns a Claim for a run that Ended has returned, and that awaits a retry. Begin it at the
// run's RetryTime. It is won if nobody makes that retry, for example because the job has left its crontab.
func (f *Follower) AfterRetryTime(run runs.Run) *Claim {
	f.count++
	return &Claim{Run: run, IsOwn: true, isForRetry: true, follower: f, id: f.ID + "." + strconv.Itoa(f.count)}
}

// Saw takes a state of the Lease, and returns a Claim for each run that needs a new one.
func (f *Follower) Saw(r lease.Record, wall time.Time) (added []*Claim) {
	f.claims = slices.DeleteFunc(f.claims, func(c *Claim) bool { return c.isOver.Load() })
	for _, run := range f.runsOf(r) {
		// The runner's Claim waits for Ended, because only then is the output complete.
		isStillEnding := f.isRunning && isSameTry(run, f.lastOwn)
		hasClaim := slices.ContainsFunc(f.claims, func(c *Claim) bool { return isSameTry(run, c.Run) })
		if run.IsUnreported() && !isStillEnding && !hasClaim && f.prospectOf(run, r, wall) != expected {
			added = append(added, f.newClaim(run))
		}
	}
	return added
}

func (f *Follower) newClaim(run runs.Run) *Claim {
	f.count++
	claim := &Claim{Run: run, IsOwn: isSameTry(run, f.lastOwn), follower: f, id: f.ID + "." + strconv.Itoa(f.count)}
	f.claims = append(f.claims, claim)
	return claim
}

func isSameTry(a, b runs.Run) bool {
	return a.Key == b.Key && a.Tries == b.Tries && a.Notice.ID == b.Notice.ID
}

// The remaining methods read only the exported fields, so a Claim may call them from its own goroutine.

func (f *Follower) runsOf(r lease.Record) []runs.Run {
	if f.NextStart == nil {
		return runs.Keys(r)
	}
	return runs.Periods(r)
}

func (f *Follower) prospectOf(run runs.Run, r lease.Record, wall time.Time) prospect {
	switch {
	case run.IsFinal() || f.hasNewerTick(run, wall):
		return none
	case run.AwaitsRetry() && wall.Before(run.RetryTime().Add(retryOverdueAfter)):
		return expected
	case hasBlockedWaiter(r, wall):
		return expected
	default:
		return possible
	}
}

func (f *Follower) hasNewerTick(run runs.Run, wall time.Time) bool {
	tick, valid := run.Tick()
	return f.NextStart != nil && valid && !wall.Before(f.NextStart(tick))
}

// hasBlockedWaiter reports whether some candidate waits for a holder, a pause or the end of a failover.
func hasBlockedWaiter(r lease.Record, wall time.Time) bool {
	if _, isWaiting := wait.FailoverWaitEnd(r, wall); isWaiting {
		return true
	}
	isBlocked := r.Spec.Holder != "" || pause.Of(r).InForce(wall)
	return isBlocked && len(queue.Of(r.Annotations)) > 0
}
