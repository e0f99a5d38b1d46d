package runs

import (
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// Once returns the feature for --once, which runs a key once among all candidates.
func Once(key string, runner Runner) election.Feature { return &once{key: key, runner: runner} }

type once struct {
	election.Base
	key    string
	runner Runner
	// firstRead is nil until the Lease has been read.
	firstRead *firstRead
	retry     RetryWait
}

// firstRead is the state in which a candidate found its key.
type firstRead struct {
	// run is zero if the key had not run.
	run Run
	at  time.Time
}

// Waiting gives up if the key is settled, and waits if its retry is not due yet.
func (o *once) Waiting(v election.View) election.Advice {
	run, _ := readList(v.Record, keysAnnotation).lookUp(o.key)
	if o.firstRead == nil && v.Known {
		o.firstRead = &firstRead{run: run, at: v.Now.Wall}
	}
	if o.isSettled(run) {
		return election.Advice{GiveUp: SettledError{Run: run}}
	}
	if due := o.retry.Until(v, o.runner, run); v.Now.Mono < due {
		return AdviseToWait(due)
	}
	return closeIfAbandoned(v, run)
}

func (o *once) isSettled(run Run) bool {
	if o.runner.settles(run) {
		return true
	}
	return o.runner.Rerun == RerunLater && !o.runner.willRetry(run) && o.failedSinceStart(run)
}

// failedSinceStart reports whether the run has failed since this process started.
func (o *once) failedSinceStart(run Run) bool {
	if run.Result != lease.Failed {
		return false
	}
	first := o.firstRead.run
	if run.Result != first.Result || run.Tries != first.Tries || run.FailedAt != first.FailedAt {
		return true
	}
	// The run had failed before the first read, so only the two hosts' clocks can tell. A failure
	// that seems to be later than that read comes from a clock that is ahead.
	return o.runner.Started.UnixMilli() < run.FailedAt && run.FailedAt <= o.firstRead.at.UnixMilli()
}

// Acquiring marks the key as started.
func (o *once) Acquiring(v election.View, term *lease.TermInfo, annotations lease.Annotations) {
	startKey(annotations, term, o.runner.newRun(o.key, term.Nonce, v.Now.Wall))
}
