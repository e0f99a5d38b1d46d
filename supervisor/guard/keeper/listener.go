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

// listenerWarmUp is how long after its start the listener may be asked about a signal that was sent
// before it was listening.
const listenerWarmUp = 250 * time.Millisecond

// runListener is the listener's main function, and returns its exit status. It answers questions
// about which signals it has received, until leaderexec closes its stdin or exits.
func runListener() int {
	received := newSignalLog()
	for _, sig := range signals.Catchable() {
		signal.Notify(received.incoming, sig)
	}
	signals.IgnoreReserved()
	tree.Rename(tree.ListenerName)
	tree.ReserveThreads(reservedThreads)

	startedAt := clock.Now()
	questions := readQuestions()
	for {
		select {
		case sig := <-received.incoming:
			received.record(sig)
		case sig, open := <-questions:
			if !open {
				return 0
			}
			arrived := received.take(sig) != 0
			answer := listenerAnswer(sig, arrived, clock.Now().Sub(startedAt))
			_, _ = os.Stdout.Write([]byte{answer})
		}
	}
}

// listenerAnswer returns the answer about sig from a listener that has been running for uptime.
func listenerAnswer(sig syscall.Signal, arrived bool, uptime time.Duration) byte {
	switch {
	case arrived:
		return byte(sig)
	case uptime < listenerWarmUp:
		return protocol.TooEarly
	default:
		return protocol.NotReceived
	}
}

// readQuestions returns the signals that leaderexec asks about. At the end of stdin, the goroutine
// closes the channel and returns.
func readQuestions() <-chan syscall.Signal {
	questions := make(chan syscall.Signal)
	go func() {
		defer close(questions)
		number := make([]byte, 1)
		for {
			if _, err := os.Stdin.Read(number); err != nil {
				return
			}
			questions <- syscall.Signal(number[0])
		}
	}()
	return questions
}
