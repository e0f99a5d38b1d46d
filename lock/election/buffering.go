package election

import (
	"fmt"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A proxy may keep a watch's reports in a buffer until more follow. Nothing fails then,
// but a waiter misses its turn. It shows when a reply has news that the watch does not bring.

// A debt is a version that a watch has yet to report. The zero debt is none.
type debt struct {
	version uint64
	since   clock.Instant
}

// watchDebt keeps the debt of t's watch up to date.
func (t *tracker) watchDebt(now clock.Instant) {
	switch {
	case t.watch == nil || !t.seen.Record.Exists() || t.watched >= t.seen.Record.Version || t.trouble() != nil:
		t.owed = debt{}
	case t.owed == debt{} || t.watched >= t.owed.version:
		t.owed = debt{t.seen.Record.Version, now}
	}
}

// checkWatch changes to polling if the watch is late while the server answers.
// It reports whether a read is needed to tell.
func (e *Election) checkWatch(t *tracker) (read bool) {
	t.watchDebt(e.now.Mono)
	lateAt := t.owed.since.Add(t.pace.ReportPatience())
	if t.owed == (debt{}) || !e.due(lateAt) {
		return false
	}
	if t.seen.ConfirmedAt < lateAt {
		return true
	}
	t.watchEnded(e.now.Mono, lease.IncurableError{Err: fmt.Errorf(
		"the watch of Lease %q brings its news late; if a proxy buffers it, turn that off (in nginx: proxy_buffering off)", t.name)})
	e.request(t, Unwatch, looking, lease.Record{})
	e.wakeAt = e.now.Mono // The hooks have yet to hear of the polling.
	return false
}

// PollingCause is why the Lease with the given index is not watched, or nil.
func (e *Election) PollingCause(index int) error { return e.leases[index].unwatchable }
