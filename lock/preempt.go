package lock

import (
	"slices"
	"time"
)

const (
	// MaxPenalty is where the pause after repeated failures stops doubling. A
	// priority that goes this long past its pause without failing starts afresh.
	MaxPenalty = 10 * time.Minute
	// rememberedFailures bounds the note.
	rememberedFailures = 8
)

// A Yield asks the holder of one term to stop its job and release.
type Yield struct {
	Format int         `json:"v"`
	Nonce  string      `json:"nonce"`
	Reason YieldReason `json:"reason"`
	// Priority is the asker's, for Preempted.
	Priority string `json:"priority,omitempty"`
}

// A YieldReason says who wants the Lease.
type YieldReason string

// The reasons to yield.
const (
	Preempted YieldReason = "preempted"
	StepDown  YieldReason = "step-down"
)

// yieldAsked returns the request to the present term, if there is one that it must heed.
func yieldAsked(s Sight) (Yield, bool) {
	yield := readNote[Yield](s.Record.Notes, yieldNote)
	heeded := yield.Reason == StepDown || yield.Reason == Preempted && preemptible(s.Term)
	return yield, s.Current && yield.Nonce == s.Term.Nonce && heeded
}

func preemptible(term Term) bool { return !term.Once && !storedPriority(term.Priority).IsZero() }

// Preempt asks a holder of lower priority to yield, after standing by for the given time.
func Preempt(priority Priority, after time.Duration) Policy {
	return preempt{priority: priority, after: after}
}

type preempt struct {
	waitsOnly
	priority Priority
	after    time.Duration
}

func (p preempt) Decide(v View) Verdict {
	if _, asked := yieldAsked(v.Sight); asked || !v.Current || !v.Held() || !preemptible(v.Term) ||
		p.priority.Compare(storedPriority(v.Term.Priority)) <= 0 {
		return Verdict{}
	}
	at := v.Began.Add(p.after)
	if f, found := findFailure(readNote[failures](v.Record.Notes, failuresNote), p.priority); found {
		// A crashed process has no memory, so the pause ends by the wall clock;
		// but a clock that is far off cannot make it longer than it is.
		byWall := v.Now.Mono.Add(time.Unix(f.Until, 0).Sub(v.Now.Wall))
		at = max(at, min(byWall, v.HandedAt.Add(f.pause())))
	}
	if v.Now.Mono < at {
		return Verdict{AskAgain: at}
	}
	yield := Yield{Format: noteFormat, Nonce: v.Term.Nonce, Reason: Preempted, Priority: p.priority.String()}
	return Verdict{Amend: func(r *Record) { writeNote(r.Notes, yieldNote, yield) }}
}

// blameAbsentBidder counts it as a failure when a priority stopped the last
// holder and then did not take the Lease, so that it cannot do so in a loop.
func blameAbsentBidder(v View, successor Priority, notes Notes) {
	yield := readNote[Yield](notes, yieldNote)
	if yield.Reason == Preempted && yield.Nonce == v.Term.Nonce && storedPriority(yield.Priority).Compare(successor) > 0 {
		noteFailure(notes, yield.Priority, v.Timing.Lease, v.Now.Wall)
	}
}

type failures struct {
	Format int                   `json:"v"`
	List   []Extensible[failure] `json:"priorities"`
}

// A failure keeps one priority from preempting for a while.
type failure struct {
	Priority string `json:"priority"`
	Seconds  int64  `json:"pause"`
	Until    int64  `json:"until"` // Unix seconds.
}

func (f failure) pause() time.Duration {
	return time.Duration(min(max(f.Seconds, 0), int64(MaxPenalty/time.Second))) * time.Second
}

func findFailure(note failures, priority Priority) (failure, bool) {
	for _, f := range note.List {
		if storedPriority(f.Known.Priority).Compare(priority) == 0 {
			return f.Known, true
		}
	}
	return failure{}, false
}

func noteFailure(notes Notes, priority string, lease time.Duration, wall time.Time) {
	failed := storedPriority(priority)
	amendNote(notes, failuresNote, func(note *failures) {
		note.Format = max(note.Format, noteFormat)
		note.List = slices.DeleteFunc(note.List, func(f Extensible[failure]) bool {
			return wall.Sub(time.Unix(f.Known.Until, 0)) > MaxPenalty
		})
		last, _ := findFailure(*note, failed)
		pause := min(max(2*last.pause(), lease), MaxPenalty)
		note.List = slices.DeleteFunc(note.List, func(f Extensible[failure]) bool {
			return storedPriority(f.Known.Priority).Compare(failed) == 0
		})
		note.List = append(note.List, Extensible[failure]{Known: failure{
			Priority: priority, Seconds: int64(pause / time.Second), Until: wall.Add(pause).Unix() + 1,
		}})
		note.List = note.List[max(len(note.List)-rememberedFailures, 0):]
	})
}
