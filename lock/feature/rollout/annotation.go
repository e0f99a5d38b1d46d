package rollout

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

const (
	// MaxIDLength allows a label's value or an image's digest as a revision's ID.
	MaxIDLength = 128
	// MaxTrials is the number of failed trials after which a revision stops asking for another.
	MaxTrials = 3
	// rememberedRevisions limits the list of proven revisions, and also the list of failed ones.
	rememberedRevisions = 8
)

// These limits prevent overflows, since anyone who may write the Lease can edit the annotation.
const (
	maxStoredDuration = 24 * time.Hour
	maxStoredFailures = 1_000_000
)

var revisionsAnnotation = lease.Annotation[revisions]{
	Name: "revisions",
	Normalize: func(r *revisions) {
		r.Proven = lease.Newest(r.Proven, rememberedRevisions)
		r.Failed = lease.Newest(r.Failed, rememberedRevisions)
		maps.DeleteFunc(r.ReadyMillis, func(id string, _ int64) bool { return !r.isProven(id) })
	},
}

// revisions is the content of the annotation.
type revisions struct {
	Format lease.Format `json:"v"`
	// Proven and Failed have the oldest revision first. No revision is in both.
	Proven []string                           `json:"proven,omitempty"`
	Failed []lease.Extensible[failedRevision] `json:"failed,omitempty"`
	// Running describes the last term that had a revision, until that term is closed.
	Running runningTerm `json:"running,omitzero"`
	// LastProof is the only proof that can still be revoked.
	LastProof proof `json:"newest,omitzero"`
	// ReadyMillis says how long each proven revision's job needed to pass its checks.
	// Releases up to 0.3.0 do not record that.
	ReadyMillis map[string]int64 `json:"readyMillis,omitempty"`
}

// A runningTerm has what the [Recorder] needs to judge a term. It is stored on the Lease because
// another candidate closes the term if the holder dies.
type runningTerm struct {
	Revision string `json:"id"`
	Nonce    string `json:"nonce"`
	// Trial is set until the revision is proven.
	Trial bool `json:"trial,omitempty"`
	// Template is the holder's --pod-template, if it has one.
	Template string     `json:"template,omitempty"`
	Checks   checkState `json:"checks,omitempty"`
}

// A checkState says how the job of a running trial is doing in its health and ready checks.
// It is about one trial, whereas a checkHistory is about all of a revision's.
type checkState string

const (
	// checksPassing is also the state of a job that has no checks, or is not on trial.
	checksPassing checkState = ""
	// checksNotPassedYet is the state in which a trial begins.
	checksNotPassedYet checkState = "never"
	// checksFailing means that they passed earlier in this trial.
	checksFailing checkState = "failing"
)

// A proof says which revision was proven, and when.
type proof struct {
	Revision string `json:"id"`
	At       int64  `json:"at"` // Unix seconds.
}

// A failedRevision is not proven, and has failed at least one trial.
type failedRevision struct {
	ID       string `json:"id"`
	Failures int    `json:"failures"`
	// Penalty delays its next request for a trial.
	yield.Penalty
	// MinTrialSeconds is how long its next trial must last. It is set when a proof is revoked.
	MinTrialSeconds int64        `json:"trial,omitempty"`
	Checks          checkHistory `json:"checks,omitempty"`
}

// A checkHistory says whether a failed revision's job has passed its checks in any trial.
type checkHistory string

const (
	// notTested means that no trial has shown either.
	notTested   checkHistory = ""
	neverPassed checkHistory = "never"
	hasPassed   checkHistory = "passed"
)

// isOutOfTrials reports whether the revision may no longer ask a holder to yield. A job that never
// becomes ready gets only one trial, because each such trial is an outage for its users.
func (f failedRevision) isOutOfTrials() bool {
	return f.Failures >= MaxTrials || f.Checks == neverPassed
}

// describe is for messages.
func (f failedRevision) describe() string {
	if f.Checks == neverPassed {
		return fmt.Sprintf("revision %s never passed its checks", f.ID)
	}
	return fmt.Sprintf("revision %s has failed %d of %d trials", f.ID, min(f.Failures, MaxTrials), MaxTrials)
}

func (f failedRevision) minTrialLength() time.Duration {
	return storedDuration(f.MinTrialSeconds, time.Second)
}

// storedDuration converts a number from the annotation, which may be negative or huge.
func storedDuration(count int64, unit time.Duration) time.Duration {
	count = min(max(count, 0), int64(maxStoredDuration/unit))
	return time.Duration(count) * unit
}

func (r *revisions) isProven(id string) bool { return slices.Contains(r.Proven, id) }

// failedEntry returns a revision's entry in Failed, or one without failures if it is not listed.
func (r *revisions) failedEntry(id string) failedRevision {
	for _, failed := range r.Failed {
		if failed.Known.ID == id {
			return failed.Known
		}
	}
	return failedRevision{ID: id}
}

// currentTerm returns the current holder's term. It is zero if there is no holder, or it has no revision.
func (r *revisions) currentTerm(term lease.TermInfo, isCurrent bool) runningTerm {
	if isCurrent && r.Running.Nonce == term.Nonce {
		return r.Running
	}
	return runningTerm{}
}

// remove takes a revision out of both lists.
func (r *revisions) remove(id string) {
	r.Proven = slices.DeleteFunc(r.Proven, func(proven string) bool { return proven == id })
	r.Failed = slices.DeleteFunc(r.Failed, func(failed lease.Extensible[failedRevision]) bool {
		return failed.Known.ID == id
	})
}

// putProven makes a revision the newest in Proven, and so the last to be dropped from it.
func (r *revisions) putProven(id string) {
	r.remove(id)
	r.Proven = append(r.Proven, id)
}

// putFailed makes a revision the newest in Failed.
func (r *revisions) putFailed(failed failedRevision) {
	r.remove(failed.ID)
	r.Failed = append(r.Failed, lease.Extensible[failedRevision]{Known: failed})
}
