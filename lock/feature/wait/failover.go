package wait

import (
	"fmt"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A FailoverWait is a time in which a candidate could not acquire a Lease because of a failover.
// The candidate records it on the Lease, so that "leaderexec status" needs no more than a read to
// tell that wait from a job that nobody runs. No candidate's own wait depends on it.
type FailoverWait struct {
	Format lease.Format `json:"v"`
	// Since and Until are in Unix seconds.
	Since int64 `json:"since"`
	Until int64 `json:"until"`
}

var failoverAnnotation = lease.Annotation[FailoverWait]{Name: "failover", MaxLength: 1 << 10}

// FailoverOf returns the last wait that was recorded since the Lease was acquired, if there is one.
func FailoverOf(r lease.Record) (wait FailoverWait, found bool) {
	wait = failoverAnnotation.Read(r.Annotations)
	return wait, wait != FailoverWait{}
}

// Start returns when the candidate began to wait.
func (f FailoverWait) Start() time.Time { return time.Unix(f.Since, 0) }

// End returns when the candidate may acquire the Lease.
func (f FailoverWait) End() time.Time { return time.Unix(f.Until, 0) }

// FailoverWaitEnd returns when the Lease's candidates stop waiting after a failover, or false if none is
// known to be waiting.
func FailoverWaitEnd(r lease.Record, wall time.Time) (end time.Time, isWaiting bool) {
	failover, found := FailoverOf(r)
	return failover.End(), found && wall.Before(failover.End())
}

// AfterFailover is the feature that delays a candidate while its store may have lost writes.
// The store itself refuses an early acquisition. This keeps the refusal from counting as a
// failure, and tells the user about the wait.
type AfterFailover struct {
	election.Base
	// TrustedFrom returns when a term may begin. None of the functions may block.
	TrustedFrom func() clock.Instant
	// Explain, if set, says why the store assumes a failover, and how to avoid that.
	Explain func() string
	Warn    func(string)

	// warnedAbout is the end of the last wait that was logged.
	warnedAbout clock.Instant
}

// Waiting implements [election.Feature].
func (w *AfterFailover) Waiting(v election.View) election.Advice {
	trustedFrom := w.TrustedFrom()
	if !v.Known || trustedFrom <= v.Now.Mono {
		return election.Advice{}
	}
	advice := election.Advice{NotBefore: trustedFrom}
	if mustWaitAnyway(v) {
		return advice
	}
	left := trustedFrom.Sub(v.Now.Mono)
	if trustedFrom > w.warnedAbout {
		w.warnedAbout = trustedFrom
		w.Warn(w.describe(v, left))
	}
	// Candidates' waits differ. Leaving another's in place until it ends keeps them from competing.
	recorded, _ := FailoverOf(v.Record)
	if v.Now.Wall.Before(recorded.End()) {
		advice.AskAgain = v.At(recorded.End())
	} else if v.Record.Exists() {
		advice.Amend = recordWait(v.Now.Wall, left)
	}
	return advice
}

// mustWaitAnyway is false for a Lease that looks free, and is held only by a term that the candidate
// saw the failover erase.
func mustWaitAnyway(v election.View) bool {
	hasVisibleCause := v.Record.Spec.Holder != "" || v.Paused() || v.HeldOnlyBySlots()
	return v.Unavailable() && hasVisibleCause
}

func recordWait(wall time.Time, left time.Duration) lease.Amendment {
	roundedUp := wall.Add(left).Unix() + 1
	return func(annotations lease.Annotations) {
		failoverAnnotation.Write(annotations, FailoverWait{Since: wall.Unix(), Until: roundedUp})
	}
}

func (w *AfterFailover) describe(v election.View, left time.Duration) string {
	text := fmt.Sprintf("the database has failed over and may have lost the record of a running job on Lease %q; "+
		"waiting %v for any such job to end, even with --wait or --no-wait", v.Name, left.Round(time.Second))
	if w.Explain != nil {
		text += ". " + w.Explain()
	}
	if v.Timing.RideOut > 0 {
		text += ". A shorter --ride-out or --max-run makes such waits shorter"
	}
	return text
}

// Acquiring removes the record of a wait, which is over.
func (w *AfterFailover) Acquiring(_ election.View, _ *lease.TermInfo, annotations lease.Annotations) {
	failoverAnnotation.Delete(annotations)
}
