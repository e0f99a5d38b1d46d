package wiring

import (
	"cmp"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/config"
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
	"leaderexec/lock/feature/service"
	"leaderexec/lock/feature/trigger"
	"leaderexec/lock/feature/wait"
	"leaderexec/lock/feature/yield"
	"leaderexec/supervisor"
)

// Recorders are the features that every candidate and every edit has, whatever its flags. A dead
// holder's term is closed by whoever comes next, which may have other flags.
var Recorders = election.Features{
	runs.Recorder{},
	trigger.Recorder{},
	priority.Recorder{},
	rollout.Recorder{},
	history.Recorder{},
	hold.Recorder{},
	queue.Recorder{},
	peering.Recorder{},
}

// ElectionInputs is what is needed to build one job's [ElectionSetup].
type ElectionInputs struct {
	Job      *config.Job
	Identity string
	// GivenIdentity is --identity, or "" if the Identity was generated.
	GivenIdentity string
	// Started is when the job began to wait.
	Started time.Time
	// StoreFeature is what the kind of store needs. It may be nil.
	StoreFeature election.Feature
	// PutsBack is set for a store that can go back in time; see [election.Config].
	PutsBack bool
	Log      zerolog.Logger
}

// An ElectionSetup is a job's election settings, and those of its features that the supervisor uses.
// Each except Yields is nil unless the flags ask for it.
type ElectionSetup struct {
	election.Config
	Yields   *yield.Watch
	Queue    *queue.Queue
	Revision *rollout.Revision
	// Deadline enforces --ready-timeout, for a trial or for a holder with a priority.
	Deadline  *rollout.ReadyDeadline
	Readiness *service.Readiness
	Ticks     *schedule.Ticks
	Taker     *trigger.Taker
	Standby   *peering.Standby
}

// NewElection builds the list of features. To add one, write a method like those below, which does
// nothing unless its flags are given, and call it here.
//
// The features do not see each other's advice. Their order decides only which error is reported if
// several give up together. For example, "the key has already run" must win over --no-wait's "busy".
func NewElection(candidate ElectionInputs) ElectionSetup {
	b := electionBuilder{ElectionInputs: candidate}
	b.add(history.TypedNames{Typed: b.Job.TypedNames()})
	b.addSchedule()
	b.addHold()
	b.addOnce()
	b.addOncePer()
	b.addSequence()
	b.addWaitLimit()
	b.addPriority()
	b.addRevision()
	b.addService()
	b.addRideOut()
	b.addYield()
	if b.StoreFeature != nil {
		b.add(b.StoreFeature)
	}
	// The Recorders come last, because they read what the features above add to the same write.
	b.add(Recorders...)

	order := b.newQueue()
	b.built.Config = election.Config{
		Identity:    b.Identity,
		Requirement: b.Job.Requirement(),
		Timing:      b.Job.Timing,
		PutsBack:    b.PutsBack,
		Features:    b.features,
		Queue:       order,
		Pauses:      new(pause.Reader),
	}
	return b.built
}

// Period returns a scheduled job's current tick, or the time of the trigger that it is running.
func (e ElectionSetup) Period() time.Time {
	if request, isTriggered := e.Taker.CurrentRequest(); isTriggered {
		return request.Time()
	}
	return e.Ticks.Tick()
}

type electionBuilder struct {
	ElectionInputs
	features election.Features
	built    ElectionSetup
}

func (b *electionBuilder) add(features ...election.Feature) {
	b.features = append(b.features, features...)
}

// logAt returns a function for a feature to log with, since features do not import the logger.
func (b *electionBuilder) logAt(level zerolog.Level) func(string) {
	log := b.Log
	return func(text string) { log.WithLevel(level).Msg(text) }
}

func (b *electionBuilder) addSchedule() {
	if !b.Job.Scheduled {
		return
	}
	options := schedule.Options{
		Schedule: b.Job.Schedule,
		Runner:   b.periodRunner(),
		CatchUp:  b.Job.CatchUp,
		Delay:    b.Job.Delay(),
		LogError: b.logAt(zerolog.ErrorLevel),
	}
	if b.Job.Cron != nil {
		options.Crontab = b.Job.Cron.Crontab
	}
	b.built.Ticks = schedule.New(options)
	b.built.Taker = &trigger.Taker{Ticks: b.built.Ticks}
	b.add(b.built.Taker)
}

func (b *electionBuilder) keyRunner() runs.Runner {
	return runs.Runner{
		Identity:    b.Identity,
		Started:     b.Started,
		Rerun:       b.Job.Rerun,
		RetryPolicy: b.Job.RetryPolicy(),
		Reports:     b.Job.Reports(),
		Warn:        b.logAt(zerolog.WarnLevel),
	}
}

func (b *electionBuilder) periodRunner() runs.Runner {
	runner := b.keyRunner()
	runner.Rerun = cmp.Or(b.Job.Rerun, runs.RerunInterrupted)
	runner.Job = JobOf(b.Job, b.GivenIdentity)
	return runner
}

