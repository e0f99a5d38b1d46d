package keeper

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/signals"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// A signal does not say who else it was sent to. So when leaderexec gets one, it asks two
// other processes whether they got it too: the guard, which is signalled along with a whole
// systemd unit, and a listener in leaderexec's own process group.

// sameSignalWithin is how long ago a signal may have reached the guard to count as the one asked about.
const sameSignalWithin = time.Second

// A signalLog remembers when each signal last arrived.
type signalLog struct {
	incoming chan os.Signal
	arrived  map[os.Signal]clock.Instant
}

func newSignalLog() *signalLog {
	return &signalLog{incoming: make(chan os.Signal, 16), arrived: map[os.Signal]clock.Instant{}}
}

func (l *signalLog) record(sig os.Signal) { l.arrived[sig] = clock.Now() }

// take returns when sig last arrived, or 0, and forgets it.
func (l *signalLog) take(sig syscall.Signal) clock.Instant {
	signals.Settle()
	for range len(l.incoming) {
		l.record(<-l.incoming)
	}
	defer delete(l.arrived, sig)
	return l.arrived[sig]
}

// listen is the listener's process. It answers a signal's number with that, with 0 or with TooEarly, and ends when its parent does.
func listen() int {
	log := newSignalLog()
	for _, sig := range signals.Catchable() {
		signal.Notify(log.incoming, sig)
	}
	signals.IgnoreReserved()
	tree.Rename(tree.ListenerName)
	tree.ReserveThreads(guardThreads)
	const earlyFor = 250 * time.Millisecond
	began, questions := clock.Now(), make(chan syscall.Signal)
	go func() {
		defer close(questions)
		for number := []byte{0}; ; questions <- syscall.Signal(number[0]) {
			if _, err := os.Stdin.Read(number); err != nil {
				return
			}
		}
	}()
	for {
		select {
		case sig := <-log.incoming:
			log.record(sig)
		case sig, open := <-questions:
			if !open {
				return 0
			}
			if got := log.take(sig) != 0; !got && clock.Now().Sub(began) < earlyFor {
				sig = protocol.TooEarly
			} else if !got {
				sig = 0
			}
			_, _ = os.Stdout.Write([]byte{byte(sig)})
		}
	}
}
