package lock

import (
	"fmt"
	"slices"

	"leaderexec/lock/internal/election"
	"leaderexec/lock/internal/lease"
)

// NewForgetting removes a key or period from a Lease's memory, unless it is running; or else a revision.
func NewForgetting(key string) *Edit {
	edit := &Edit{needless: true}
	edit.next = func(core election.View) election.Step {
		v := viewOf(core)
		for _, name := range runNotes {
			list := lease.ReadRuns(v.Record, name)
			i := slices.IndexFunc(list, func(run Run) bool { return run.Key == key })
			if i < 0 || !v.Record.Exists() {
				continue
			}
			if list[i].Result == Started && v.Held() {
				if v.Now.Mono >= v.LiveUntil(v.Now) {
					return election.Step{AskAgain: v.FreeAt()} // Its runner looks dead, but only time can prove it.
				}
				return failed(fmt.Errorf("%q is running now, on %s; wait for it, or end it with step-down", key, v.Record.Spec.Holder))
			}
			edit.needless = false
			return election.Step{Amend: func(notes Notes) {
				amendRuns(notes, name, func(list []Extensible[Run]) []Extensible[Run] {
					return slices.DeleteFunc(list, func(e Extensible[Run]) bool { return e.Known.Key == key })
				})
			}}
		}
		if note := readRevisions(v.Record.Notes); v.Record.Exists() && (note.failures(key).Failures > 0 || note.proven(key) && note.holder(v.Sight).ID != key) {
			edit.needless = false
			return election.Step{Amend: func(notes Notes) { amendRevisions(notes, func(note *revisions) { note.forget(key) }) }}
		} else if note.proven(key) && v.Record.Exists() && edit.needless {
			return failed(fmt.Errorf("revision %q is proven and leads now, on %s; end its term with step-down first", key, v.Record.Spec.Holder))
		}
		return finished
	}
	return edit
}
