package lock

import (
	"errors"
	"math"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
)

// An Edit changes one Lease without acquiring it. Give it as Config.Edit, to
// one Election: that is Done with no error once the Edit has been made.
type Edit struct {
	// limit is how long a failing server is tried, if longer than the lease duration.
	limit time.Duration
	// candidate is on whose behalf it is made, if anyone's.
	candidate string
	next      election.Edit
	needless  bool
}

// Needless reports whether a finished Edit found nothing to do.
func (e *Edit) Needless() bool { return e.needless }

func (e *Edit) step(v election.View) election.Step {
	if v.Trouble == nil && !v.Known {
		return election.Step{}
	} else if v.Trouble == nil {
		return e.next(v)
	}
	patience := outlast(viewOf(v), e.limit)
	if patience.GiveUp != nil {
		return failed(patience.GiveUp)
	}
	var step election.Step
	// What is known may be out of date, so it settles nothing. A write is its own check.
	if v.Known {
		if step = e.next(v); step.Finished {
			step = election.Step{}
		}
	}
	step.AskAgain = patience.AskAgain
	return step
}

var finished = election.Step{Finished: true}

func failed(err error) election.Step { return election.Step{Finished: true, Err: err} }

// NewRelease releases what the Election with the given ID left behind, and takes
// back its notes. Use it only when that Election and its job are both dead.
func NewRelease(candidate string) *Edit {
	return &Edit{candidate: candidate, next: election.ReleaseOnBehalf}
}

// NewRenewal renews what the Election with the given ID holds, for a job that has
// outlived it. It outlasts any failure, and ends only with [ErrTaken].
func NewRenewal(candidate string) *Edit {
	return &Edit{limit: math.MaxInt64, candidate: candidate, next: election.RenewOnBehalf}
}

// How an Edit that was given as a Policy ends well: with or without having had anything to do.
var (
	ErrErrandDone  = errors.New("done")
	ErrNothingToDo = errors.New("nothing to do")
)

// An errand is an Edit given as a Policy. NewElection makes it in place of seeking a term.
type errand struct {
	defaults
	edit *Edit
}

func (errand) Decide(View) Verdict { return Verdict{NotBefore: clock.Never} }

func errandAmong(policies []Policy) *Edit {
	for _, policy := range policies {
		if e, ok := policy.(errand); ok {
			return e.edit
		}
	}
	return nil
}

func (e *Edit) errandResult() error {
	if e.needless {
		return ErrNothingToDo
	}
	return ErrErrandDone
}

// AskToStepDown is [NewStepDown] as a Policy.
func AskToStepDown(limit time.Duration) Policy { return errand{edit: NewStepDown(limit)} }

// Forget is [NewForgetting] as a Policy.
func Forget(key string) Policy { return errand{edit: NewForgetting(key)} }

// ReleaseFor is [NewRelease] as a Policy.
func ReleaseFor(candidate string) Policy { return errand{edit: NewRelease(candidate)} }
