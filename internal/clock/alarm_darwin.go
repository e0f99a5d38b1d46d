package clock

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// On macOS this clock goes on during sleep.
const clockID = unix.CLOCK_MONOTONIC_RAW

// Go's timers stand still during sleep, so the clock is read this often.
const recheckEvery = 100 * time.Millisecond

// An Alarm rings on C at an Instant, and soon after a sleep that passed it.
// A ring may be left over from an earlier setting, so check the time.
type Alarm struct {
	C     <-chan struct{}
	ring  chan struct{}
	mu    sync.Mutex
	at    Instant
	timer *time.Timer
}

// NewAlarm returns an Alarm that is not set.
func NewAlarm() (*Alarm, error) {
	ring := make(chan struct{}, 1)
	a := &Alarm{C: ring, ring: ring, at: Never}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.timer = time.AfterFunc(recheckEvery, a.check)
	return a, nil
}

func (a *Alarm) check() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.at == Never {
		return
	}
	if left := a.at.Sub(Now()); left > 0 {
		a.timer.Reset(min(left, recheckEvery))
		return
	}
	select {
	case a.ring <- struct{}{}:
	default:
	}
}

// Set replaces the time at which the Alarm rings.
func (a *Alarm) Set(at Instant) {
	a.mu.Lock()
	a.at = at
	a.mu.Unlock()
	a.check()
}

// Close frees the Alarm.
func (a *Alarm) Close() { a.Set(Never) }
