package rollout

import (
	"sync/atomic"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A Revision is the feature of a candidate that has --revision. It asks for trials until its
// revision is proven, and records how they go.
//
// The supervisor calls Trial, Prove and the methods of ReadyDeadline from its own goroutines.
// Everything else runs on the Election's goroutine.
type Revision struct {
	election.Base
	// ReadyDeadline applies only during a trial.
	ReadyDeadline

	id           string
	template     string
	readyOptions ReadyOptions

	stored lease.Cache[revisions]
	// isSpare is set for a --pod-template pod that needs no trial; see updateSpare.
	isSpare bool
	// nonce identifies this process's current or last term.
	nonce string

	// minTrialLength is nil unless the current term began as a trial.
	minTrialLength atomic.Pointer[time.Duration]
	// passedTrial is set by Prove, before the proof is on the Lease.
	passedTrial atomic.Bool
}

// New returns the Revision for one process. The template is --pod-template. It is empty unless
// each pod is a revision of its own, and then id is the pod's name.
func New(id, template string, readyOptions ReadyOptions) *Revision {
	return &Revision{id: id, template: template, readyOptions: readyOptions}
}

// Trial reports whether the current term began as a trial. If so, the job must work for at least
// minLength, which is 0 unless an earlier proof was revoked.
func (r *Revision) Trial() (minLength time.Duration, onTrial bool) {
	length := r.minTrialLength.Load()
	if length == nil {
		return 0, false
	}
	return *length, true
}

// Prove reports that the job has been healthy for long enough. Wake the Campaign afterwards, so
// that it writes the proof.
func (r *Revision) Prove() {
	r.liftDeadline()
	r.passedTrial.Store(true)
}

// read returns the parsed annotation. The caller must not change it.
func (r *Revision) read(v election.View) *revisions {
	r.stored.Refresh(revisionsAnnotation, v.Record.Annotations)
	return &r.stored.Value
}
