package supervisor

import (
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/clock"
	"leaderexec/signals"
	"leaderexec/supervisor/guard/protocol"
)

// logMemory keeps a Supervisor from repeating messages in each of its attempts.
type logMemory struct {
	// Each of these messages is logged at most once.
	foreignDuration        sync.Once
	polling                sync.Once
	droppedSignal          sync.Once
	droppedAnnotations     sync.Once
	slowTakeover           sync.Once
	slowTakeoverAcrossPool sync.Once
	unsharedSlots          sync.Once

	// notReadyReason is the last answer of Features.NotReadyReason.
	notReadyReason string
	// unreleasedCandidate is the last attempt whose release failed. A later attempt may still see
	// that term on the Lease, and does not announce it as another holder's.
	unreleasedCandidate string
}

// repeatFailureAfter keeps a long outage from flooding the log.
const repeatFailureAfter = 10 * time.Second

// A failureLog logs failed requests, at most one every repeatFailureAfter.
type failureLog struct {
	log zerolog.Logger
	// loggedAt is 0 if the next failure is to be logged whenever it comes.
	loggedAt clock.Instant
}

func (f *failureLog) failed(err error) {
	now := clock.Now()
	if f.loggedAt == 0 || now.Sub(f.loggedAt) >= repeatFailureAfter {
		f.loggedAt = now
		f.log.Warn().Msgf("%v; trying again", err)
	}
}

func (f *failureLog) reset() { f.loggedAt = 0 }

func (s *Supervisor) logNoLongerWaiting(sig syscall.Signal) {
	s.Log.Info().Msgf("got %s; no longer waiting", signals.Name(sig))
}

// logSignalDroppedOnStandby warns only as PID 1, where the signal may be the container's stop signal.
func (s *Supervisor) logSignalDroppedOnStandby(sig syscall.Signal) {
	if os.Getpid() == 1 {
		s.logSignalDropped(sig)
	}
}

// logSignalDropped warns of a signal that has no effect, since it may be meant as a request to stop.
func (s *Supervisor) logSignalDropped(sig syscall.Signal) {
	if sig == syscall.SIGPIPE || sig == syscall.SIGCONT {
		return
	}
	s.logged.droppedSignal.Do(func() {
		s.Log.Warn().Msgf("%s is ignored, because no command is running to receive it; if it is meant to stop "+
			"leaderexec, give --stop-signal %[1]s", signals.Name(sig))
	})
}

func (s *Supervisor) logFailedRelease(unfinished UnfinishedRelease, err error) {
	message := err.Error()
	if remaining := unfinished.HeldUntil.Sub(clock.Now()); remaining > 0 {
		message += fmt.Sprintf("; unless this process releases it later, only a peer can lead in the next %v",
			remaining.Round(time.Second))
	}
	s.Log.Warn().Msg(message)
}

func (s *Supervisor) logAuxiliaryEvent(event protocol.Event) {
	switch event.Kind { //nolint:exhaustive // The others are not logged.
	case protocol.Leftovers:
		if event.Text != "" {
			s.Log.Error().Msgf("stopping what a hook left behind: %s; have it wait for them", event.Text)
		}
	case protocol.Survivors, protocol.Failure:
		s.Log.Error().Msg(event.Text)
	}
}
