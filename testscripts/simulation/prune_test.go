package simulation

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/prune"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/lease"
)

// A pruner is one run of "leaderexec prune". Like the real one, it gives up at the first failure.
type pruner struct {
	*machine
	selection prune.Selection
	// pace is the longest pause before each request, as when there are many other Leases.
	pace time.Duration
	seen []lease.Record
}

// list reads the Leases one by one, since not every store lists them atomically.
func (p *pruner) list(names []string) {
	if len(names) == 0 {
		verdicts, _ := prune.Decide(p.seen, p.selection, p.clocks().Wall)
		p.remove(verdicts)
		return
	}
	read := func() (lease.Record, error) { return p.get(names[0]), nil }
	p.request(election.Read, read, func(record lease.Record) {
		if record.Exists() {
			p.seen = append(p.seen, record)
		}
		p.list(names[1:])
	})
}

func (p *pruner) remove(verdicts []prune.Verdict) {
	next := slices.IndexFunc(verdicts, func(v prune.Verdict) bool { return v.Obstacle == "" })
	if next < 0 {
		return
	}
	remove := func() (lease.Record, error) { return lease.Record{}, p.deleteIfUnchanged(verdicts[next].Record) }
	p.request(election.Write, remove, func(lease.Record) { p.remove(verdicts[next+1:]) })
}

func (p *pruner) request(op election.Op, serve func() (lease.Record, error), then func(lease.Record)) {
	isAnswered := false
	answer := func(record lease.Record, err error) {
		if !isAnswered && (err == nil || errors.Is(err, lease.ErrConflict)) {
			then(record)
		}
		isAnswered = true
	}
	p.after(p.upTo(p.pace), func() { p.call(op, serve, answer) })
}

// deleteIfUnchanged is the store's Delete.
func (w *world) deleteIfUnchanged(r lease.Record) error {
	if w.get(r.Name).Version != r.Version {
		return lease.ErrConflict
	}
	w.log("%s is pruned", r.Name)
	if job := w.running[r.Name]; job != "" {
		w.fail("prune deleted %s under the job of %s", r.Name, job)
	}
	if stored := pause.Of(r); stored.InForce(epoch) && stored.Until == 0 {
		w.fail("prune ended a pause of %s", r.Name)
	}
	w.earlier[r.Name] = nil
	w.store(lease.Record{Name: r.Name})
	return nil
}

func (m *machine) prune(selection prune.Selection, pace time.Duration) {
	p := &pruner{machine: m, selection: selection, pace: pace}
	p.list(slices.Sorted(maps.Keys(m.leases)))
}

// pruneCarelessly has any wall clock, and may take long between its reads and its deletions.
func (w *world) pruneCarelessly(names []string) {
	m := w.newMachine(0)
	m.skew = oneOf(w, 0, -2*time.Minute, 2*time.Minute, w.upTo(4*w.timing.Lease)-2*w.timing.Lease, 1000*time.Hour)
	selection := prune.Selection{OlderThan: oneOf(w, 0, 0, w.timing.Retry)}
	if w.chance(0.5) {
		selection.Names = names
	}
	m.prune(selection, oneOf(w, 0, w.timing.Retry/4, w.timing.Lease/2))
}

// pruning has prune run in a storm, among short jobs that leave their Leases idle for much of the time.
func pruning(w *world) {
	duration := w.timing.Lease
	w.calmAt = 6 * duration
	names := []string{"s", "s-0", "s-1"}
	kinds := []string{"--lease=s", "--lease=s --slots=2", "--lease=s --slots=1"}
	if w.chance(0.4) {
		names = []string{"a", "b"}
		kinds = []string{"--lease=a", "--lease=a,b", "--lease=b --hold=" + duration.String()}
	}
	for range 8 {
		w.after(w.upTo(w.calmAt), func() { w.pruneCarelessly(names) })
	}
	if w.chance(0.3) {
		w.after(w.upTo(w.calmAt/2), func() { w.pauseFor(names[0], duration) })
	}
	for i := 0; w.stormy() && w.failure == nil; i++ {
		p := w.anyMachine().candidate(node(i), oneOf(w, kinds...)+" --wait="+duration.String()).limitedTo(duration)
		p.term.job = func() behaviour { return behaviour{runs: 1 + w.upTo(duration), drains: w.upTo(duration)} }
		p.exited = p.finish
		w.run(w.upTo(duration))
		if !p.dead && w.chance(0.3) {
			w.inject(p, oneOf(w, names...), false)
		}
	}
	w.run(4 * duration)
	w.operateOn(names[0], "unpause returns", pause.End)
	last := w.goodMachine().candidate("last", kinds[0])
	w.await("a job runs after prune", 6*duration+10*time.Second, last.leading)
}

// pauseFor has an operator pause a Lease with no time limit, and unpause it later.
func (w *world) pauseFor(name string, length time.Duration) {
	w.anyMachine().edit("operator", name, w.timing.Lease, pause.Begin(0, lease.About{}))
	w.after(length, func() { w.anyMachine().edit("operator", name, w.timing.Lease, pause.End) })
}

// pruningKeys has a prune without names delete an idle Lease, and spare one that remembers a key.
func pruningKeys(w *world) {
	if !w.runsToItsEnd("--lease=a --once=v1") || !w.runsToItsEnd("--lease=b") {
		w.fail("a job did not run")
	}
	w.anyMachine().prune(prune.Selection{}, 0)
	w.await("an idle Lease is pruned", time.Second, func() bool { return !w.get("b").Exists() })
	if w.runsToItsEnd("--lease=a --once=v1") {
		w.fail("v1 ran twice")
	}
}

// runsToItsEnd waits for a candidate with a short job to exit, and reports whether the job ran.
func (w *world) runsToItsEnd(flags string) (ran bool) {
	p := w.goodMachine().candidate(node(w.started), flags)
	p.term.job = func() behaviour {
		return behaviour{runs: time.Millisecond, started: func() { ran = true }}
	}
	w.await(fmt.Sprintf("%q ends", flags), 2*w.timing.Lease+time.Second, func() bool { return p.dead })
	return ran
}

// pruningASchedule deletes a Lease between two ticks. Its daemons write the schedule again, and lose no tick.
func pruningASchedule(w *world) {
	duration := w.timing.Lease
	period := 4*duration + 4*time.Second
	b := newBook(runs.RerunInterrupted, func() time.Duration { return w.upTo(duration / 4) })
	var daemons []*daemon
	for i := range 2 {
		daemons = append(daemons, b.daemon(w.goodMachine(), node(i), "--schedule="+period.String()))
	}
	ticks := daemons[0].scheduler.Schedule()
	first := ticks.Next(epoch.Add(duration)).Sub(epoch)
	w.runUntil(first+period/2, nil)
	w.goodMachine().prune(prune.Selection{Names: []string{"a"}}, 0)
	w.await("the Lease is pruned", time.Second, func() bool { return !w.get("a").Exists() })
	w.await("the schedule is written again", duration/2, func() bool { return schedule.Of(w.get("a")) != "" })
	w.runUntil(first+period*5/2, nil)
	w.wantEach(b, daemons[0], first-time.Second, first+period*5/2)
}
