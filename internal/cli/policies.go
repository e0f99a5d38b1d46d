package cli

import (
	"cmp"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/lock"
	"leaderexec/supervisor"
)

// ElectionFor reads the flags of a run, and returns what makes its election for
// a process with the given identity and start. The simulation is wired by it.
func ElectionFor(flags ...string) (func(identity string, started time.Time) lock.Config, error) {
	call, err := parse(runCommand(), nil, append(slices.Clip(flags), "--", "job"), nil)
	if err == nil {
		err = call.nameLeases()
	}
	return func(identity string, started time.Time) lock.Config {
		plan := supervisor.Plan{Log: zerolog.Nop()}
		call.wireElection(&plan, identity, started)
		return plan.Election
	}, err
}

// wireElection lists the policies in order of precedence: a settled key beats a busy Lease.
// It returns the one for --revision, if that is given.
func (call *invocation) wireElection(plan *supervisor.Plan, identity string, started time.Time) *lock.Revision {
	plan.Election = lock.Config{Identity: identity, Elector: call.elector(), Timing: call.timing}
	add := func(policy lock.Policy) { plan.Election.Policies = append(plan.Election.Policies, policy) }
	runner := lock.Runner{Identity: identity, Started: started, Rerun: call.rerun}
	if call.usesPeriods() {
		runner.Rerun, runner.Command = cmp.Or(call.rerun, lock.RerunInterrupted), call.commandSums()
	}
	if call.has("schedule") {
		scheduler := lock.NewScheduler(lock.ScheduleOptions{
			Schedule: call.schedule, Runner: runner, CatchUp: call.catchUp,
			Warn: func(text string) { plan.Log.Warn().Msg(text) },
		})
		// All but one of its candidates wait only to see the run end, which is worth no place in the queue.
		plan.Election.Policies = []lock.Policy{scheduler, lock.Deference()}
		plan.Variables = append(plan.Variables, supervisor.PeriodVariable(call.schedule, scheduler.Tick))
		return nil
	}
	if call.resume {
		add(lock.Resume(identity, call.priority))
	}
	if call.has("once") {
		add(lock.Once(call.once, runner))
	}
	if call.has("once-per") {
		// An error, because a run may be lost and crontabs have -q.
		add(lock.Agree(call.schedule, started, func(text string) { plan.Log.Error().Msg(text) }))
		schedule, _ := call.scheduleAt(started)
		add(lock.OncePerPeriod(schedule, runner))
		plan.Variables = append(plan.Variables, supervisor.PeriodVariable(schedule, func() time.Time { return schedule.Period(started) }))
	}
	if call.has("wait") || call.noWait {
		add(lock.Wait(call.wait))
	}
	if call.has("hold") {
		add(lock.Hold(call.hold))
	}
	if call.resume {
		// It waits only for its own steps, and so has no need to ask or to queue.
		return nil
	}
	if call.has("priority") && call.preemptAfter != supervisor.Forever {
		add(lock.Preempt(call.priority, call.preemptAfter))
	}
	if len(call.leases) > 1 {
		add(lock.Deference())
		return nil
	}
	queue := lock.NewQueue(lock.QueueOptions{
		Identity: identity, Message: call.message, Revision: call.revision, Priority: call.priority, Supersede: call.supersede, Slots: call.slots > 1,
	})
	if plan.Place = queue.Place; !call.has("revision") {
		add(queue)
		return nil
	}
	revision := lock.NewRevision(call.revision, queue)
	add(revision)
	plan.Unready = revision.Unready
	return revision
}
