package election

import (
	"fmt"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A proxy may keep a watch's reports in a buffer until more follow. Nothing fails then,
// but a waiter misses its turn. It shows when a reply has news that the watch does not bring.

// An unreported is a version that a reply has shown and the watch has not. It is zero if there is none.
type unreported struct {
	version uint64
	since   clock.Instant
}

// noteUnreported updates t.unreported.
func (t *tracker) noteUnreported(now clock.Instant) {
	switch {
	case t.watch == nil || !t.seen.Record.Exists() || t.watched >= t.seen.Record.Version || t.trouble() != nil:
		t.unreported = unreported{}
	case t.unreported == unreported{} || t.watched >= t.unreported.version:
		t.unreported = unreported{t.seen.Record.Version, now}
	}
}

// checkWatch changes to polling if the watch is late while the server answers.
// It reports whether a read is needed to tell.
func (e *Election) checkWatch(t *tracker) (read bool) {
	t.noteUnreported(e.now.Mono)
	lateAt := t.unreported.since.Add(t.pace.ReportPatience())
	if t.unreported == (unreported{}) || !e.due(lateAt) {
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
