package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/clock"
	"leaderexec/lock"
	"leaderexec/signals"
	"leaderexec/supervisor/guard"
)

// A Term is the state of one try. One goroutine owns it and handles every
// event; the methods that During may call say so.
type Term struct {
	Log zerolog.Logger

	plan      *Plan
	candidate string
	campaign  *lock.Campaign
	guard     *guard.Guard // Nil once it has died.
	env       []string

	stage  stage
	reason Reason
	lost   bool
	// deserted is set once PID 1 has decided to exit with the job alive.
	deserted bool
	// dismissedBy is the first signal that asked leaderexec to finish.
	dismissedBy syscall.Signal
	forwarded   []syscall.Signal
	killAfter   <-chan time.Time

	status       lock.Status
	leaseChanged <-chan struct{}

	// command is the one now under the guard; job is COMMAND, once it has run.
	command, job execution
	// occupied is set while any process of the term may be alive.
	occupied, ranSomething bool

	healthy, serving, stopping bool
	started, draining          chan struct{}
	verdicts                   chan Reason
	health                     chan bool
}

type stage uint8

const (
	standingBy stage = iota
	// starting: the Before list runs.
	starting
	running
	// lingering: COMMAND has exited unasked, and what it left behind may finish.
	lingering
	// clearing: COMMAND has exited, and what is left of the job is being stopped.
	clearing
	// finishing: the After list runs.
	finishing
)

// An execution is what became of one command.
type execution struct {
	started, exited, over      bool
	status                     int
	asked, signalled, timedOut bool
	refused                    error
}

// step handles one event, and reports whether that was the timeout.
func (t *Term) step(timeout <-chan time.Time) (timedOut bool) {
	var events <-chan guard.Event
	if t.guard != nil {
		events = t.guard.Events()
	}
	select {
	case event := <-events:
		t.onGuard(event)
	case <-t.leaseChanged:
		t.readLease()
	case sig := <-t.plan.Signals.C:
		t.onSignal(sig.(syscall.Signal))
	case reason := <-t.verdicts:
		t.end(reason)
	case healthy := <-t.health:
		t.setHealthy(healthy)
	case <-t.killAfter:
		t.Log.Info().Msgf("--kill-after %v has passed", t.plan.KillAfter)
		if t.reason == "" {
			t.reason = Signalled
		}
		t.stopTree(0)
	case <-timeout:
		return true
	}
	return false
}

func (t *Term) onGuard(event guard.Event) {
	switch event.Kind {
	case guard.Started:
		t.command.started, t.occupied, t.ranSomething = true, true, true
		if t.stage == running {
			close(t.started)
			t.announceServing()
		}
	case guard.Refused:
		t.command.over, t.command.refused = true, event.Err
	case guard.Exited:
		t.command.over, t.command.exited, t.command.status, t.command.asked = true, true, event.Status, event.Asked
		t.command.signalled = event.Signalled
	case guard.Empty:
		t.occupied = false
	case guard.Leftovers:
		t.reportLeftovers(event.Processes)
	case guard.Killing, guard.Trouble:
		logGuard(t.Log, event)
	case guard.Survivors:
		if os.Getpid() != 1 || !errors.Is(event.Err, guard.ErrUnkillable) {
			logGuard(t.Log, event)
			break
		}
		t.Log.Error().Msgf("%v. Exiting, which ends the container; the Lease will expire", event.Err)
		t.deserted, t.lost, t.occupied, t.command.over = true, true, false, true
	case guard.Overdue:
		t.lose(lock.ErrOverdue)
	case guard.Died:
		// It may have forked without living to say so.
		t.ranSomething = t.ranSomething || t.stage != standingBy
		t.guard, t.occupied, t.command.over = nil, false, true
		if t.stage != standingBy {
			t.lose(errors.New("the guard process died, so the job was killed"))
		}
	}
}

func (t *Term) reportLeftovers(names string) {
	switch {
	case t.stage == finishing:
		t.Log.Error().Msgf("stopping what --on-stopped left behind: %s; have it wait for them", names)
	case t.plan.Linger != nil:
		t.Log.Info().Msgf("stopping what was left behind: %s", names)
	case t.reason == Exited:
		t.Log.Error().Msgf("stopping what was left behind: %s; give it longer with --linger, or --linger forever for a server that daemonises", names)
	default:
		t.Log.Error().Msgf("stopping what was left behind: %s; have the command pass the signal on and wait, or start them with exec", names)
	}
}

// logGuard reports what goes wrong under any guard.
func logGuard(log zerolog.Logger, event guard.Event) {
	switch event.Kind { //nolint:exhaustive // The others are no faults.
	case guard.Killing:
		log.Error().Msgf("time is up; killing what is still running: %s", event.Processes)
	case guard.Survivors:
		log.Error().Msgf("%v. The Lease stays held until it has gone", event.Err)
	case guard.Trouble:
		log.Error().Msg(event.Err.Error())
	}
}

func (t *Term) readLease() {
	t.status, t.leaseChanged = t.campaign.Status()
	if t.stage == standingBy {
		t.plan.Observers.publish(Event{Kind: TroubleChanged, Err: t.status.Trouble})
	} else if errors.Is(t.status.Trouble, lock.ErrNotesDropped) && !t.plan.warned.stripped {
		t.plan.warned.stripped = true
		t.Log.Error().Msg(t.status.Trouble.Error())
	}
	if t.stage == standingBy || t.status.Phase > lock.Lost {
		return
	}
	if t.guard != nil {
		t.guard.Extend(t.status.StopAt, t.status.KillAt)
	}
	t.plan.Observers.publish(Event{Kind: DeadlineMoved, StopAt: t.status.StopAt, KillAt: t.status.KillAt})
	if t.status.Phase == lock.Lost {
		t.lose(t.status.Err)
	}
}

