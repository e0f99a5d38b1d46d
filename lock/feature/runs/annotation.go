package runs

import (
	"slices"
	"time"

	"leaderexec/lock/feature/pause"
	"leaderexec/lock/lease"
)

// Keys and periods have an annotation each, and both have the same form.
var (
	keysAnnotation    = runsAnnotation{Name: "keys"}
	periodsAnnotation = runsAnnotation{Name: "periods"}
	bothAnnotations   = [...]runsAnnotation{keysAnnotation, periodsAnnotation}
)

type runsAnnotation = lease.Annotation[editableList]

// listOf is the content of either annotation.
type listOf[R any] struct {
	Format lease.Format `json:"v"`
	// Runs has the oldest run first.
	Runs []R `json:"runs"`
	// Earlier has the keys that succeeded, and have since been dropped from Runs.
	Earlier keyHashes `json:"earlier,omitempty"`
	// SucceededAt is the last success of a period that has been dropped from Runs, in Unix seconds.
	SucceededAt int64 `json:"succeededAt,omitempty"`
}

// A runList is for reading, which does not need to preserve unknown keys.
type runList listOf[Run]

// An editableList preserves unknown keys in each entry.
type editableList listOf[entry]

type entry = lease.Extensible[Run]

// readList shows a run as interrupted if its term has ended without recording an outcome, and
// without its retry if the Lease has been paused since it failed.
func readList(r lease.Record, annotation runsAnnotation) runList {
	list := lease.Annotation[runList]{Name: annotation.Name}.Read(r.Annotations)
	for i, run := range list.Runs {
		if run.Result == lease.Started && !TermIsUnfinished(r, run.Nonce) {
			list.Runs[i].markInterrupted()
		}
		if run.AwaitsRetry() && pause.Of(r).LastsBeyond(time.UnixMilli(run.FailedAt)) {
			list.Runs[i].RetryAt = 0
		}
	}
	return list
}

// TermIsUnfinished reports whether the term with the given nonce is the Lease's last, and has been
// neither closed nor released. Only then can a run that it started still be in progress.
func TermIsUnfinished(r lease.Record, nonce string) bool {
	term, _ := r.Term()
	return term.Nonce == nonce && term.Open() && !term.Closed
}

// Keys returns the runs of keys that a Lease lists, oldest first.
func Keys(r lease.Record) []Run { return readList(r, keysAnnotation).Runs }

// HasKeys reports whether a Lease has a record of any key, listed or not.
func HasKeys(r lease.Record) bool {
	list := readList(r, keysAnnotation)
	return len(list.Runs) > 0 || list.Earlier != ""
}

// Periods returns the runs of periods, oldest first.
func Periods(r lease.Record) []Run { return readList(r, periodsAnnotation).Runs }

// LastSuccess returns when a period last succeeded and when a key did, in Unix seconds.
func LastSuccess(r lease.Record) (ofPeriod, ofKey int64) {
	return readList(r, periodsAnnotation).lastSuccess(), readList(r, keysAnnotation).lastSuccess()
}

func (l runList) lastSuccess() int64 {
	last := l.SucceededAt
	for _, run := range l.Runs {
		if run.Result == lease.Succeeded {
			last = max(last, run.At)
		}
	}
	return last
}

// lookUp returns the run of a key. Of a key that is no longer listed, only its success is known.
func (l runList) lookUp(key string) (run Run, found bool) {
	for _, run := range l.Runs {
		if run.Key == key {
			return run, true
		}
	}
	if l.Earlier.has(key) {
		return Run{Key: key, Result: lease.Succeeded}, true
	}
	return Run{}, false
}

// find returns the first matching run, which the caller may change. It returns nil if none matches.
func (l *editableList) find(matches func(Run) bool) *Run {
	for i := range l.Runs {
		if matches(l.Runs[i].Known) {
			return &l.Runs[i].Known
		}
	}
	return nil
}

func (l *editableList) remove(key string) {
	l.Runs = slices.DeleteFunc(l.Runs, func(e entry) bool { return e.Known.Key == key })
}
