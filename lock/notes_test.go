package lock

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// format1 is a released format: add other samples beside it, and never change it.
func format1(t testing.TB) lease.Record {
	data, err := os.ReadFile("testdata/format1.txt")
	if err != nil {
		t.Fatal(err)
	}
	r := lease.Record{Version: 1, Notes: lease.Notes{}, Spec: lease.Spec{Holder: "web-1", Seconds: 15, Acquired: 1798200000000001, Transitions: 7}}
	for line := range strings.Lines(string(data)) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		r.Notes[lease.NoteName(name)] = text
	}
	return r
}

func TestFormat1IsRead(t *testing.T) {
	r := format1(t)
	term, current := r.Term()
	yield, asked := yieldAsked(Sight{Record: r, Term: term, Current: current})
	failed, _ := findFailure(lease.ReadNote[failures](r.Notes, failuresNote), storedPriority("2"))
	got := []string{fmt.Sprint(term, current), fmt.Sprint(lease.ReadNote[bid](r.Notes, bidNote)), fmt.Sprint(yield.Reason, " ", asked),
		fmt.Sprint(failed), string(lease.Encode(r.Keys())), string(lease.Encode(r.Periods()))}
	want := []string{
		"{1 IWSBFR6GLEHGGG7I.2 15 7 1798200000000001 3146746216 false false v1.9.0 true false false false {release 4.2 app web-1}} true",
		"{1 Q2M7ZKXW4TNB6HCA v1.10.0 2000}",
		"step-down true",
		"{v2.0.0 {30 1798200020}}",
		strings.TrimSuffix(strings.TrimPrefix(r.Notes[lease.KeysNote], `{"v":1,"runs":`), "}"),
		strings.TrimSuffix(strings.TrimPrefix(r.Notes[lease.PeriodsNote], `{"v":1,"runs":`), "}"),
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

// runOnce takes the Lease, however long that takes, and leaves the outcome on it.
func runOnce(t *testing.T, stored lease.Record, outcome lease.Outcome, policies ...Policy) lease.Record {
	tb := newTable(t, stored, policies...)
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
			tb.at(tb.elapsed + max(tb.rules.View(0).Tenure, time.Second))
		}
	}
	return tb.stored
}

func TestKeysOfANewerReleaseAreKept(t *testing.T) {
	r := format1(t)
	for _, name := range []lease.NoteName{lease.KeysNote, failuresNote} {
		r.Notes[name] = strings.NewReplacer(`"v":1`, `"v":2,"top":[1]`, `"tries"`, `"inner":"x","tries"`, `"pause"`, `"inner":"x","pause"`).Replace(r.Notes[name])
	}
	r.Notes[failuresNote] = strings.Replace(r.Notes[failuresNote], "1798200020", "1800000020", 1)
	r = runOnce(t, r, lease.Outcome{Result: lease.Succeeded}, Once("v41", Runner{Identity: "me", Rerun: RerunFailed}))
	for name, inner := range map[lease.NoteName]int{lease.KeysNote: 3, failuresNote: 1} {
		if note := r.Notes[name]; strings.Count(note, `"inner":"x"`) != inner || !strings.Contains(note, `"top":[1]`) || !strings.Contains(note, `"v":2`) {
			t.Errorf("%s became %s", name, note)
		}
	}
	if got := fmt.Sprint(r.Keys()[1].Result, " ", r.Keys()[2].Result, " ", r.Keys()[2].Tries); got != "interrupted succeeded 3" {
		t.Errorf("got %s", got)
	}
}

