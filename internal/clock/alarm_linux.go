package clock

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// CLOCK_BOOTTIME is CLOCK_MONOTONIC plus the time spent suspended.
const clockID = unix.CLOCK_BOOTTIME

// An Alarm sends on C at an Instant. If the machine is suspended at that time, it sends as soon as
// the machine resumes. A value on C may be from an earlier setting, so check the time.
type Alarm struct {
	C <-chan struct{}

	// fd is a timerfd, which becomes readable when it expires. Go's timers cannot use this clock.
	fd int
	// file wraps fd, so that Go's poller waits for it and no thread has to.
	file *os.File
}

// NewAlarm returns an Alarm that is not set.
func NewAlarm() (*Alarm, error) {
	fd, err := unix.TimerfdCreate(clockID, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("cannot create a timer: %w", err)
	}
	c := make(chan struct{}, 1)
	a := &Alarm{C: c, fd: fd, file: os.NewFile(uintptr(fd), "alarm")}
	go a.ringOnExpiry(c)
	return a, nil
}

// ringOnExpiry runs until Close, which interrupts its read and waits for that read to return.
func (a *Alarm) ringOnExpiry(c chan<- struct{}) {
	var expirations [8]byte
	for {
		if _, err := a.file.Read(expirations[:]); err != nil {
			return
		}
		ring(c)
	}
}

// Set replaces the time at which the Alarm rings. Never turns it off. Do not call Set after Close.
func (a *Alarm) Set(at Instant) {
	// A zero value turns a timerfd off, so the earliest possible time is 1.
	var spec unix.ItimerSpec
	if at != Never {
		spec.Value = unix.NsecToTimespec(max(int64(at), 1))
	}
	if err := unix.TimerfdSettime(a.fd, unix.TFD_TIMER_ABSTIME, &spec, nil); err != nil {
		// The Alarm is closed. Crashing is safe, since leaderexec and its guard both keep the deadline.
		panic(err)
	}
}

// Close frees the Alarm.
func (a *Alarm) Close() { _ = a.file.Close() }
