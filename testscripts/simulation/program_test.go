package simulation

import (
	"errors"
	"iter"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/wiring"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/release"
)

// A program runs the real code around attempts, such as the scheduler's loop, as a coroutine.
// It stands in for the Supervisor. Each attempt, edit or idle time is a step with a process of
// its own, so a fault that hits the current step hits the program.
type program struct {
	*machine
	identity string
	features wiring.ElectionSetup
	finisher *release.Finisher
	// configure is called with each attempt's process, before that has done anything.
	configure func(*process)
	// exited is called when the program returns or is killed.
	exited func()

	current *process
	// retries are the releases that continue in the background.
	retries []*process
	isOver  bool
	suspend func(struct{}) bool
	resume  func() (struct{}, bool)
}

// errOver unwinds the coroutine of a program that has been killed, or whose world has ended.
var errOver = supervisor.StopError{Signal: syscall.SIGKILL}

func (m *machine) newProgram(features wiring.ElectionSetup) *program {
	finisher := release.New(release.Options{
		Leases:      features.Requirement.Names(),
		Timing:      features.Timing,
		RecordsRuns: true, // For a job without runs, it finds nothing to record.
		Now:         m.mono,
		Log:         zerolog.Nop(),
	})
	return &program{
		machine:   m,
		identity:  features.Identity,
		features:  features,
		finisher:  finisher,
		configure: func(*process) {},
		exited:    func() {},
	}
}

// launch runs main until it first has to wait.
func (g *program) launch(main func()) {
	resume, stop := iter.Pull(func(suspend func(struct{}) bool) {
		g.suspend = suspend
		main()
		g.end()
	})
	g.resume = resume
	g.editors = append(g.editors, stop)
	resume()
}

func (g *program) end() {
	if g.isOver {
		return
	}
	g.isOver = true
	for _, retry := range g.retries {
		retry.die()
	}
	g.exited()
}

// kill is the loss of the program's machine.
func (g *program) kill() {
	g.current.crash(false)
	g.end()
}

// pause hands control back to the world. It returns false if the program must unwind.
func (g *program) pause() bool {
	if !g.suspend(struct{}{}) {
		g.isOver = true
	}
	return !g.isOver
}

// begin makes a process the current step. Unless it crashes, exited is called with its error.
func (g *program) begin(step *process, exited func(error)) {
	g.current = step
	step.exited = func(why error) {
		if errors.Is(why, errCrashed) {
			g.end()
		} else {
			exited(why)
		}
	}
}

// complete returns once a step has exited.
func (g *program) complete(step *process) (err error) {
	g.begin(step, func(why error) {
		err = why
		g.resume()
	})
	if !g.pause() {
		return errOver
	}
	return err
}

// Edit is that of the Supervisor.
func (g *program) Edit(name string, timeout time.Duration, change edit.Edit) (edit.Result, error) {
	if g.isOver {
		return edit.Result{}, errOver
	}
	step, result := g.editWith(edit.Editor{RetryFor: timeout}, g.identity, name, change)
	if timeout != supervisor.Forever {
		step.limitedTo(timeout)
	}
	err := g.complete(step)
	return *result, err
}

// Attempt is that of the loop in package wiring.
func (g *program) Attempt(extra ...election.Feature) supervisor.Result {
	step := g.start(g.features, extra...)
	g.configure(step)
	err := g.complete(step)
	if g.isOver {
		return supervisor.ResultOf(errOver)
	}
	return g.afterAttempt(step.result(err))
}

func (g *program) afterAttempt(result supervisor.Result) supervisor.Result {
	if result.Unreleased != nil {
		g.ReportUnfinishedRelease(*result.Unreleased)
	}
	return g.finisher.AfterAttempt(g, result)
}

// ReportUnfinishedRelease models the Finisher's observer, which needs real goroutines.
func (g *program) ReportUnfinishedRelease(unfinished supervisor.UnfinishedRelease) {
	for _, name := range unfinished.Leases {
		retry := g.edit("leftover", name, supervisor.Forever, release.Edit(unfinished))
		g.retries = append(g.retries, retry)
	}
}

// Publish has no observers to tell.
func (*program) Publish(supervisor.Event) {}

// result is what the Supervisor makes of an attempt whose election has ended with the given error.
func (p *process) result(why error) supervisor.Result {
	outcome := p.term.rules.Ending()
	result := supervisor.Result{
		Reason:    outcome.Reason,
		Exit:      outcome.Exit,
		Run:       outcome.Result,
		Faulty:    outcome.Faulty,
		StoppedBy: p.term.rules.StoppedBy(),
		Acquired:  p.term.acquired,
		LastSeen:  p.election.View(p.term.last.Held.Slot).Record,
	}
	if errors.Is(why, election.ErrUnreleased) {
		result.Unreleased = &supervisor.UnfinishedRelease{
			Candidate: p.id,
			Outcome:   outcome,
			Leases:    p.names,
			Acquired:  result.Acquired,
		}
		if rideOut := p.term.last.RideOut; !errors.Is(rideOut.Refusal, election.ErrTakingOver) {
			result.Unreleased.HeldUntil = rideOut.Until
		}
	} else if result.Reason == "" && result.StoppedBy == 0 {
		result.Err = why
	}
	return result
}

// finish runs what follows the attempt of a job without a schedule. Half of those live on,
// as with --rejoin, and so keep retrying a release that has failed.
func (p *process) finish(why error) { p.finishAnd(p.chance(0.5), why) }

func (p *process) finishAnd(livesOn bool, why error) {
	if errors.Is(why, errCrashed) {
		return
	}
	result := p.result(why)
	if result.Unreleased == nil && !result.RanToCompletion() {
		return // The Finisher would do nothing, and a coroutine takes time.
	}
	g := p.newProgram(p.features)
	g.launch(func() {
		result = g.afterAttempt(result)
		if livesOn {
			g.pause()
		} else {
			g.finisher.BeforeExit(g, result)
		}
	})
}
