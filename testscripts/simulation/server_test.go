package simulation

import (
	"maps"
	"slices"
	"strings"
	"time"

	"leaderexec/lock/lease"
)

// A server keeps Leases by compare-and-swap.
type server struct {
	leases    map[string]lease.Record
	writtenAt map[string]time.Duration
	// earlier holds, by Lease, the writes since it last changed hands.
	earlier map[string][]lease.Record
	version uint64
	watches []*watch
	// victim is the Lease that has been deleted, as it was then.
	victim lease.Record
	// It is away from everyone until awayUntil.
	outage    outage
	awayUntil time.Duration
}

func (w *world) get(name string) lease.Record {
	record := w.leases[name]
	record.Name = name
	return record
}

func (w *world) swap(next lease.Record) (lease.Record, error) {
	old := w.leases[next.Name]
	if old.Version != next.Version {
		return lease.Record{}, lease.ErrConflict
	}
	if old.Spec.Holder != next.Spec.Holder || old.Spec.Acquired != next.Spec.Acquired {
		w.earlier[next.Name] = w.earlier[next.Name][:0]
	}
	w.version++
	next.Version = w.version
	w.earlier[next.Name] = append(w.earlier[next.Name], next)
	w.store(next)
	return next, nil
}

func (w *world) store(next lease.Record) {
	if w.database != nil {
		w.database.replicate(change{before: w.get(next.Name), after: next})
	}
	w.leases[next.Name], w.writtenAt[next.Name] = next, w.now
	if w.trace != nil {
		w.log("  %s is now %d %+v %v", next.Name, next.Version, next.Spec, next.Annotations)
	}
	w.watches = slices.DeleteFunc(w.watches, func(watch *watch) bool { return watch.closed })
	for _, watch := range w.watches {
		if watch.name == next.Name {
			watch.send(next)
		}
	}
}

// byHand edits a Lease as a person would, if there is one.
func (w *world) byHand(name string, change func(*lease.Record)) {
	if record := w.get(name); record.Exists() {
		record.Annotations = maps.Clone(record.Annotations)
		change(&record)
		_, _ = w.swap(record)
	}
}

// A meddling is something done to a Lease that has a leaderexec holder.
type meddling struct {
	name string
	do   func(w *world, name string)
}

var meddlings = []meddling{
	{"blanked", func(w *world, name string) { w.byHand(name, func(r *lease.Record) { r.Spec.Holder = "" }) }},
	{"overwritten", func(w *world, name string) { w.byHand(name, func(r *lease.Record) { r.Spec.Holder = "intruder" }) }},
	{"restored", func(w *world, name string) {
		// To an earlier moment of this term, with the revision bumped as the manual says.
		if earlier := w.earlier[name]; len(earlier) > 0 {
			old := oneOf(w, earlier...)
			w.noteRestore(old)
			w.byHand(name, func(r *lease.Record) { r.Spec, r.Annotations = old.Spec, old.Annotations })
		}
	}},
	{"made to look like a hold", func(w *world, name string) {
		w.byHand(name, func(r *lease.Record) {
			r.Annotations["term"] = strings.Replace(r.Annotations["term"], `"nonce":"`, `"released":true,"reserved":true,"closed":true,"nonce":"`+oneOf(w, "", "x"), 1)
		})
	}},
	{"given a queue of garbage", func(w *world, name string) {
		ghost := `{"seen":1,"id":"ghost","who":"` + strings.Repeat("g", oneOf(w, 1, 1000)) + `"},`
		w.byHand(name, func(r *lease.Record) {
			r.Annotations["queue"] = `{"waiters":[` + strings.Repeat(ghost, oneOf(w, 1, 40)) + oneOf(w, "{}]}", "")
		})
	}},
	{"deleted", func(w *world, name string) {
		// Only once: a waiter cannot tell one deletion from two.
		if !w.victim.Exists() {
			w.victim, w.earlier[name] = w.get(name), nil
			w.store(lease.Record{Name: name})
		}
	}},
}

func (w *world) meddle(name string) {
	if _, current := w.get(name).Term(); current {
		m := oneOf(w, meddlings...)
		w.log("%s is %s", name, m.name)
		m.do(w, name)
	}
}

// A watch delivers in order, but late; and once it has lost a report it stays silent.
type watch struct {
	*machine
	name   string
	report func(lease.Record)
	end    func()
	closed bool
	busyTo time.Duration
}

func (w *watch) send(record lease.Record) {
	delay, lost := w.transit(true)
	if w.closed = w.closed || lost; !w.closed {
		w.busyTo = max(w.busyTo, w.now+delay)
		w.after(w.busyTo-w.now, func() { w.report(record) })
	}
}
