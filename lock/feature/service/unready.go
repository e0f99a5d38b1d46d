package service

import (
	"sync"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

const (
	// recordAfter saves two writes for a job that becomes ready quickly, or fails a single check.
	recordAfter    = 5 * time.Second
	maxCauseLength = 240
)

var unreadyAnnotation = lease.Annotation[Unready]{Name: "unready", MaxLength: 1 << 10}

// Unready says that a term's job is failing its ready check.
type Unready struct {
	Format lease.Format `json:"v"`
	Nonce  string       `json:"nonce"`
	// Since is the first of the failures, and Deadline is the ready timeout later. Both are in Unix seconds.
	Since    int64 `json:"since"`
	Deadline int64 `json:"deadline"`
	// Cause is the check's error, without its output.
	Cause string `json:"cause"`
}

// UnreadyOf returns false unless the Lease's current holder has recorded that its job is not ready.
func UnreadyOf(r lease.Record) (_ Unready, found bool) {
	unready := unreadyAnnotation.Read(r.Annotations)
	if unready.Nonce == "" {
		return Unready{}, false
	}
	term, isCurrent := r.Term()
	return unready, isCurrent && !term.Closed && term.Nonce == unready.Nonce
}

// Readiness is the feature that keeps that record. The supervisor calls Record from another goroutine.
type Readiness struct {
	election.Base
	// Timeout returns the current term's ready timeout. It must not block.
	Timeout func() time.Duration

	mu sync.Mutex
	// failing is zero while the job is ready, or has not been checked.
	failing failure
}

// A failure describes a series of failed checks: when it began, and the latest error.
type failure struct {
	since time.Time
	cause string
}

// Record takes the result of a ready check.
func (r *Readiness) Record(err error, wall time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err == nil:
		r.failing = failure{}
	case r.failing.since.IsZero():
		r.failing = failure{since: wall, cause: err.Error()}
	default:
		r.failing.cause = err.Error()
	}
}

func (r *Readiness) current() failure {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failing
}

// Acquiring forgets the last term's checks.
func (r *Readiness) Acquiring(_ election.View, _ *lease.TermInfo, annotations lease.Annotations) {
	r.Record(nil, time.Time{})
	unreadyAnnotation.Delete(annotations)
}

// Leading writes once for each series of failures, even if their messages differ.
func (r *Readiness) Leading(v election.View) lease.Amendment {
	failing := r.current()
	stored := unreadyAnnotation.Read(v.Record.Annotations)
	isStored := stored.Nonce != ""
	if failing.since.IsZero() || v.Now.Wall.Sub(failing.since) < min(recordAfter, r.Timeout()) {
		if isStored {
			return unreadyAnnotation.Delete
		}
		return nil
	}
	if isStored && stored.Since == failing.since.Unix() {
		return nil
	}
	unready := Unready{
		Nonce:    v.Term.Nonce,
		Since:    failing.since.Unix(),
		Deadline: failing.since.Add(r.Timeout()).Unix(),
		Cause:    lease.Clip(failing.cause, maxCauseLength),
	}
	return func(annotations lease.Annotations) { unreadyAnnotation.Write(annotations, unready) }
}
