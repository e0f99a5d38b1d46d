package supervisor

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/signals"
	"leaderexec/supervisor/term"
)

// A termLogger logs what a Term does. It only reads the Term, and its own state only affects the log.
type termLogger struct {
	term *Term
	log  zerolog.Logger

	// stopping is set once the job has begun to stop.
	stopping            bool
	loggedBusyLeftovers bool
	// ride is the last known state of riding out.
	ride election.RideOutStatus
}

// action is called after the Term has performed the action.
func (l *termLogger) action(action term.Action) {
	t := l.term
	switch action.Kind { //nolint:exhaustive // The others are not logged.
	case term.Entered:
		l.entered(action.State)
	case term.WindingDown:
		l.windingDown()
	case term.KillStoppingHook:
		if t.machine.JobIsUp() {
			l.log.Warn().Msg("--on-stopping was killed, since the job's signal cannot wait; " +
				"the hook gets at most half of the time until SIGKILL")
		}
	case term.LostLease:
		l.log.Error().Msgf("leadership lost: %s", t.whyLost())
	case term.KillAfterPassed:
		l.log.Info().Msgf("--kill-after %v has passed", t.plan.Stopping.KillAfter)
	case term.DroppedSignal:
		l.droppedSignal(action)
	}
	if beginsToStop(action) {
		l.stopping = true
	}
}

func (l *termLogger) entered(state term.State) {
	switch state { //nolint:exhaustive // The others are not logged.
	case term.Preparing:
		held := l.term.status.Held
		l.log.Info().Str("lease", leaseNames(held)).Uint64("token", held.Token).Msg("leading")
	case term.Draining:
		l.draining()
	case term.Over, term.Deserted:
		l.ended()
	}
}

func (l *termLogger) draining() {
	machine := l.term.machine
	name := signals.Name(machine.StoppedBy())
	cause := "got " + name
	if machine.Reach() == term.ProbablyCommand {
		cause += ", which seems to have reached every process, so it is forwarded to the command only after --grace"
	} else if l.stopping {
		cause = "passing on " + name
	}
	effect := "holding the Lease until the job has finished"
	if !machine.Began() {
		effect = "no longer waiting, and the job is left to finish"
	}
	l.log.Info().Msgf("%s; %s", cause, effect)
}

func (l *termLogger) ended() {
	t := l.term
	if t.result.Reason == "" {
		if sig := t.machine.StoppedBy(); sig != 0 {
			t.Supervisor.logNoLongerWaiting(sig)
		}
		return
	}
	message := "term ended"
	if !t.machine.Began() {
		message = "the job has ended without leading"
	}
	l.log.Info().Str("reason", string(t.result.Reason)).Int("exit", t.result.Exit).Msg(message)
}

func (l *termLogger) windingDown() {
	t := l.term
	var steps []string
	if t.plan.Features.OnStopping != nil {
		steps = append(steps, "--on-stopping")
	}
	if delay := t.plan.Stopping.Delay; delay > 0 {
		steps = append(steps, fmt.Sprintf("a delay of up to %v (at most half the time until SIGKILL)", delay))
	}
	message := "the job is signalled after " + strings.Join(steps, " and ")
	if sig := t.machine.StoppedBy(); sig != 0 {
		message = fmt.Sprintf("got %s; %s, or on a second request", signals.Name(sig), message)
	}
	l.log.Info().Msg(message)
}

func (l *termLogger) droppedSignal(action term.Action) {
	switch action.State { //nolint:exhaustive // In other states, a dropped signal is no surprise.
	case term.Lingering:
		l.term.Supervisor.logSignalDropped(action.Signal)
	case term.StandingBy:
		l.term.Supervisor.logSignalDroppedOnStandby(action.Signal)
	}
}

// statusChanged is called after the machine has received the election's new status.
func (l *termLogger) statusChanged() {
	t := l.term
	logged := &t.Supervisor.logged
	l.rideChanged()

	if t.status.PoolDenied != nil {
		logged.unsharedSlots.Do(func() {
			l.log.Error().Msgf("the slots continue alone, "+
				"so a plain run, hold or pause on their name does not exclude them: %v", t.status.PoolDenied)
		})
	}
	inTerm := t.machine.State() != term.StandingBy && t.status.Phase <= election.Lost
	if inTerm && errors.Is(t.status.RequestErr, lease.ErrAnnotationsDropped) {
		logged.droppedAnnotations.Do(func() { l.log.Error().Msg(t.status.RequestErr.Error()) })
	}
}

func (l *termLogger) rideChanged() {
	status := l.term.status
	ride := currentRide(status)
	if status.Phase == election.Leading && ride.Peers != l.ride.Peers {
		l.peersChanged(ride.Peers)
	}
	if ride.Active && !l.ride.Active {
		l.ridingOut(ride)
	}
	l.ride = ride
}

func (l *termLogger) peersChanged(peers int) {
	if peers > 0 {
		l.log.Info().Int("peers", peers).Msg("the peers have changed")
		return
	}
	l.log.Info().Msgf("no peers are left; if this machine is lost, the Lease stays held for %v",
		l.term.status.RideOut.Stated)
}

func (l *termLogger) ridingOut(ride election.RideOutStatus) {
	condition := ""
	if ride.Weakest != (lease.Offer{}) {
		condition = ", while every peer keeps promising to wait"
	}
	elapsed := l.term.plan.Election.Timing.Renew.Round(time.Second / 10)
	remaining := ride.Until.Sub(clock.Now()).Round(time.Second)
	l.log.Warn().Msgf("riding out an outage: no renewal for %v, and the job can continue for %v more%s",
		elapsed, remaining, condition)
}
