package signals

import (
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"
)

// A Subscription receives leaderexec's signals. The one from Subscribe lasts until the process
// exits, so that a second SIGTERM cannot interrupt the clean-up.
type Subscription struct {
	// C delivers the signals.
	C <-chan os.Signal
	// Placement is the process group for the job.
	Placement Placement
	// Ignored holds SIGHUP and SIGINT if leaderexec was started with them ignored, as by nohup.
	Ignored []syscall.Signal
	// Complete waits until the signals that matter only to a running job are caught too. Call it
	// before starting a job.
	Complete func()

	received chan os.Signal
	// stopSignal is the signal that was given to StopOn, or 0.
	stopSignal syscall.Signal
}

// Subscribe catches every signal that may be meant for the job.
func Subscribe() *Subscription {
	received := make(chan os.Signal, 128)
	s := &Subscription{C: received, Placement: choosePlacement(), received: received}
	IgnoreReserved()
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) { // This must be asked before Notify, which ends the ignoring.
			s.Ignored = append(s.Ignored, sig)
		}
	}
	signal.Notify(received, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)

	// Catching a signal costs a switch of threads, so the many others are caught in the background,
	// during the first request to the store. Calling Complete joins that goroutine.
	others := signalsToCatch(s.Placement)
	s.Complete = sync.OnceFunc(func() { signal.Notify(received, others...) })
	go s.Complete()
	return s
}

// signalsToCatch lists the signals that leaderexec catches, given the job's placement.
func signalsToCatch(placement Placement) []os.Signal {
	var list []os.Signal
	for _, sig := range Catchable() {
		// Under a shell's job control, these must suspend leaderexec along with the job. That is how
		// the shell learns of Ctrl-Z.
		suspends := sig == syscall.SIGTSTP || sig == syscall.SIGTTIN || sig == syscall.SIGTTOU
		if suspends && placement == CallersGroup {
			continue
		}
		list = append(list, sig)
	}
	return list
}

// StopOn makes sig a request to stop, like SIGTERM. It returns false, and does nothing, if
// leaderexec cannot receive sig as a request. Call it before anything reads C.
func (s *Subscription) StopOn(sig syscall.Signal) bool {
	if !canRequestStop(sig) {
		return false
	}
	s.stopSignal = sig
	signal.Notify(s.received, sig)
	return true
}

func canRequestStop(sig syscall.Signal) bool {
	// Signals 32 to 34 are reserved by Go and C libraries. SIGPIPE means that our log's reader is gone.
	isReserved := sig >= 32 && sig <= firstRealTime
	return slices.Contains(Catchable(), sig) && !isReserved && sig != syscall.SIGPIPE
}

// ForOneJob returns a Subscription for one of several jobs in this process, as in a crontab. It
// receives only the requests to stop, and its job gets no terminal. Close it when the job is done.
func (s *Subscription) ForOneJob() *Subscription {
	requests := []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT}
	if s.stopSignal != 0 {
		requests = append(requests, s.stopSignal)
	}
	received := make(chan os.Signal, 8)
	signal.Notify(received, requests...)
	return &Subscription{
		C:          received,
		Placement:  OwnGroup,
		Ignored:    s.Ignored,
		Complete:   func() {},
		received:   received,
		stopSignal: s.stopSignal,
	}
}

// Close ends a Subscription that ForOneJob has returned.
func (s *Subscription) Close() { signal.Stop(s.received) }

// AsksToStop reports whether sig asks a running job to finish.
func (s *Subscription) AsksToStop(sig syscall.Signal) bool {
	isRequest := sig == syscall.SIGTERM || sig == syscall.SIGINT || sig == s.stopSignal
	return isRequest && !s.ignores(sig)
}

// EndsStandby reports whether sig means that a job that has not started must never start.
func (s *Subscription) EndsStandby(sig syscall.Signal) bool {
	hangsUp := sig == syscall.SIGHUP && !s.ignores(sig)
	return s.AsksToStop(sig) || hangsUp || sig == syscall.SIGQUIT
}

func (s *Subscription) ignores(sig syscall.Signal) bool { return slices.Contains(s.Ignored, sig) }

// ReraiseCtrlC kills this process with SIGINT, if a SIGINT may have come from Ctrl-C in a shell.
// A shell continues its script after an ordinary exit, even one with status 130.
func (s *Subscription) ReraiseCtrlC() {
	if s.Placement != CallersGroup {
		return
	}
	signal.Reset(syscall.SIGINT)
	_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
	time.Sleep(time.Second) // Another thread may handle the signal, so do not exit before it has.
}
