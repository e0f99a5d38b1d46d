package supervisor

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/signals"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/term"
)

// A reporter logs what a term does, and publishes it to the observers. It decides nothing.
type reporter struct {
	began  clock.Instant
	lasted time.Duration
	// stopAt is the term's deadline, for observers that are behind with their events.
	stopAt               atomic.Int64
	stopping, awaitsWork bool
	ride                 election.Ride
}

func (r *reporter) action(t *Term, action term.Action) {
	switch action.Kind { //nolint:exhaustive // The others are not reported.
	case term.Entered:
		r.entered(t, action.State)
	case term.WindingDown:
		t.Log.Info().Msg(t.describeWindDown())
		r.reportStopping(t)
	case term.KillStoppingHook:
		if t.machine.JobIsUp() {
			t.Log.Warn().Msg("--on-stopping was killed, since the job's signal cannot wait; the hook gets at most half of the time until SIGKILL")
		}
	case term.SetDeadlines:
		r.stopAt.Store(int64(action.StopAt))
		t.Plan.Observers.Publish(Event{Kind: DeadlineMoved, StopAt: action.StopAt, KillAt: action.KillAt})
	case term.LostLease:
		t.Log.Error().Msgf("leadership lost: %v", t.whyLost())
	case term.KillAfterPassed:
		t.Log.Info().Msgf("--kill-after %v has passed", t.Plan.KillAfter)
	case term.DroppedSignal:
		if action.State == term.Lingering || action.State == term.StandingBy {
			t.Plan.warnOfDropped(action.Signal, action.State == term.Lingering)
		}
	}
}

func (t *Term) describeWindDown() string {
	var steps []string
	if t.Plan.OnStopping != nil {
		steps = append(steps, "--on-stopping")
	}
	if t.Plan.StopDelay > 0 {
		steps = append(steps, fmt.Sprintf("a pause of up to %v (at most half the time until SIGKILL)", t.Plan.StopDelay))
	}
	text := "the job is signalled after " + strings.Join(steps, " and ")
	if sig := t.machine.DismissedBy(); sig != 0 {
		return fmt.Sprintf("got %s; %s, or on a second request", signals.Name(sig), text)
	}
	return text
}

// warnOfDropped warns of a signal that goes nowhere, where its sender may have meant it as a request to stop.
func (p *Plan) warnOfDropped(sig syscall.Signal, lingering bool) {
	if (lingering || os.Getpid() == 1) && !p.warned.dropped && sig != syscall.SIGPIPE && sig != syscall.SIGCONT {
		p.warned.dropped = true
		p.Log.Warn().Msgf("%s is dropped, as no command runs to pass it to; if it is meant to stop leaderexec, give --stop-signal %[1]s", signals.Name(sig))
	}
}

func (t *Term) whyLost() error {
	switch {
	case t.guard == nil:
		return errors.New("the guard process died, so the job was killed")
	case t.status.Err != nil && !errors.Is(t.status.Err, election.ErrOverdue):
		return t.status.Err
	case t.status.Trouble != nil:
		return fmt.Errorf("%w: %w%s", election.ErrOverdue, t.status.Trouble, t.whyNoRide())
	}
	return election.ErrOverdue
}

