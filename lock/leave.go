package lock

import (
	"fmt"
	"time"

	"leaderexec/internal/clock"
)

const (
	// replyPatience is how long a release waits for a request that is under way.
	// After that it writes against the same version, and one of the two fails.
	replyPatience = 250 * time.Millisecond
	// lastTry is what a release gets when the Lease has already expired, as after a freeze.
	lastTry = time.Second
	// undoPatience bounds the undoing of an acquisition that started nothing.
	undoPatience = 3 * time.Second
	// withdrawPatience bounds the withdrawal of a bid, which only saves others a moment.
	withdrawPatience = 300 * time.Millisecond
)

// leave is the Leaving phase.
func (e *Election) leave() {
	done := true
	for _, s := range e.seats {
		outcome := Outcome{Result: NotRun}
		if e.inTerm(s) {
			outcome = *e.outcome
		}
		if !e.drop(s, outcome) && e.status.Err == nil {
			e.status.Err = fmt.Errorf("%w: %w", ErrUnreleased, s.whyStuck())
		}
		done = s.grip == nil && e.withdraw(s) && done
	}
	if done {
		e.status.Phase, e.requests, e.wakeAt = Done, nil, clock.Never
	}
}

func (s *seat) whyStuck() error {
	if err := s.trouble(); err != nil {
		return err
	}
	return fmt.Errorf("no answer about Lease %q", s.name)
}

// drop works towards the end of a seat's grip. It returns false if it has just given up.
func (e *Election) drop(s *seat, outcome Outcome) bool {
	g := s.grip
	if g == nil || g.state == taken {
		s.grip = nil
		return true
	}
	if g.giveUpAt == 0 {
		g.giveUpAt = e.now.Mono.Add(min(undoPatience, s.timing.Lease))
		if expiry := g.confirmed.Add(s.timing.Lease); e.inTerm(s) {
			if g.giveUpAt = expiry; expiry <= e.now.Mono {
				g.giveUpAt = e.now.Mono.Add(lastTry)
			}
		}
		s.pauseUntil, s.readAt = 0, min(s.readAt, e.now.Mono)
	}
	if e.due(g.giveUpAt) {
		s.grip = nil
		return false
	}
	if p := s.pending; p != nil && p.purpose != releasing && e.due(p.sentAt.Add(replyPatience)) {
		s.pending = nil
	}
	s.readAt = min(s.readAt, e.now.Mono)
	sentBefore := len(e.requests)
	if e.mayWrite(s) {
		next := g.base(&s.sight)
		release(&next, outcome, e.now.Wall)
		e.request(s, Write, releasing, next)
	} else if len(e.requests) > sentBefore {
		s.pending.purpose = releasing // This read is part of the release: give it its time.
	}
	return true
}

// withdraw works towards removing this candidate's bid, and reports whether that is over.
func (e *Election) withdraw(s *seat) bool {
	if !s.hasBid || s.trouble() != nil || e.due(e.leftAt.Add(withdrawPatience)) {
		return true
	}
	if s.pending != nil && s.pending.Op == Write {
		return false
	}
	if !s.sight.Record.Exists() || readNote[bid](s.sight.Record.Notes, bidNote).Candidate != e.config.ID {
		return true
	}
	s.readAt = min(s.readAt, e.now.Mono)
	if e.mayWrite(s) {
		next := s.sight.Record.edit()
		delete(next.Notes, bidNote)
		e.request(s, Write, amending, next)
	}
	return false
}
