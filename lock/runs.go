package lock

import (
	"slices"
	"strings"
	"time"

	"leaderexec/lock/lease"
)

const (
	rememberedPeriods = 4
	runnerLength      = 48
	// MaxDeaths is after how many dead runners a period has failed: its run may be what kills them.
	MaxDeaths = 3
)

// runs is the note for keys, and the one for periods. The oldest comes first.
type runs struct {
	Format int                           `json:"v"`
	List   []lease.Extensible[lease.Run] `json:"runs"`
	// These stand for the successes that the list has no room for: of keys, and the last one of a period.
	Earlier     keySums `json:"earlier,omitempty"`
	SucceededAt int64   `json:"succeededAt,omitempty"`
}

var runNotes = [...]lease.NoteName{lease.KeysNote, lease.PeriodsNote}

func endRun(r *lease.Run, outcome lease.Outcome, wall time.Time) {
	r.Result, r.Exit, r.At, r.Nonce = outcome.Result, outcome.Exit, wall.Unix(), ""
	if outcome.Result == lease.Failed {
		r.FailedAt = wall.UnixMilli()
	}
}

func amendRuns(notes lease.Notes, name lease.NoteName, change func([]lease.Extensible[lease.Run]) []lease.Extensible[lease.Run]) {
	lease.AmendNote(notes, name, func(note *runs) {
		note.Format, note.List = max(note.Format, lease.NoteFormat), change(note.List)
	})
}

// startRun marks key as started, as the newest of at most keep runs.
func startRun(notes lease.Notes, name lease.NoteName, keep int, run lease.Run) {
	run.Result, run.Tries, run.By = lease.Started, 1, clip(run.By, runnerLength)
	lease.AmendNote(notes, name, func(note *runs) {
		list, entry := note.List, lease.Extensible[lease.Run]{}
		if i := slices.IndexFunc(list, func(e lease.Extensible[lease.Run]) bool { return e.Known.Key == run.Key }); i >= 0 {
			entry, run.Tries, run.Deaths = list[i], list[i].Known.Tries+1, list[i].Known.Deaths
			list = slices.Delete(list, i, i+1)
		}
		entry.Known = run
		list = append(list, entry)
		if name == lease.PeriodsNote {
			slices.SortStableFunc(list, func(a, b lease.Extensible[lease.Run]) int { return strings.Compare(a.Known.Key, b.Known.Key) })
		}
		note.Format, note.List = max(note.Format, lease.NoteFormat), newest(list, keep)
		for _, dropped := range list[:len(list)-len(note.List)] {
			if dropped.Known.Result == lease.Succeeded && name == lease.KeysNote {
				note.Earlier = note.Earlier.with(dropped.Known.Key)
			} else if dropped.Known.Result == lease.Succeeded {
				note.SucceededAt = max(note.SucceededAt, dropped.Known.At)
			}
		}
	})
}

// runMemory closes a term's run. It goes by the term's note and not by flags,
// because a dead holder's term is closed by whoever comes next.
type runMemory struct{ defaults }

func (runMemory) closing(c lease.Closing, notes lease.Notes) {
	term, outcome := c.Term, c.Outcome
	for _, name := range runNotes {
		if !term.Once || !strings.Contains(notes[name], term.Nonce) {
			continue
		}
		amendRuns(notes, name, func(list []lease.Extensible[lease.Run]) []lease.Extensible[lease.Run] {
			i := slices.IndexFunc(list, func(e lease.Extensible[lease.Run]) bool { return e.Known.Nonce == term.Nonce })
			if i < 0 {
				return list
			}
			run := &list[i].Known
			endRun(run, outcome, c.At)
			if name == lease.PeriodsNote && outcome.Reason == lease.Died {
				if run.Deaths++; run.Deaths >= MaxDeaths {
					run.Result = lease.Failed
				}
			}
			if outcome.Result == lease.NotRun {
				if run.Tries--; run.Tries <= 0 {
					return slices.Delete(list, i, i+1)
				}
				run.Result, run.Exit = lease.Interrupted, lease.ExitInterrupted
			}
			return list
		})
	}
}
