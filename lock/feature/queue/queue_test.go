package queue

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/priority"
	"leaderexec/lock/lease"
)

// start is when the tests' candidate first sees the Lease, at version 5.
const start = clock.Instant(time.Hour)

var eligible = election.Eligibility{}

func waiter(candidate string, seen uint64) Waiter {
	return Waiter{Arrival: Arrival{Candidate: candidate, Identity: candidate, FirstVersion: seen}}
}

// waitersAhead returns entries that arrived before the tests' candidate.
func waitersAhead(count int) (waiters []Waiter) {
	for i := range count {
		waiters = append(waiters, waiter(fmt.Sprint("ahead", i), 1))
	}
	return waiters
}

func viewOf(holder string, waiters ...Waiter) election.View {
	r := lease.Record{Version: 5, Spec: lease.Spec{Holder: holder, Seconds: 15}, Annotations: lease.Annotations{}}
	for _, w := range waiters {
		writeEntry(r.Annotations, w)
	}
	v := election.View{
		Now:         lease.Now{Mono: start, Wall: time.Unix(1_800_000_000, 0)},
		Name:        "job",
		Candidate:   "ME",
		Timing:      lease.TimingFor(lease.DefaultDuration),
		Observation: new(election.Observation),
	}
	v.Update(start, r, lease.DefaultDuration)
	return v
}

func order(annotations lease.Annotations) string {
	var candidates []string
	for _, w := range Of(annotations) {
		candidates = append(candidates, w.Candidate)
	}
	return strings.Join(candidates, " ")
}