func (b *electionBuilder) hasCommand() bool { return len(b.Job.Words) > 0 }

func (b *electionBuilder) addHold() {
	if b.Job.Hold > 0 {
		b.add(hold.After{Length: b.Job.Hold})
	}
	if b.Job.Hold > 0 && !b.hasCommand() {
		b.add(hold.ExtendOnly{})
	}
	if b.Job.Resume {
		b.add(hold.Resume{})
	}
}

func (b *electionBuilder) addOnce() {
	if b.Job.Once != "" {
		b.add(runs.Once(b.Job.Once, b.keyRunner()))
	}
}

func (b *electionBuilder) addOncePer() {
	if !b.Job.OncePer {
		return
	}
	// Another schedule on the Lease is an error, because a run may be lost and crontabs use -q.
	b.add(schedule.OncePerCheck(b.Job.PossibleSchedules(), b.Started, b.logAt(zerolog.ErrorLevel)))
	periods, _ := b.Job.ScheduleAt(b.Started)
	b.add(runs.OncePerPeriod(periods, b.periodRunner()))
}

func (b *electionBuilder) addSequence() {
	// A pipeline that has been superseded must still be able to end its hold.
	onlyEndsHold := b.Job.Resume && !b.hasCommand()
	if b.Job.Sequence != nil && !onlyEndsHold {
		b.add(queue.Sequence{Number: *b.Job.Sequence})
	}
}

func (b *electionBuilder) addWaitLimit() {
	if b.Job.Wait != nil {
		b.add(wait.Limit{After: *b.Job.Wait})
	}
}

func (b *electionBuilder) addPriority() {
	if b.Job.Priority.IsZero() {
		return
	}
	preemptor := priority.Preemptor{Priority: b.Job.Priority, PreemptAfter: b.Job.PreemptAfter}
	if b.Job.Resume {
		preemptor.PreemptAfter = supervisor.Forever // It waits only for its own pipeline's steps.
	}
	b.add(preemptor)
	if b.Job.HasReadyCheck() { // A health check has a time limit of its own.
		deadline := &rollout.PriorityDeadline{Priority: b.Job.Priority, Options: b.Job.ReadyOptions()}
		b.built.Deadline = &deadline.ReadyDeadline
		b.add(deadline)
	}
}

func (b *electionBuilder) addRevision() {
	if b.Job.Revision == "" {
		return
	}
	revision := rollout.New(b.Job.Revision, b.Job.PodTemplate, b.Job.ReadyOptions())
	b.built.Revision = revision
	b.built.Deadline = &revision.ReadyDeadline
	b.add(revision)
}

func (b *electionBuilder) addService() {
	if b.Job.Rejoin && !b.Job.RecordsRuns() {
		b.add(service.Marker{})
	}
	if b.Job.HasReadyCheck() {
		options, deadline := b.Job.ReadyOptions(), b.built.Deadline
		b.built.Readiness = &service.Readiness{Timeout: func() time.Duration { return options.TimeoutFor(deadline) }}
		b.add(b.built.Readiness)
	}
}

func (b *electionBuilder) addRideOut() {
	if b.Job.Timing.RideOut == 0 {
		return
	}
	notAPeer := zerolog.ErrorLevel
	if b.Job.Wait != nil || b.Job.Once != "" || b.Job.OncePer {
		// This candidate waits for its turn and not for a failure, and cron should send no mail.
		notAPeer = zerolog.WarnLevel
	}
	b.built.Standby = &peering.Standby{
		FirstLease:       b.firstLease(),
		SkipsShortRuns:   b.Job.Scheduled,
		ListenIsOptional: b.Job.RideOutIsDefault,
		LogInfo:          b.logAt(zerolog.InfoLevel),
		Warn:             b.logAt(notAPeer),
	}
	b.add(b.built.Standby)
}

func (b *electionBuilder) addYield() {
	b.built.Yields = new(yield.Watch)
	b.add(b.built.Yields)
}

func (b *electionBuilder) firstLease() string { return b.Job.Requirement().Names()[0] }

// newQueue returns nil for --resume, which waits only for its own pipeline's steps.
func (b *electionBuilder) newQueue() election.Queue {
	job := b.Job
	if job.Resume {
		return nil
	}
	options := queue.Options{Identity: b.Identity, Message: job.Message}
	if len(job.Leases) > 1 {
		return queue.NewSet(options)
	}
	options.Revision = job.Revision
	options.Priority = job.Priority
	options.Supersede = job.Supersede
	options.Slots = job.Slots > 0
	options.WaitLimit = job.Wait
	if job.Sequence != nil {
		options.BySequence = true
		options.Sequence = *job.Sequence
	}
	if !job.Scheduled { // A scheduled job arrives anew for each tick.
		options.Started = b.Started
	}
	b.built.Queue = queue.New(options)
	return b.built.Queue
}
