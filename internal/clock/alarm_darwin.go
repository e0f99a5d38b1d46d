package clock

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// On macOS, this clock keeps running while the machine sleeps.
const clockID = unix.CLOCK_MONOTONIC_RAW

// pollInterval is how often a set Alarm reads the clock. Go's timers stop while the machine sleeps,
// so one long timer would ring late.
const pollInterval = 100 * time.Millisecond

// An Alarm sends on C at an Instant. If the machine is asleep at that time, it sends soon after the
// machine wakes. A value on C may be from an earlier setting, so check the time.
type Alarm struct {
	C <-chan struct{}
	c chan struct{}

	mu    sync.Mutex
	at    Instant
	timer *time.Timer
}

// NewAlarm returns an Alarm that is not set.
func NewAlarm() (*Alarm, error) {
	c := make(chan struct{}, 1)
	a := &Alarm{C: c, c: c, at: Never}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.timer = time.AfterFunc(pollInterval, a.poll)
	return a, nil
}

// poll rings if the time has come, and otherwise schedules the next poll.
func (a *Alarm) poll() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.at == Never {
		return
	}
	if left := a.at.Sub(Now()); left > 0 {
		a.timer.Reset(min(left, pollInterval))
		return
	}
	ring(a.c)
}

// Set replaces the time at which the Alarm rings. Never turns it off.
func (a *Alarm) Set(at Instant) {
	a.mu.Lock()
	a.at = at
	a.mu.Unlock()
	a.poll()
}

// Close frees the Alarm.
func (a *Alarm) Close() { a.Set(Never) }