func TestTheNotesOfPastTermsStayUnder24KiB(t *testing.T) {
	var r lease.Record
	identity, largest := strings.Repeat("i", MaxIdentityLength), 0
	for i := range 200 {
		policy := Once(fmt.Sprintf("%0*d", MaxKeyLength, i), Runner{Identity: identity, Rerun: RerunNever})
		if i%3 == 0 {
			policy = OncePerPeriod(calendar.Every(time.Second), Runner{Identity: identity, Started: epoch.Add(time.Duration(i) * time.Second), Rerun: RerunNever})
		}
		r = runOnce(t, r, lease.Outcome{Reason: lease.Exited, Result: lease.Interrupted, Exit: 255, Faulty: true}, policy, Succession(storedPriority(fmt.Sprintf("%0*d", MaxPriorityLength, i))))
		stored, _ := json.Marshal(r.Notes)
		largest = max(largest, len(stored))
	}
	// The rest is a holder, a message, a bid and a request at their limits, and the server's own fields.
	const rest = 2560
	if t.Logf("the notes took at most %d bytes", largest); largest+rest > 24<<10 || len(r.Keys()) != RememberedKeys {
		t.Errorf("%d bytes, %d keys", largest, len(r.Keys()))
	}
}

func TestAThousandKeysStaySettled(t *testing.T) {
	r := lease.Record{Notes: lease.Notes{}}
	const keys = RememberedKeys + RememberedSuccesses + 1
	for i := range keys {
		startRun(r.Notes, lease.KeysNote, RememberedKeys, lease.Run{Key: fmt.Sprint("v", i), Nonce: "n"})
		runMemory{}.closing(lease.Closing{Term: lease.TermNote{Once: true, Nonce: "n"}, Outcome: lease.Outcome{Result: lease.Succeeded}, At: epoch}, r.Notes)
	}
	for key, want := range map[string]bool{"v0": false, "v1": true, "v500": true, fmt.Sprint("v", keys-1): true, "new": false} {
		if settled := Once(key, Runner{}).Decide(View{Sight: Sight{Known: true, Record: r}}).GiveUp != nil; settled != want {
			t.Errorf("%s is settled: %v", key, settled)
		}
	}
	if size := len(r.Notes[lease.KeysNote]); size > 11<<10 {
		t.Errorf("the note takes %d bytes", size)
	}
}

func FuzzNotes(f *testing.F) {
	sample := format1(f).Notes
	f.Add(sample[lease.TermNoteName], sample[bidNote], sample[yieldNote], sample[failuresNote], sample[lease.KeysNote],
		`{"waiters":[{"seen":1,"id":"a","pollMillis":9223372036854775807}],"terms":[{}],"proven":["r"],"running":{"id":"r","trial":true}}`, int32(15))
	f.Add(`{"nonce":"x","duration":-5}`, `{"priority":"9","pollMillis":9223372036854775807}`, `null`,
		`{"priorities":[{"priority":"5","pause":-1,"until":-9223372036854775808},null]}`, `{"runs":[null,{"key":"k","result":"started"}]}`,
		`{"waiters":[null],"terms":[null],"failed":[null],"nonce":"x","seconds":-1}`, int32(-1))
	f.Add(`{"nonce":"x","RELEASED":false,"once":true}`, `[`, `7`, `{"priorities":7}`, `{"runs":[7]}`, `{"waiters":7}`, int32(0))
	f.Fuzz(func(t *testing.T, term, bid, yield, failed, runs, other string, seconds int32) {
		r := heldBy("other", seconds)
		r.Notes = lease.Notes{lease.TermNoteName: term, bidNote: bid, yieldNote: yield, failuresNote: failed, lease.KeysNote: runs, lease.PeriodsNote: runs}
		r.Notes[queueNote], r.Notes[historyNote], r.Notes[revisionsNote], r.Notes[holdNote] = other, other, other, other
		key := fmt.Sprint(len(runs), "-", strings.Repeat("k", len(runs))) // Longer than any key in the note.
		// No note can keep a dead holder's Lease from being taken, recorded on and released.
		r = runOnce(t, r, lease.Outcome{Reason: lease.Exited, Result: lease.Failed, Exit: 3, Faulty: true},
			Once(key, Runner{Identity: "me", Rerun: RerunNever}), Preempt(storedPriority("5"), 0), NewQueue(QueueOptions{Priority: storedPriority("5")}))
		keys := r.Keys()
		if r.Tenure(time.Second) != 0 || len(keys) == 0 || keys[len(keys)-1].Key != key || keys[len(keys)-1].Exit != 3 {
			t.Fatalf("got %+v", r)
		}
	})
}
