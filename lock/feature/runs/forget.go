package runs

import (
	"fmt"
	"slices"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// Forget removes a key or a period, unless it is running.
func Forget(key string) edit.Edit {
	return func(v election.View) edit.Step {
		for _, name := range noteNames {
			note := readNote(v.Record, name)
			i := slices.IndexFunc(note.List, func(run Run) bool { return run.Key == key })
			running := i >= 0 && note.List[i].Result == lease.Started && v.Held()
			switch {
			case i < 0 && !note.Earlier.has(key) || !v.Record.Exists():
				continue
			case running && v.Now.Mono >= v.LiveUntil():
				return edit.Step{} // The runner looks dead, but that is certain only once the Lease has expired.
			case running:
				return edit.Finish(fmt.Errorf("%q is running now, on %s; wait for it, or end it with step-down", key, v.Record.Spec.Holder))
			}
			return edit.Step{Amend: func(notes lease.Notes) {
				lease.AmendNote(notes, name, func(note *storedNote) {
					note.remove(key)
					note.Earlier = note.Earlier.without(key)
				})
			}}
		}
		return edit.Finish(nil)
	}
}
