package status

import (
	"maps"
	"strings"
	"time"

	"leaderexec/internal/printable"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/lease"
)

// A Feed produces the lines of "status --watch". It remembers each Lease, and omits updates that
// change nothing of interest, such as renewals.
type Feed struct {
	Columns Columns
	// JSON selects one JSON object for each line, instead of table rows.
	JSON bool

	layout       layout
	wroteHeading bool
	latest       map[leaseKey]snapshot
}

// A snapshot is what a Feed last saw of one Lease.
type snapshot struct {
	record lease.Record
	// holderState and paused depend on the time as well as on the record.
	holderState leaseState
	paused      bool
	// fingerprint is that of the last line that was reported.
	fingerprint string
}

// Report returns a line for each record that has changed. A record that does not exist stands for
// a deleted Lease.
func (f *Feed) Report(now time.Time, records ...lease.Record) string {
	if f.latest == nil {
		f.latest = map[leaseKey]snapshot{}
	}
	var changed []Lease
	for _, r := range records {
		l, hasChanged := f.update(r, now)
		if hasChanged {
			changed = append(changed, l)
		}
	}
	if f.JSON {
		return jsonLines(changed)
	}
	return f.tableLines(changed)
}

// Replace is like Report, but takes a complete listing. So it also reports the deletion of each
// known Lease that is not listed.
func (f *Feed) Replace(now time.Time, records []lease.Record) string {
	unlisted := maps.Clone(f.latest)
	for _, r := range records {
		key := keyOf(r)
		delete(unlisted, key)
		// A listing is never stale, so a lower version means that the store was restored.
		if r.Version < f.latest[key].record.Version {
			delete(f.latest, key)
		}
	}
	for key := range unlisted {
		records = append(records, lease.Record{Namespace: key.namespace, Name: key.name})
	}
	return f.Report(now, records...)
}

// ReportExpired returns lines for the changes that need no write: a holder has become stale, or a hold or
// pause has expired. Call it periodically.
func (f *Feed) ReportExpired(now time.Time) string {
	var mayExpire []lease.Record
	for _, last := range f.latest {
		if last.holderState == stateHeld || last.paused {
			mayExpire = append(mayExpire, last.record)
		}
	}
	return f.Report(now, mayExpire...)
}

// update remembers a record. If it differs from what was last reported, update also returns its
// description and true.
func (f *Feed) update(r lease.Record, now time.Time) (Lease, bool) {
	key := keyOf(r)
	last, known := f.latest[key]
	if !r.Exists() {
		delete(f.latest, key)
		return Lease{Name: r.Name, Namespace: r.Namespace, GivenName: r.Name, State: stateDeleted}, known
	}
	if r.Version < last.record.Version {
		// A watch starts from the server's cache, which may be older than the listing.
		return Lease{}, false
	}

	r.Original = nil // Only writers need the store's own object.
	next := snapshot{
		record:      r,
		holderState: holderStateOf(r, now),
		paused:      pause.Of(r).InForce(now),
		fingerprint: last.fingerprint,
	}
	// Most updates are renewals. Recognising them first avoids parsing every annotation.
	if known && equalExceptRenewal(last, next) {
		f.latest[key] = next
		return Lease{}, false
	}
	l := Describe(r, now)
	next.fingerprint = fingerprintOf(l)
	f.latest[key] = next
	return l, next.fingerprint != last.fingerprint
}

// equalExceptRenewal reports whether two snapshots differ at most in the renewal time.
func equalExceptRenewal(a, b snapshot) bool {
	if a.holderState != b.holderState || a.paused != b.paused {
		return false
	}
	a.record.Spec.Renewed = b.record.Spec.Renewed
	return a.record.Spec == b.record.Spec && maps.Equal(a.record.Annotations, b.record.Annotations)
}

// fingerprintOf returns a Lease's JSON without the times that advance routinely.
func fingerprintOf(l Lease) string {
	l.Renewed = time.Time{}
	l.NextRun = time.Time{}
	l.Problem = "" // It can contain an age.
	return l.compactJSON()
}

func jsonLines(leases []Lease) string {
	var out strings.Builder
	for _, l := range leases {
		out.WriteString(printable.Escape(l.compactJSON()) + "\n")
	}
	return out.String()
}

// tableLines formats the Leases as rows. The first call also writes the heading.
func (f *Feed) tableLines(leases []Lease) string {
	var rows [][]string
	if !f.wroteHeading {
		rows = append(rows, f.Columns.heading())
		f.wroteHeading = true
	}
	rows = append(rows, f.Columns.rows(leases)...)
	return f.layout.format(rows)
}
