package simulation

import (
	"container/heap"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock"
)

// A world is one schedule: true time, a server, and what must hold of the jobs.
type world struct {
	random *rand.Rand
	now    time.Duration
	agenda agenda
	posted int
	// calmAt is when faults stop.
	calmAt time.Duration
	timing lock.Timing

	leases    map[string]lock.Record
	writtenAt map[string]time.Duration
	version   uint64
	watches   []*watch

	running map[string]string // By Lease, whose job.
	tokens  map[string]uint64
	terms   int
	failure error
	trace   func(format string, args ...any)
}

type appointment struct {
	at    time.Duration
	order int
	do    func()
}

type agenda []appointment

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].order < a[j].order
}
func (a *agenda) Push(x any) { *a = append(*a, x.(appointment)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func (w *world) after(d time.Duration, do func()) {
	w.posted++
	heap.Push(&w.agenda, appointment{w.now + max(d, 0), w.posted, do})
}

// runUntil reports whether done came true by the given time.
func (w *world) runUntil(end time.Duration, done func() bool) bool {
	for steps, since := 0, w.now; w.failure == nil && len(w.agenda) > 0 && w.agenda[0].at <= end; steps++ {
		next := heap.Pop(&w.agenda).(appointment)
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

func (w *world) jobStarted(who string, leases []string, token uint64) {
	w.terms++
	w.log("%s starts its job on %v, token %d", who, leases, token)
	for _, name := range leases {
		if other := w.running[name]; other != "" {
			w.fail("overlap on %s: %s started while %s was running", name, who, other)
		}
		if token <= w.tokens[name] {
			w.fail("token %d of %s on %s does not exceed %d", token, who, name, w.tokens[name])
		}
		w.running[name], w.tokens[name] = who, token
	}
}

func (w *world) jobEnded(who string, leases []string) {
	w.log("%s's job is gone", who)
	for _, name := range leases {
		delete(w.running, name)
	}
}

func (w *world) get(name string) lock.Record {
	record := w.leases[name]
	record.Name = name
	return record
}

func (w *world) swap(next lock.Record) (lock.Record, error) {
	if w.leases[next.Name].Version != next.Version {
		return lock.Record{}, lock.ErrConflict
	}
	w.version++
	next.Version = w.version
	w.leases[next.Name], w.writtenAt[next.Name] = next, w.now
	w.log("  %s is now %+v %v", next.Name, next.Spec, next.Notes)
	w.watches = slices.DeleteFunc(w.watches, func(watch *watch) bool { return watch.closed })
	for _, watch := range w.watches {
		if watch.name == next.Name {
			watch.send(next)
		}
	}
	return next, nil
}

// A machine has clocks and a network of its own.
type machine struct {
	*world
	rate                 float64
	boot, skew           time.Duration
	loss                 float64
	cutUntil, slowUntil  time.Duration
	repliesOnly, polling bool
}

func (w *world) newMachine(maxSkew time.Duration) *machine {
	// Rates lie within the fifteenth that the kill deadline allows for.
	m := &machine{world: w, rate: 0.97 + 0.06*w.random.Float64(), boot: time.Hour + w.upTo(time.Hour), skew: w.upTo(maxSkew)}
	m.loss, m.polling = []float64{0, 0, 0.02, 0.15}[w.random.IntN(4)], w.chance(0.2)
	return m
}

func (m *machine) clocks() lock.Now {
	return lock.Now{
		Mono: clock.Instant(m.boot + time.Duration(float64(m.now)*m.rate)),
		Wall: time.Unix(1_800_000_000, 0).Add(m.now + m.skew),
	}
}

// until converts a time on this machine's clock into true time from now.
func (m *machine) until(at clock.Instant) time.Duration {
	return time.Duration(float64(at.Sub(m.clocks().Mono))/m.rate) + 2
}

// transit decides the fate of one message.
func (m *machine) transit(reply bool) (delay time.Duration, lost bool) {
	delay = time.Millisecond + m.upTo(4*time.Millisecond)
	switch {
	case !m.stormy():
	case m.now < m.cutUntil && (reply || !m.repliesOnly), m.chance(m.loss):
		return 0, true
	case m.now < m.slowUntil && reply:
		delay += m.upTo(m.timing.Renew / 2)
	case m.chance(m.loss / 2):
		delay += m.upTo(2 * m.timing.Lease)
	}
	return delay, false
}

var errServer = errors.New("server error")

// call sends a request, which may be served never, once or twice.
func (m *machine) call(serve func() (lock.Record, error), answer func(lock.Record, error)) {
	for copies := 1; copies == 1 || copies == 2 && m.stormy() && m.chance(m.loss); copies++ {
		delay, lost := m.transit(false)
		if lost {
			continue
		}
		m.after(delay, func() {
			record, err := lock.Record{}, error(lock.ThrottledError{Err: errServer, Pause: time.Second})
			if !m.stormy() || !m.chance(m.loss/2) {
				record, err = serve()
			}
			if m.stormy() && m.chance(m.loss/2) {
				record, err = lock.Record{}, errServer // It may have committed all the same.
			}
			if delay, lost := m.transit(true); !lost {
				m.after(delay, func() { answer(record, err) })
			}
		})
	}
}

// A watch delivers in order, but late; and once it has lost a report it stays silent.
type watch struct {
	*machine
	name   string
	report func(lock.Record)
	closed bool
	busyTo time.Duration
}

func (w *watch) send(record lock.Record) {
	delay, lost := w.transit(true)
	if w.closed = w.closed || lost; !w.closed {
		w.busyTo = max(w.busyTo, w.now+delay)
		w.after(w.busyTo-w.now, func() { w.report(record) })
	}
}
