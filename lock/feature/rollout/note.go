package rollout

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

const noteName lease.NoteName = "revisions"

const (
	// MaxIDLength has room for a label's value, or an image's digest.
	MaxIDLength = 128
	// MaxTrials is after how many failures a revision asks no more.
	MaxTrials = 3
	// rememberedRevisions bounds the proven ones and the failed ones, each by themselves.
	rememberedRevisions = 8
	// probation is how long after its proof a revision's failure takes that back.
	probation = 10 * time.Minute
	// maxStoredTime bounds a duration that is read from the note.
	maxStoredTime = 24 * time.Hour
)

// revisions is what a Lease remembers of releases. In both lists the oldest comes first.
type revisions struct {
	Format int                                `json:"v"`
	Proven []string                           `json:"proven,omitempty"`
	Failed []lease.Extensible[failedRevision] `json:"failed,omitempty"`
	// Running is the last term that had a revision, until that is closed.
	Running revisionTerm `json:"running,omitzero"`
	// Newest is the last proof that was given.
	Newest proof `json:"newest,omitzero"`
	// ReadyMillis has how long each proven revision needed to pass its checks. Releases up to 0.3.0 do not record that.
	ReadyMillis map[string]int64 `json:"readyMillis,omitempty"`
}

// A checkResult says how a trial's job did in its health and ready checks.
type checkResult string

const (
	// notRecorded is also the value for a running job that passes, or has no checks.
	notRecorded checkResult = ""
	neverPassed checkResult = "never"
	// havePassed is for a failed revision whose job has passed in some trial.
	havePassed checkResult = "passed"
	// nowFailing is for a running job that has passed earlier in its trial.
	nowFailing checkResult = "failing"
)

type proof struct {
	ID string `json:"id"`
	At int64  `json:"at"` // Unix seconds.
}

type failedRevision struct {
	ID       string `json:"id"`
	Failures int    `json:"failures"`
	yield.Penalty
	// TrialSeconds is set if a proof was taken back.
	TrialSeconds int64       `json:"trial,omitempty"`
	Checks       checkResult `json:"checks,omitempty"`
}

// outOfTrials reports whether the revision may no longer ask a holder to yield.
func (f failedRevision) outOfTrials() bool { return f.Failures >= MaxTrials || f.Checks == neverPassed }

// summary completes "the revision".
func (f failedRevision) summary() string {
	if f.Checks == neverPassed {
		return "never passed its checks"
	}
	return fmt.Sprintf("has failed %d of %d trials", min(f.Failures, MaxTrials), MaxTrials)
}

func (f failedRevision) trialLength() time.Duration {
	return time.Duration(min(max(f.TrialSeconds, 0), int64(maxStoredTime.Seconds()))) * time.Second
}

type revisionTerm struct {
	ID    string `json:"id"`
	Nonce string `json:"nonce"`
	Trial bool   `json:"trial,omitempty"`
	// Template is set if the ID is that of one pod.
	Template string      `json:"template,omitempty"`
	Checks   checkResult `json:"checks,omitempty"`
}

func readNote(notes lease.Notes) revisions {
	return lease.ReadNote[revisions](notes, noteName)
}

func amendNote(notes lease.Notes, change func(*revisions)) {
	lease.AmendNote(notes, noteName, func(note *revisions) {
		change(note)
		note.Format = max(note.Format, lease.NoteFormat)
		note.Proven = lease.Newest(note.Proven, rememberedRevisions)
		note.Failed = lease.Newest(note.Failed, rememberedRevisions)
		maps.DeleteFunc(note.ReadyMillis, func(id string, _ int64) bool { return !note.proven(id) })
	})
}

func (r *revisions) proven(id string) bool { return slices.Contains(r.Proven, id) }

func (r *revisions) failures(id string) failedRevision {
	for _, f := range r.Failed {
		if f.Known.ID == id {
			return f.Known
		}
	}
	return failedRevision{ID: id}
}

// holder describes the present term, if that has a revision.
func (r *revisions) holder(term lease.TermNote, current bool) revisionTerm {
	if current && r.Running.Nonce == term.Nonce {
		return r.Running
	}
	return revisionTerm{}
}

func (r *revisions) forget(id string) {
	r.Proven = slices.DeleteFunc(r.Proven, func(other string) bool { return other == id })
	r.Failed = slices.DeleteFunc(r.Failed, func(f lease.Extensible[failedRevision]) bool { return f.Known.ID == id })
}

func (r *revisions) prove(id string) {
	r.forget(id)
	r.Proven = append(r.Proven, id)
	if r.Running.ID == id {
		r.Running.Trial = false
		r.Running.Checks = notRecorded
	}
}

// defaultReadyTimeout gives a new revision twice as long as the last proven one needed.
func (r *revisions) defaultReadyTimeout() time.Duration {
	if len(r.Proven) == 0 {
		return leastReadyTimeout
	}
	millis, measured := r.ReadyMillis[r.Proven[len(r.Proven)-1]]
	if !measured {
		return unmeasuredReadyTimeout
	}
	needed := time.Duration(min(max(millis, 0), maxStoredTime.Milliseconds())) * time.Millisecond
	return max(2*needed, leastReadyTimeout)
}

func markProven(notes lease.Notes, id string, readyAfter time.Duration, wall time.Time) {
	amendNote(notes, func(note *revisions) {
		note.prove(id)
		note.Newest = proof{id, wall.Unix()}
		if note.ReadyMillis == nil {
			note.ReadyMillis = map[string]int64{}
		}
		note.ReadyMillis[id] = readyAfter.Milliseconds()
	})
}

// fail counts a failed trial, in which the checks had the given result.
func (r *revisions) fail(id string, checks checkResult, least time.Duration, wall time.Time) {
	failed := r.failures(id)
	failed.Failures = min(max(failed.Failures, 0), 1e6) + 1
	failed.Penalty = failed.Doubled(least, wall)
	if checks != notRecorded && failed.Checks != havePassed {
		failed.Checks = checks
	}
	r.forget(id)
	r.Failed = append(r.Failed, lease.Extensible[failedRevision]{Known: failed})
}

// A State says what is known of a revision.
type State string

// The states.
const (
	Proven  State = "proven"
	OnTrial State = "trial"
	// Failing is for one that is not proven, and has failed a trial.
	Failing State = "failed"
)

// A Status is one revision that a Lease remembers.
type Status struct {
	ID       string `json:"revision"`
	State    State  `json:"state"`
	Failures int    `json:"failures,omitempty"`
	Leading  bool   `json:"leading,omitempty"`
}

// Of lists them: one on trial, then the proven, then the failed, each with the newest first.
func Of(r lease.Record) []Status {
	note := readNote(r.Notes)
	holder := note.holder(r.Term())
	var list []Status
	add := func(id string, state State) {
		if !slices.ContainsFunc(list, func(s Status) bool { return s.ID == id }) {
			list = append(list, Status{id, state, note.failures(id).Failures, id == holder.ID})
		}
	}
	if holder.Trial {
		add(holder.ID, OnTrial)
	}
	for _, id := range slices.Backward(note.Proven) {
		add(id, Proven)
	}
	for _, f := range slices.Backward(note.Failed) {
		add(f.Known.ID, Failing)
	}
	return list
}
