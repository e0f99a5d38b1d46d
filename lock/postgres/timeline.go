package postgres

import (
	"sync"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A failover may lose the last writes, an acquisition among them. The job of that term is dead one duration
// after the promotion, unless its holder has written to the new primary. So a row from an earlier timeline
// is in doubt, and so is a missing one while the table's own timeline is an earlier one.
//
// A process begins no term on such a Lease until it has known the new timeline for that long, by its
// own clock. Only a write of such a process puts the new timeline on the row.

// A timeline is PostgreSQL's number for the stretch between two promotions.
type timeline int64

// firstTimeline is that of a table that has never been stamped, or is missing: its making may have been lost too.
const firstTimeline timeline = 1

// timelines is what this process knows of them.
type timelines struct {
	// server is 0 until the first read. since is when it was first seen.
	server, table timeline
	since         clock.Instant
}

type knowledge struct {
	mu sync.Mutex
	timelines
}

func (k *knowledge) learn(server, table timeline) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if server != k.server {
		k.server, k.since = server, clock.Now()
	}
	k.table = table
}

func (k *knowledge) now() timelines {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.timelines
}

// original is what a Record was when it was read.
type original struct {
	timeline timeline
	acquired lease.Stamp
	nonce    string
	// stated is the longest duration that its holder or its last term has stated.
	stated time.Duration
}

func (original) StoredForm() {}

func originalOf(r lease.Record, on timeline) original {
	term, _ := r.Term()
	o := original{on, r.Spec.Acquired, term.Nonce, lease.Tenure(r, term, 0)}
	if !term.Hold {
		o.stated = max(o.stated, time.Duration(term.Seconds)*time.Second)
	}
	return o
}

// of is the timeline that vouches for a Record.
func (t timelines) of(r lease.Record) timeline {
	if read, _ := r.Original.(original); r.Exists() {
		return read.timeline
	}
	return t.table
}

// trustedFrom is zero for a Record that is not in doubt.
func (t timelines) trustedFrom(r lease.Record, own time.Duration) clock.Instant {
	if t.of(r) == t.server {
		return 0
	}
	read, _ := r.Original.(original)
	return t.since.Add(max(own, read.stated))
}

// beginsTerm is false for notes, renewals, releases, and a holder that puts its Lease back.
func beginsTerm(next lease.Record) bool {
	read, _ := next.Original.(original)
	term, current := next.Term()
	return current && term.Nonce != read.nonce && next.Spec.Acquired != read.acquired
}

// TrustedFrom is when a term may begin on a Lease. It does not block.
func (s *Store) TrustedFrom(r lease.Record) clock.Instant {
	return s.known.now().trustedFrom(r, s.duration)
}
