package yield

import (
	"cmp"
	"fmt"
	"time"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// StepDown asks the present holder to yield, and waits up to limit for its term to end. It ends a hold at once.
func StepDown(limit time.Duration, about lease.About) edit.Edit {
	var asked lease.Spec // The term that was found on the first read.
	wasHold := false
	return func(v election.View) edit.Step {
		spec, isHold := v.Record.Spec, v.Hold() != election.NoHold
		asked = cmp.Or(asked, spec)
		// The owner of a hold may have been quicker, and have begun its next step.
		if isHold && spec.Transitions == asked.Transitions || wasHold && spec.Holder == asked.Holder {
			asked, wasHold = spec, isHold
			if isHold {
				return edit.EndHold(v)
			}
		}
		if !v.Held() || spec.Transitions != asked.Transitions || spec.Holder != "" && spec.Acquired != asked.Acquired {
			return edit.Finish(nil)
		}
		if spec.Holder != "" && !v.Current && v.Now.Mono < v.LiveUntil() {
			return edit.Finish(fmt.Errorf("the holder of Lease %q, %s, is not leaderexec and cannot be asked; stop it yourself", v.Name, spec.Holder))
		}
		waited := v.Now.Mono.Sub(v.Began)
		if request, _ := Pending(v); v.Current && v.Record.Exists() && request.Reason != lease.StepDown {
			// Writing the request may take longer than the limit, but not for ever.
			if waited > max(limit, v.Timing.Lease) {
				return edit.Finish(fmt.Errorf("the request could not be written, as Lease %q kept changing; try again", v.Name))
			}
			return edit.Step{Amend: Ask(v, Request{Reason: lease.StepDown, About: about})}
		}
		if waited < limit {
			return edit.Step{}
		}
		return edit.Finish(v.Busy())
	}
}
