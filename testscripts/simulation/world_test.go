package simulation

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"time"

	"leaderexec/lock/lease"
)

// A world is one schedule: true time, a server, and what must hold of it all.
type world struct {
	// editors holds what ends the coroutine of each.
	editors []func()
	// warmShare is the part of the candidates that stand by warm.
	warmShare float64
	// riding gives machines timings of their own, most of them with --ride-out, and adds outages to the storms.
	riding bool
	// longest is the longest duration that anyone has stated with --ride-out.
	longest   time.Duration
	machines  []*machine
	processes []*process
	// severed says until when messages from one machine to another are lost.
	severed map[[2]*machine]time.Duration
	random  *rand.Rand
	now     time.Duration
	agenda  agenda
	posted  int
	// started counts the processes, and digest is a checksum of their requests.
	started int
	digest  uint32
	// calmAt is when the storm is over: from then on no message is lost, late or doubled.
	calmAt time.Duration
	timing lease.Timing

	server
	// database is nil unless the server is PostgreSQL.
	database *database
	jobs
	failure error
	trace   func(format string, args ...any)
}

type appointment struct {
	at    time.Duration
	order int
	do    func()
}

func (a appointment) before(b appointment) bool {
	return a.at < b.at || a.at == b.at && a.order < b.order
}

// An agenda is a heap. container/heap would allocate for each of a billion events.
type agenda []appointment

func (a *agenda) push(next appointment) {
	*a = append(*a, next)
	for h, i := *a, len(*a)-1; i > 0 && h[i].before(h[(i-1)/2]); i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
}

func (a *agenda) pop() appointment {
	h, last := *a, len(*a)-1
	first := h[0]
	h[0], *a = h[last], h[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && h[child+1].before(h[child]) {
			child++
		}
		if !h[child].before(h[i]) {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	return first
}

func (w *world) after(d time.Duration, do func()) {
	w.posted++
	w.agenda.push(appointment{w.now + max(d, 0), w.posted, do})
}

// runUntil reports whether done came true by the given time.
func (w *world) runUntil(end time.Duration, done func() bool) bool {
	for steps, since := 0, w.now; w.failure == nil && len(w.agenda) > 0 && w.agenda[0].at <= end; steps++ {
		next := w.agenda.pop()
		if w.now = next.at; w.now > since+w.timing.Retry {
			steps, since = 0, w.now
		} else if steps > 20_000 {
			w.fail("the candidates are in a busy loop")
		}
		if next.do(); done != nil && done() {
			return true
		}
	}
	w.now = max(w.now, end)
	return false
}

func (w *world) run(d time.Duration) { w.runUntil(w.now+d, nil) }

// await fails unless something happens in time.
func (w *world) await(what string, patience time.Duration, holds func() bool) {
	if !holds() && !w.runUntil(w.now+patience, holds) {
		w.fail("it never happened that %s; running: %v", what, w.running)
	}
}

// expect waits for a state, and then wants it to last, with the same jobs. A free slot may still
// be taken meanwhile, by a candidate whose stall has outlasted the storm.
func (w *world) expect(what string, patience time.Duration, holds func() bool) {
	w.await(what, patience, holds)
	replaced := maps.Clone(w.running)
	w.run(w.timing.Lease + w.timing.Retry)
	maps.DeleteFunc(replaced, func(name, job string) bool { return w.running[name] == job })
	if len(replaced) > 0 || !holds() {
		w.fail("it did not last that %s", what)
	}
}

func (w *world) fail(format string, args ...any) {
	if w.failure == nil {
		w.failure = fmt.Errorf("at %v: %s", w.now, fmt.Sprintf(format, args...))
	}
}

func (w *world) log(format string, args ...any) {
	if w.trace != nil {
		w.trace("%12v "+format, append([]any{w.now.Round(time.Microsecond)}, args...)...)
	}
}

func (w *world) stormy() bool          { return w.now < w.calmAt }
func (w *world) chance(p float64) bool { return w.random.Float64() < p }
func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(d) + 1))
}

func oneOf[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }
