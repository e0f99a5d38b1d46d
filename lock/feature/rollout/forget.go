package rollout

import (
	"fmt"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// Forget is the edit for "leaderexec forget". It removes a revision's proof or its failures, so
// that the revision gets new trials.
func Forget(id string) edit.Edit {
	return func(v election.View) edit.Step {
		known := revisionsAnnotation.Read(v.Record.Annotations)
		isRemembered := known.isProven(id) || known.failedEntry(id).Failures != 0
		if !v.Record.Exists() || !isRemembered {
			return edit.Finish(nil)
		}
		if known.isProven(id) && known.currentTerm(v.Term, v.TermIsCurrent).Revision == id {
			err := fmt.Errorf("revision %q is proven and leads now, on %s; end its term with step-down first",
				id, v.Record.Spec.Holder)
			return edit.Finish(err)
		}
		return edit.Step{Amend: func(annotations lease.Annotations) {
			revisionsAnnotation.Amend(annotations, func(stored *revisions) { stored.remove(id) })
		}}
	}
}