func (r *reporter) entered(t *Term, state term.State) {
	held := t.status.Held
	switch state {
	case term.Preparing:
		r.began = clock.Now()
		t.Log.Info().Str("lease", leaseNames(held)).Uint64("token", held.Token).Msg("leading")
		leads := func() bool { return clock.Now() < clock.Instant(r.stopAt.Load()) }
		t.Plan.Observers.Publish(Event{Kind: TermBegan, Held: held, Leads: leads, StopAt: t.status.StopAt, KillAt: t.status.KillAt})
	case term.Draining:
		what, doing := "got %s", "holding the Lease until the job has finished"
		if !t.machine.Began() {
			doing = "no longer waiting, and the job is left to finish"
		}
		if t.machine.Reach() == term.ProbablyCommand {
			what = "got %s, which seems to have gone to every process, so the command gets ours only after --grace"
		} else if r.stopping {
			what = "passing on %s"
		}
		t.Log.Info().Msgf(what+"; %s", signals.Name(t.machine.DismissedBy()), doing)
		r.reportStopping(t)
	case term.Stopping, term.Finishing:
		r.reportStopping(t)
	case term.Over, term.Deserted:
		r.stopAt.Store(0)
		if end := t.result; end.Reason != "" && !t.machine.Began() {
			t.Log.Info().Str("reason", string(end.Reason)).Int("exit", end.Exit).Msg("the job has ended without leading")
		} else if end.Reason != "" {
			r.lasted = clock.Now().Sub(r.began)
			t.Log.Info().Str("reason", string(end.Reason)).Int("exit", end.Exit).Msg("term ended")
			t.Plan.Observers.Publish(Event{Kind: TermEnded, Held: held, Reason: end.Reason, Exit: end.Exit, Faulty: end.Faulty})
		} else if sig := t.machine.DismissedBy(); sig != 0 {
			t.Log.Info().Msgf("got %s; no longer waiting", signals.Name(sig))
		}
	case term.StandingBy, term.Running, term.Lingering:
	}
}

func (r *reporter) reportStopping(t *Term) {
	if !r.stopping {
		r.stopping = true
		t.Plan.Observers.Publish(Event{Kind: Stopping})
	}
}

// guardEvent comes before the rules hear of the event.
func (r *reporter) guardEvent(t *Term, event protocol.Event) {
	switch event.Kind { //nolint:exhaustive // The others are not reported.
	case protocol.Started, protocol.Activated:
		if event.Kind == protocol.Activated || !event.Hook && t.Plan.Warm == nil {
			close(t.working)
			t.Plan.Observers.Publish(Event{Kind: JobWorks})
		}
	case protocol.Died:
		if t.Plan.Warm != nil && !t.machine.Began() {
			t.Log.Error().Msg("the guard process died, so the job was killed")
		}
	case protocol.Refused:
		if !event.Hook && event.Errno != 0 {
			_, why := t.Plan.Job.CannotRun(event.Errno)
			t.Log.Error().Msg(why.Error())
		}
	case protocol.Leftovers:
		t.reportLeftovers(event.Text)
	case protocol.Detached:
		t.Log.Info().Msg("what the command left behind keeps running, without the Lease")
	case protocol.Surveyed:
		if event.Unfinished && event.Busy && !r.awaitsWork {
			r.awaitsWork = true
			t.Log.Info().Msgf("the command has exited, but what it left behind is busy; waiting for that, for %v at most", maxFinishTime)
		}
	case protocol.Empty:
		// The exit status stays COMMAND's, so a daemon's crash would otherwise pass in silence.
		if t.machine.State() == term.Lingering && t.Plan.Linger != nil && event.Status != 0 {
			t.Log.Error().Msgf("the last process that the command left behind ended with status %d", event.Status)
		}
	case protocol.Killing:
		t.Log.Error().Msgf("time is up; killing what is still running: %s", event.Text)
	case protocol.Survivors:
		next := "Waiting until it has gone"
		if os.Getpid() == 1 && event.Unkillable {
			next = "Exiting, which ends the container; the Lease will expire"
		} else if t.machine.Began() {
			next = "The Lease stays held until it has gone"
		}
		t.Log.Error().Msgf("%s. %s", event.Text, next)
	case protocol.Trouble:
		t.Log.Error().Msg(event.Text)
	}
}

func (r *reporter) leaseChanged(t *Term) {
	r.rideChanged(t)
	if why := t.status.Unshared; why != nil && !t.Plan.warned.unshared {
		t.Plan.warned.unshared = true
		t.Log.Error().Msgf("the slots go on alone, so a plain run, hold or pause on their name does not exclude them: %v", why)
	}
	if t.machine.State() == term.StandingBy {
		t.Plan.Observers.Publish(Event{Kind: TroubleChanged, Err: t.status.Trouble})
	} else if errors.Is(t.status.Trouble, lease.ErrNotesDropped) && t.status.Phase <= election.Lost && !t.Plan.warned.stripped {
		t.Plan.warned.stripped = true
		t.Log.Error().Msg(t.status.Trouble.Error())
	}
}
