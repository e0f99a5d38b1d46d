package lock

import (
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

const failuresNote lease.NoteName = "failures"

const (
	// MaxPenalty is where the pause after repeated failures stops doubling. A
	// priority that goes this long past its pause without failing starts afresh.
	MaxPenalty = 10 * time.Minute
	// rememberedFailures bounds the note.
	rememberedFailures = 8
)

// failureMemory counts a faulty term against its priority.
type failureMemory struct{ defaults }

func (failureMemory) closing(c lease.Closing, notes lease.Notes) {
	if c.Term.Priority != "" && c.Outcome.Faulty {
		noteFailure(notes, c.Term.Priority, time.Duration(c.Term.Seconds)*time.Second, c.At)
	}
}

type failures struct {
	Format int                         `json:"v"`
	List   []lease.Extensible[failure] `json:"priorities"`
}

// A failure keeps one priority from preempting for a while.
type failure struct {
	Priority string `json:"priority"`
	penalty
}

// A penalty is a time in which not to ask for the Lease.
type penalty struct {
	Seconds int64 `json:"pause"`
	Until   int64 `json:"until"` // Unix seconds.
}

func (p penalty) pause() time.Duration {
	return time.Duration(min(max(p.Seconds, 0), int64(MaxPenalty/time.Second))) * time.Second
}

func (p penalty) doubled(least time.Duration, wall time.Time) penalty {
	pause := min(max(2*p.pause(), least), MaxPenalty)
	return penalty{Seconds: int64(pause / time.Second), Until: wall.Add(pause).Unix() + 1}
}

// ends goes by the wall clock, since a crashed process has no memory; but a clock
// that is far off cannot make the pause longer than it is.
func (p penalty) ends(v View) clock.Instant {
	return min(v.Now.Mono.Add(time.Unix(p.Until, 0).Sub(v.Now.Wall)), v.HandedAt.Add(p.pause()))
}

func findFailure(note failures, priority Priority) (failure, bool) {
	for _, f := range note.List {
		if storedPriority(f.Known.Priority).Compare(priority) == 0 {
			return f.Known, true
		}
	}
	return failure{}, false
}

func noteFailure(notes lease.Notes, priority string, least time.Duration, wall time.Time) {
	failed := storedPriority(priority)
	lease.AmendNote(notes, failuresNote, func(note *failures) {
		note.Format = max(note.Format, lease.NoteFormat)
		note.List = slices.DeleteFunc(note.List, func(f lease.Extensible[failure]) bool {
			return wall.Sub(time.Unix(f.Known.Until, 0)) > MaxPenalty
		})
		last, _ := findFailure(*note, failed)
		note.List = slices.DeleteFunc(note.List, func(f lease.Extensible[failure]) bool {
			return storedPriority(f.Known.Priority).Compare(failed) == 0
		})
		note.List = append(note.List, lease.Extensible[failure]{Known: failure{priority, last.doubled(least, wall)}})
		note.List = newest(note.List, rememberedFailures)
	})
}
