package protocol

import (
	"encoding/gob"
	"syscall"

	"leaderexec/internal/clock"
	"leaderexec/signals"
)

// An Order is a message from leaderexec to the guard.
type Order interface{ isOrder() }

// A Command is a program to run.
type Command struct {
	Path, Dir string
	// Args starts with the program's name.
	Args, Env []string
	// Hook is set for a hook. Stdin and stdout belong to the job, so a hook gets no input, and all
	// its output goes to stderr.
	Hook bool
	// HasInput lets a hook read stdin, which its guard does not share with a job.
	HasInput  bool
	Placement signals.Placement
}

// Setup configures the guard. It is the first order.
type Setup struct {
	StopSignal syscall.Signal
	// Ignored lists the signals that commands start with ignored.
	Ignored []syscall.Signal
	// OnParentDeath holds arguments and an environment for this binary. The guard runs it, to
	// release the Lease, once leaderexec has died and the tree is gone.
	OnParentDeath Command
	// Renewer holds arguments and an environment for this binary too. The guard runs it, to renew
	// the Lease, while an overdue tree cannot be killed. The reason is added as the last argument.
	Renewer Command
	// SharedLock, if set, is a file on which the guard holds a shared flock until it exits.
	SharedLock string
}

// Extend sets the deadlines: the tree gets the stop signal at StopAt, and is killed at KillAt. If
// Serial has changed, the guard acknowledges it with Extended.
type Extend struct {
	StopAt, KillAt clock.Instant
	Serial         uint64
}

// Run starts the job's command or a hook. The previous one of that kind must have exited, though
// its descendants may still be running. A Command with no Path is ignored.
type Run struct{ Command Command }

// Signal sends a signal to the job's command.
type Signal struct {
	Number syscall.Signal
	// Group sends it to the command's whole process group, if the command leads one.
	Group bool
	// Once applies if Number is the stop signal: the command then gets that signal only once.
	Once bool
}

// Delivered says that someone else has sent a signal to the job, so that the guard does not send
// the stop signal to the same processes again.
type Delivered struct {
	Number syscall.Signal
	// Group is set if the signal has certainly reached the command's process group. Otherwise it
	// has probably reached every process.
	Group bool
}

// Stop stops the tree. The command gets the stop signal immediately, every other process gets it
// by EveryoneAt, and the tree is killed at KillAt.
type Stop struct{ EveryoneAt, KillAt clock.Instant }

// Activate writes Line to a warm job's pipe and closes the pipe, unless the stop deadline has
// passed or the tree is being stopped. With an empty Line, it only closes the pipe.
type Activate struct{ Line string }

// AskSignal asks whether the guard has just received a signal. The answer is SignalArrived or
// NoSignal.
type AskSignal struct{ Number syscall.Signal }

// Survey asks whether the command's leftovers are still working. The answer is Surveyed.
type Survey struct{}

// StopStraySleeps makes the guard kill each "sleep" that has no parent or child in the job, until
// the tree is empty.
type StopStraySleeps struct{}

// Detach makes the guard exit and leave the command's leftovers running. The answer is Detached.
// If the guard refuses, Empty follows when the tree has ended.
type Detach struct{}

// Ping checks that the guard is responsive. The answer is Pong.
type Ping struct{}

// Dismiss makes the guard kill whatever is still running, and exit.
type Dismiss struct{}

func (Setup) isOrder()           {}
func (Extend) isOrder()          {}
func (Run) isOrder()             {}
func (Signal) isOrder()          {}
func (Delivered) isOrder()       {}
func (Stop) isOrder()            {}
func (Activate) isOrder()        {}
func (AskSignal) isOrder()       {}
func (Survey) isOrder()          {}
func (StopStraySleeps) isOrder() {}
func (Detach) isOrder()          {}
func (Ping) isOrder()            {}
func (Dismiss) isOrder()         {}

// gob must know every type that is sent as an interface value.
func init() {
	for _, order := range []Order{
		Setup{}, Extend{}, Run{}, Signal{}, Delivered{}, Stop{}, Activate{},
		AskSignal{}, Survey{}, StopStraySleeps{}, Detach{}, Ping{}, Dismiss{},
	} {
		gob.Register(order)
	}
}
