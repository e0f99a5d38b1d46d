package keeper

import (
	"fmt"
	"os"

	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// report queues an event for the supervisor. It cannot fail, since it writes to memory.
func (k *keeper) report(event protocol.Event) { _ = k.encoder.Encode(event) }

// flushEvents sends the queued events. It does not block even if the supervisor is frozen, because
// the few events of a command never fill the socket's buffer.
func (k *keeper) flushEvents() error {
	_, err := k.outbox.WriteTo(k.socket)
	return err
}

// A failureKind groups failures, so that only the first of each kind is reported.
type failureKind uint8

const (
	signalRefused failureKind = iota
	tableUnreadable
	waitFailed
	renewerFailed
	activationFailed
)

// reportFailure reports the first failure of its kind: to the supervisor, or on stderr if the
// supervisor has gone.
func (k *keeper) reportFailure(kind failureKind, err error) {
	if k.reported[kind] {
		return
	}
	k.reported[kind] = true
	if !k.orphaned {
		k.report(protocol.Event{Kind: protocol.Failure, Text: err.Error()})
		return
	}
	if kind != signalRefused { // The renewer process logs a refusal itself.
		// This goroutine is not joined, because a full stderr must not delay a kill.
		go fmt.Fprintf(os.Stderr, "%s: error: %v\n", tree.GuardName, err)
	}
}

// reportSweepFailures reports what a pass of signalling could not do.
func (k *keeper) reportSweepFailures(sweep tree.Sweep) {
	if refusal := sweep.Refusal(); refusal != nil && k.refusal == nil {
		k.refusal = refusal
		k.reportFailure(signalRefused, refusal)
	}
	if sweep.ListErr != nil {
		k.reportFailure(tableUnreadable, fmt.Errorf(
			"cannot list the job's processes, so some may get SIGKILL without the stop signal: %w", sweep.ListErr))
	}
}
