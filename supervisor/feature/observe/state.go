package observe

import (
	"errors"
	"sync"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	leaseservice "leaderexec/lock/feature/service"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// refusalGrace is how long a standby stays ready while its requests are refused. That happens briefly
// when a token is rotated or a server starts.
const refusalGrace = 3 * time.Second

const leaseNotRead = "the Lease has not been read yet"

// A jobState collects one job's events, for the routes and the gauges.
type jobState struct {
	leases   []string
	identity string
	warm     bool
	// ignoresSilence is for a crontab, whose other jobs can still run while one waits for a silent holder.
	ignoresSilence bool

	mu sync.Mutex
	// seen has the last known state of each Lease, by name.
	seen           map[string]leaseState
	service        service
	stopAt, killAt clock.Instant
	ride           election.RideOutStatus
	// rolloutReason is why a rollout wants this candidate to be not ready. It applies while the job
	// does not serve, or while its proof is late.
	rolloutReason string
	proofIsLate   bool
	// silenceReason is set while a standby's holder may be dead, and would take long to expire.
	silenceReason string
	// hasStarted is set once the process has seen its Leases with no such doubt. From then on, only a
	// holder that is known to be silent counts, so that readiness does not flap with each new attempt.
	hasStarted bool
	// refusedSince is 0 unless a standby's requests are being refused.
	refusedSince clock.Instant
}

type leaseState struct {
	holder      string
	liveUntil   clock.Instant
	transitions int32
	pause       pause.Pause
	// readyDeadline is zero unless the holder has recorded that its job is not ready.
	readyDeadline time.Time
}

// A snapshot is a jobState at one moment.
type snapshot struct {
	leading   bool
	serving   bool
	ridingOut bool
	paused    bool
	peers     int

	pausedWithoutEnd bool
	readyIsOverdue   bool
	// holder is empty unless the holder is alive.
	holder string
	// notReadyReason is empty if the candidate is ready.
	notReadyReason string
	// timeLeft is the time until the kill deadline.
	timeLeft    time.Duration
	transitions int64
}

func newJobState(plan supervisor.Plan) *jobState {
	return &jobState{
		leases:   plan.Election.Leases(),
		identity: plan.Election.Identity,
		warm:     plan.Job.Warm != nil,
		seen:     map[string]leaseState{},
	}
}

func (s *jobState) update(event *supervisor.Event, now clock.Instant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.service.update(event)
	switch event.Kind { //nolint:exhaustive // The others change nothing here.
	case supervisor.LeaseSeen:
		s.seen[event.Lease] = leaseState{
			holder:        event.Record.Spec.Holder,
			liveUntil:     event.LiveUntil,
			transitions:   event.Record.Spec.Transitions,
			pause:         pause.Of(event.Record),
			readyDeadline: readyDeadlineOf(event.Record),
		}
		s.rolloutReason = event.NotReadyReason
		s.hasStarted = s.hasStarted || s.silenceReason == ""
	case supervisor.SilenceChanged:
		s.updateSilence(event)
	case supervisor.RideChanged:
		s.ride = event.Ride
	case supervisor.ProofIsLate:
		s.proofIsLate = true
	case supervisor.RequestStatus:
		if !errors.Is(event.Err, lease.ErrRefused) {
			s.refusedSince = 0
		} else if s.refusedSince == 0 {
			s.refusedSince = now
		}
	case supervisor.TermBegan:
		s.refusedSince = 0
		s.proofIsLate = false
		s.stopAt, s.killAt = event.StopAt, event.KillAt
	case supervisor.DeadlineMoved:
		s.stopAt, s.killAt = event.StopAt, event.KillAt
	}
}

func readyDeadlineOf(r lease.Record) time.Time {
	if unready, found := leaseservice.UnreadyOf(r); found {
		return time.Unix(unready.Deadline, 0)
	}
	return time.Time{}
}

func (s *jobState) updateSilence(event *supervisor.Event) {
	s.silenceReason = event.NotReadyReason
	if event.Silence == lock.NoSilence {
		s.hasStarted = true
	}
	if s.ignoresSilence || s.hasStarted && event.Silence == lock.NoRenewalYet {
		s.silenceReason = ""
	}
}

// snapshot compares the deadlines with the time, so that a process that has stalled and missed
// events cannot keep claiming to lead.
func (s *jobState) snapshot(now lease.Now) snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	view := snapshot{holder: s.liveHolder(now.Mono), notReadyReason: s.notReadyReason(now.Mono)}
	if s.inTerm() {
		view.leading = now.Mono < s.stopAt
		view.timeLeft = max(s.killAt.Sub(now.Mono), 0)
	}
	if view.leading {
		view.holder = s.identity // In an outage, our last renewal may be too old to count as live.
		view.serving = s.service.serving()
		view.ridingOut = s.ride.Active
		view.peers = s.ride.Peers
	}
	for _, seen := range s.seen {
		view.transitions += int64(seen.transitions)
		if seen.pause.InForce(now.Wall) {
			view.paused = true
			view.pausedWithoutEnd = view.pausedWithoutEnd || seen.pause.End().IsZero()
		}
		if !seen.readyDeadline.IsZero() && now.Wall.After(seen.readyDeadline) {
			view.readyIsOverdue = true
		}
	}
	return view
}

func (s *jobState) inTerm() bool { return s.service.lease() != "" }

// liveHolder returns the first holder that is alive, or "". The Lease of the current term comes first.
func (s *jobState) liveHolder(now clock.Instant) string {
	for _, name := range append([]string{s.service.lease()}, s.leases...) {
		seen := s.seen[name]
		if seen.holder != "" && now < seen.liveUntil {
			return seen.holder
		}
	}
	return ""
}

func (s *jobState) notReadyReason(now clock.Instant) string {
	job := &s.service
	switch {
	case len(s.seen) == 0:
		return leaseNotRead
	case s.refusedSince != 0 && now.Sub(s.refusedSince) > refusalGrace:
		return "requests for the Lease are being refused; the log says why"
	case !s.inTerm() && s.silenceReason != "":
		return s.silenceReason
	case !s.inTerm() && s.warm && (job.unhealthy || job.stopping):
		return "the warm job is loading, unhealthy or stopping"
	case s.inTerm() && job.unhealthy:
		return "the health check does not pass"
	case s.inTerm() && job.notReady:
		return "the ready check does not pass"
	case !job.serving() || s.proofIsLate:
		return s.rolloutReason
	}
	return ""
}
