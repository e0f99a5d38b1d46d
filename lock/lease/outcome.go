package lease

import "time"

// A RunResult says how a run of the job went.
type RunResult string

// The results. All except NotRun are stored.
const (
	NotRun      RunResult = ""
	Started     RunResult = "started"
	Succeeded   RunResult = "succeeded"
	Failed      RunResult = "failed"
	Interrupted RunResult = "interrupted"
)

// ExitInterrupted is the exit status of a run that was interrupted without failing by itself.
const ExitInterrupted = 75

// A Reason says why a term ended. It is empty if the Lease was acquired but no term began.
type Reason string

// The reasons, as they appear in hooks, metrics and the history.
const (
	Exited     Reason = "exited"
	Signalled  Reason = "signal"
	OutOfTime  Reason = "max-run"
	Lost       Reason = "lost"
	Preempted  Reason = "preempted"
	StepDown   Reason = "step-down"
	Unhealthy  Reason = "unhealthy"
	HookFailed Reason = "hook-failed"
	// Died is for a term whose holder never recorded a reason.
	Died Reason = "died"
)

// An Outcome is what a term records on its Lease when it ends.
type Outcome struct {
	Reason Reason
	Result RunResult
	Exit   int
	// Faulty is set if the term failed, as opposed to being ended from outside.
	Faulty bool
	// Cause says more than the Reason, for people. It may be empty. Anyone who may read the Lease
	// sees it, so it must not contain output, arguments or a URL's secret.
	Cause string
}

// Abandoned is the outcome of a term whose holder never recorded one.
var Abandoned = Outcome{Reason: Died, Result: Interrupted, Exit: ExitInterrupted, Faulty: true}

// Killed is the outcome that a guard, or a restarted container, records for a leaderexec that was killed.
var Killed = Outcome{Reason: Died, Result: Interrupted, Exit: ExitInterrupted, Faulty: true, Cause: "leaderexec was killed"}

// Forced is the outcome of a term that a person has declared dead. It is not Faulty, because the usual
// cause is a lost machine or a deleted workload, which says nothing about the job.
var Forced = Outcome{Reason: Died, Result: Interrupted, Exit: ExitInterrupted}

// A Closing describes the end of a term to the features that record it.
type Closing struct {
	Term    TermInfo
	Outcome Outcome
	// At is when the outcome is recorded. The job is certainly gone by then.
	At time.Time
	// Spec is the term's last spec, or zero if another elector or a person has replaced it.
	Spec Spec
}

// End returns when the term ended. For a holder that died, that is its last renewal,
// although its job may have run a little longer.
func (c Closing) End() time.Time {
	if c.Outcome.Reason == Died && c.Spec.Renewed != 0 {
		return c.Spec.Renewed.Time()
	}
	return c.At
}

// A Recorder writes the end of a term into the Lease's annotations.
type Recorder func(Closing, Annotations)

// Close records the outcome of the Lease's last term in r's annotations, unless the term
// already has one.
func Close(r Record, outcome Outcome, at time.Time, record Recorder) {
	if recordOnce(r, outcome, at, record) {
		TermAnnotation.Amend(r.Annotations, func(term *TermInfo) { term.Closed = true })
	}
}

// CloseAndRelease is like [Close], and also marks the term as released. The job must be gone.
func CloseAndRelease(r Record, outcome Outcome, at time.Time, record Recorder) {
	recordOnce(r, outcome, at, record)
	TermAnnotation.Amend(r.Annotations, func(term *TermInfo) {
		term.Closed = term.Nonce != ""
		term.Released = true
	})
	PeersAnnotation.Delete(r.Annotations)
}

func recordOnce(r Record, outcome Outcome, at time.Time, record Recorder) (recorded bool) {
	term := TermAnnotation.Read(r.Annotations)
	if term.Nonce == "" || term.Closed {
		return false
	}
	closing := Closing{Term: term, Outcome: outcome, At: at}
	if term.matches(r.Spec) {
		closing.Spec = r.Spec
	}
	record(closing, r.Annotations)
	return true
}
