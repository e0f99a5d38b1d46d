package clock

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const clockID = unix.CLOCK_BOOTTIME

// An Alarm rings on C at an Instant, and straight after a suspend that passed it.
// A ring may be left over from an earlier setting, so check the time.
type Alarm struct {
	C     <-chan struct{}
	fd    int
	timer *os.File
}

// NewAlarm returns an Alarm that is not set.
func NewAlarm() (*Alarm, error) {
	fd, err := unix.TimerfdCreate(clockID, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("cannot create a timer: %w", err)
	}
	ring := make(chan struct{}, 1)
	a := &Alarm{C: ring, fd: fd, timer: os.NewFile(uintptr(fd), "alarm")}
	go func() {
		var expirations [8]byte
		for {
			if _, err := a.timer.Read(expirations[:]); err != nil {
				return
			}
			select {
			case ring <- struct{}{}:
			default:
			}
		}
	}()
	return a, nil
}

// Set replaces the time at which the Alarm rings. Do not call it after Close.
func (a *Alarm) Set(at Instant) {
	var spec unix.ItimerSpec // Zero disarms.
	if at != Never {
		spec.Value = unix.NsecToTimespec(max(int64(at), 1))
	}
	if err := unix.TimerfdSettime(a.fd, unix.TFD_TIMER_ABSTIME, &spec, nil); err != nil {
		panic(err) // A closed Alarm. Dying is safe: the other process keeps the deadline.
	}
}

// Close frees the Alarm.
func (a *Alarm) Close() { _ = a.timer.Close() }