func (t *Term) lose(why error) {
	if t.lost {
		return
	}
	t.lost = true
	if errors.Is(why, lock.ErrOverdue) && t.status.Trouble != nil {
		why = fmt.Errorf("%w: %w", why, t.status.Trouble)
	}
	t.Log.Error().Msgf("leadership lost: %v", why)
	t.end(Lost)
	if t.stage == finishing {
		t.stopTree(t.plan.Grace)
	}
}

func (t *Term) takeSignals() {
	for range len(t.plan.Signals.C) {
		t.onSignal((<-t.plan.Signals.C).(syscall.Signal))
	}
}

func (t *Term) onSignal(sig syscall.Signal) {
	subscription := t.plan.Signals
	dismisses := subscription.EndsStandby(sig)
	if t.stage == running {
		dismisses = subscription.AsksToStop(sig)
		if !slices.Contains(t.forwarded, sig) {
			t.forwarded = append(t.forwarded, sig)
		}
		if subscription.Forwards(sig) && t.guard != nil {
			t.guard.Signal(sig)
		}
	}
	if t.stage == lingering {
		dismisses = subscription.AsksToStop(sig)
	}
	if !dismisses && (t.stage == lingering || t.stage == standingBy && os.Getpid() == 1) {
		t.plan.warnOfDropped(sig)
	}
	if !dismisses || t.dismissedBy != 0 {
		return
	}
	t.dismissedBy = sig
	switch t.stage {
	case starting:
		t.end(Signalled)
	case lingering:
		t.end(Signalled)
		t.armKillAfter()
	case running:
		t.Log.Info().Msgf("got %s; holding the Lease until the job has finished", signals.Name(sig))
		close(t.draining)
		t.announceStopping()
		t.armKillAfter()
	case standingBy, clearing, finishing:
	}
}

func (t *Term) armKillAfter() {
	if t.plan.KillAfter != Forever {
		t.killAfter = time.After(t.plan.KillAfter)
	}
}

func (p *Plan) warnOfDropped(sig syscall.Signal) {
	if !p.warned.dropped && sig != syscall.SIGPIPE && sig != syscall.SIGCONT {
		p.warned.dropped = true
		p.Log.Warn().Msgf("%s is dropped, as no command runs to pass it to; if it is meant to stop leaderexec, give --stop-signal %[1]s", signals.Name(sig))
	}
}

// end stops the job for the given reason, unless there is none or it is too late.
func (t *Term) end(reason Reason) {
	if reason == "" || t.reason != "" || t.stage > lingering {
		return
	}
	t.reason = reason
	t.announceStopping()
	t.stopTree(t.plan.Grace)
}

func (t *Term) stopTree(grace time.Duration) {
	if t.guard != nil {
		t.guard.Stop(grace)
	}
}

// run runs a program under the promise until it exits. At the limit the whole tree is killed.
func (t *Term) run(program Program, env []string, streams guard.Streams, limit time.Duration) execution {
	if t.guard == nil {
		return execution{refused: guard.ErrOverdue}
	}
	t.command = execution{}
	t.guard.Run(guard.Command{
		Path: program.Path, Args: program.Args, Env: withVariables(t.env, env...),
		Streams: streams, Placement: t.plan.Signals.Placement,
	})
	timeout := time.NewTimer(limit)
	defer timeout.Stop()
	for !t.command.over {
		if t.step(timeout.C) {
			t.command.timedOut = true
			t.stopTree(0)
		}
	}
	return t.command
}

// clear stops what is left of the tree, and waits until it is gone.
func (t *Term) clear() {
	if t.occupied {
		t.stopTree(t.plan.Grace)
	}
	for t.occupied {
		t.step(nil)
	}
}

// Held reports whether the promise still covers what runs now.
func (t *Term) Held() bool {
	t.readLease()
	return !t.lost && t.status.Phase == lock.Leading && clock.Now() < t.status.StopAt
}

func (t *Term) setHealthy(healthy bool) {
	if healthy != t.healthy {
		t.healthy = healthy
		t.plan.Observers.publish(Event{Kind: HealthChanged, Healthy: healthy})
		t.announceServing()
	}
}

func (t *Term) announceServing() {
	if (t.stage == running || t.stage == lingering) && t.command.started && t.healthy && !t.serving && !t.stopping {
		t.serving = true
		t.plan.Observers.publish(Event{Kind: Serving, Held: t.status.Held})
	}
}

func (t *Term) announceStopping() {
	if !t.stopping {
		t.stopping = true
		t.plan.Observers.publish(Event{Kind: Stopping})
	}
}

// awaitStart reports whether COMMAND started before ctx was done. During may call it.
func (t *Term) awaitStart(ctx context.Context) bool {
	select {
	case <-t.started:
		return true
	case <-ctx.Done():
		return false
	}
}

// isDraining reports whether COMMAND has been forwarded a request to stop. During may call it.
func (t *Term) isDraining() bool {
	select {
	case <-t.draining:
		return true
	default:
		return false
	}
}
