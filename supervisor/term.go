package supervisor

import (
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/signals"
	"leaderexec/supervisor/guard"
	"leaderexec/supervisor/term"
)

// A Term drives the rules of one term: it passes them what happens, and does what
// they say. One goroutine, in drive, owns all of it. Features run on others, and
// use the methods in steps.go.
type Term struct {
	Log zerolog.Logger

	plan    *Plan
	machine *term.Machine
	herald  herald
	env     []string
	jobPID  int

	lease        leaseSource
	status       election.Status
	leaseChanged <-chan struct{}

	guardOptions guard.Options
	guard        *guard.Guard // Nil once it has died.
	signals      <-chan os.Signal

	steps
	condition condition
	result    Result
}

// A leaseSource is a [lock.Campaign], or what stands in for one.
type leaseSource interface {
	Status() (election.Status, <-chan struct{})
	Conclude(lease.Outcome)
	Leave(lease.Outcome)
	Wake()
}

// A herald tells people and observers what goes on. It decides nothing.
type herald interface {
	action(*Term, term.Action)
	guardEvent(*Term, guard.Event)
	leaseChanged(*Term)
	conditionChanged(*Term)
}

func (p *Plan) newTerm(lease leaseSource, options guard.Options, h herald, init bool) *Term {
	options.StopSignal, options.Ignored = p.StopSignal, p.Signals.Ignored
	return &Term{
		Log: p.Log, plan: p, herald: h, lease: lease, guardOptions: options, steps: newSteps(),
		machine: term.New(term.Config{
			Before: len(p.Before), After: 1 + len(p.After), Grace: p.Grace, KillAfter: p.KillAfter, Linger: p.lingerAfter, Init: init, Warm: options.Warm,
			YieldGrace: p.YieldGrace, StoppingHook: p.OnStopping != nil, StopDelay: p.StopDelay, FinishWork: p.timeToFinishWork(),
		}),
	}
}

// drive returns when nothing of the term is running, or when it is deserted. If
// there is no guard to be had, nothing has been started.
func (t *Term) drive() error {
	defer close(t.over)
	// The guard starts while the first request is on its way, not when the Lease comes free.
	if err := t.ensureGuard(); err != nil {
		return err
	}
	if t.guardOptions.Warm {
		t.plan.Signals.Complete()
		t.takeSignals()
	}
	if err := t.readLease(); err != nil {
		return err
	}
	timer := time.NewTimer(Forever)
	defer timer.Stop()
	for {
		now := clock.Now()
		actions, wakeAt := t.machine.Actions(now)
		for _, action := range actions {
			t.act(action)
		}
		if t.machine.State() >= term.Over {
			return nil
		}
		timer.Reset(wakeAt.Sub(now))
		var events <-chan guard.Event
		if t.guard != nil {
			events = t.guard.Events()
		}
		select {
		case event := <-events:
			t.onGuard(event)
		case <-t.leaseChanged:
			if err := t.readLease(); err != nil {
				return err
			}
		case sig := <-t.signals:
			t.onSignal(sig.(syscall.Signal))
		case call := <-t.calls:
			call()
		case <-timer.C:
		}
	}
}

func (t *Term) ensureGuard() (err error) {
	if t.guard == nil {
		t.guard, err = guard.Start(t.guardOptions)
	}
	return err
}

// readLease fails only while standing by, if a guard that has died cannot be replaced.
func (t *Term) readLease() error {
	t.status, t.leaseChanged = t.lease.Status()
	if t.machine.State() == term.StandingBy && t.status.Phase != election.Waiting {
		t.takeSignals() // One that has arrived by now keeps the job from starting.
		if err := t.ensureGuard(); err != nil {
			return err
		}
	}
	t.machine.LeaseChanged(t.status.Phase, t.status.StopAt, t.status.KillAt)
	t.herald.leaseChanged(t)
	return nil
}

