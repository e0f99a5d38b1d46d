// Package signals names signals, and decides which of ours are meant for the job.
package signals

import (
	"cmp"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"
)

// A Subscription receives signals until the process exits, so that a second
// TERM cannot cut the clean-up short.
type Subscription struct {
	C         <-chan os.Signal
	Placement Placement
	// Ignored holds those of HUP and INT that the caller ignored, as nohup does.
	Ignored []syscall.Signal
	// Complete returns once the signals that matter only to a job are caught too.
	Complete func()

	received chan os.Signal
	// stop is a further request to stop, or 0.
	stop syscall.Signal
}

// Subscribe catches every signal that may be meant for the job.
func Subscribe() *Subscription {
	received := make(chan os.Signal, 128)
	s := &Subscription{C: received, Placement: Place(), received: received}
	IgnoreReserved()
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) { // Only true before Notify.
			s.Ignored = append(s.Ignored, sig)
		}
	}
	signal.Notify(received, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	var wanted []os.Signal
	for _, sig := range Catchable() {
		// These stop us along with the job, which is how the shell learns of Ctrl-Z.
		stops := sig == syscall.SIGTSTP || sig == syscall.SIGTTIN || sig == syscall.SIGTTOU
		if !stops || s.Placement != CallersGroup {
			wanted = append(wanted, sig)
		}
	}
	// Each signal costs a switch of threads, so the rest overlap the first request.
	s.Complete = sync.OnceFunc(func() { signal.Notify(received, wanted...) })
	go s.Complete()
	return s
}

// StopOn makes sig a request to stop, as TERM is, and reports whether its arrival
// can be noticed. Call it before anything reads C.
func (s *Subscription) StopOn(sig syscall.Signal) bool {
	if !slices.Contains(Catchable(), sig) || sig == syscall.SIGPIPE || sig >= 32 && sig <= realTime {
		return false
	}
	s.stop = sig
	signal.Notify(s.received, sig)
	return true
}

// ForOneOfMany is for a job that shares this process with others. It hears only the requests to stop, and gets no terminal.
func (s *Subscription) ForOneOfMany() *Subscription {
	received := make(chan os.Signal, 8)
	signal.Notify(received, syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT, cmp.Or(s.stop, syscall.SIGTERM))
	return &Subscription{C: received, Placement: OwnGroup, Ignored: s.Ignored, Complete: func() {}, received: received, stop: s.stop}
}

// Close ends one that ForOneOfMany has made.
func (s *Subscription) Close() { signal.Stop(s.received) }

// IgnoreReserved keeps the signals that cannot be caught from killing this process.
func IgnoreReserved() { setReserved(true) }

// HeedReserved undoes IgnoreReserved.
func HeedReserved() { setReserved(false) }

// Settle returns once the signals that were already sent to this process are in their channels.
// When all processes of a service are signalled, the job's exit can overtake our own TERM.
func Settle() {
	// The kernel hands over lower numbers first.
	marker := make(chan os.Signal, 1)
	signal.Notify(marker, syscall.SIGCHLD)
	defer signal.Stop(marker) // This waits for the runtime to pass on what was handled.
	if syscall.Kill(os.Getpid(), syscall.SIGCHLD) == nil {
		<-marker
		awaitHandlers()
	}
}

// DieOfKeystroke ends this process with SIGINT, if that can have come from Ctrl-C.
// A shell takes a plain exit, even 130, to mean that its script should go on.
func (s *Subscription) DieOfKeystroke() {
	if s.Placement == CallersGroup {
		signal.Reset(syscall.SIGINT)
		_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
		time.Sleep(time.Second) // Another thread may be the one to take it.
	}
}

// Catchable lists the signals that come from outside and that a Go program can
// catch. CHLD is about our own children, and the runtime uses URG and PROF.
func Catchable() []syscall.Signal {
	var list []syscall.Signal
	for sig := syscall.Signal(1); sig <= highest; sig++ {
		switch sig {
		case syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGCHLD, syscall.SIGURG, syscall.SIGPROF:
		default:
			list = append(list, sig)
		}
	}
	return list
}

// FromTerminal reports whether sig is one that a terminal or its shell sends to a whole process group.
func FromTerminal(sig syscall.Signal) bool {
	return sig == syscall.SIGINT || sig == syscall.SIGQUIT || sig == syscall.SIGWINCH || sig == syscall.SIGCONT
}

// EndsStandby reports whether sig means that a job not yet started must never start.
func (s *Subscription) EndsStandby(sig syscall.Signal) bool {
	return s.AsksToStop(sig) || sig == syscall.SIGQUIT || sig == syscall.SIGHUP && !slices.Contains(s.Ignored, sig)
}

// AsksToStop reports whether sig tells a running job to finish.
func (s *Subscription) AsksToStop(sig syscall.Signal) bool {
	return (sig == syscall.SIGTERM || sig == syscall.SIGINT || sig == s.stop) && !slices.Contains(s.Ignored, sig)
}
