package supervisor

import (
	"context"
	"errors"
	"strconv"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/supervisor/term"
)

// This file has the methods that a feature may call from its own goroutine.

// IsWarm reports whether the job starts before its term.
func (t *Term) IsWarm() bool { return t.plan.Job.Warm != nil }

// AwaitLaunch waits until COMMAND has been forked. It returns false if ctx is done first.
func (t *Term) AwaitLaunch(ctx context.Context) bool { return Await(ctx, t.features.launched) }

// AwaitWork waits until COMMAND has been forked, or for a warm job until it has been activated.
// It returns false if ctx is done first.
func (t *Term) AwaitWork(ctx context.Context) bool { return Await(ctx, t.features.working) }

// IsDraining reports whether the job is shutting down, after a request to stop or in a wind-down.
func (t *Term) IsDraining() bool { return IsClosed(t.features.draining) }

// IsRunning reports whether the job is up, and nothing has begun to end it.
// With --linger, that includes a server that has daemonised.
func (t *Term) IsRunning() bool {
	var running bool
	t.onDriver(func() {
		state := t.machine.State()
		lingersOnRequest := state == term.Lingering && t.plan.Leftovers.Linger != nil
		daemonised := lingersOnRequest && t.machine.Ending().Exit == 0
		running = state == term.Running || daemonised
	})
	return running && !t.IsDraining()
}

// ConfirmHeld refreshes the election's status, and reports whether the Lease is still held and
// within its deadline.
func (t *Term) ConfirmHeld() bool {
	var held bool
	t.onDriver(func() {
		err := t.readElectionStatus()
		held = err == nil && t.machine.Held(clock.Now())
	})
	return held
}

// WakeElection makes the election ask its features again.
func (t *Term) WakeElection() { t.campaign.Wake() }

// Environment returns the environment for a hook or check.
func (t *Term) Environment() []string {
	var env []string
	t.onDriver(func() { env = t.hookEnvironment() })
	return env
}

// hookEnvironment includes LEADER_PID while COMMAND is up, since a hook may need to find it.
func (t *Term) hookEnvironment() []string {
	if !t.machine.JobIsUp() {
		return t.env
	}
	return WithVariables(t.env, "LEADER_PID="+strconv.Itoa(t.jobPID))
}

// RunHook runs a program in the job's process tree, so that it too is dead before a rival can
// start. It returns when the program has exited. Only a Before or After step may call it.
func (t *Term) RunHook(program Program, variables []string, limit time.Duration) HookResult {
	t.onDriver(func() {
		command := program.hookCommand(WithVariables(t.hookEnvironment(), variables...))
		command.Placement = t.Supervisor.signals.Placement
		t.features.hook = command
		t.machine.RunHook(clock.Now(), limit)
	})
	select {
	case result := <-t.features.hookEnded:
		return result
	case <-t.features.driverDone:
		return HookResult{Hook: term.Hook{TermEnded: true}}
	}
}

// ReleaseEarly releases the Lease without waiting for the remaining After steps.
// Only an After step may call it.
func (t *Term) ReleaseEarly() {
	t.onDriver(func() {
		t.result = t.features.result
		t.machine.ReleaseEarly()
	})
}

// RecordOutcome is an AfterStep. It writes the outcome to the Lease immediately instead of with the
// release, so that a later hook that hangs or crashes cannot lose it.
func RecordOutcome(t *Term, result *Result) {
	t.campaign.Conclude(result.Outcome())
	for {
		status, changed := t.campaign.Status()
		if status.Recorded {
			return
		}
		if !t.ConfirmHeld() {
			break
		}
		if errors.Is(status.RequestErr, lease.ErrAnnotationsDropped) {
			// The server will never store the annotation. Renewals work, so this wait would never end.
			return
		}
		if status.RideOut.Active {
			// The outage may last for hours. The next renewal that succeeds carries the outcome.
			return
		}
		<-changed
	}
	// The term is lost, so only the release can still carry the outcome.
	t.ReleaseEarly()
	t.awaitElectionDone()
}

func (t *Term) awaitElectionDone() {
	for {
		status, changed := t.campaign.Status()
		if status.Phase == election.Done {
			return
		}
		<-changed
	}
}
