package wiring

import (
	"os"

	"leaderexec/internal/config"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// A builder holds a job while its features are being added.
type builder struct {
	process Process
	spec    jobSpec
	// config is spec.Config.
	config   *config.Job
	election ElectionSetup

	// The features fill these in.
	plan     supervisor.Plan
	loop     loop
	listener *Listener
}

// buildJob builds the plan and the loop that the job's flags ask for. The list of features is in
// features.go.
func (p Process) buildJob(spec jobSpec) (*Job, error) {
	store, storeFeature := p.Backend.ForCandidate(spec.Config.Timing, spec.log)
	b := &builder{process: p, spec: spec, config: spec.Config}
	b.election = NewElection(ElectionInputs{
		Job:           spec.Config,
		Identity:      spec.identity,
		GivenIdentity: p.Config.Identity,
		Started:       spec.Started,
		StoreFeature:  storeFeature,
		PutsBack:      p.Backend.RollsBack,
		Log:           spec.log,
	})
	b.plan = b.basicPlan(store)
	b.loop = b.basicLoop()
	for _, addFeature := range jobFeatures {
		if err := addFeature(b); err != nil {
			return nil, err
		}
	}
	b.loop.supervisor = supervisor.New(b.plan, spec.Signals, spec.log)
	if spec.ownsProcessGroup {
		b.loop.background = append(b.loop.background, b.loop.supervisor.ListenToGroup)
	}
	return &Job{Log: spec.log, Scheduled: b.loop.schedule, loop: &b.loop}, nil
}

// basicPlan returns the settings that every job has.
func (b *builder) basicPlan(store lease.Store) supervisor.Plan {
	c := b.config
	backend := b.process.Backend

	candidate := b.election.Config
	candidate.About = About(c.Message)

	env := supervisor.WithVariables(b.process.Config.InheritedEnv(), "LEADER_NAMESPACE="+backend.Namespace)
	return supervisor.Plan{
		Election: supervisor.Election{Config: candidate, Store: store, StoreFlags: backend.Flags(), Recorders: Recorders},
		Job: supervisor.Job{
			Program:   b.spec.program,
			Env:       supervisor.WithVariables(env, b.spec.env...),
			Variables: []supervisor.VariableSource{b.spec.Nest.Variable},
		},
		Stopping: supervisor.StopPolicy{
			Signal:     c.StopSignal,
			Grace:      c.Grace,
			YieldGrace: c.YieldGrace,
			Delay:      c.StopDelay,
			KillAfter:  c.KillAfter,
		},
		Leftovers: supervisor.LeftoverPolicy{
			Linger:    c.Linger,
			Detach:    c.Detach,
			CanDetach: c.DetachObstacle() == "" && os.Getpid() != 1,
		},
	}
}

func (b *builder) basicLoop() loop {
	l := loop{logStart: b.logStart}
	if b.spec.startsProcess && b.process.Backend.NeedsLogin() {
		l.logIn = b.process.Backend.LogIn
	}
	return l
}

// These methods append to the plan's lists.

func (b *builder) before(step supervisor.BeforeStep) {
	b.plan.Features.Before = append(b.plan.Features.Before, step)
}

func (b *builder) during(watcher supervisor.Watcher) {
	b.plan.Features.During = append(b.plan.Features.During, watcher)
}

func (b *builder) whileWarming(watcher supervisor.Watcher) {
	b.plan.Features.Warming = append(b.plan.Features.Warming, watcher)
}

func (b *builder) after(step supervisor.AfterStep) {
	b.plan.Features.After = append(b.plan.Features.After, step)
}

func (b *builder) observe(observer supervisor.Observer) {
	b.plan.Features.Observers = append(b.plan.Features.Observers, observer)
}

func (b *builder) variables(source supervisor.VariableSource) {
	b.plan.Job.Variables = append(b.plan.Job.Variables, source)
}
