package status

import (
	"encoding/json"
	"maps"
	"strings"
	"time"

	"leaderexec/internal/printable"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/lease"
)

// A Feed turns what a watch reports into lines. It leaves out what would read as before, such as a renewal.
type Feed struct {
	Columns Columns
	JSON    bool

	layout layout
	headed bool
	shown  map[key]shown
}

type key struct{ namespace, name string }

type shown struct {
	record  lease.Record
	running leaseState
	paused  bool
	// text is its JSON, without the times that move by themselves.
	text string
}

// Report returns the lines for some Records. One that does not exist has been deleted.
func (f *Feed) Report(now time.Time, records ...lease.Record) string {
	if f.shown == nil {
		f.shown = map[key]shown{}
	}
	var changed []Lease
	for _, r := range records {
		if l, isNews := f.note(r, now); isNews {
			changed = append(changed, l)
		}
	}
	var out strings.Builder
	if f.JSON {
		for _, l := range changed {
			line, _ := json.Marshal(l) // Its times are all within range.
			out.WriteString(printable.Escape(string(line)) + "\n")
		}
	} else if rows := f.Columns.rows(changed); f.headed {
		f.layout.write(&out, rows[1:])
	} else {
		f.headed = true
		f.layout.write(&out, rows)
	}
	return out.String()
}

func (f *Feed) note(r lease.Record, now time.Time) (l Lease, isNews bool) {
	at := key{r.Namespace, r.Name}
	last, known := f.shown[at]
	if !r.Exists() {
		delete(f.shown, at)
		return Lease{Name: r.Name, Namespace: r.Namespace, GivenName: r.Name, State: stateDeleted}, known
	}
	if r.Version < last.record.Version {
		return l, false // A watch starts from the server's cache, which may be behind a list.
	}
	r.Original = nil
	next := shown{r, stateOf(r, now), pause.Of(r).InForce(now), last.text}
	last.record.Spec.Renewed = r.Spec.Renewed
	if !known || last.record.Spec != r.Spec || last.running != next.running || last.paused != next.paused || !maps.Equal(last.record.Notes, r.Notes) {
		l = Describe(r, now)
		steady := l
		steady.Renewed, steady.NextRun = time.Time{}, time.Time{}
		text, _ := json.Marshal(steady)
		next.text = string(text)
	}
	f.shown[at] = next
	return l, next.text != last.text
}

// Replace is Report for a whole listing.
func (f *Feed) Replace(now time.Time, records []lease.Record) string {
	gone := maps.Clone(f.shown)
	for _, r := range records {
		delete(gone, key{r.Namespace, r.Name})
		if last := f.shown[key{r.Namespace, r.Name}]; r.Version < last.record.Version {
			delete(f.shown, key{r.Namespace, r.Name}) // The store has been restored.
		}
	}
	for at := range gone {
		records = append(records, lease.Record{Namespace: at.namespace, Name: at.name})
	}
	return f.Report(now, records...)
}

// Age returns the lines for what time alone has changed: a holder that has gone stale, or a hold or pause that has run out.
func (f *Feed) Age(now time.Time) string {
	var records []lease.Record
	for _, last := range f.shown {
		if last.running == stateHeld || last.paused {
			records = append(records, last.record)
		}
	}
	return f.Report(now, records...)
}
