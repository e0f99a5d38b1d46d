package lock

import (
	"errors"
	"time"

	"leaderexec/internal/clock"
)

const (
	// firstPause follows a failed request, and doubles with each further one.
	firstPause = 25 * time.Millisecond
	// watchLag is how long the loser of a race waits for its watch to say who
	// won. A read from every loser would double the load of a crowd.
	watchLag = 500 * time.Millisecond
	// A crowd is spread over at most maxCrowd, and is smaller than was thought
	// if the Lease lay free for longer than idleGap.
	maxCrowd = 8 * time.Second
	idleGap  = 150 * time.Millisecond
)

// A seat is a candidate's dealings with one Lease: what it has seen, the one
// request and one watch that it has under way, and its grip.
type seat struct {
	index  int
	name   string
	timing Timing
	sight  Sight
	grip   *grip

	pending *Request
	// seenAt is when the sight last took a Record.
	seenAt clock.Instant
	// readAt is set while the sight is known to be behind: no write goes out until it catches up.
	readAt clock.Instant
	// pauseUntil keeps a failing server from being hammered.
	pauseUntil         clock.Instant
	failures           int
	readErr, writeErr  error
	conflictsInARow    int
	hasBid             bool
	jitter             float64
	crowd              time.Duration
	watchID            int // Zero while there is no watch.
	watchSince         clock.Instant
	watchAt            clock.Instant
	watchFailures      int
	polling, watchLate bool
}

func (s *seat) trouble() error {
	if s.readErr != nil {
		return s.readErr
	}
	return s.writeErr
}

// see takes a Record that is at least as new as the sight.
func (s *seat) see(now clock.Instant, r Record, draw func() float64) {
	before := s.sight
	if r.Version != before.Record.Version || r.Spec != before.Record.Spec {
		s.readAt = 0
	}
	if s.sight.take(now, r, s.timing.Lease) {
		s.jitter = draw()
		if before.Known && before.Tenure == 0 && now.Sub(before.ChangedAt) > idleGap {
			s.crowd /= 2
		}
	}
	if s.sight.ChangedAt != before.ChangedAt {
		s.writeErr = nil // Someone's writes get through.
	}
	s.seenAt = now
	if s.grip != nil && s.grip.judge(&s.sight) {
		s.grip = nil
	}
}

// answered handles the reply to a read or a write.
func (s *seat) answered(now clock.Instant, req Request, r Record, err error, draw func() float64) {
	switch {
	case err == nil:
		s.succeeded(now, req, r, draw)
	case errors.Is(err, ErrConflict):
		s.conflicted(now, req)
	default:
		s.failed(now, req, err, draw())
	}
}

func (s *seat) succeeded(now clock.Instant, req Request, r Record, draw func() float64) {
	if req.Op == Read {
		if s.watchID != 0 && s.readAt == 0 && r.Version > s.sight.newest && s.sight.Known {
			s.watchLate = true
		}
		s.readErr = nil
	} else {
		s.readErr, s.writeErr, s.conflictsInARow = nil, nil, 0
	}
	if s.trouble() == nil {
		s.failures = 0
	}
	// A reply is the truth at some moment after it was asked for. So it beats
	// what was seen before then even with a lower version, as after restoring etcd.
	if r.Version > s.sight.newest || s.sight.Record.Version == req.sawVersion {
		s.readAt = 0
		s.see(now, r, draw)
	}
	s.sight.ConfirmedAt = req.sentAt
}

func (s *seat) conflicted(now clock.Instant, req Request) {
	s.writeErr = nil
	if req.purpose == acquiring {
		// The more candidates wrote at once, the longer the answer took.
		s.crowd = min(max(3*s.crowd, 3*now.Sub(req.sentAt)), maxCrowd)
	}
	if s.sight.Record.Version != req.Record.Version {
		return
	}
	s.readAt = now
	if !s.polling && (req.purpose == acquiring || req.purpose == amending) {
		s.readAt = now.Add(min(watchLag, s.timing.Retry))
	}
	// Losing to the same unseen change again and again must not become a busy loop.
	if s.conflictsInARow++; s.conflictsInARow > 3 {
		s.pauseUntil = now.Add(min(firstPause, s.timing.Retry/4))
	}
}

func (s *seat) failed(now clock.Instant, req Request, err error, jitter float64) {
	if req.Op == Read {
		s.readErr = err
	} else {
		s.writeErr = err
	}
	s.failures++
	pause, limit := backoff(s.failures, s.timing.Retry, jitter), s.timing.Lease
	if s.grip != nil && s.grip.state != claiming {
		// A holder has a deadline, so it tries more often, and for a last time before it.
		pause = backoff(s.failures, s.timing.Retry/4, jitter)
		limit = s.grip.confirmed.Add(s.timing.Renew).Sub(now) / 2
	} else if s.readAt == 0 {
		s.readAt = now
	}
	if throttled, ok := errors.AsType[ThrottledError](err); ok {
		pause = max(pause, min(throttled.Pause, limit))
	}
	s.pauseUntil = now.Add(pause)
}

// watchEnded plans the next watch. Until there is one, the seat polls.
func (s *seat) watchEnded(now clock.Instant, err error, jitter float64) {
	s.watchID = 0
	if s.readAt != 0 {
		s.readAt = min(s.readAt, now)
	}
	if incurable(err) {
		s.polling = true
		return
	}
	if now.Sub(s.watchSince) > s.timing.Retry {
		s.watchFailures = 0
	}
	s.watchFailures++
	pause := backoff(s.watchFailures, s.timing.Retry, jitter)
	if throttled, ok := errors.AsType[ThrottledError](err); ok {
		pause = max(pause, min(throttled.Pause, s.timing.Lease))
	}
	s.watchAt = now.Add(pause)
}

// checkAt is when a waiter stops trusting its sight and reads.
func (s *seat) checkAt() clock.Instant {
	if s.watchID == 0 {
		every := s.timing.Retry
		if _, asked := yieldAsked(s.sight); asked {
			every /= 4 // The holder is about to release.
		}
		return max(s.seenAt, s.sight.ConfirmedAt).Add(every)
	}
	// A live holder renews well within this, so silence means that it or the watch is dead.
	quiet := s.sight.Tenure
	if quiet == 0 {
		quiet = s.timing.Lease
	}
	return max(s.seenAt, s.sight.ConfirmedAt).Add(min(quiet/5*2, time.Minute))
}

func backoff(failures int, limit time.Duration, jitter float64) time.Duration {
	pause := min(firstPause<<min(failures-1, 20), limit)
	return pause/2 + scale(pause/2, jitter)
}

func scale(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }
