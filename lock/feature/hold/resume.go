package hold

import (
	"errors"
	"fmt"

	"leaderexec/lock/election"
)

// ErrGone means that the identity has no hold to resume or extend.
var ErrGone = errors.New("no hold to resume")

// Resume is the feature for --resume. It acquires the Lease only from this identity's hold, and
// waits only while another step of the same identity is running. So it needs no place in the queue.
type Resume struct{ election.Base }

// Waiting implements [election.Feature].
func (Resume) Waiting(v election.View) election.Advice {
	if !v.Known || v.Hold() == election.OwnHold {
		return election.Advice{}
	}
	ownStepIsRunning := v.Unavailable() && v.TermIsCurrent && v.Record.Spec.Holder == v.Identity
	if ownStepIsRunning {
		return election.Advice{}
	}
	err := fmt.Errorf("%w for %s: Lease %q is %s; start again from the first step",
		ErrGone, v.Identity, v.Name, describeWithoutHold(v))
	return election.Advice{GiveUp: err}
}

// describeWithoutHold says what was found instead of the hold. The text follows "the Lease is".
func describeWithoutHold(v election.View) string {
	const free = "free, so the hold has run out or been ended"
	holder := v.Record.Spec.Holder
	switch {
	case v.Paused() && holder == "":
		return free + ", and " + v.Pause.Description
	case v.Unavailable():
		return v.Record.Describe()
	case holder == v.Identity && v.Hold() == election.NoHold:
		return "left by a step that died"
	case !v.Record.Exists():
		return "missing"
	default:
		return free
	}
}
