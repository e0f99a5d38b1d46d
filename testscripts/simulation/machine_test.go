package simulation

import (
	"errors"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A machine has clocks and a network of its own.
type machine struct {
	*world
	timing     lease.Timing
	rate       float64
	boot, skew time.Duration
	// roundTrip is steady, storm or not. loss applies only in the storm.
	roundTrip                         time.Duration
	loss                              float64
	cutUntil, slowUntil, refusedUntil time.Duration
	repliesOnly, polling              bool
	// refusesLate has a refused write stored all the same, as when a directory's sync fails.
	refusesLate bool
	// hiddenRow names a Lease that row-level security hides from this machine.
	hiddenRow string

	// listener takes the questions that come to this machine. A deaf one has none; with a usurper, they go there.
	listener *process
	deaf     bool
	usurper  *machine
	// lag delays its messages to other machines.
	lag time.Duration
	// Until replaysUntil, its questions are answered with the promises that have been overheard.
	replaysUntil time.Duration
	overheard    map[string]election.Question
	trap         func()
}

func (w *world) newMachine(maxSkew time.Duration) *machine {
	// Rates lie within the fifteenth that the kill deadline allows for.
	m := &machine{world: w, rate: 0.97 + 0.06*w.random.Float64(), boot: time.Hour + w.upTo(time.Hour), skew: w.upTo(maxSkew)}
	m.loss, m.polling = oneOf(w, 0, 0, 0.02, 0.15), w.chance(0.2)
	m.timing, m.overheard, w.machines = w.timing, map[string]election.Question{}, append(w.machines, m)
	if w.riding {
		m.timing = lease.TimingFor(oneOf(w, w.timing.Lease, w.timing.Lease, max(w.timing.Lease/2, 2*time.Second).Truncate(time.Second)))
		m.timing.RideOut, m.deaf = oneOf[time.Duration](w, 0, 1, 3, 3, 3)*w.timing.Lease, w.chance(0.1)
		m.timing.Grows = m.timing.RideOut > 0 && w.chance(0.5)
	}
	return m
}

// anyMachine has a wall clock that is right, a little off, or far off.
func (w *world) anyMachine() *machine {
	return w.newMachine(oneOf(w, 0, time.Second, w.timing.Lease, time.Hour))
}

// goodMachine has the right time, and may watch.
func (w *world) goodMachine() *machine {
	m := w.newMachine(0)
	m.polling = false
	return m
}

var epoch = time.Unix(1_800_000_000, 0)

func (m *machine) mono() clock.Instant {
	return clock.Instant(m.boot + time.Duration(float64(m.now)*m.rate))
}

func (m *machine) clocks() lease.Now {
	return lease.Now{Mono: m.mono(), Wall: epoch.Add(m.now + m.skew)}
}

// until converts a time on this machine's clock into true time from now.
func (m *machine) until(at clock.Instant) time.Duration {
	return time.Duration(float64(at.Sub(m.mono()))/m.rate) + 2
}

// transit decides the fate of one message.
func (m *machine) transit(reply bool) (delay time.Duration, lost bool) {
	delay = max(m.roundTrip/2, time.Millisecond+m.upTo(4*time.Millisecond))
	switch {
	case m.now < m.cutUntil && (reply || !m.repliesOnly):
		return 0, true
	case !m.stormy():
	case m.chance(m.loss):
		return 0, true
	case m.now < m.slowUntil && reply:
		delay += m.upTo(m.timing.Renew / 2)
	case m.chance(m.loss / 2):
		delay += m.upTo(2 * m.timing.Lease)
	}
	return delay, false
}

var (
	errServer  = errors.New("server error")
	errTimeout = errors.New("timeout")
)

// call sends a request, which may be served never, once or twice.
func (m *machine) call(op election.Op, serve func() (lease.Record, error), answer func(lease.Record, error)) {
	for copies := 1; copies == 1 || copies == 2 && m.stormy() && m.chance(m.loss); copies++ {
		delay, lost := m.transit(false)
		if lost || m.away() && m.outage == silent {
			continue
		} else if m.away() && m.outage == frozen {
			delay += m.awayUntil - m.now
		}
		m.after(delay, func() {
			var record lease.Record
			var err error
			switch {
			case m.away() && (m.outage == refusing || m.outage == readOnly && op == election.Write):
				err = errServer
			case m.stormy() && m.chance(m.loss/2):
				err = lease.ThrottledError{Err: errServer, Delay: time.Second}
			default:
				record, err = serve()
			}
			if m.stormy() && m.chance(m.loss/2) {
				record, err = lease.Record{}, errServer // It may have committed all the same.
			}
			if delay, lost := m.transit(true); !lost {
				m.after(delay, func() { answer(record, err) })
			}
		})
	}
}
