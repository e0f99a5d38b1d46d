package hold

import (
	"errors"
	"slices"
	"time"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// ErrAlreadyHeld ends the Election of an [ExtendOnly] candidate that already has its hold.
// The caller should then make the [Extension].
var ErrAlreadyHeld = errors.New("this identity already has a hold")

// ExtendOnly is the feature for --hold without a command. It keeps the candidate from acquiring its
// own hold: that and the release would be two writes, and a fault between them would end the hold.
type ExtendOnly struct{ election.Base }

// Waiting implements [election.Feature].
func (ExtendOnly) Waiting(v election.View) election.Advice {
	if v.Hold() == election.OwnHold {
		return election.Advice{GiveUp: ErrAlreadyHeld}
	}
	return election.Advice{}
}

// Extension is the edit that makes an identity's hold end the given time from now, in one write.
// It fails with [ErrGone] if there is no such hold.
func Extension(identity string, length time.Duration, message string) edit.Edit {
	// sent has the acquisition time of every write so far. Even one that seemed to fail may be stored.
	var sent []lease.Stamp
	return func(v election.View) edit.Step {
		v.Identity = identity // An edit's View has no identity, and Hold needs one.
		isStored := v.Record.Spec.Holder == identity && slices.Contains(sent, v.Record.Spec.Acquired)
		if isStored {
			return edit.Finish(nil)
		}
		if v.Hold() != election.OwnHold {
			return edit.Finish(ErrGone)
		}
		sent = append(sent, lease.StampOf(v.Now.Wall))
		return edit.ReplaceHold(v, length, message)
	}
}
