package simulation

import (
	"time"

	"leaderexec/lock/feature/runs"
)

// In these scenarios a daemon's run meets an outage.

// runningDaemon starts two daemons, and returns the one that runs the first tick, or nil after a failure.
func (w *world) runningDaemon(b *book, period time.Duration, newMachine func() *machine) *daemon {
	var daemons []*daemon
	for i := range 2 {
		daemons = append(daemons, b.daemon(newMachine(), node(i), "--schedule="+period.String()))
	}
	w.await("a tick runs", period+2*w.timing.Lease, func() bool { return runnerAmong(daemons) >= 0 })
	if w.failure != nil {
		return nil
	}
	return daemons[runnerAmong(daemons)]
}

// lateOutcome has a run succeed in an outage that outlasts its election. The Finisher records
// the success afterwards, so the other daemon does not repeat the run.
func lateOutcome(w *world) {
	duration := w.timing.Lease
	period := 12*duration + 30*time.Second
	b := newBook(runs.RerunInterrupted, func() time.Duration { return duration / 8 })
	runner := w.runningDaemon(b, period, w.goodMachine)
	if runner == nil {
		return
	}
	tick := runner.scheduler.Tick()
	outage := 3*duration + w.upTo(duration)
	w.takeServerAway(outage)
	w.await("the success is recorded", outage+2*duration+5*time.Second, func() bool { return b.settled[tick] })
	w.run(2 * duration)
	if b.starts[tick] != 1 {
		w.fail("a run that succeeded in an outage was repeated")
	}
}

// ridingTick has a long run with --ride-out. The idle daemon becomes its peer, so the run survives
// an outage, and is taken over after the short duration if its machine is lost.
func ridingTick(w *world) {
	duration := w.timing.Lease
	period := 30*duration + 30*time.Second
	b := newBook(runs.RerunInterrupted, func() time.Duration { return period / 2 })
	runner := w.runningDaemon(b, period, func() *machine {
		m := w.goodMachine()
		m.timing.RideOut = 3 * duration
		return m
	})
	if runner == nil {
		return
	}
	w.await("the other daemon is a peer", 4*duration, func() bool { return len(w.peers("a")) == 1 })
	attempt := runner.current
	attempt.mustKeep("an outage")
	w.run(w.upTo(duration))
	outage := w.upTo(3 * duration)
	w.takeServerAway(outage)
	w.run(outage + 2*duration + 6*time.Second) // The peer may first have to wait for a request to time out.

	runner.lose()
	within := duration*104/100 + 2*w.timing.Retry + time.Second
	w.await("a peer takes over", within, func() bool { return w.running["a"] != "" })
}
