package cli

import (
	"cmp"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/history"
	"leaderexec/lock/hold"
	"leaderexec/lock/priority"
	"leaderexec/lock/queue"
	"leaderexec/lock/rollout"
	"leaderexec/lock/runs"
	"leaderexec/lock/schedule"
	"leaderexec/lock/wait"
	"leaderexec/lock/yield"
	"leaderexec/supervisor"
)

// Recorders keep their notes right whatever the flags say, since other candidates' flags may differ.
var Recorders = lock.Features{runs.Recorder{}, priority.Recorder{}, rollout.Recorder{}, history.Recorder{}, hold.Recorder{}, queue.Recorder{}}

// An Election is one process's, with those of its features that the supervisor talks to. All but Yields may be nil.
type Election struct {
	election.Config
	Yields    *yield.Watch
	Queue     *queue.Queue
	Revision  *rollout.Revision
	Scheduler *schedule.Scheduler
}

// ElectionFor reads the flags of a run, and returns what makes its election for
// a process with the given identity and start. The simulation is wired by it.
func ElectionFor(flags ...string) (func(identity string, started time.Time) Election, error) {
	call, err := parse(runCommand(), nil, append(slices.Clip(flags), "--", "job"), nil)
	if err == nil {
		err = call.NameLeases()
	}
	return func(identity string, started time.Time) Election {
		return call.wireElection(identity, started, zerolog.Nop())
	}, err
}

// wireElection lists the features in order of precedence: a settled key beats a busy Lease.
func (call *invocation) wireElection(identity string, started time.Time, log zerolog.Logger) Election {
	e := Election{Yields: new(yield.Watch)}
	var features lock.Features
	add := func(feature election.Hooks) { features = append(features, feature) }
	runner := runs.Runner{Identity: identity, Started: started, Rerun: call.Rerun}
	if call.UsesPeriods() {
		runner.Rerun, runner.Command = cmp.Or(call.Rerun, runs.RerunInterrupted), call.commandSums()
	}
	if call.has("schedule") {
		e.Scheduler = schedule.New(schedule.Options{Schedule: call.Schedule, Runner: runner, CatchUp: call.CatchUp, Warn: func(text string) { log.Warn().Msg(text) }})
		add(e.Scheduler)
	}
	if call.has("hold") && len(call.Words) == 0 {
		add(hold.ExtendOnly{})
	}
	if call.Resume {
		add(hold.Resume{})
	}
	if call.has("once") {
		add(runs.Once(call.Once, runner))
	}
	if call.has("once-per") {
		// An error, because a run may be lost and crontabs have -q.
		add(schedule.Agree(call.Schedule, started, func(text string) { log.Error().Msg(text) }))
		periods, _ := call.ScheduleAt(started)
		add(runs.OncePerPeriod(periods, runner))
	}
	if call.has("wait") || call.noWait {
		add(wait.Limit{After: call.Wait})
	}
	if call.has("hold") {
		add(hold.After{Length: call.Hold})
	}
	if call.has("priority") {
		add(priority.Claim{Priority: call.Priority, PreemptAfter: map[bool]time.Duration{false: call.PreemptAfter, true: supervisor.Forever}[call.Resume]})
	}
	switch {
	case call.Resume: // It waits only for its own steps.
	case len(call.Leases) > 1:
		add(queue.Last{})
	default:
		e.Queue = queue.New(queue.Options{
			Identity: identity, Message: call.Message, Revision: call.Revision, Priority: call.Priority, Slots: call.Slots > 1,
			Supersede: call.Supersede || call.has("sequence"), BySequence: call.has("sequence"), Sequence: call.Sequence,
			Started: map[bool]time.Time{false: started}[call.has("schedule")],
		})
		if call.has("revision") {
			e.Revision = rollout.New(call.Revision, e.Queue)
			add(e.Revision)
		}
		add(e.Queue)
	}
	e.Config = election.Config{Identity: identity, Elector: call.Elector(), Timing: call.Timing, Hooks: append(features, Recorders, e.Yields)}
	return e
}
