// Package wiring turns a Config into the features that it asks for. It is the only package that knows them all.
package wiring

import (
	"cmp"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/config"
	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/history"
	"leaderexec/lock/feature/hold"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/peering"
	"leaderexec/lock/feature/priority"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/feature/rollout"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/feature/trigger"
	"leaderexec/lock/feature/wait"
	"leaderexec/lock/feature/yield"
	"leaderexec/supervisor"
)

// Recorders keep their notes right whatever the flags say, since other candidates' flags may differ.
var Recorders = lock.Features{
	runs.Recorder{}, trigger.Recorder{}, priority.Recorder{}, rollout.Recorder{}, history.Recorder{}, hold.Recorder{}, queue.Recorder{}, peering.Recorder{},
}

// An Election is one process's, with those of its features that the supervisor talks to. All but Yields may be nil.
type Election struct {
	election.Config
	Yields   *yield.Watch
	Queue    *queue.Queue
	Revision *rollout.Revision
	// Deadline is the Revision's, or that of a priority.
	Deadline  *rollout.ReadyDeadline
	Scheduler *schedule.Scheduler
	Taker     *trigger.Taker
	Standby   *peering.Standby
}

// NewElection lists the features in order. The first to give up decides the error, so --once
// comes before --wait. One that keeps a candidate out of the queue must come before that.
func NewElection(c *config.Config, identity string, started time.Time, log zerolog.Logger) Election {
	e := Election{Yields: new(yield.Watch)}
	features := lock.Features{history.TypedNames{Typed: c.TypedNames()}}
	add := func(feature election.Feature) { features = append(features, feature) }
	runner := runs.Runner{Identity: identity, Started: started, Rerun: c.Rerun}
	if c.UsesPeriods() {
		runner.Rerun, runner.Job = cmp.Or(c.Rerun, runs.RerunInterrupted), JobOf(c)
	}
	if c.Scheduled {
		options := schedule.Options{
			Schedule: c.Schedule, Runner: runner, CatchUp: c.CatchUp, Delay: c.Delay(),
			Warn: func(text string) { log.Warn().Msg(text) }, Complain: func(text string) { log.Error().Msg(text) },
		}
		if c.Cron != nil {
			options.Crontab = c.Cron.Crontab
		}
		e.Scheduler = schedule.New(options)
		e.Taker = &trigger.Taker{Ticks: e.Scheduler}
		add(e.Taker)
	}
	if c.Hold > 0 && len(c.Words) == 0 {
		add(hold.ExtendOnly{})
	}
	if c.Resume {
		add(hold.Resume{})
	}
	if c.Once != "" {
		add(runs.Once(c.Once, runner))
	}
	if c.OncePer {
		// An error, because a run may be lost and crontabs have -q.
		add(schedule.Agree(c.PossibleSchedules(), started, func(text string) { log.Error().Msg(text) }))
		periods, _ := c.ScheduleAt(started)
		add(runs.OncePerPeriod(periods, runner))
	}
	if c.Sequence != nil && (len(c.Words) > 0 || !c.Resume) { // A pipeline that has been superseded can still end its hold.
		add(queue.Sequence{Number: *c.Sequence})
	}
	if c.Wait != nil {
		add(wait.Limit{After: *c.Wait})
	}
	if c.Hold > 0 {
		add(hold.After{Length: c.Hold})
	}
	if !c.Priority.IsZero() && c.Resume {
		add(priority.Claim{Priority: c.Priority, PreemptAfter: supervisor.Forever})
	} else if !c.Priority.IsZero() {
		add(priority.Claim{Priority: c.Priority, PreemptAfter: c.PreemptAfter})
	}
	if !c.Priority.IsZero() && c.HasReadyCheck() { // A health check has a time limit of its own.
		deadline := &rollout.PriorityDeadline{Priority: c.Priority, Options: c.ReadyOptions()}
		e.Deadline = &deadline.ReadyDeadline
		add(deadline)
	}
	if c.Revision != "" {
		e.Revision = rollout.New(c.Revision, c.PodTemplate, c.ReadyOptions())
		e.Deadline = &e.Revision.ReadyDeadline
		add(e.Revision)
	}
	var order election.Queue
	switch {
	case c.Resume: // It waits only for its own steps.
	case len(c.Leases) > 1:
		order = queue.NewSet(c.Elector().Names()[0], queue.Options{Identity: identity, Message: c.Message})
	default:
		e.Queue = newQueue(c, identity, started)
		order = e.Queue
	}
	if c.Timing.RideOut > 0 {
		complaint := zerolog.ErrorLevel
		if c.Wait != nil || c.Once != "" || c.OncePer {
			complaint = zerolog.WarnLevel // It waits for its turn, not for a failure, and cron should send no mail.
		}
		e.Standby = &peering.Standby{FirstLease: c.Elector().Names()[0], Inform: func(text string) { log.Info().Msg(text) }, Complain: func(text string) { log.WithLevel(complaint).Msg(text) }}
		add(e.Standby)
	}
	e.Config = election.Config{Identity: identity, Elector: c.Elector(), Timing: c.Timing, Queue: order, Pauses: new(pause.Reader), Features: append(features, Recorders, e.Yields)}
	return e
}

// Period is a scheduler's present tick, or the time of the request that it runs.
func (e Election) Period() time.Time {
	if request, taken := e.Taker.Taken(); taken {
		return request.Time()
	}
	return e.Scheduler.Tick()
}

func newQueue(c *config.Config, identity string, started time.Time) *queue.Queue {
	options := queue.Options{Identity: identity, Message: c.Message, Revision: c.Revision, Priority: c.Priority, Slots: c.Slots > 0, WaitLimit: c.Wait, Supersede: c.Supersede}
	if c.Sequence != nil {
		options.BySequence, options.Sequence = true, *c.Sequence
	}
	if !c.Scheduled { // Each tick arrives anew.
		options.Started = started
	}
	return queue.New(options)
}
