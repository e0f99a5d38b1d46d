package runs

import (
	"time"

	"leaderexec/lock/lease"
)

// A Notice marks a run whose result has yet to be reported to a person. It stays through retries and
// takeovers. It goes when a runner records a final result, which that runner reports itself.
// Package notice decides who reports any other run.
type Notice struct {
	// ID is the nonce of the first try since the last report.
	ID string `json:"id,omitempty"`
	// Rerun is that of the last runner.
	Rerun Rerun `json:"rerunIf,omitempty"`
	// ClaimedBy is set by a candidate that has undertaken to report the run.
	ClaimedBy string `json:"claimedBy,omitempty"`
}

func (n Notice) isOpen() bool { return n.ID != "" && n.ClaimedBy == "" }

// IsUnreported reports whether the last try has not succeeded, and nobody has undertaken to say so.
func (r Run) IsUnreported() bool {
	return r.Notice.isOpen() && (r.Result == lease.Failed || r.Result == lease.Interrupted)
}

// IsFinal reports whether the last runner's flags rule out a retry and a takeover.
// A key that is tried again by a later process counts as a new run.
func (r Run) IsFinal() bool {
	switch r.Result {
	case lease.Succeeded:
		return true
	case lease.Failed:
		return r.runnersKeptDying() || !r.AwaitsRetry() && r.Notice.Rerun != RerunFailed
	case lease.Interrupted:
		return r.Notice.Rerun == RerunNever
	default:
		return false
	}
}

// After returns a started run as it is recorded after the given outcome. It keeps its Notice.
func (r Run) After(outcome lease.Outcome, wall time.Time) Run {
	notice := r.Notice
	r.end(outcome, wall)
	r.Notice = notice
	return r
}

// ClaimNotice returns the change by which a candidate undertakes to report a key or period.
// That ends its retries. It does not prevent a takeover.
func ClaimNotice(run Run, claimant string) lease.Amendment {
	isRun := func(other Run) bool { return other.Key == run.Key && other.Notice.ID == run.Notice.ID }
	return func(annotations lease.Annotations) {
		for _, annotation := range bothAnnotations {
			if !annotation.Mentions(annotations, run.Notice.ID) {
				continue
			}
			annotation.Amend(annotations, func(list *editableList) {
				if stored := list.find(isRun); stored != nil {
					stored.Notice.ClaimedBy = claimant
					stored.RetryAt = 0
				}
			})
		}
	}
}
