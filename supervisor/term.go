package supervisor

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/clock"
	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/supervisor/guard"
	"leaderexec/supervisor/term"
)

// A Term drives the state machine of package term through one attempt. It passes events from the
// election, the guard and signals to the machine, and performs the actions that the machine returns.
//
// One goroutine, the driver, owns the unexported fields. Features run on other goroutines, and use
// the methods in term_api.go.
type Term struct {
	Log        zerolog.Logger
	Supervisor *Supervisor

	plan    *Plan
	machine *term.Machine

	campaign *lock.Campaign
	// status is the election's as last read. statusChanged closes when there is a newer one.
	status        election.Status
	statusChanged <-chan struct{}

	guardOptions guard.Options
	// guard is nil before it has started, and after it has died.
	guard *guard.Guard

	// env is the environment of the job and its hooks, without LEADER_PID.
	env    []string
	jobPID int
	// beganAt is when the term began.
	beganAt clock.Instant
	// stopAt is the stop deadline, or 0 outside the term. Observers read it through Event.Leads.
	stopAt atomic.Int64
	result Result
	// causes has the cause for each reason that may end the term.
	causes map[lease.Reason]string
	// memoryKillsAtStart is the value of memoryKills before the job started.
	memoryKillsAtStart string

	features  featureState
	logger    termLogger
	publisher termPublisher
}

func newTerm(s *Supervisor, campaign *lock.Campaign, options guard.Options) *Term {
	t := &Term{
		Log:          s.Log,
		causes:       map[lease.Reason]string{},
		Supervisor:   s,
		plan:         &s.plan,
		machine:      term.New(machineConfig(&s.plan)),
		campaign:     campaign,
		guardOptions: options,
		features:     newFeatureState(),
	}
	t.logger = termLogger{term: t, log: s.Log}
	t.publisher = termPublisher{term: t}
	return t
}

func machineConfig(plan *Plan) term.Config {
	return term.Config{
		Before: len(plan.Features.Before),
		After:  1 + len(plan.Features.After), // The first step joins the watchers; see runAfterStep.
		Init:   os.Getpid() == 1,
		Warm:   plan.Job.Warm != nil,

		Grace:        plan.Stopping.Grace,
		YieldGrace:   plan.Stopping.YieldGrace,
		KillAfter:    plan.Stopping.KillAfter,
		StoppingHook: plan.Features.OnStopping != nil,
		StopDelay:    plan.Stopping.Delay,

		Linger:          plan.Leftovers.lingerAfter,
		FinishWork:      plan.Leftovers.timeToFinishWork(),
		StopStraySleeps: plan.Leftovers.Linger == nil,
		Detach:          plan.Leftovers.Detach,
	}
}

// run returns when no process of the term is left, or when the job cannot be killed. Result.Err is
// set if no guard could be started, and then nothing else has been started either.
func (t *Term) run() Result {
	err := t.drive()
	close(t.features.driverDone)

	result := t.result
	result.Err = err
	result.StoppedBy = t.machine.StoppedBy()
	return result
}

// drive is the driver's loop.
func (t *Term) drive() error {
	// Start the guard while the first request is in flight, not when the Lease becomes free.
	if err := t.ensureGuard(); err != nil {
		return err
	}
	if t.IsWarm() {
		t.Supervisor.signals.Complete()
		t.handlePendingSignals()
	}
	if err := t.readElectionStatus(); err != nil {
		return err
	}

	timer := time.NewTimer(Forever)
	defer timer.Stop()
	for {
		now := clock.Now()
		actions, wakeAt := t.machine.Actions(now)
		for _, action := range actions {
			t.perform(action)
			t.logger.action(action)
			t.publisher.action(action)
		}
		if t.machine.State() >= term.Over {
			return nil
		}
		timer.Reset(wakeAt.Sub(now))

		select {
		case event := <-t.guardEvents():
			t.logger.guardEvent(event)
			t.handleGuardEvent(event)
		case <-t.statusChanged:
			if err := t.readElectionStatus(); err != nil {
				return err
			}
		case sig := <-t.Supervisor.signals.C:
			t.handleSignal(sig.(syscall.Signal))
		case call := <-t.features.calls:
			call()
		case <-timer.C:
		}
	}
}

// readElectionStatus passes the election's latest status to the machine.
// It fails only while standing by, if the guard has died and cannot be replaced.
func (t *Term) readElectionStatus() error {
	t.status, t.statusChanged = t.campaign.Status()
	waitIsOver := t.machine.State() == term.StandingBy && t.status.Phase != election.Waiting
	if waitIsOver {
		// A request to stop that has arrived by now must keep the job from starting.
		t.handlePendingSignals()
		if err := t.ensureGuard(); err != nil {
			return err
		}
	}
	t.machine.LeaseChanged(t.status.Phase, t.status.StopAt, t.status.KillAt, t.status.RideOut.PeerSerial)
	t.logger.statusChanged()
	t.publisher.statusChanged()
	return nil
}

// perform carries out one of the machine's actions.
func (t *Term) perform(action term.Action) {
	switch action.Kind {
	case term.Entered:
		t.entered(action.State)
	case term.RunBefore:
		t.runBeforeStep(action.Step)
	case term.RunAfter:
		t.runAfterStep(action.Step)
	case term.EndHook:
		t.features.hookEnded <- HookResult{Hook: action.Hook, errno: t.features.execErrno}
	case term.StartStoppingHook:
		t.startStoppingHook()
	case term.KillStoppingHook:
		t.features.killStoppingHook()
	case term.WindingDown:
		t.features.markDraining()
	case term.LostLease:
		t.causes[lease.Lost] = t.causeOfLoss()
	case term.Release:
		t.campaign.Leave(t.result.Outcome())
	case term.SetDeadlines:
		t.orderGuard(action)
		t.stopAt.Store(int64(action.StopAt))
	default:
		t.orderGuard(action)
	}
}

// entered does what is needed when the machine enters a state.
func (t *Term) entered(state term.State) {
	switch state { //nolint:exhaustive // The other states need nothing.
	case term.Preparing:
		t.Supervisor.signals.Complete()
		t.env = t.plan.termEnvironment(t.status.Held)
		t.startWatchers(t.plan.Features.During)
		t.beganAt = clock.Now()
	case term.Draining:
		t.features.markDraining()
	case term.Finishing:
		t.result = resultFor(t.explainedEnding())
		t.features.result = t.result
	case term.Deserted:
		t.result = resultFor(t.explainedEnding())
		t.result.MustExit = true
		t.markOver()
	case term.Over:
		t.markOver()
	}
}

func (t *Term) markOver() {
	t.stopAt.Store(0)
	if t.hadTerm() {
		t.result.Lasted = clock.Now().Sub(t.beganAt)
	}
}

// hadTerm reports whether a term began and has an outcome.
func (t *Term) hadTerm() bool { return t.result.Reason != "" && t.machine.Began() }

// withinDeadline reports whether the term has begun and its stop deadline has not passed.
// Any goroutine may call it.
func (t *Term) withinDeadline() bool { return clock.Now() < clock.Instant(t.stopAt.Load()) }

// heldUntil returns about when an unreleased Lease with --ride-out becomes free for everyone.
// It returns 0 if a peer is taking the Lease over anyway.
func (t *Term) heldUntil() clock.Instant {
	if errors.Is(t.status.RideOut.Refusal, election.ErrTakingOver) {
		return 0
	}
	return t.status.RideOut.Until
}
