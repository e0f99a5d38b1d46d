package simulation

import (
	"time"

	"leaderexec/lock/lease"
)

// checkStatedDuration checks a write in which p states its own term.
func (p *process) checkStatedDuration(next lease.Record) {
	term, isCurrent := next.Term()
	if !isCurrent || !term.BelongsTo(p.id) {
		return
	}
	seconds := next.Spec.Seconds
	switch {
	case seconds < p.stated[term.Nonce]:
		p.fail("%s shrank its duration from %ds to %ds", p.id, p.stated[term.Nonce], seconds)
	case seconds != term.Seconds:
		p.fail("%s states %ds in the spec and %ds in the annotation", p.id, seconds, term.Seconds)
	case next.Longest() < next.Spec.Duration():
		p.fail("%s states %ds, and records only %v as the longest", p.id, seconds, next.Longest())
	}
	p.stated[term.Nonce] = seconds
}

// grower is a machine whose candidates ride out outages as long as their age, up to the limit.
func (w *world) grower(limit time.Duration) *machine {
	m := w.anyMachine()
	m.timing.RideOut = limit
	m.timing.Grows = true
	return m
}

// lostYoung loses a holder that has no peers. That costs about its age, and not the most that it may state.
func lostYoung(w *world) {
	limit := 20 * w.timing.Lease
	w.anyMachine().hasRun("--lease=a")
	holder := w.grower(limit).settled("holder", "--lease=a")
	standby := w.grower(limit)
	standby.deaf = true
	waiter := standby.candidate("standby", "--lease=a")
	age := w.upTo(2 * w.timing.Lease)
	w.run(age)
	holder.crash(false)
	w.await("a young holder is replaced", age*3/2+2*w.timing.Lease+2*time.Second, waiter.leading)
}

// restoredDuration restores an early write of a term that has grown since, while its holder is cut
// off. A waiter that has seen the longer duration must still wait for that.
func restoredDuration(w *world) {
	onDatabase := w.chance(0.5)
	if onDatabase {
		w.useDatabase(synchronous)
	}
	holder := w.grower(4*w.timing.Lease).settled("holder", "--lease=a")
	early := w.get("a")
	waiter := w.anyMachine().candidate("waiter", "--lease=a")
	w.run(2*w.timing.Lease + w.upTo(2*w.timing.Lease))
	if w.chance(0.5) { // It misses the last steps too.
		waiter.cutUntil = w.now + w.timing.Lease
		w.run(w.timing.Lease)
	}
	holder.isolate(never)
	w.run(w.timing.Retry)
	if onDatabase {
		w.database.restore(map[string]lease.Record{"a": early})
	} else {
		w.byHand("a", func(r *lease.Record) {
			r.Spec = early.Spec
			r.Annotations = early.Annotations
		})
	}
	w.await("the waiter leads", 2*w.longest+4*w.timing.Lease, waiter.leading)
}
