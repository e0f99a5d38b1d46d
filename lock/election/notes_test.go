package election_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/priority"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

// format1 is a released format: add other samples beside it, and never change it.
func format1(t testing.TB) lease.Record {
	data, err := os.ReadFile("../lease/testdata/format1.txt")
	if err != nil {
		t.Fatal(err)
	}
	r := lease.Record{Version: 1, Annotations: lease.Annotations{}, Spec: lease.Spec{Holder: "web-1", Seconds: 15, Acquired: 1798200000000001, Transitions: 7}}
	for line := range strings.Lines(string(data)) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		r.Annotations[lease.AnnotationName(name)] = text
	}
	return r
}

func TestFormat1IsRead(t *testing.T) {
	r := format1(t)
	term, current := r.Term()
	for got, want := range map[string]string{
		string(lease.Encode(term)):                                     r.Annotations["term"],
		string(lease.Encode(yield.RequestTo(term, r.Annotations))):     r.Annotations["yield"],
		`{"v":1,"runs":` + string(lease.Encode(runs.Keys(r))) + "}":    r.Annotations["keys"],
		`{"v":1,"runs":` + string(lease.Encode(runs.Periods(r))) + "}": r.Annotations["periods"],
	} {
		if got != want || !current {
			t.Errorf("%s was read as %s", want, got)
		}
	}
}

func version(text string) priority.Priority { return priority.Stored(text) }

// runOnce takes the Lease, however long that takes, and leaves the outcome on it.
func runOnce(t *testing.T, stored lease.Record, outcome lease.Outcome, features ...election.Feature) lease.Record {
	tb := newTable(t, stored, features...)
	for steps := 0; tb.Status().Phase != election.Done; steps++ {
		switch {
		case steps > 50:
			t.Fatalf("it never finished, with %+v", tb.stored)
		case tb.out != nil:
			tb.serve(tb.out.Op)
		case tb.Status().Phase == election.Leading:
			tb.Conclude(outcome)
			tb.Leave(tb.clocks())
			tb.step()
		default:
			tb.at(tb.elapsed + max(tb.View(0).Tenure, time.Second))
		}
	}
	return tb.stored
}

func TestKeysOfANewerReleaseAreKept(t *testing.T) {
	r := format1(t)
	for _, name := range []lease.AnnotationName{"keys", "failures"} {
		r.Annotations[name] = strings.NewReplacer(`"v":1`, `"v":2,"top":[1]`, `"tries"`, `"inner":"x","tries"`, `"pause"`, `"inner":"x","pause"`).Replace(r.Annotations[name])
	}
	r.Annotations["failures"] = strings.Replace(r.Annotations["failures"], "1798200020", "1800000020", 1)
	r = runOnce(t, r, lease.Outcome{Result: lease.Succeeded}, runs.Once("v41", runs.Runner{Rerun: runs.RerunFailed}))
	for name, inner := range map[lease.AnnotationName]int{"keys": 3, "failures": 1} {
		if note := r.Annotations[name]; strings.Count(note, `"inner":"x"`) != inner || !strings.Contains(note, `"top":[1]`) || !strings.Contains(note, `"v":2`) {
			t.Errorf("%s became %s", name, note)
		}
	}
	if keys := runs.Keys(r); fmt.Sprint(keys[1].Result, " ", keys[2].Result, " ", keys[2].Tries) != "interrupted succeeded 3" {
		t.Errorf("got %+v", keys)
	}
}

func TestTheNotesOfPastTermsStayUnder24KiB(t *testing.T) {
	var r lease.Record
	largest := 0
	for i := range 200 {
		runner := runs.Runner{Identity: strings.Repeat("i", lease.MaxIdentityLength), Started: epoch.Add(time.Duration(i) * time.Second), Rerun: runs.RerunNever}
		feature := runs.Once(fmt.Sprintf("%0*d", runs.MaxKeyLength, i), runner)
		if i%3 == 0 {
			feature = runs.OncePerPeriod(calendar.Every(time.Second), runner)
		}
		outcome := lease.Outcome{Reason: lease.Exited, Result: lease.Interrupted, Exit: 255, Faulty: true}
		r = runOnce(t, r, outcome, feature, priority.Preemptor{Priority: version(fmt.Sprintf("%064d", i))})
		stored, _ := json.Marshal(r.Annotations)
		largest = max(largest, len(stored))
	}
	// The rest is a holder, a message and a request at their limits, and the server's own fields.
	const rest = 2560
	if t.Logf("the notes took at most %d bytes", largest); largest+rest > 24<<10 || len(runs.Keys(r)) != 32 {
		t.Errorf("%d bytes, %d keys", largest, len(runs.Keys(r)))
	}
}

func FuzzNotes(f *testing.F) {
	sample := format1(f).Annotations
	f.Add(sample["term"], sample["bid"], sample["yield"], sample["failures"], sample["keys"],
		`{"waiters":[{"seen":1,"id":"a","pollMillis":9223372036854775807}],"terms":[{}],"proven":["r"],"running":{"id":"r","trial":true}}`, int32(15))
	f.Add(`{"nonce":"x","duration":-5}`, `{"priority":"9","pollMillis":9223372036854775807}`, `null`,
		`{"priorities":[{"priority":"5","pause":-1,"until":-9223372036854775808},null]}`, `{"runs":[null,{"key":"k","result":"started"}]}`,
		`{"waiters":[null],"terms":[null],"failed":[null],"nonce":"x","seconds":-1}`, int32(-1))
	f.Add(`{"nonce":"x","RELEASED":false,"once":true}`, `[`, `7`, `{"priorities":7}`, `{"runs":[7]}`, `{"waiters":7}`, int32(0))
	f.Fuzz(func(t *testing.T, term, bid, request, failed, list, other string, seconds int32) {
		r := heldBy("other", seconds)
		r.Annotations = lease.Annotations{
			"term": term, "bid": bid, "yield": request, "failures": failed, "keys": list, "periods": list,
			"queue": other, "history": other, "revisions": other, "hold": other, "sequence": other, "offers": other, "peers": other,
		}
		key := fmt.Sprint(len(list), "-", strings.Repeat("k", len(list))) // Longer than any key in the note.
		// No note can keep a dead holder's Lease from being taken, recorded on and released.
		r = runOnce(t, r, lease.Outcome{Reason: lease.Exited, Result: lease.Failed, Exit: 3, Faulty: true},
			runs.Once(key, runs.Runner{Rerun: runs.RerunNever}), priority.Preemptor{Priority: version("5")}, queue.New(queue.Options{Priority: version("5")}))
		keys := runs.Keys(r)
		if r.Tenure(time.Second) != 0 || len(keys) == 0 || keys[len(keys)-1].Key != key || keys[len(keys)-1].Exit != 3 {
			t.Fatalf("got %+v", r)
		}
	})
}
