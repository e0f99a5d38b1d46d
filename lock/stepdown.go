package lock

import (
	"fmt"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// NewStepDown asks the present holder to yield, and waits up to limit for its term to end. It ends a hold at once.
func NewStepDown(limit time.Duration) *Edit {
	edit := &Edit{limit: limit}
	var asked lease.Spec // The term that was found on the first read.
	wasHold := false
	edit.next = func(core election.View) election.Step {
		v, spec := viewOf(core), core.Record.Spec
		if edit.needless = !v.Waited; edit.needless {
			return finished
		}
		if asked == (lease.Spec{}) {
			asked = spec
		}
		if v.hold != noHold && spec.Transitions == asked.Transitions {
			asked, wasHold = spec, true
			return election.EndReservation(core)
		} else if wasHold && spec.Holder == asked.Holder {
			asked, wasHold = spec, v.hold != noHold // Its owner was quicker, and has begun its next step.
			if wasHold {
				return election.EndReservation(core)
			}
		}
		if !v.Held() || spec.Transitions != asked.Transitions || spec.Holder != "" && spec.Acquired != asked.Acquired {
			return finished
		}
		if spec.Holder != "" && !v.Current && v.Now.Mono < v.LiveUntil(v.Now) {
			return failed(fmt.Errorf("the holder of Lease %q, %s, is not leaderexec and cannot be asked; stop it yourself", v.Name, spec.Holder))
		}
		// The request is worth a wait of its own, but not one for ever.
		if yield, pending := yieldAsked(v.Sight); v.Current && v.Record.Exists() && (!pending || yield.Reason != StepDown) {
			if v.Now.Mono.Sub(v.Began) > max(limit, v.Timing.Lease) {
				return failed(fmt.Errorf("the request could not be written, as Lease %q kept changing; try again", v.Name))
			}
			return election.Step{Amend: func(notes lease.Notes) { askToYield(notes, v.Term, StepDown, Priority{}) }}
		}
		if end := v.Began.Add(limit); v.Now.Mono < end {
			return election.Step{AskAgain: min(end, v.FreeAt())}
		}
		return failed(busy(v))
	}
	return edit
}
