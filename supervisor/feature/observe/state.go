package observe

import (
	"errors"
	"sync"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// state is what the routes and gauges report.
type state struct {
	leases   []string
	identity string
	warm     bool

	mu          sync.Mutex
	holders     map[string]holder
	job         service
	proofIsLate bool
	// unready applies while the job does not serve, or its proof is late.
	unready        string
	stopAt, killAt clock.Instant
	ride           election.Ride
	// refusedSince is zero unless a standby's requests are being refused.
	refusedSince clock.Instant
}

// refusalPatience keeps a standby ready while a token is rotated, or a server starts.
const refusalPatience = 3 * time.Second

type holder struct {
	identity    string
	liveUntil   clock.Instant
	transitions int32
	pause       pause.Pause
}

const notRead = "the Lease has not been read yet"

type snapshot struct {
	leading, serving, ridingOut, paused bool
	peers                               int
	// holder is empty unless it is alive.
	holder      string
	unready     string
	timeLeft    time.Duration
	transitions int64
}

func (s *state) update(event *supervisor.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.job.update(event)
	switch event.Kind { //nolint:exhaustive // The others change no state.
	case supervisor.LeaseSeen:
		s.holders[event.Lease] = holder{event.Record.Spec.Holder, event.LiveUntil, event.Record.Spec.Transitions, pause.Of(event.Record)}
		s.unready = event.Unready
	case supervisor.RideChanged:
		s.ride = event.Ride
	case supervisor.ProofIsLate:
		s.proofIsLate = true
	case supervisor.TroubleChanged:
		if !errors.Is(event.Err, lease.ErrRefused) {
			s.refusedSince = 0
		} else if s.refusedSince == 0 {
			s.refusedSince = clock.Now()
		}
	case supervisor.TermBegan:
		s.refusedSince, s.proofIsLate = 0, false
		fallthrough
	case supervisor.DeadlineMoved:
		s.stopAt, s.killAt = event.StopAt, event.KillAt
	}
}

// look goes by the clock as well, so that a stalled process cannot go on claiming to lead.
func (s *state) look() snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, held := clock.Now(), s.job.lease()
	look := snapshot{leading: held != "" && now < s.stopAt}
	if held != "" {
		look.timeLeft = max(s.killAt.Sub(now), 0)
	}
	for _, name := range append([]string{held}, s.leases...) {
		if h := s.holders[name]; h.identity != "" && now < h.liveUntil {
			look.holder = h.identity
			break
		}
	}
	if look.leading { // The last renewal may be long ago.
		look.holder, look.serving, look.ridingOut, look.peers = s.identity, s.job.serving(), s.ride.Active, s.ride.Peers
	}
	for _, h := range s.holders {
		look.transitions += int64(h.transitions)
		look.paused = look.paused || h.pause.InForce(time.Now())
	}
	switch {
	case len(s.holders) == 0:
		look.unready = notRead
	case s.refusedSince != 0 && now.Sub(s.refusedSince) > refusalPatience:
		look.unready = "requests for the Lease are being refused; the log says why"
	case held == "" && s.warm && (s.job.unhealthy || s.job.stopping):
		look.unready = "the warm job is loading, unhealthy or stopping"
	case held != "" && s.job.unhealthy:
		look.unready = "the health check does not pass"
	case held != "" && s.job.notReady:
		look.unready = "the ready check does not pass"
	case !s.job.serving() || s.proofIsLate:
		look.unready = s.unready
	}
	return look
}
