package postgres

import (
	"sync"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A failover may lose the last writes, an acquisition among them. The job of that term is dead one duration
// after the promotion, unless its holder has written to the new primary. So no term begins, on any Lease,
// until the server's epoch is known to be that old.
//
// A process measures that age by its own clock, from when it first saw the epoch. It leaves what it
// knows in the table, and later processes count on from there. That is an age and not a verdict,
// because the Leases of one table differ in their durations.

// An epoch is the stretch between two failovers. Its number is PostgreSQL's timeline. Where that cannot be
// read, it is the server's start time in microseconds, so that every restart counts as a failover.
// A standby gives none, so the age of a promoted server never includes its time as one.
type epoch int64

// firstTimeline is the epoch of a server that has never been promoted.
const firstTimeline epoch = 1

// A stamp says that an epoch has lasted at least so long. It is on the row with no name.
type stamp struct {
	epoch epoch
	age   time.Duration
}

// A history is what a process knows of failovers.
type history struct {
	// server is 0 until the first read. It was promoted no later than since.
	server     epoch
	since      clock.Instant
	failedOver bool
	stored     stamp
}

// learn takes a reply that has just arrived.
func (h *history) learn(now clock.Instant, server epoch, stored stamp) {
	if server != h.server {
		h.server, h.since, h.failedOver = server, now, h.server != 0 || server != firstTimeline
	}
	if h.stored = stored; stored.epoch == server {
		h.since = min(h.since, now.Add(-stored.age))
	}
}

// trustedFrom is when a lost term of the given duration is over.
func (h history) trustedFrom(duration time.Duration) clock.Instant {
	if !h.failedOver {
		return 0
	}
	return h.since.Add(duration)
}

// nextStamp is due when it spares a later process the wait for the given duration, and whenever the age has doubled.
func (h history) nextStamp(now clock.Instant, duration time.Duration) (next stamp, due bool) {
	if !h.failedOver {
		// After an upgrade or a restore the numbers start again, and the old stamp would vouch for a later failover.
		return stamp{epoch: h.server}, h.stored.epoch > h.server
	}
	next = stamp{h.server, now.Sub(h.since).Truncate(time.Second)}
	if h.stored.epoch != h.server {
		return next, true
	}
	return next, next.age > 2*h.stored.age || h.stored.age < duration && duration <= next.age
}

// knowledge is the history that the Stores of one session share.
type knowledge struct {
	mu      sync.Mutex
	history history
}

func (k *knowledge) learn(server epoch, stored stamp) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.history.learn(clock.Now(), server, stored)
}

func (k *knowledge) now() history {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.history
}

// takeStamp counts a stamp that is due as stored. If writing it fails, the next read says so.
func (k *knowledge) takeStamp(duration time.Duration) (next stamp, due bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if next, due = k.history.nextStamp(clock.Now(), duration); due {
		k.history.stored = next
	}
	return next, due
}

// original is what a Record was when it was read.
type original struct {
	acquired lease.Stamp
	nonce    string
}

func (original) StoredForm() {}

func originalOf(r lease.Record) original {
	term, _ := r.Term()
	return original{r.Spec.Acquired, term.Nonce}
}

// beginsTerm is false for notes, renewals, releases, and a holder that puts its Lease back.
func beginsTerm(next lease.Record) bool {
	read, _ := next.Original.(original)
	term, current := next.Term()
	return current && term.Nonce != read.nonce && next.Spec.Acquired != read.acquired
}

// statedDuration is the longest that a Lease's holder or its last term has stated.
func statedDuration(r lease.Record) time.Duration {
	term, _ := r.Term()
	stated := lease.Tenure(r, term, 0)
	if term.Hold { // A hold has no job.
		return stated
	}
	return max(stated, time.Duration(term.Seconds)*time.Second)
}

func (s *Store) noteDuration(r lease.Record) {
	stated := int64(statedDuration(r))
	for longest := s.longest.Load(); stated > longest && !s.longest.CompareAndSwap(longest, stated); {
		longest = s.longest.Load()
	}
}

// lostDuration is the best guess at the duration of a term that a failover has lost, along with the write that stated it.
// A candidate reads every Lease whose term would exclude its own, so this covers a Lease's slots too.
func (s *Store) lostDuration() time.Duration { return time.Duration(s.longest.Load()) }

// TrustedFrom is when a term may begin. It does not block.
func (s *Store) TrustedFrom() clock.Instant {
	return s.session.known.now().trustedFrom(s.lostDuration())
}
