package runs

import (
	"slices"
	"strings"

	"leaderexec/lock/lease"
)

// These limits keep a Lease small.
const (
	maxListedKeys     = 32
	maxListedPeriods  = 4
	maxIdentityLength = 48
)

// startKey marks a key as started by the given term.
func startKey(annotations lease.Annotations, term *lease.TermInfo, run Run) {
	term.Once = true
	keysAnnotation.Amend(annotations, func(list *editableList) {
		list.appendStarted(run, term.Nonce)
		list.trimKeys()
	})
}

// startPeriod marks a period as started by the given term. That ends the retries of earlier periods.
func startPeriod(annotations lease.Annotations, term *lease.TermInfo, run Run) {
	term.Once = true
	periodsAnnotation.Amend(annotations, func(list *editableList) {
		list.appendStarted(run, term.Nonce)
		list.endRetriesBefore(run.Key)
		list.trimPeriods()
	})
}

// appendStarted adds a run as the newest. If its key has run before, the new entry replaces that
// one, and inherits its counts, its open Notice and its unknown keys.
func (l *editableList) appendStarted(run Run, nonce string) {
	var e entry
	if i := slices.IndexFunc(l.Runs, func(old entry) bool { return old.Known.Key == run.Key }); i >= 0 {
		e = l.Runs[i]
		l.Runs = slices.Delete(l.Runs, i, i+1)
	}
	run.Result = lease.Started
	run.Nonce = nonce
	run.By = lease.Clip(run.By, maxIdentityLength)
	run.Tries = e.Known.Tries + 1
	run.Deaths = e.Known.Deaths
	run.Failures = e.Known.Failures
	if run.Notice.isOpen() && e.Known.IsUnreported() {
		run.Notice.ID = e.Known.Notice.ID
	}
	e.Known = run
	l.Runs = append(l.Runs, e)
}

func (l *editableList) endRetriesBefore(key string) {
	for i := range l.Runs {
		if run := &l.Runs[i].Known; run.Key < key {
			run.RetryAt = 0
		}
	}
}

// trimKeys drops keys until the list fits. A dropped success stays settled through Earlier, whereas
// a dropped failure is forgotten. So an old success is dropped first, if there is one.
func (l *editableList) trimKeys() {
	if len(l.Runs) <= maxListedKeys {
		return
	}
	olderHalf := l.Runs[:maxListedKeys/2]
	if i := slices.IndexFunc(olderHalf, hasSucceeded); i >= 0 {
		l.dropKey(i)
	}
	for len(l.Runs) > maxListedKeys {
		l.dropKey(0)
	}
}

func (l *editableList) dropKey(i int) {
	if hasSucceeded(l.Runs[i]) {
		l.Earlier = l.Earlier.with(l.Runs[i].Known.Key)
	}
	l.Runs = slices.Delete(l.Runs, i, i+1)
}

// trimPeriods sorts the periods by their ticks, and keeps the latest.
func (l *editableList) trimPeriods() {
	slices.SortStableFunc(l.Runs, func(a, b entry) int { return strings.Compare(a.Known.Key, b.Known.Key) })
	for len(l.Runs) > maxListedPeriods {
		oldest := l.Runs[0]
		if hasSucceeded(oldest) {
			l.SucceededAt = max(l.SucceededAt, oldest.Known.At)
		}
		l.Runs = l.Runs[1:]
	}
}

func hasSucceeded(e entry) bool { return e.Known.Result == lease.Succeeded }
