package health

import (
	"io"
	"strings"
	"testing"
	"time"

	"leaderexec/supervisor"
)

func TestLivenessVerdicts(t *testing.T) {
	type check struct {
		age      time.Duration
		ok       bool
		draining bool
		want     verdict
	}
	const started = time.Minute
	for name, checks := range map[string][]check{
		"failures count only after the start period": {
			{age: started - 1, want: failedWhileStarting},
			{age: started, want: failed},
			{age: started, want: failedFinally},
		},
		"a success ends the start period": {
			{ok: true, want: passed},
			{want: failed},
		},
		"a success resets the count": {
			{age: started, want: failed},
			{age: started, ok: true, want: passed},
			{age: started, want: failed},
		},
		"a job that drains is left alone": {
			{age: started, want: failed},
			{age: started, draining: true, want: failedWhileDraining},
		},
	} {
		tracker := livenessTracker{Liveness: Liveness{StartPeriod: started, Retries: 2}}
		for i, c := range checks {
			if got := tracker.record(c.ok, c.age, c.draining); got != c.want {
				t.Errorf("%s: check %d gives %d, want %d", name, i, got, c.want)
			}
		}
	}
}

type eventList []supervisor.Event

func (l *eventList) Publish(event supervisor.Event) { *l = append(*l, event) }

func TestEachAttemptBeginsWithFailingChecks(t *testing.T) {
	some := Checks{nil}
	for _, tt := range []struct {
		name                string
		condition           *Condition
		unhealthy, notReady bool
		features            int
	}{
		{name: "no checks", condition: &Condition{}},
		{name: "health check", condition: &Condition{Health: some}, unhealthy: true},
		{name: "ready check", condition: &Condition{Ready: some}, notReady: true},
		{name: "warm", condition: &Condition{Warm: true}, unhealthy: true, features: 1},
	} {
		for range 2 {
			features := tt.condition.BeginAttempt(new(eventList))
			now := tt.condition.read()
			if now.unhealthy != tt.unhealthy || now.notReady != tt.notReady || len(features) != tt.features {
				t.Errorf("%s: got %+v and %d features", tt.name, now, len(features))
			}
			tt.condition.setHealthy(true)
			tt.condition.setReady(true)
		}
	}
}

func TestOnlyAChangeIsAnnounced(t *testing.T) {
	var events eventList
	var condition Condition
	condition.BeginAttempt(&events)
	before := condition.read()

	condition.setReady(true)
	if len(events) > 0 || supervisor.IsClosed(before.changed) {
		t.Errorf("the same result was announced: %+v", events)
	}
	condition.setReady(false)
	if len(events) != 1 || !events[0].NotReady || !supervisor.IsClosed(before.changed) {
		t.Errorf("a change was not announced: %+v", events)
	}
}

func TestReadinessCountsFailuresInARow(t *testing.T) {
	tracker := readinessTracker{ReadyOptions: ReadyOptions{Interval: 10 * time.Second, Retries: 2}}
	for i, step := range []struct {
		passed, ready bool
		next          time.Duration
	}{
		{false, false, 50 * time.Millisecond},
		{false, false, 100 * time.Millisecond},
		{true, true, 10 * time.Second},
		{false, true, 10 * time.Second},
		{true, true, 10 * time.Second},
		{false, true, 10 * time.Second},
		{false, false, 10 * time.Second},
		{true, true, 10 * time.Second},
	} {
		tracker.record(step.passed)
		if tracker.isReady() != step.ready || tracker.interval() != step.next {
			t.Errorf("step %d: ready is %v, and the next check is in %v", i, tracker.isReady(), tracker.interval())
		}
	}
}

func TestOutputCaptureKeepsTheStartAsOneLine(t *testing.T) {
	output, err := newOutputCapture()
	if err != nil {
		t.Fatal(err)
	}
	defer output.close()
	// This is more than a pipe holds, so the write ends only if the rest is being discarded.
	_, _ = io.WriteString(output.writer, "first\n  second\n"+strings.Repeat("x", 1<<20))
	if got := output.finish(); !strings.HasPrefix(got, "first second xx") || len(got) > maxLoggedOutput {
		t.Errorf("got %.300q", got)
	}
}
