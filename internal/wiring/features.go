package wiring

import (
	"os"
	"strings"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/internal/config"
	"leaderexec/internal/logging"
	"leaderexec/internal/waitline"
	"leaderexec/lock/feature/peering"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/policy"
	"leaderexec/supervisor/feature/release"
	"leaderexec/supervisor/feature/scheduler"
)

// jobFeatures lists the functions that add features to a job. Each does nothing unless its flags are
// given. To add a feature, write such a function and list it here.
//
// The order is that of the plan's Before and After steps, and decides which error is reported first.
var jobFeatures = []func(*builder) error{
	addStandIns,
	addReleaseFinisher,
	addYield,
	addQueuePlace,
	addSchedule,
	addOncePer,
	addSlots,
	addRideOut,
	addMaxRun,
	addHold,
	addRejoin,
	addRunRecords,
	addWarm,
	addWaitLine, // It erases its line before --on-started can write to the terminal.
	addChecks,
	addHooks,
	addStreams,
	addReports,
	addListener,
	addClusterObservers,
}

func addReleaseFinisher(b *builder) error {
	backend := b.process.Backend
	finisher := release.New(release.Options{
		Leases:      b.plan.Election.Leases(),
		Timing:      b.config.Timing,
		RecordsRuns: b.config.RecordsRuns(),
		Scheduled:   b.config.Scheduled,
		IsPID1:      os.Getpid() == 1,
		Location:    backend.Server + " " + backend.Namespace,
		Now:         clock.Now,
		Log:         b.spec.log,
	})
	b.plan.Features.PrepareGuard = append(b.plan.Features.PrepareGuard, finisher.PrepareGuard)
	b.observe(finisher.Observer())
	b.loop.finisher = finisher
	return nil
}

func addYield(b *builder) error {
	b.during(policy.Yield(b.election.Yields))
	return nil
}

func addQueuePlace(b *builder) error {
	if queue := b.election.Queue; queue != nil {
		b.plan.Features.QueuePlace = queue.DescribePlace
	}
	return nil
}

func addSchedule(b *builder) error {
	if !b.config.Scheduled {
		return nil
	}
	b.variables(scheduler.PeriodVariables(b.config.Schedule, b.election.Period))
	b.loop.schedule = b.spec.scheduler.NewJob(b.config.Leases[0], b.election.Ticks, b.election.Taker)
	return nil
}

func addOncePer(b *builder) error {
	if !b.config.OncePer {
		return nil
	}
	started := b.spec.Started
	periods, _ := b.config.ScheduleAt(started)
	b.variables(scheduler.PeriodVariables(periods, func() time.Time { return periods.Period(started) }))
	return nil
}

// addSlots tells a job with --slots which slot it has, and keeps any other job from naming a slot.
func addSlots(b *builder) error {
	if b.config.Slots > 0 {
		b.variables(supervisor.SlotVariable)
		return nil
	}
	leases := b.plan.Election.Leases()
	timeout := WaitLimit(b.config)
	b.loop.checkNames = func(editor policy.Editor) error { return policy.RefuseSlotNames(editor, leases, timeout) }
	return nil
}

// WaitLimit returns --wait, or supervisor.Forever if that is absent.
func WaitLimit(c *config.Job) time.Duration {
	if c.Wait == nil {
		return supervisor.Forever
	}
	return *c.Wait
}

func addRideOut(b *builder) error {
	if b.config.Timing.RideOut > 0 {
		b.plan.Election.Peers = peering.NewClient()
	}
	return nil
}

func addMaxRun(b *builder) error {
	if b.config.MaxRun > 0 {
		b.during(policy.MaxRun(b.config.MaxRun))
	}
	return nil
}

func addHold(b *builder) error {
	hasCommand := len(b.config.Words) > 0
	if !hasCommand { // That is only allowed with --hold or --resume.
		b.before(policy.NoJob)
	}
	if b.config.Hold > 0 {
		b.loop.hold = &policy.Hold{
			Lease:      b.plan.Election.Leases()[0],
			Identity:   b.spec.identity,
			Length:     b.config.Hold,
			Message:    b.config.Message,
			HasCommand: hasCommand,
			Log:        b.spec.log,
		}
	}
	return nil
}

func addRejoin(b *builder) error {
	if b.config.Rejoin {
		b.loop.rejoin = &policy.Rejoin{MinBackoff: b.config.Timing.Lease, Log: b.spec.log}
	}
	return nil
}

func addRunRecords(b *builder) error {
	if b.config.RecordsRuns() {
		b.after(policy.FailIfInterrupted)
	}
	return nil
}

func addWarm(b *builder) error {
	if !b.config.Warm {
		return nil
	}
	hasSlots := b.config.Slots > 0
	variables := []string{b.spec.Nest.WarmVariable(b.plan.Election.Leases())}
	if !hasSlots { // With slots, the Lease is not known before the term.
		variables = append(variables, "LEADER_LEASE="+strings.Join(b.config.Leases, ","))
	}
	b.plan.Job.Warm = &supervisor.Warm{Variables: variables, Slots: hasSlots}
	return nil
}

func addWaitLine(b *builder) error {
	// A scheduled job logs what it waits for, and a warm job writes to the terminal itself.
	if b.config.Scheduled || b.config.Warm {
		return nil
	}
	if b.process.Config.LogFormat != logging.Text || !waitline.Wanted(b.process.Log) {
		return nil
	}
	line := waitline.New(b.process.Log)
	b.observe(line.Observer())
	b.before(line.Erase)
	return nil
}