func (t *Term) onGuard(event guard.Event) {
	t.herald.guardEvent(t, event)
	switch event.Kind {
	case guard.Started:
		if t.machine.Started(); !event.Hook {
			t.jobPID = event.PID
			close(t.launched)
		}
	case guard.Told:
		t.machine.Told()
	case guard.Refused:
		if t.refusal = event.Err; errors.Is(event.Err, guard.ErrOverdue) {
			t.machine.TooLate()
		} else {
			status, _ := t.plan.Job.CannotRun(event.Err)
			t.exited(event, term.Exit{Status: status, Unstarted: true})
		}
	case guard.Exited:
		if t.signals != nil && !event.Asked && (t.machine.DismissedBy() == 0 || t.machine.WindingDown()) {
			// A signal to every process can end the command before it reaches us.
			signals.Settle()
			t.takeSignals()
		}
		t.exited(event, term.Exit{Status: event.Status, Signalled: event.Signalled, Asked: event.Asked})
	case guard.Empty:
		t.machine.Empty()
	case guard.Leftovers, guard.Killing:
		t.machine.Leftovers()
	case guard.Surveyed:
		t.machine.Surveyed(clock.Now(), event.Work != guard.NoWork, event.Work == guard.BusyWork)
	case guard.Overdue:
		t.machine.Overdue()
	case guard.Survivors:
		if errors.Is(event.Err, guard.ErrUnkillable) {
			t.machine.Unkillable()
		}
	case guard.Died:
		t.guard = nil
		t.machine.GuardDied()
	case guard.Trouble:
	}
}

func (t *Term) exited(event guard.Event, exit term.Exit) {
	if event.Hook {
		t.machine.HookExited(exit)
	} else {
		t.machine.Exited(clock.Now(), exit)
	}
}

func (t *Term) act(action term.Action) {
	switch action.Kind {
	case term.SetDeadlines, term.StartJob, term.StartHook, term.Tell, term.NeverTell, term.Forward,
		term.AskToStop, term.WasAskedToStop, term.StopTree, term.SignalEveryone, term.Survey:
		if t.guard != nil {
			t.order(action)
		}
	case term.RunBefore, term.RunAfter:
		t.runStep(action)
	case term.EndHook:
		t.hookEnded <- hookResult{action.Hook, t.refusal}
	case term.StartStoppingHook:
		t.startStoppingHook()
	case term.KillStoppingHook:
		t.killStoppingHook()
	case term.WindingDown:
		t.beginDraining()
	case term.Release:
		t.lease.Leave(t.result.outcome())
	case term.Entered:
		t.onEntered(action.State)
	case term.LostLease, term.DroppedSignal, term.OutOfPatience:
	}
	t.herald.action(t, action)
}

func (t *Term) order(action term.Action) {
	switch action.Kind { //nolint:exhaustive // The others are not for the guard.
	case term.SetDeadlines:
		t.guard.Extend(action.StopAt, action.KillAt)
	case term.StartJob:
		t.guard.Run(guard.Command{Path: t.plan.Job.Path, Args: t.plan.Job.Args, Env: t.jobEnvironment(), Placement: t.plan.Signals.Placement})
	case term.StartHook:
		t.refusal = nil
		t.guard.Run(t.hook)
	case term.Tell:
		t.guard.Tell(t.plan.Warm.line(t.status.Held))
	case term.NeverTell:
		t.guard.NeverTell()
	case term.Forward:
		t.guard.Signal(action.Signal)
	case term.AskToStop, term.WasAskedToStop:
		t.guard.AskToStop(action.Signal, action.Kind == term.WasAskedToStop)
	case term.SignalEveryone:
		t.guard.SignalEveryone()
	case term.Survey:
		t.guard.Survey()
	case term.StopTree:
		t.guard.Stop(action.Grace)
	}
}

func (t *Term) onEntered(state term.State) {
	switch state { //nolint:exhaustive // The others need nothing.
	case term.Preparing:
		t.plan.Signals.Complete()
		if t.env == nil || t.plan.Warm != nil {
			t.env = t.plan.environment(t.status.Held)
		}
		t.watch(t.plan.During)
	case term.Draining:
		t.beginDraining()
	case term.Finishing, term.Deserted:
		ending := t.machine.Ending()
		t.result = Result{Reason: ending.Reason, Exit: ending.Exit, Run: ending.Result, Faulty: ending.Faulty, deserted: state == term.Deserted}
		if state == term.Finishing {
			t.ended = t.result
		}
	}
}

// dismiss returns when the guard is gone.
func (t *Term) dismiss() {
	if t.guard != nil {
		<-t.guard.Dismiss()
	}
}