func TestOrderIsTrialThenPriorityThenArrival(t *testing.T) {
	trial, high, low := waiter("trial", 9), waiter("high", 8), waiter("low", 7)
	trial.Trial = true
	high.Priority = "1.10"
	low.Priority = "1.9"
	v := viewOf("", waiter("late", 2), low, waiter("early", 1), trial, high)
	if got, want := order(v.Record.Annotations), "trial high low early late"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestKeepPlace(t *testing.T) {
	for _, tt := range []struct {
		name        string
		view        election.View
		eligibility election.Eligibility
		want        string
	}{
		{"joins behind earlier arrivals", viewOf("holder", waiter("a", 1), waiter("z", 9)), eligible, "a ME z"},
		{"a trial goes first", viewOf("holder", waiter("a", 1)), election.Eligibility{Trial: true}, "ME a"},
		{"does not write to a free Lease", viewOf("", waiter("a", 1)), eligible, "a"},
		{"leaves when it is not eligible", viewOf("holder", waiter("ME", 1)), election.Eligibility{Level: election.LastResort}, ""},
	} {
		annotations := maps.Clone(tt.view.Record.Annotations)
		New(Options{}).KeepPlace(tt.view, tt.eligibility).Amend.Apply(annotations)
		if got := order(annotations); got != tt.want {
			t.Errorf("%s: the queue is %q, want %q", tt.name, got, tt.want)
		}
	}
}

func TestAWaiterBehindAFullQueuePolls(t *testing.T) {
	place := New(Options{}).KeepPlace(viewOf("holder", waitersAhead(Places)...), eligible)
	if place.Amend != nil || place.PollEvery == 0 {
		t.Errorf("got %+v", place)
	}
}

func TestAWaiterThatLostARaceJoinsOnceTheTermIsNotShort(t *testing.T) {
	for _, tt := range []struct {
		name          string
		options       Options
		termAge, wait time.Duration
		want          bool
	}{
		{name: "the term has just begun"},
		{name: "the term has lasted", termAge: 500 * time.Millisecond, want: true},
		{name: "it has waited for a lease duration", wait: 15 * time.Second, want: true},
		{name: "it has a priority", options: Options{Priority: priority.Stored("1")}, want: true},
	} {
		v := viewOf("holder")
		v.Backoff = time.Second
		v.Now.Mono = start.Add(tt.termAge)
		v.Began = start.Add(-tt.wait)
		place := New(tt.options).KeepPlace(v, eligible)
		if joins := place.Amend != nil; joins != tt.want || place.PollEvery != 0 {
			t.Errorf("%s: got %+v", tt.name, place)
		}
	}
}

func TestTurnAfterARelease(t *testing.T) {
	polling := waiter("polling", 1)
	polling.PollMillis = 2000
	for _, tt := range []struct {
		name  string
		ahead []Waiter
		level election.Level
		want  time.Duration
	}{
		{name: "first"},
		{name: "second", ahead: waitersAhead(1), want: minHeadStart},
		{name: "behind a full queue", ahead: waitersAhead(Places), want: maxHeadStart},
		{name: "behind a waiter that polls", ahead: []Waiter{polling}, want: 2300 * time.Millisecond},
		{name: "a last resort", level: election.LastResort, want: lastResortDelay},
		{name: "a last resort behind a waiter", ahead: waitersAhead(1), level: election.LastResort, want: minHeadStart + lastResortDelay},
	} {
		v := viewOf("", tt.ahead...)
		q := New(Options{})
		eligibility := election.Eligibility{Level: tt.level}
		q.KeepPlace(v, eligibility)
		if got := q.Turn(v, eligibility).At.Sub(start); got != tt.want {
			t.Errorf("%s: the turn comes after %v, want %v", tt.name, got, tt.want)
		}
	}
}

func TestEachPositionHasALaterTurn(t *testing.T) {
	for count := range Places {
		if headStartFor(waitersAhead(count+1)) <= headStartFor(waitersAhead(count)) {
			t.Errorf("the turn behind %d waiters is no later than behind %d", count+1, count)
		}
	}
}

func TestGivingWayToASlotRestoresTheQueue(t *testing.T) {
	for outcome, want := range map[lease.Outcome]string{{}: "first ME last", {Reason: lease.Exited}: "last"} {
		v := viewOf("", waiter("first", 1), waiter("last", 9))
		v.Slots = 3
		q := New(Options{})
		q.KeepPlace(v, eligible)

		annotations := maps.Clone(v.Record.Annotations)
		term := lease.TermInfo{Nonce: "ME.1"}
		q.Acquiring(v, &term, annotations)
		q.Closing(lease.Closing{Term: term, Outcome: outcome}, annotations)
		if got := order(annotations); got != want {
			t.Errorf("after %+v the queue has %q, want %q", outcome, got, want)
		}
	}
}

func TestASlotWaitsForAPlainRunsHeartbeat(t *testing.T) {
	plain := waiter("plain", 1)
	plain.heartbeat = heartbeat{BeatAt: 1_800_000_000_000, BeatLasts: 15_000}
	pool, slot := viewOf("", plain), viewOf("")

	patient := New(Options{Slots: true})
	patient.KeepPlace(pool, eligible)
	if turn := patient.Turn(slot, eligible); turn.At.Sub(start) != 15*time.Second || turn.GiveUp != nil {
		t.Errorf("without a limit: %+v", turn)
	}

	impatient := New(Options{Slots: true, WaitLimit: new(time.Duration(0))})
	impatient.KeepPlace(pool, eligible)
	if turn := impatient.Turn(slot, eligible); !errors.Is(turn.GiveUp, election.ErrBusy) {
		t.Errorf("with --no-wait: %+v", turn)
	}
}

func TestSupersede(t *testing.T) {
	for _, tt := range []struct {
		name    string
		options Options
		rival   Waiter
		want    bool
	}{
		{"a later deploy", Options{Supersede: true}, Waiter{Arrival: Arrival{FirstVersion: 6}, Supersede: true}, true},
		{"an earlier deploy", Options{Supersede: true}, Waiter{Arrival: Arrival{FirstVersion: 4}, Supersede: true}, false},
		{"a later waiter without the flag", Options{Supersede: true}, Waiter{Arrival: Arrival{FirstVersion: 6}}, false},
		{"an arrival from before a restore", Options{Supersede: true}, Waiter{Arrival: Arrival{FirstVersion: 99}, Supersede: true}, false},
		{"a higher sequence", Options{Supersede: true, BySequence: true, Sequence: 7}, Waiter{Sequence: 8}, true},
		{"a lower sequence", Options{Supersede: true, BySequence: true, Sequence: 7}, Waiter{Arrival: Arrival{FirstVersion: 6}, Sequence: 6}, false},
	} {
		q := New(tt.options)
		q.KeepPlace(viewOf("holder"), eligible)
		tt.rival.Candidate = "rival"
		later := viewOf("holder", tt.rival)
		later.Record.Version = 7
		q.KeepPlace(later, eligible)
		if got := errors.Is(q.Turn(later, eligible).GiveUp, election.ErrBusy); got != tt.want {
			t.Errorf("%s: superseded is %v", tt.name, got)
		}
	}
}

func TestASetIsListedOnWhicheverLeaseIsHeld(t *testing.T) {
	set := NewSet(Options{})
	for name, holder := range map[string]string{"a": "", "b": "other"} {
		v := viewOf(holder)
		v.Name = name
		set.KeepPlace(v, election.Eligibility{}).Amend.Apply(v.Record.Annotations)
		if isListed(v) != (holder != "") {
			t.Errorf("on Lease %q, the list is %v", name, UnqueuedOf(v.Record.Annotations))
		}
	}
}

func TestAnIneligibleStandbyIsListedUntilItIsEligible(t *testing.T) {
	v := viewOf("holder")
	q := New(Options{})
	q.KeepPlace(v, new(WarmGate).Waiting(v).Eligibility).Amend.Apply(v.Record.Annotations)
	if listed := UnqueuedOf(v.Record.Annotations); len(listed) != 1 || listed[0].Why != "its warm job is loading" {
		t.Fatalf("got %+v", listed)
	}
	q.KeepPlace(v, eligible).Amend.Apply(v.Record.Annotations)
	if len(UnqueuedOf(v.Record.Annotations)) != 0 || order(v.Record.Annotations) != "ME" {
		t.Errorf("got %v", v.Record.Annotations)
	}
}

func TestAWaiterThatIsPassedMustShowThatItIsAlive(t *testing.T) {
	v := viewOf("", waiter("ALIVE", 1), waiter("dead", 2))
	annotations := v.Record.Annotations
	trial := New(Options{})
	trial.KeepPlace(v, election.Eligibility{Trial: true})
	trial.Acquiring(v, nil, annotations)
	if got := order(annotations); got != "ALIVE dead" || trial.Leading(v) != nil {
		t.Fatalf("at first, the queue is %q", got)
	}

	held := viewOf("trial", Of(annotations)...)
	held.Candidate = "ALIVE"
	alive := New(Options{})
	alive.arrival = waiter("ALIVE", 1).Arrival
	alive.KeepPlace(held, eligible).Amend.Apply(annotations)

	v.Now.Wall = v.Now.Wall.Add(11 * time.Second)
	trial.Leading(v).Apply(annotations)
	if got := order(annotations); got != "ALIVE" {
		t.Errorf("later, the queue is %q", got)
	}
}
