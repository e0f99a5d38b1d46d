package pause

import (
	"slices"
	"time"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// Begin is the edit for "leaderexec pause". It pauses the Lease for the given time from now, or
// without an end if that is 0. Its write is a compare-and-swap, so whoever acquires the Lease
// afterwards has seen the pause.
func Begin(length time.Duration, about lease.About) edit.Edit {
	// sent has every write so far. Even one that seemed to fail may be stored.
	var sent []Pause
	return func(v election.View) edit.Step {
		stored := Of(v.Record)
		if slices.Contains(sent, stored) {
			return edit.Finish(nil)
		}
		next := replacement(stored, length, about, v.Now.Wall)
		sent = append(sent, next)
		return edit.Step{Creates: true, Amend: next.Write}
	}
}

// replacement returns the Pause to write over the last one. If that is still in force, the new one
// continues it, and keeps its message unless there is another.
func replacement(last Pause, length time.Duration, about lease.About, wall time.Time) Pause {
	next := Pause{
		Format:      lease.FirstFormat, // As it will be read back, since Begin compares the two.
		Since:       wall.UnixMilli(),
		PreviousEnd: last.Until,
		About:       about,
	}
	if length > 0 {
		next.Until = wall.Add(length).UnixMilli()
	}
	if last.InForce(wall) {
		next.Since = last.Since
		next.PreviousEnd = last.PreviousEnd
		if next.Message == "" {
			next.Message = last.Message
		}
	}
	return next
}

// End is the edit for "leaderexec unpause". It marks a pause as ended even if its time is up,
// because another host's clock may be behind.
func End(v election.View) edit.Step {
	last := Of(v.Record)
	if !last.hasBegun() || last.Ended {
		return edit.Finish(nil)
	}
	return edit.Step{Amend: func(annotations lease.Annotations) {
		pauseAnnotation.Amend(annotations, func(stored *Pause) {
			stored.Ended = true
			if last.InForce(v.Now.Wall) {
				stored.Until = v.Now.Wall.UnixMilli()
			}
		})
	}}
}
