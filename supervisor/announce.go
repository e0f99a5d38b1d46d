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
	"leaderexec/supervisor/guard"
	"leaderexec/supervisor/term"
)

// An announcer is the herald of a real term: it logs, and tells the observers.
type announcer struct {
	began  clock.Instant
	lasted time.Duration

	service service
	// stopAt is the term's deadline, for observers that are behind with their events.
	stopAt atomic.Int64
	// wasHealthy is set from the job's first passing health check.
	wasHealthy bool
	awaitsWork bool
}

// service is whether the job should get traffic.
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
	case term.WindingDown:
		t.Log.Info().Msg(t.describeWindDown())
		a.announceStopping(t)
	case term.KillStoppingHook:
		if t.machine.JobIsUp() {
			t.Log.Warn().Msg("--on-stopping was killed, since the job's signal cannot wait; the hook gets at most half of the time until SIGKILL")
		}
	case term.SetDeadlines:
		a.stopAt.Store(int64(action.StopAt))
		t.plan.Observers.publish(Event{Kind: DeadlineMoved, StopAt: action.StopAt, KillAt: action.KillAt})
	case term.LostLease:
		t.Log.Error().Msgf("leadership lost: %v", t.whyLost())
	case term.OutOfPatience:
		t.Log.Info().Msgf("--kill-after %v has passed", t.plan.KillAfter)
	case term.DroppedSignal:
		if action.State == term.Lingering || action.State == term.StandingBy {
			t.plan.warnOfDropped(action.Signal, action.State == term.Lingering)
		}
	}
}

func (t *Term) describeWindDown() string {
	var steps []string
	if t.plan.OnStopping != nil {
		steps = append(steps, "--on-stopping")
	}
	if t.plan.StopDelay > 0 {
		steps = append(steps, fmt.Sprintf("a pause of up to %v", t.plan.StopDelay))
	}
	text := "the job is signalled after " + strings.Join(steps, " and ")
	if sig := t.machine.DismissedBy(); sig != 0 {
		return fmt.Sprintf("got %s; %s, or on a second request", signals.Name(sig), text)
	}
	return text
}

func (a *announcer) leads() bool { return clock.Now() < clock.Instant(a.stopAt.Load()) }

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
		return fmt.Errorf("%w: %w", election.ErrOverdue, t.status.Trouble)
	}
	return election.ErrOverdue
}

func (a *announcer) entered(t *Term, state term.State) {
	held := t.status.Held
	switch state {
	case term.Preparing:
		a.began = clock.Now()
		t.Log.Info().Str("lease", leaseNames(held)).Uint64("token", held.Token).Msg("leading")
		t.plan.Observers.publish(Event{Kind: TermBegan,
			Held: held, Leads: a.leads, StopAt: t.status.StopAt, KillAt: t.status.KillAt, Healthy: !t.condition.unhealthy, Ready: !t.condition.unready})
	case term.Draining:
		doing := "holding the Lease until the job has finished"
		if !t.machine.Began() {
			doing = "no longer waiting, and the job is left to finish"
		}
		what := "got %s"
		switch {
		case t.machine.Reach() == term.ProbablyCommand:
			what = "got %s, which seems to have gone to every process, so the command gets ours only after --grace"
		case a.service == stopping:
			what = "passing on %s"
		}
		t.Log.Info().Msgf(what+"; %s", signals.Name(t.machine.DismissedBy()), doing)
		fallthrough
	case term.Stopping, term.Finishing:
		a.announceStopping(t)
	case term.Over, term.Deserted:
		a.stopAt.Store(0)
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
	case guard.Surveyed:
		a.announceSurvey(t, event.Work)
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

// announceServing follows the ready check. A health check that fails ends the term instead, if it goes on failing.
func (a *announcer) announceServing(t *Term) {
	a.wasHealthy = a.wasHealthy || a.service >= started && !t.condition.unhealthy
	switch {
	case a.service == started && a.wasHealthy && !t.condition.unready:
		a.service = serving
		t.plan.Observers.publish(Event{Kind: Serving, Held: t.status.Held, Leads: a.leads})
	case a.service == serving && t.condition.unready:
		a.service = started
		t.plan.Observers.publish(Event{Kind: NotServing})
	}
}

func (a *announcer) announceStopping(t *Term) {
	if !t.machine.Began() {
		t.plan.Observers.publish(Event{Kind: HealthChanged})
	} else if a.service != stopping {
		t.plan.Observers.publish(Event{Kind: Stopping})
	}
	a.service = stopping
}

func (a *announcer) conditionChanged(t *Term) {
	leaving := a.service == stopping && !t.machine.Began() // Such a standby stays not ready.
	t.plan.Observers.publish(Event{Kind: HealthChanged, Healthy: !t.condition.unhealthy && !leaving, Ready: !t.condition.unready})
	a.announceServing(t)
}

func (a *announcer) leaseChanged(t *Term) {
	if t.machine.State() == term.StandingBy {
		t.plan.Observers.publish(Event{Kind: TroubleChanged, Err: t.status.Trouble})
	} else if errors.Is(t.status.Trouble, lease.ErrNotesDropped) && t.status.Phase <= election.Lost && !t.plan.warned.stripped {
		t.plan.warned.stripped = true
		t.Log.Error().Msg(t.status.Trouble.Error())
	}
}
