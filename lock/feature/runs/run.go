package runs

import (
	"time"

	"leaderexec/lock/lease"
)

// MaxKeyLength keeps a Lease small.
const MaxKeyLength = 128

// A Runner describes a candidate for a key or for periods.
type Runner struct {
	Identity string
	// Started is when the process started.
	Started time.Time
	Rerun   Rerun
	RetryPolicy
	// Reports is set if the candidate reports results to a person; see [Notice].
	Reports bool
	// Job is needed only for periods.
	Job Job
	// Warn logs a pending retry, a skipped tick or a different schedule. It must not block.
	Warn func(string)
}

// newRun returns the entry for a try that this candidate starts.
func (r Runner) newRun(key, nonce string, wall time.Time) Run {
	run := Run{Key: key, At: wall.Unix(), By: r.Identity, Job: r.Job, RetryPolicy: r.RetryPolicy}
	if r.Reports {
		run.Notice = Notice{ID: nonce, Rerun: r.Rerun}
	}
	return run
}

// A Run is what a Lease records about one key or period.
type Run struct {
	// Key is the user's key, or a [PeriodKey].
	Key    string          `json:"key"`
	Result lease.RunResult `json:"result"`
	Exit   int             `json:"exit,omitempty"`
	// Tries counts how often the run has started.
	Tries int `json:"tries"`
	// At is when the run started or ended, in Unix seconds.
	At int64 `json:"at"`
	// By is the identity of the last runner.
	By string `json:"by,omitempty"`
	// Deaths counts the runners of a period that have died.
	Deaths int `json:"deaths,omitempty"`
	// Job is set for a period.
	Job
	// FailedAt is in Unix milliseconds, so that it can be compared with a process's start.
	FailedAt int64 `json:"failedAt,omitempty"`
	// RetryPolicy is that of the last runner.
	RetryPolicy
	// Failures counts the tries with --retries that have failed.
	Failures int `json:"failures,omitempty"`
	// RetryAt is when the next try is due, in Unix milliseconds. It is 0 if there is to be none.
	RetryAt int64  `json:"retryAt,omitempty"`
	Notice  Notice `json:"notice,omitzero"`
	// Nonce identifies the run's term while the Result is Started.
	Nonce string `json:"nonce,omitempty"`
}

// PeriodKey returns the key of the period that begins with a tick. Keys sort as their ticks do.
func PeriodKey(tick time.Time) string { return tick.UTC().Format(time.RFC3339) }

// Tick is the inverse of [PeriodKey]. It returns false if the Key is not a time.
func (r Run) Tick() (tick time.Time, valid bool) {
	tick, err := time.Parse(time.RFC3339, r.Key)
	return tick, err == nil
}

// end records the outcome of the run's term.
func (r *Run) end(outcome lease.Outcome, wall time.Time) {
	r.Result = outcome.Result
	r.Exit = outcome.Exit
	r.At = wall.Unix()
	r.Nonce = ""
	if outcome.Result == lease.Failed {
		r.FailedAt = wall.UnixMilli()
		r.countFailure(wall)
	}
	if r.IsFinal() && outcome.Reason != lease.Died {
		r.Notice = Notice{} // The runner reports this itself.
	}
}

// StartedBy returns the run that a term has started, given the Lease as that term acquired it.
func StartedBy(acquired lease.Record) (_ Run, found bool) {
	_, run, found := findStarted(acquired)
	return run, found
}

func findStarted(acquired lease.Record) (_ runsAnnotation, _ Run, found bool) {
	term, _ := acquired.Term()
	for _, annotation := range bothAnnotations {
		for _, run := range readList(acquired, annotation).Runs {
			if run.Result == lease.Started && run.Nonce == term.Nonce {
				return annotation, run, true
			}
		}
	}
	return runsAnnotation{}, Run{}, false
}

// IsRetried reports whether a term's outcome leads to a retry, given the Lease as that term acquired it.
func IsRetried(acquired lease.Record, outcome lease.Outcome) bool {
	if outcome.Result != lease.Failed {
		return false
	}
	run, _ := StartedBy(acquired)
	return run.Failures < run.Retries
}

func (r *Run) markInterrupted() {
	r.Result = lease.Interrupted
	r.Exit = lease.ExitInterrupted
	r.Nonce = ""
}
