package keeper

import (
	"os"
	"syscall"

	"leaderexec/internal/clock"
	"leaderexec/signals"
)

// A signal does not say who else it was sent to. So when leaderexec gets one, it asks two other
// processes whether they got it too. The guard gets a signal for a whole systemd unit, and the
// listener gets one for leaderexec's process group. Both keep a signalLog.

// A signalLog remembers when each signal last arrived.
type signalLog struct {
	// incoming is for signal.Notify. The log's owner reads it and calls record.
	incoming  chan os.Signal
	arrivedAt map[os.Signal]clock.Instant
}

func newSignalLog() *signalLog {
	return &signalLog{incoming: make(chan os.Signal, 16), arrivedAt: map[os.Signal]clock.Instant{}}
}

func (l *signalLog) record(sig os.Signal) { l.arrivedAt[sig] = clock.Now() }

// take returns when sig last arrived, or 0 if it has not, and forgets that arrival. It first waits
// for the signals that have been sent but not yet delivered.
func (l *signalLog) take(sig syscall.Signal) clock.Instant {
	signals.Settle()
	for range len(l.incoming) {
		l.record(<-l.incoming)
	}
	arrivedAt := l.arrivedAt[sig]
	delete(l.arrivedAt, sig)
	return arrivedAt
}
