package runs

import (
	"fmt"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// Forget returns an Edit that removes a key or a period, so that it can run again. The Edit fails
// if that run is in progress.
func Forget(key string) edit.Edit {
	return func(v election.View) edit.Step {
		if !v.Record.Exists() {
			return edit.Finish(nil)
		}
		for _, annotation := range bothAnnotations {
			if run, found := readList(v.Record, annotation).lookUp(key); found {
				return forgetRun(v, annotation, run)
			}
		}
		return edit.Finish(nil)
	}
}

func forgetRun(v election.View, annotation runsAnnotation, run Run) edit.Step {
	if run.Result == lease.Started && v.Unavailable() {
		if v.Now.Mono >= v.LiveUntil() {
			return edit.Step{} // The runner looks dead, but only the Lease's expiry makes that certain.
		}
		return edit.Finish(fmt.Errorf("%q is running now, on %s; wait for it, or end it with step-down",
			run.Key, v.Record.Spec.Holder))
	}
	return edit.Step{Amend: func(annotations lease.Annotations) {
		annotation.Amend(annotations, func(list *editableList) {
			list.remove(run.Key)
			list.Earlier = list.Earlier.without(run.Key)
		})
	}}
}
