package postgres

import (
	"context"
	"errors"
	"time"
)

// After a failover the former primary may still accept connections and serve outdated rows. Three
// mechanisms move a session to the new primary. Each covers a process that the others miss.
//
//  1. Suspect addresses, for a process whose requests fail. If a server turns out to be read-only,
//     warns about a commit or leaves a batch unanswered, the session disconnects and marks the
//     address as suspect. So does the dialer for an address that stays silent. Suspects are dialled
//     last. Otherwise every new connection would go back to the first address in the URL, and a
//     primary that has lost its synchronous standby would hide that standby after its promotion.
//
//  2. The lock timer, for a process whose writes only find locks. On a former primary, a commit that
//     waits for the promoted standby keeps its locks forever. One of those is the server's single
//     lock for notifications, which every write needs. Other writers get the prompt answer "locked",
//     which is normal for a moment, and so does not trigger (1). When all writes have met locks for
//     blockedTimeout, the address becomes a suspect too.
//
//  3. Comparing timelines, for a process that only reads, such as a waiter or "leaderexec status".
//     A former primary answers reads without any error. So the dialer asks the other addresses and
//     picks the highest timeline: on the first connection, when a new connection reaches an older
//     epoch than the process has seen, and after compareInterval without an acknowledged write.
//
// These mechanisms restore progress. What keeps terms from overlapping is in package trust and in
// [session.answerWrites].

const (
	// blockedTimeout is longer than the interval between renewals, so the writes of one healthy job
	// are enough to keep the connection.
	blockedTimeout = 5 * time.Second
	// compareInterval is how long a session goes without an acknowledged write before it looks for
	// a newer primary.
	compareInterval = 30 * time.Second
	// compareTimeout limits the search for a newer primary, during which requests wait.
	compareTimeout = 10 * time.Second
)

// looksLikeFormerPrimary reports whether the current address should become a suspect, given the
// context and the errors of the batch that has just ended.
func (s *session) looksLikeFormerPrimary(ctx context.Context, err error) bool {
	cannotCommit := isReadOnly(err) || errors.Is(err, errUnacknowledged)
	blocked := s.connection.lockTimer.expired(time.Now(), s.roundTrip)
	unanswered := ctx.Err() != nil
	return cannotCommit || blocked || unanswered
}

// A lockTimer measures how long all writes on a connection have been meeting locks.
type lockTimer struct {
	// since is zero while the timer is stopped.
	since time.Time
}

// start is called when a write meets a lock. It leaves a running timer unchanged.
func (t *lockTimer) start(now time.Time) {
	if t.since.IsZero() {
		t.since = now
	}
}

// stop is called when any write is acknowledged, or loses to another write.
func (t *lockTimer) stop() { t.since = time.Time{} }

func (t *lockTimer) expired(now time.Time, roundTrip time.Duration) bool {
	return !t.since.IsZero() && now.Sub(t.since) > blockedTimeout+2*roundTrip
}

// compareTimelinesIfDue moves the session to a newer primary, if there is one.
func (s *session) compareTimelinesIfDue() {
	if time.Now().Before(s.compareTimelinesAt) {
		return
	}
	if s.connection != nil {
		newest := s.dialer.replaceIfOutdated(s.ctx, s.connection, s.roundTrip)
		if newest != s.connection {
			s.disconnect()
			s.setConnection(newest)
		}
	}
	s.postponeComparison()
}

func (s *session) postponeComparison() {
	s.compareTimelinesAt = time.Now().Add(compareInterval)
}

// replaceIfOutdated returns current, or closes it and returns a connection to a newer primary.
func (d *dialer) replaceIfOutdated(ctx context.Context, current *connection, roundTrip time.Duration) *connection {
	pass := d.newPass(roundTrip, func() {})
	pass.dialled[current.address] = true
	pass.hasAlternatives = true // Even a single host name may resolve to another address by now.
	return d.newestPrimary(ctx, pass, current)
}

// newestPrimary connects to each primary that the pass has not dialled yet. Of those connections and
// the given one, it returns the one with the highest timeline and closes the others.
//
// Start times cannot be compared, since a promoted standby may have started before or after the
// primary that it replaces.
func (d *dialer) newestPrimary(ctx context.Context, pass *dialPass, newest *connection) *connection {
	ctx, cancel := context.WithTimeout(ctx, compareTimeout)
	defer cancel()
	if newest.layout.epochIsStartTime {
		return newest
	}
	for pass = pass.remainder(); pass.hasAlternatives; pass = pass.remainder() {
		other, err := d.connectToFirst(ctx, pass, acceptReadOnly)
		if err != nil {
			break
		}
		if !other.layout.epochIsStartTime && other.layout.epoch > newest.layout.epoch {
			newest, other = other, newest
		}
		other.close()
	}
	return newest
}
