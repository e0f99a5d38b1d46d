package supervisor

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock"
	"leaderexec/signals"
	"leaderexec/supervisor/guard"
	"leaderexec/supervisor/internal/term"
)

// An announcer is the herald of a real term: it logs, and tells the observers.
type announcer struct {
	began  clock.Instant
	lasted time.Duration

	service service
	healthy bool
	// healthChanged, if there is one, closes when healthy changes.
	healthChanged chan struct{}
}

// service is whether the job should get traffic. It only moves forward.
type service uint8

const (
	notStarted service = iota
	started
	serving
	stopping
)

func (a *announcer) action(t *Term, action term.Action) {
	switch action.Kind { //nolint:exhaustive // The others are not news.
	case term.Entered:
		a.entered(t, action.State)
	case term.SetDeadlines:
		t.plan.Observers.publish(Event{Kind: DeadlineMoved, StopAt: action.StopAt, KillAt: action.KillAt})
	case term.LostLease:
		t.Log.Error().Msgf("leadership lost: %v", t.whyLost())
	case term.OutOfPatience:
		t.Log.Info().Msgf("--kill-after %v has passed", t.plan.KillAfter)
	case term.DroppedSignal:
		if action.State == term.Lingering || action.State == term.StandingBy {
			t.plan.dropped(action.Signal, action.State == term.Lingering)
		}
	}
}

// dropped warns of a signal that goes nowhere, where its sender may have meant it as a request to stop.
func (p *Plan) dropped(sig syscall.Signal, lingering bool) {
	if (lingering || os.Getpid() == 1) && !p.warned.dropped && sig != syscall.SIGPIPE && sig != syscall.SIGCONT {
		p.warned.dropped = true
		p.Log.Warn().Msgf("%s is dropped, as no command runs to pass it to; if it is meant to stop leaderexec, give --stop-signal %[1]s", signals.Name(sig))
	}
}

func (t *Term) whyLost() error {
	switch {
	case t.guard == nil:
		return errors.New("the guard process died, so the job was killed")
	case t.status.Err != nil && !errors.Is(t.status.Err, lock.ErrOverdue):
		return t.status.Err
	case t.status.Trouble != nil:
		return fmt.Errorf("%w: %w", lock.ErrOverdue, t.status.Trouble)
	}
	return lock.ErrOverdue
}

func (a *announcer) entered(t *Term, state term.State) {
	held := t.status.Held
	switch state {
	case term.Preparing:
		a.began = clock.Now()
		t.Log.Info().Str("lease", leaseNames(held)).Uint64("token", held.Token).Msg("leading")
		t.plan.Observers.publish(Event{Kind: TermBegan, Held: held, StopAt: t.status.StopAt, KillAt: t.status.KillAt, Healthy: a.healthy})
	case term.Draining:
		doing := "holding the Lease until the job has finished"
		if !t.machine.Began() {
			doing = "no longer waiting, and the job is left to finish"
		}
		t.Log.Info().Msgf("got %s; %s", signals.Name(t.machine.DismissedBy()), doing)
		fallthrough
	case term.Stopping, term.Finishing:
		if !t.machine.Began() {
			t.plan.Observers.publish(Event{Kind: HealthChanged})
			a.service = stopping
		} else if a.service != stopping {
			a.service = stopping
			t.plan.Observers.publish(Event{Kind: Stopping})
		}
	case term.Over, term.Deserted:
		if r := t.result; r.Reason != "" && !t.machine.Began() {
			t.Log.Info().Str("reason", string(r.Reason)).Int("exit", r.Exit).Msg("the job has ended without leading")
		} else if r.Reason != "" {
			a.lasted = clock.Now().Sub(a.began)
			t.Log.Info().Str("reason", string(r.Reason)).Int("exit", r.Exit).Msg("term ended")
			t.plan.Observers.publish(Event{Kind: TermEnded, Held: held, Reason: r.Reason, Exit: r.Exit, Faulty: r.Faulty})
		} else if sig := t.machine.DismissedBy(); sig != 0 {
			t.Log.Info().Msgf("got %s; no longer waiting", signals.Name(sig))
		}
	case term.StandingBy, term.Running, term.Lingering:
	}
}

// guardEvent comes before the rules hear of the event.
func (a *announcer) guardEvent(t *Term, event guard.Event) {
	switch event.Kind { //nolint:exhaustive // The others are not news.
	case guard.Started:
		if !event.Hook && t.plan.Warm == nil {
			a.announceStart(t)
		}
	case guard.Told:
		a.announceStart(t)
	case guard.Died:
		if t.plan.Warm != nil && !t.machine.Began() {
			t.Log.Error().Msg("the guard process died, so the job was killed")
		}
	case guard.Refused:
		if !event.Hook && !errors.Is(event.Err, guard.ErrOverdue) {
			_, why := t.plan.Job.CannotRun(event.Err)
			t.Log.Error().Msg(why.Error())
		}
	case guard.Leftovers:
		a.announceLeftovers(t, event.Processes)
	case guard.Empty:
		a.announceLingered(t, event)
	case guard.Killing:
		t.Log.Error().Msgf("time is up; killing what is still running: %s", event.Processes)
	case guard.Survivors:
		next := "Waiting until it has gone"
		if os.Getpid() == 1 && errors.Is(event.Err, guard.ErrUnkillable) {
			next = "Exiting, which ends the container; the Lease will expire"
		} else if t.machine.Began() {
			next = "The Lease stays held until it has gone"
		}
		t.Log.Error().Msgf("%v. %s", event.Err, next)
	case guard.Trouble:
		t.Log.Error().Msg(event.Err.Error())
	}
}

func (a *announcer) announceStart(t *Term) {
	close(t.started)
	a.service = max(a.service, started)
	a.announceServing(t)
}

func (a *announcer) announceServing(t *Term) {
	if a.service == started && a.healthy {
		a.service = serving
		t.plan.Observers.publish(Event{Kind: Serving, Held: t.status.Held})
	}
}

// setHealthy may be called by any feature.
func (t *Term) setHealthy(healthy bool) {
	t.call(func() {
		if a, announces := t.herald.(*announcer); announces && healthy != a.healthy {
			if a.healthy = healthy; a.healthChanged != nil {
				close(a.healthChanged)
				a.healthChanged = nil
			}
			// A standby that is leaving stays not ready.
			t.plan.Observers.publish(Event{Kind: HealthChanged, Healthy: healthy && (t.machine.Began() || a.service != stopping)})
			a.announceServing(t)
		}
	})
}

// health returns the last check's result, and a channel that closes when there is another.
func (t *Term) health() (healthy bool, changed <-chan struct{}) {
	t.call(func() {
		if a, announces := t.herald.(*announcer); announces {
			if a.healthChanged == nil {
				a.healthChanged = make(chan struct{})
			}
			healthy, changed = a.healthy, a.healthChanged
		}
	})
	return healthy, changed
}

func (a *announcer) leaseChanged(t *Term) {
	if t.machine.State() == term.StandingBy {
		t.plan.Observers.publish(Event{Kind: TroubleChanged, Err: t.status.Trouble})
	} else if errors.Is(t.status.Trouble, lock.ErrNotesDropped) && t.status.Phase <= lock.Lost && !t.plan.warned.stripped {
		t.plan.warned.stripped = true
		t.Log.Error().Msg(t.status.Trouble.Error())
	}
}
