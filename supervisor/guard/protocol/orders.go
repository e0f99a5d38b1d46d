// Package protocol has the messages between leaderexec and its guard process. They
// travel as gobs, which carry arguments that are not UTF-8. Both ends are one binary, so there is no version.
package protocol

import (
	"encoding/gob"
	"errors"
	"os"
	"syscall"

	"leaderexec/internal/clock"
	"leaderexec/signals"
)

// An Order goes to the guard.
type Order interface{ isOrder() }

// A Command is a program to run. Args includes its name.
type Command struct {
	Path, Dir string
	Args, Env []string
	// Hook leaves stdin and stdout to the job: the command gets no input, and all its output goes to stderr.
	Hook      bool
	Placement signals.Placement
}

// The orders.
type (
	// Setup comes first.
	Setup struct {
		StopSignal syscall.Signal
		// Ignored signals are ignored in commands from their start.
		Ignored []syscall.Signal
		// OnParentDeath is this binary's arguments and environment, to run once leaderexec has died and the tree is gone.
		OnParentDeath Command
		// Renewer is this binary's too. It runs, with the reason as one more argument, while an overdue tree cannot be killed.
		Renewer Command
		// SharedLock, if set, is a file on which the guard keeps a shared flock.
		SharedLock string
	}
	// Extend sets when the tree gets the stop signal, and when it is killed. A new Serial is acknowledged.
	Extend struct {
		StopAt, KillAt clock.Instant
		Serial         uint64
	}
	// Run starts a command, unless that is empty. An earlier one of its kind must have exited, but its descendants may live on.
	Run struct{ Command Command }
	// Signal is for the job's command, or with Group for its process group. With Once, it counts as the stop signal if it is that.
	Signal struct {
		Number      syscall.Signal
		Group, Once bool
	}
	// Delivered says that a signal's sender has reached the command's group, or else probably every process.
	Delivered struct {
		Number syscall.Signal
		Group  bool
	}
	// Stop sends the stop signal: to the command first, and from EveryoneAt to all.
	Stop struct{ EveryoneAt, KillAt clock.Instant }
	// Activate writes a line to a warm job unless the deadline has passed, and closes its pipe. An empty line only closes it.
	Activate struct{ Line string }
	// AskSignal asks whether the guard has just been sent a signal.
	AskSignal struct{ Number syscall.Signal }
	// Survey asks about what the command has left behind.
	Survey struct{}
	// StopStraySleeps has the guard kill each sleep that has no parent or child in the job, until the tree is empty.
	StopStraySleeps struct{}
	// Detach has the guard exit, and leave running what the command has left behind. The answer is Detached, or else Empty in due course.
	Detach struct{}
	// Ping asks for a sign of life.
	Ping struct{}
	// Dismiss has the guard kill what is left, and exit.
	Dismiss struct{}
)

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

func init() {
	for _, order := range []Order{
		Setup{}, Extend{}, Run{}, Signal{}, Delivered{}, Stop{}, Activate{}, AskSignal{}, Survey{}, StopStraySleeps{}, Detach{}, Ping{}, Dismiss{},
	} {
		gob.Register(order)
	}
}

// PeerIsGone tells the other process's end, which is noticed elsewhere, from a write that failed.
func PeerIsGone(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, os.ErrClosed)
}

// LastQuarter is when the last quarter of the time until killAt begins.
func LastQuarter(now, killAt clock.Instant) clock.Instant {
	if killAt == clock.Never {
		return clock.Never
	}
	return killAt.Add(-max(killAt.Sub(now), 0) / 4)
}
