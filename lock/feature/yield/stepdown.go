package yield

import (
	"fmt"
	"time"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// StepDown is the edit for "leaderexec step-down". It asks the current holder to yield, and waits
// up to limit for that term to end. It ends a hold immediately.
func StepDown(limit time.Duration, about lease.About) edit.Edit {
	s := &stepDown{limit: limit, about: about}
	return s.next
}

// stepDown is the state that the edit keeps from one read to the next.
type stepDown struct {
	limit time.Duration
	about lease.About

	// target is the spec of the term or the hold that is to end. It comes from the first read, so
	// that the holder's successor is left alone.
	target       lease.Spec
	targetIsHold bool
}

func (s *stepDown) next(v election.View) edit.Step {
	s.updateTarget(v)
	if isHold(v) && v.Record.Spec == s.target {
		return edit.EndHold(v)
	}
	if s.targetHasEnded(v) {
		return edit.Finish(nil)
	}
	holder := v.Record.Spec.Holder
	isOtherElector := holder != "" && !v.TermIsCurrent
	if isOtherElector && v.Now.Mono < v.LiveUntil() {
		err := fmt.Errorf("the holder of Lease %q, %s, is not leaderexec and cannot be asked; stop it yourself",
			v.Name, holder)
		return edit.Finish(err)
	}
	request, _ := Pending(v)
	if v.TermIsCurrent && v.Record.Exists() && request.Reason != lease.StepDown {
		return s.writeRequest(v)
	}
	if v.Now.Mono.Sub(v.Began) < s.limit {
		return edit.Step{} // Wait, and read again.
	}
	return edit.Finish(v.Busy())
}

func isHold(v election.View) bool { return v.Hold() != election.NoHold }

// updateTarget follows a holder from its term to the hold that the term leaves. It also follows it
// from a hold to its next step, if that acquired the Lease before the hold could be ended.
func (s *stepDown) updateTarget(v election.View) {
	spec := v.Record.Spec
	if s.target == (lease.Spec{}) {
		s.target = spec
	}
	targetLeftHold := isHold(v) && spec.Transitions == s.target.Transitions
	ownerContinued := s.targetIsHold && spec.Holder == s.target.Holder
	if targetLeftHold || ownerContinued {
		s.target = spec
		s.targetIsHold = isHold(v)
	}
}

func (s *stepDown) targetHasEnded(v election.View) bool {
	spec := v.Record.Spec
	acquiredAgain := spec.Holder != "" && spec.Acquired != s.target.Acquired
	return !v.Unavailable() || spec.Transitions != s.target.Transitions || acquiredAgain
}

// writeRequest keeps trying for at least one lease duration, even if the limit is shorter.
func (s *stepDown) writeRequest(v election.View) edit.Step {
	if v.Now.Mono.Sub(v.Began) > max(s.limit, v.Timing.Lease) {
		err := fmt.Errorf("the request could not be written, as Lease %q kept changing; try again", v.Name)
		return edit.Finish(err)
	}
	return edit.Step{Amend: Ask(v, Request{Reason: lease.StepDown, About: s.about})}
}
