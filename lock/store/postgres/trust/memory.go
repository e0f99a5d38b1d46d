package trust

import (
	"errors"
	"sync"
	"time"

	"leaderexec/internal/clock"
)

// These errors are for a read whose rows cannot be believed.
var (
	ErrStandby     = errors.New("the server is a standby")
	ErrRowSecurity = errors.New("row-level security applies to the table, and a hidden Lease would read as free")
)

// A ServerState comes with every read.
type ServerState struct {
	Epoch Epoch
	// Stamp is the one that the table holds, if any.
	Stamp Stamp
	// RowSecurity is set if row-level security applies to this user.
	RowSecurity bool
}

// A Memory is what one process has learnt from the database's replies, for use by all its Clients.
// It must be given the replies in the order of their requests. The zero value is ready to use.
type Memory struct {
	mu      sync.Mutex
	history history
	// unacknowledged has an entry for each row with a write that may have been committed without an
	// acknowledgement. The value is the version that the write was to replace.
	unacknowledged map[Key]uint64
}

// ObserveRead records the state that came with a read, or fails if the read cannot be trusted.
func (m *Memory) ObserveRead(now clock.Instant, state ServerState) error {
	if state.Epoch == NoEpoch {
		return ErrStandby
	}
	if state.RowSecurity {
		return ErrRowSecurity
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.history.observe(now, state.Epoch, state.Stamp)
	return nil
}

// ObserveUnacknowledged records a write that has failed, and that may still have been committed.
func (m *Memory) ObserveUnacknowledged(w Write) {
	if w.Kind == Confirm { // This leaves the entry of the write that was to be confirmed.
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unacknowledged == nil {
		m.unacknowledged = map[Key]uint64{}
	}
	m.unacknowledged[w.Key] = w.Record.Version
}

// ObserveAcknowledged records a commit that has left a row at the given version.
func (m *Memory) ObserveAcknowledged(at Key, version uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// This commit covers all earlier ones, and a write based on an older version can no longer
	// succeed. Only an unacknowledged write based on this same version may still be committed.
	if m.unacknowledged[at] != version {
		delete(m.unacknowledged, at)
	}
}

// InDoubt reports whether a version of a row may come from a write of this process that was never
// acknowledged. Version 0 is a missing row, which confirms nothing.
func (m *Memory) InDoubt(at Key, version uint64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	base, hasFailed := m.unacknowledged[at]
	return hasFailed && version != base && version != 0
}

// Epoch returns the server's epoch at the latest read, or [NoEpoch].
func (m *Memory) Epoch() Epoch { return m.snapshot().epoch }

// TrustedFrom returns when a lost term of the given duration is sure to be over. That is 0 if the
// server has never failed over.
func (m *Memory) TrustedFrom(duration time.Duration) clock.Instant {
	return m.snapshot().trustedFrom(duration)
}

func (m *Memory) snapshot() history {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.history
}

// takeDueStamp returns a Stamp for the caller to write, if one is due, and assumes from then on
// that it is stored. If the write fails, the next read corrects that assumption.
func (m *Memory) takeDueStamp(now clock.Instant, duration time.Duration) (next Stamp, due bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	next, due = m.history.nextStamp(now, duration)
	if due {
		m.history.stored = next
	}
	return next, due
}
