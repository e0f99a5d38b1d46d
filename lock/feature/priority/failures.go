package priority

import (
	"slices"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

const noteName lease.NoteName = "failures"

const rememberedFailures = 8

type failures struct {
	Format int                         `json:"v"`
	List   []lease.Extensible[failure] `json:"priorities"`
}

// A failure keeps one priority from preempting for a while.
type failure struct {
	Priority string `json:"priority"`
	yield.Penalty
}

// Recorder counts the failures of priorities. Every candidate has it.
type Recorder struct{ election.Base }

// Closing counts a term that failed.
func (Recorder) Closing(c lease.Closing, notes lease.Notes) {
	if c.Term.Priority != "" && c.Outcome.Faulty {
		noteFailure(notes, c.Term.Priority, c.Term.ShortDuration(), c.At)
	}
}

// Acquiring counts a priority that stopped the last holder and did not take the Lease, so that it cannot do so in a loop.
func (Recorder) Acquiring(v election.View, term *lease.TermNote, notes lease.Notes) {
	if asker := yield.To(v.Term, notes).Priority; Stored(asker).Compare(Stored(term.Priority)) > 0 {
		noteFailure(notes, asker, v.Timing.Lease, v.Now.Wall)
	}
}

func (f failures) find(priority Priority) (failure, bool) {
	for _, entry := range f.List {
		if Stored(entry.Known.Priority).Compare(priority) == 0 {
			return entry.Known, true
		}
	}
	return failure{}, false
}

// noteFailure starts afresh for a priority that has gone the longest penalty without one.
func noteFailure(notes lease.Notes, priority string, least time.Duration, wall time.Time) {
	failed := Stored(priority)
	lease.AmendNote(notes, noteName, func(note *failures) {
		note.Format = max(note.Format, lease.NoteFormat)
		note.List = slices.DeleteFunc(note.List, func(f lease.Extensible[failure]) bool {
			return wall.Sub(time.Unix(f.Known.Until, 0)) > yield.MaxPenalty
		})
		last, _ := note.find(failed)
		note.List = slices.DeleteFunc(note.List, func(f lease.Extensible[failure]) bool { return Stored(f.Known.Priority).Compare(failed) == 0 })
		note.List = append(note.List, lease.Extensible[failure]{Known: failure{priority, last.Doubled(least, wall)}})
		note.List = lease.Newest(note.List, rememberedFailures)
	})
}
