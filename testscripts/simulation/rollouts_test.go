package simulation

import (
	"slices"
	"strings"
	"time"

	"leaderexec/lock/feature/rollout"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// revisions has several releases alive in a storm. They must stop asking each other to yield.
func revisions(w *world) {
	replicas := w.replicas(func(i int, m *machine) *process {
		return m.service(node(i), "--lease=a"+oneOf(w, " --revision=r1", " --revision=r2", " --revision=r3", ""))
	})
	w.storm(replicas, climate{[]string{"a"}, true})
	// Each gets a trial after any pause that the storm has earned it.
	w.run(16 * w.timing.Lease)
	w.expect("someone leads", 4*w.timing.Lease, func() bool { return w.running["a"] != "" })
}

// keptAlive starts a candidate again whenever it exits, as --rejoin or a kubelet would.
func (m *machine) keptAlive(identity, flags string, pause time.Duration, job func(*process) behaviour) {
	p := m.candidate(identity, flags)
	p.term.job = func() behaviour { return job(p) }
	p.exited = func(error) { m.after(pause, func() { m.keptAlive(identity, flags, pause, job) }) }
}

// badThenGood has a release that fails each trial, and then a good one.
func badThenGood(w *world) {
	var starts []string
	watching := func() *machine {
		m := w.anyMachine()
		m.polling = false
		return m
	}
	serves := func(p *process) behaviour { starts = append(starts, p.id); return behaviour{} }
	leads := func(name string) func() bool { return func() bool { return strings.HasPrefix(w.running["a"], name) } }
	old := "--lease=a" + oneOf(w, " --revision=old", "")
	for range 1 + w.random.IntN(3) {
		watching().keptAlive("old", old, 0, serves)
	}
	w.run(3 * w.timing.Lease)

	starts = nil
	for range 1 + w.random.IntN(2) {
		watching().keptAlive("bad", "--lease=a --revision=bad", w.upTo(w.timing.Lease), func(p *process) behaviour {
			serves(p)
			lasts := w.timing.Lease/2 + w.upTo(w.timing.Lease/4)
			if w.chance(0.3) {
				w.after(lasts, func() { p.crash(true) })
				return behaviour{}
			}
			return behaviour{runs: lasts, status: w.random.IntN(2)}
		})
	}
	for range rollout.MaxTrials {
		before := len(starts)
		w.await("the bad release has a trial", 6*w.timing.Lease, func() bool { return len(starts) > before && strings.HasPrefix(starts[len(starts)-1], "bad") })
		w.await("that ends", w.timing.Lease, func() bool { return !leads("bad")() })
		w.await("the old release leads again at once", w.timing.Retry+time.Second/2, func() bool { return leads("old")() })
	}
	w.run(10 * w.timing.Lease)
	if trials := len(slices.DeleteFunc(starts, func(id string) bool { return !strings.HasPrefix(id, "bad") })); trials != rollout.MaxTrials {
		w.fail("the bad release had %d trials", trials)
	}

	starts = nil
	for range 3 {
		watching().keptAlive("good", "--lease=a --revision=good", 0, serves)
		w.run(w.upTo(2 * w.timing.Lease))
	}
	if w.run(2 * w.timing.Lease); len(starts) != 1 || !leads("good")() {
		w.fail("a good rollout started %v", starts)
	}
}

// neverReady has a release whose job runs and never passes its checks. Its one trial ends by the timeout, a crash or step-down.
func neverReady(w *world) {
	timeout := 2 * w.timing.Lease
	flags := "--lease=a --ready-cmd=check --ready-timeout=" + timeout.String()
	leads := func(name string) func() bool { return func() bool { return strings.HasPrefix(w.running["a"], name) } }
	serves := func(*process) behaviour { return behaviour{} }
	for range 1 + w.random.IntN(2) {
		w.goodMachine().keptAlive("old", flags+" --revision=old", 0, serves)
	}
	w.run(3 * w.timing.Lease)

	var trials []*process
	for range 1 + w.random.IntN(2) {
		w.goodMachine().keptAlive("bad", flags+" --revision=bad", w.upTo(w.timing.Lease), func(p *process) behaviour {
			p.term.readyAfter = supervisor.Forever
			trials = append(trials, p)
			return behaviour{}
		})
	}
	w.await("the bad release has a trial", 3*w.timing.Lease, func() bool { return len(trials) > 0 })
	if w.failure != nil {
		return
	}
	w.run(w.upTo(w.timing.Lease))
	switch w.random.IntN(3) {
	case 0:
		trials[0].crash(true)
	case 1:
		w.operate("step-down returns", yield.StepDown(w.timing.Lease, lease.About{}))
	}
	w.await("the old release replaces one that is never ready", timeout+2*w.timing.Retry+time.Second, leads("old"))
	if w.run(12 * w.timing.Lease); len(trials) != 1 || !leads("old")() {
		w.fail("a release that was never ready had %d trials", len(trials))
	}
}
