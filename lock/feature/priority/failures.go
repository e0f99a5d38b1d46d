package priority

import (
	"slices"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

// rememberedFailures limits the number of priorities in the annotation.
const rememberedFailures = 8

var failuresAnnotation = lease.Annotation[failures]{
	Name:      "failures",
	Normalize: func(f *failures) { f.List = lease.Newest(f.List, rememberedFailures) },
}

// failures is the content of the annotation, with the oldest failure first.
type failures struct {
	Format lease.Format                `json:"v"`
	List   []lease.Extensible[failure] `json:"priorities"`
}

// A failure keeps one priority from preempting until its Penalty is over. Otherwise a job that
// crashes would interrupt the working holder each time that it restarts.
type failure struct {
	Priority string `json:"priority"`
	yield.Penalty
}

// isFor compares by rank, because "2" and "v2.0" are the same priority.
func (f failure) isFor(priority Priority) bool { return Stored(f.Priority).Compare(priority) == 0 }

// isStale reports whether the penalty ended so long ago that the next one need not be doubled.
func (f failure) isStale(wall time.Time) bool {
	return wall.Sub(time.Unix(f.Until, 0)) > yield.MaxPenalty
}

func (f failures) penaltyOf(priority Priority) (penalty yield.Penalty, found bool) {
	for _, entry := range f.List {
		if entry.Known.isFor(priority) {
			return entry.Known.Penalty, true
		}
	}
	return yield.Penalty{}, false
}

func (f *failures) remove(matches func(failure) bool) {
	f.List = slices.DeleteFunc(f.List, func(entry lease.Extensible[failure]) bool { return matches(entry.Known) })
}

// recordFailure gives a priority a penalty, which is twice its last one if that was recent.
func recordFailure(annotations lease.Annotations, text string, minPenalty time.Duration, wall time.Time) {
	priority := Stored(text)
	failuresAnnotation.Amend(annotations, func(stored *failures) {
		stored.remove(func(f failure) bool { return f.isStale(wall) })
		previous, _ := stored.penaltyOf(priority)
		stored.remove(func(f failure) bool { return f.isFor(priority) })
		entry := failure{Priority: text, Penalty: previous.Doubled(minPenalty, wall)}
		stored.List = append(stored.List, lease.Extensible[failure]{Known: entry})
	})
}

// Recorder counts the failures of priorities. Every candidate has it, with or without --priority,
// because any of them may have to close the term of a holder that has died.
type Recorder struct{ election.Base }

// Closing counts a term that had a priority, and failed.
func (Recorder) Closing(c lease.Closing, annotations lease.Annotations) {
	if c.Term.Priority != "" && c.Outcome.Faulty {
		recordFailure(annotations, c.Term.Priority, c.Term.ShortDuration(), c.At)
	}
}

// Acquiring counts a failure for a priority that made the last holder yield, if the new term's
// priority is lower. Otherwise a candidate that asks and then never takes the Lease could stop one
// holder after another.
func (Recorder) Acquiring(v election.View, term *lease.TermInfo, annotations lease.Annotations) {
	// The request is read from the View, because this write removes it.
	requester := yield.RequestTo(v.Term, v.Record.Annotations).Priority
	if Stored(requester).Compare(Stored(term.Priority)) > 0 {
		recordFailure(annotations, requester, v.Timing.Lease, v.Now.Wall)
	}
}
