package simulation

import (
	"maps"
	"slices"
	"time"

	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

// failoverStorm is any of the storms on a database, with failovers among its faults.
func failoverStorm(w *world) {
	d := w.useDatabase(oneOf(w, synchronous, asynchronous))
	w.riding = w.chance(0.5)
	if w.chance(0.3) { // This one loses the writes that create the Leases.
		d.planFailover(w.upTo(2 * w.timing.Lease))
	}
	oneOf(w, oneLease, sets, slots, sharing, sharing, once, once)(w)
}

// tamperedDatabase has no failovers, but changes by hand, which holders may now undo.
func tamperedDatabase(w *world) {
	w.useDatabase(synchronous).stormsFailOver = false
	w.riding = w.chance(0.7)
	oneOf(w, oneLease, sets, slots)(w)
}

func (w *world) failsOver() bool { return w.database != nil && w.database.stormsFailOver }

// injectFailover often ends the victim's term first, so that there is an acquisition to lose.
func (d *database) injectFailover(victim *process) {
	d.planFailover(min(d.upTo(2*d.timing.Lease), d.calmAt-d.now))
	if d.chance(0.5) {
		victim.terminate()
	}
}

// planFailover cuts off the standby for a time, and then usually promotes it.
func (d *database) planFailover(delay time.Duration) {
	d.cutStandby(d.now + delay + 1)
	if d.chance(0.2) {
		return
	}
	d.after(delay, func() {
		d.failOver()
		d.disturbAfterFailover()
	})
}

func (d *database) disturbAfterFailover() {
	until := func(limit time.Duration) time.Duration { return min(d.now+d.upTo(limit), d.calmAt) }
	for _, p := range d.processes {
		if p.leading() && d.chance(0.5) { // It does not hear of the failover, so its job continues.
			p.isolate(until(8 * d.timing.Lease))
		}
	}
	switch {
	case d.replication == synchronous && d.chance(0.5):
		// With asynchronous replication, the manual says to stop the former primary first.
		d.former.until = until(4 * d.timing.Lease)
	case d.chance(0.3):
		d.takeServerAway(until(d.timing.Lease) - d.now)
	default:
		d.resetConnections()
	}
}

const (
	plainRun = "--lease=s"
	slotRun  = "--lease=s --slots=1"
)

// hasRun runs a short job to its end.
func (m *machine) hasRun(flags string) {
	p := m.candidate("earlier", flags)
	p.term.job = func() behaviour { return behaviour{runs: time.Millisecond} }
	m.await("the earlier run ends", 4*m.timing.Lease, func() bool { return p.dead })
}

// lostWrites has a failover lose a holder's writes, while the holder is cut off and its job runs.
// An earlier term has shown the holder's duration, so even a rival with a shorter one must wait.
func lostWrites(w *world) {
	d := w.useDatabase(asynchronous)
	holderFlags := oneOf(w, plainRun, slotRun, "--lease=a,s")
	rivalFlags := oneOf(w, plainRun, slotRun)
	m := w.rider()
	m.hasRun(holderFlags)

	losesAcquisition := w.chance(0.6)
	if losesAcquisition {
		d.cutStandby(never)
	}
	holder := m.settled("holder", holderFlags)
	d.cutStandby(never)
	rivals := w.anyMachine()
	if w.chance(0.5) {
		rivals.candidate("waiter", rivalFlags)
	}
	w.run(w.upTo(3 * w.timing.Lease))
	holder.isolate(never)
	d.failOver()
	d.resetConnections()
	w.after(w.upTo(w.timing.Lease), func() { rivals.candidate("newcomer", rivalFlags) })

	terms := w.terms
	w.await("a rival leads", 2*w.longest+4*w.timing.Lease, func() bool { return w.terms > terms })
	if len(w.exposed) > 0 {
		w.fail("the checks excuse an overlap, although the holder's duration was known")
	}
}

// lostCreation has a failover lose the Leases themselves, along with any declaration of slots.
// The holder reaches the new primary. It may create its Lease again, but only if that excludes the rival.
func lostCreation(w *world) {
	d := w.useDatabase(asynchronous)
	if w.chance(0.5) {
		w.anyMachine().hasRun(oneOf(w, plainRun, slotRun))
	}
	d.cutStandby(never)
	w.anyMachine().settled("holder", oneOf(w, plainRun, slotRun, "--lease=s --slots=2"))
	if w.chance(0.3) {
		w.anyMachine().candidate("neighbour", "--lease=s --slots=2")
	}
	w.run(w.upTo(w.timing.Lease))
	d.failOver()
	d.resetConnections()
	w.after(w.upTo(w.timing.Lease), func() { w.anyMachine().candidate("rival", oneOf(w, plainRun, slotRun)) })
	w.run(3 * w.timing.Lease)
	w.await("someone leads", 4*w.timing.Lease, func() bool { return len(w.running) > 0 })
}

// formerPrimaryAnswers has a slot and a plain run acquire together. The slower one then loses its
// connection, and may ask a former primary whether the other side is free.
func formerPrimaryAnswers(w *world) {
	d := w.useDatabase(synchronous)
	w.anyMachine().hasRun(slotRun)
	d.failOver()
	w.anyMachine().hasRun(slotRun) // This waits for the failover, so that the others need not.

	slowFlags, quickFlags := slotRun, plainRun
	if w.chance(0.5) {
		slowFlags, quickFlags = plainRun, slotRun
	}
	m := w.anyMachine()
	m.roundTrip = w.timing.Renew / 5
	slow := m.candidate("slow", slowFlags)
	w.await("the slow one sends its acquisition", 4*w.timing.Lease, func() bool { return len(slow.bids) > 0 })
	w.anyMachine().candidate("quick", quickFlags)
	w.run(m.roundTrip + time.Millisecond)
	d.former.until = w.now + w.timing.Lease
	slow.session.disconnect()
	w.run(w.timing.Lease)
	w.await("someone leads", 4*w.timing.Lease, func() bool { return len(w.running) > 0 })
}

// unacknowledgedKey runs a key while the primary is cut off from its synchronous standby.
func unacknowledgedKey(w *world) {
	d := w.useDatabase(synchronous)
	starts := 0
	run := func(identity string) *process {
		p := w.anyMachine().candidate(identity, "--lease=a --once=v42")
		p.term.job = func() behaviour {
			return behaviour{runs: w.timing.Retry, started: func() { starts++ }}
		}
		return p
	}
	if w.chance(0.5) {
		w.anyMachine().hasRun("--lease=a")
	}
	d.cutStandby(never)
	first := run("first")
	w.run(w.upTo(3 * w.timing.Lease))
	d.failOver()
	d.former.until = w.now + oneOf(w, 0, w.timing.Lease)
	second := run("second")
	w.await("both have finished", 12*w.timing.Lease+10*time.Second, func() bool { return first.dead && second.dead })
	if starts != 1 {
		w.fail("the key ran %d times, although no acknowledged write was lost", starts)
	}
}

// hiddenSlot has row-level security hide a slot from a plain run.
func hiddenSlot(w *world) {
	w.useDatabase(synchronous)
	w.anyMachine().hasRun(plainRun)
	w.anyMachine().settled("slot", slotRun).mustKeep("a plain run")
	m := w.anyMachine()
	m.hiddenRow = "s-0"
	m.candidate("plain", plainRun)
	w.run(w.timing.Lease)
}

// A rollback takes a database back to a moment before or during a holder's term.
type rollback struct {
	*database
	holder *process
	dump   map[string]lease.Record
}

func (w *world) prepareRollback(earlierFlags, flags string) rollback {
	r := rollback{database: w.useDatabase(asynchronous)}
	save := func() {
		r.dump = maps.Clone(w.leases)
		r.cutStandby(never)
	}
	m := oneOf(w, w.anyMachine, w.rider)()
	m.hasRun(earlierFlags)
	if w.chance(0.5) {
		save()
	}
	r.holder = m.settled("holder", flags)
	if r.dump == nil {
		w.run(w.upTo(w.timing.Lease))
		save()
	}
	w.run(2*w.timing.Retry + w.upTo(2*w.timing.Lease))
	return r
}

func (r rollback) happen() {
	if r.chance(0.5) {
		r.restore(r.dump)
		return
	}
	r.failOver()
	r.resetConnections()
}

// putBack has a rollback with no rival. The job survives, and its key is marked as started again.
func putBack(w *world) {
	flags := oneOf(w, "--lease=a --once=v1", "--lease=a --once=v1", "--lease=a,b")
	r := w.prepareRollback(oneOf(w, "--lease=a", "--lease=b"), flags)
	r.holder.mustKeep("a rollback")
	marks := runs.Keys(w.get("a"))
	r.happen()
	if w.chance(0.5) { // Someone writes an annotation before the holder notices.
		w.byHand("a", func(r *lease.Record) { r.Annotations["other"] = "{}" })
	}
	w.run(2 * w.timing.Lease)
	for _, name := range r.holder.names {
		if term, isCurrent := w.get(name).Term(); !isCurrent || !term.BelongsTo(r.holder.id) {
			w.fail("Lease %s was not put back", name)
		}
	}
	if !slices.Equal(runs.Keys(w.get("a")), marks) {
		w.fail("the key's mark was not put back: %v", w.get("a").Annotations)
	}
}

// rolledBackPool has a rollback kill the job of a slot, or of a Lease that has slots.
func rolledBackPool(w *world) {
	r := w.prepareRollback(slotRun, oneOf(w, slotRun, plainRun))
	r.happen()
	w.run(w.timing.Lease)
	if r.holder.leading() {
		w.fail("a slot or a pool was put back")
	}
}

// rivalAfterRestore has a rival acquire before the holder notices a restore. The two jobs may
// overlap, as the manual says. But the holder must then kill its own, and leave the Lease alone.
func rivalAfterRestore(w *world) {
	d := w.useDatabase(synchronous)
	m := w.rider()
	m.timing.Grows = false
	m.hasRun("--lease=a")
	dump := maps.Clone(w.leases)
	holder := m.settled("holder", "--lease=a")
	w.run(w.upTo(w.timing.Lease))
	holder.isolate(never)
	w.run(w.timing.Retry)
	d.restore(dump)
	w.exposed[holder.id] = true
	w.anyMachine().settled("rival", "--lease=a").mustKeep("a holder that came back")
	holder.cutUntil = w.now
	w.await("the holder's job is killed", 2*w.timing.Lease, func() bool { return !holder.leading() })
	w.run(w.timing.Lease)
}
