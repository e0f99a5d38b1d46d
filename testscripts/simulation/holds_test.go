package simulation

import (
	"errors"
	"strings"
	"time"

	"leaderexec/lock/feature/hold"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

// pipelines has steps come and go in a storm, two for each identity, beside a rival that knows no holds.
func pipelines(w *world) {
	hold := " --hold=" + (w.timing.Lease * oneOf[time.Duration](w, 1, 3) / 2).String()
	replicas := w.replicas(func(i int, m *machine) *process {
		if !w.stormy() {
			return m.service(node(i/2), "--lease=a")
		}
		return m.service(node(i/2), "--lease=a --identity=any"+oneOf(w, hold, hold, hold+" --resume", " --resume", ""))
	})
	rival := w.addStock("a")
	w.storm(replicas, climate{[]string{"a"}, rival.retired})
	w.expect("someone leads", 4*w.timing.Lease, func() bool { return w.running["a"] != "" })
}

// aHold keeps the Lease for its time, however its step ends, and then lets go.
func aHold(w *world) {
	length := 2*w.timing.Lease + w.upTo(w.timing.Lease).Truncate(time.Second)
	const steps = "--lease=a --identity=pipeline"
	first := w.goodMachine().settled("pipeline", steps+" --hold="+length.String())
	waiter := w.goodMachine().candidate("waiter", "--lease=a"+oneOf(w, "", " --priority=5"))
	rival := w.addStock("a")
	w.run(w.upTo(w.timing.Lease))
	oneOf(w, first.terminate, func() { first.crash(true) })()
	w.await("the hold is written", 2*w.timing.Lease, func() bool { _, isHold := w.get("a").HoldEnds(); return isHold })
	ends, taken := w.now+length, func() bool { return w.running["a"] != "" }

	// The rival's clock may run a little fast.
	if w.runUntil(w.now+w.upTo(length*95/100), taken) {
		w.fail("the hold was cut short by %s", w.running["a"])
	}
	switch w.random.IntN(3) {
	case 0:
		if w.runUntil(ends-length/20, taken) {
			w.fail("the hold was cut short by %s", w.running["a"])
		}
		w.await("the hold runs out", ends-w.now+length/20+4*time.Second, taken)
	case 1:
		w.anyMachine().edit("operator", "a", w.timing.Lease, yield.StepDown(w.timing.Lease, lease.About{}))
		w.await("step-down ends the hold", w.timing.Retry+4*time.Second, taken)
	default:
		rival.retire()
		w.goodMachine().settled("pipeline", steps+" --resume").terminate()
		if w.await("the waiter leads", 2*w.timing.Lease, waiter.leading); strings.Contains(w.get("a").Annotations["queue"], "waiter") {
			w.fail("the waiter is still in the queue")
		}
	}
	late := w.anyMachine().candidate("pipeline", steps+" --resume")
	late.exited = func(why error) {
		if !errors.Is(why, hold.ErrGone) {
			w.fail("a late step ended with %v", why)
		}
	}
	w.await("a late step gives up", w.timing.Lease, func() bool { return late.dead })
}

// extension has a freeze extended over a link that is cut at any moment. The waiter must not get in.
func extension(w *world) {
	length := 10 * w.timing.Lease
	const freeze = "--lease=a --identity=freeze --hold="
	w.goodMachine().settled("freeze", freeze+length.String()).terminate()
	w.await("the hold is written", 2*w.timing.Lease, func() bool { _, isHold := w.get("a").HoldEnds(); return isHold })
	waiter := w.goodMachine().candidate("waiter", "--lease=a"+oneOf(w, "", " --revision=new"))
	w.run(w.timing.Lease)
	m := w.goodMachine()
	w.after(w.upTo(20*time.Millisecond), func() { m.cutUntil, m.repliesOnly = w.now+w.upTo(3*w.timing.Lease), w.chance(0.5) })
	m.edit("freeze", "a", 0, hold.Extension("freeze", length, ""))
	if w.runUntil(w.now+8*w.timing.Lease, waiter.leading) || w.get("a").Annotations["revisions"] != "" {
		w.fail("the hold was cut short, or a trial was counted")
	}
	w.await("the hold runs out", 4*w.timing.Lease+4*time.Second, waiter.leading)
}
