package wiring

import (
	"context"

	"github.com/rs/zerolog"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/health"
	"leaderexec/supervisor/feature/policy"
	"leaderexec/supervisor/feature/release"
	"leaderexec/supervisor/feature/scheduler"
)

// A Job is ready to run.
type Job struct {
	Log zerolog.Logger
	// Scheduled is the job's handle in the scheduler. It is nil for a job without a schedule.
	Scheduled *scheduler.Job

	loop *loop
}

// Run makes the job's attempts, and returns the result of the last one.
// Call it once, within guard.Supervise.
func (j *Job) Run() supervisor.Result {
	return j.loop.supervisor.Run(j.loop.run, j.loop.background...)
}

// A loop is everything that happens before, between and after a job's attempts.
type loop struct {
	supervisor *supervisor.Supervisor
	// background tasks run for as long as the loop does.
	background []func(context.Context)
	logStart   func()
	// finisher retries the release of a Lease if an attempt could not complete it.
	finisher *release.Finisher
	// health keeps the state of the checks from one attempt to the next.
	health *health.Condition

	// Each of these is nil if the job's flags do not ask for it.
	logIn      func(context.Context) error
	checkNames func(policy.Editor) error
	schedule   *scheduler.Job
	hold       *policy.Hold
	rejoin     *policy.Rejoin
}

// run is the whole life of a job.
func (l *loop) run() supervisor.Result {
	l.logStart()
	if err := l.prepare(); err != nil {
		return supervisor.ResultOf(err)
	}
	if l.schedule != nil {
		// The scheduler calls l.Attempt for each tick. A schedule excludes --hold and --rejoin.
		result := l.schedule.Run(l.supervisor, l)
		return l.finisher.BeforeExit(l.supervisor, result)
	}

	var extra []election.Feature
	for {
		result := l.Attempt(extra...)
		if !result.IsFinal() && runs.IsRetried(result.Acquired, result.Outcome()) {
			extra = nil
			continue // The next attempt waits until the retry is due.
		}

		if l.hold != nil {
			// Without a COMMAND, an attempt gives up if this identity already has a hold, and the hold
			// is extended instead. If it has ended meanwhile, another attempt makes a new one.
			var holdVanished bool
			result, holdVanished = l.hold.ExtendExisting(l.supervisor, result)
			if holdVanished {
				continue
			}
		}
		if l.rejoin == nil {
			// The release comes first, since it is the write that makes the hold.
			result = l.finisher.BeforeExit(l.supervisor, result)
			return l.verifyHold(result)
		}

		// The next attempt must not wait for a failed release, which is retried in the background.
		result = l.verifyHold(result)
		othersFirst, again := l.rejoin.Next(result, lease.ReadClocks())
		if !again {
			return l.finisher.BeforeExit(l.supervisor, result)
		}
		extra = []election.Feature{othersFirst}
	}
}

// prepare does what is needed once, before the first attempt.
func (l *loop) prepare() error {
	if l.logIn != nil {
		if err := l.supervisor.Interruptible(l.logIn); err != nil {
			return err
		}
	}
	if err := l.finisher.AfterRestart(l.supervisor); err != nil {
		return err
	}
	if l.checkNames != nil {
		return l.checkNames(l.supervisor)
	}
	return nil
}

// Attempt makes one attempt, with the steps that belong to every attempt, scheduled or not.
func (l *loop) Attempt(extra ...election.Feature) supervisor.Result {
	features := l.health.BeginAttempt(l.supervisor)
	features = append(features, extra...)
	result := l.supervisor.Attempt(features...)
	return l.finisher.AfterAttempt(l.supervisor, result)
}

func (l *loop) verifyHold(result supervisor.Result) supervisor.Result {
	if l.hold == nil {
		return result
	}
	return l.hold.Verify(result)
}
