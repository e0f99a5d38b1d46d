package lock

import (
	"slices"
	"strings"
	"time"
)

// Limits that keep a Lease small.
const (
	MaxKeyLength      = 128
	MaxMessageLength  = 256
	MaxIdentityLength = 253
	RememberedKeys    = 32
	rememberedPeriods = 4
	runnerLength      = 48
)

// A Run is what a Lease remembers of one key or period.
type Run struct {
	// Key is the user's, or the start of the period in RFC 3339.
	Key    string `json:"key"`
	Result Result `json:"result"`
	Exit   int    `json:"exit,omitempty"`
	Tries  int    `json:"tries"`
	At     int64  `json:"at"` // Unix seconds of the last change.
	By     string `json:"by,omitempty"`
	// Nonce names the term, while the Result is Started.
	Nonce string `json:"nonce,omitempty"`
}

func (r *Run) end(outcome Outcome, wall time.Time) {
	r.Result, r.Exit, r.At, r.Nonce = outcome.Result, outcome.Exit, wall.Unix(), ""
}

// runs is the note for keys, and the one for periods. The oldest comes first.
type runs struct {
	Format int               `json:"v"`
	List   []Extensible[Run] `json:"runs"`
}

var runNotes = [...]NoteName{keysNote, periodsNote}

// Keys returns the runs of --once, oldest first.
func (r Record) Keys() []Run { return readRuns(r, keysNote) }

// Periods returns the runs of --once-per, oldest first.
func (r Record) Periods() []Run { return readRuns(r, periodsNote) }

// readRuns shows a run as interrupted if its term ended without a word.
func readRuns(r Record, name NoteName) []Run {
	term, _ := r.Term()
	var list []Run
	for _, entry := range readNote[struct {
		List []Run `json:"runs"`
	}](r.Notes, name).List {
		if entry.Result == Started && (entry.Nonce != term.Nonce || !term.open() || term.Closed) {
			entry.Result, entry.Exit, entry.Nonce = Interrupted, ExitInterrupted, ""
		}
		list = append(list, entry)
	}
	return list
}

func amendRuns(notes Notes, name NoteName, change func([]Extensible[Run]) []Extensible[Run]) {
	amendNote(notes, name, func(note *runs) {
		note.Format, note.List = max(note.Format, noteFormat), change(note.List)
	})
}

// startRun marks key as started, as the newest of at most keep runs.
func startRun(notes Notes, name NoteName, keep int, run Run) {
	run.Result, run.Tries = Started, 1
	for StoredLength(run.By) > runnerLength {
		run.By = strings.ToValidUTF8(run.By[:min(len(run.By)-1, runnerLength)], "")
	}
	amendRuns(notes, name, func(list []Extensible[Run]) []Extensible[Run] {
		entry := Extensible[Run]{}
		if i := slices.IndexFunc(list, func(e Extensible[Run]) bool { return e.Known.Key == run.Key }); i >= 0 {
			entry, run.Tries = list[i], list[i].Known.Tries+1
			list = slices.Delete(list, i, i+1)
		}
		entry.Known = run
		list = append(list, entry)
		if name == periodsNote {
			slices.SortStableFunc(list, func(a, b Extensible[Run]) int { return strings.Compare(a.Known.Key, b.Known.Key) })
		}
		return list[max(len(list)-keep, 0):]
	})
}

// closeRuns gives the run of a term its outcome.
func closeRuns(notes Notes, term Term, outcome Outcome, wall time.Time) {
	for _, name := range runNotes {
		if !strings.Contains(notes[name], term.Nonce) {
			continue
		}
		amendRuns(notes, name, func(list []Extensible[Run]) []Extensible[Run] {
			i := slices.IndexFunc(list, func(e Extensible[Run]) bool { return e.Known.Nonce == term.Nonce })
			if i < 0 {
				return list
			}
			run := &list[i].Known
			run.end(outcome, wall)
			if outcome.Result == NotRun {
				if run.Tries--; run.Tries <= 0 {
					return slices.Delete(list, i, i+1)
				}
				run.Result, run.Exit = Interrupted, ExitInterrupted
			}
			return list
		})
	}
}
