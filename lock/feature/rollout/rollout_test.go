package rollout

import (
	"slices"
	"strings"
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/hold"
	"leaderexec/lock/feature/internal/fakelease"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

var withChecks = ReadyOptions{HasChecks: true}

func plain(id string) *Revision { return New(id, "", ReadyOptions{}) }

// leaseWith returns a free Lease with the given text as its revisions annotation.
func leaseWith(text string) *fakelease.Lease {
	return fakelease.New(lease.Annotations{revisionsAnnotation.Name: text})
}

func failuresOn(l *fakelease.Lease, id string) failedRevision {
	stored := revisionsAnnotation.Read(l.Record().Annotations)
	return stored.failedEntry(id)
}

func setWaiter(l *fakelease.Lease, entry string) { l.Set("queue", `{"waiters":[`+entry+`]}`) }

func prove(l *fakelease.Lease, r *Revision) {
	r.Prove()
	l.Amend(r.Leading(l.View(l.Record().Spec.Holder)))
}

func TestASuccessfulRollout(t *testing.T) {
	l := leaseWith(`{"v":1,"proven":["old"]}`)
	old := plain("old")
	revision := New("new", "", withChecks)
	wantStored := func(want string) {
		t.Helper()
		if got := revisionsAnnotation.Text(l.Record().Annotations); got != want {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
	}
	l.Acquire("a", old, Recorder{})
	wantStored(`{"v":1,"proven":["old"],"running":{"id":"old","nonce":"a.1"}}`)

	// The new revision asks. The old one yields, and leaves the free Lease to it.
	l.Amend(revision.Waiting(l.View("b")).Preempt)
	l.Release(lease.Outcome{Reason: lease.Preempted}, old, Recorder{})
	if got := old.Waiting(l.View("a")).NotBefore; got != l.Now.Mono.Add(trialHeadStart) {
		t.Errorf("the old revision waits until %v", got)
	}
	l.Acquire("b", revision, Recorder{})
	wantStored(`{"v":1,"proven":["old"],"running":{"id":"new","nonce":"b.2","trial":true,"checks":"never"}}`)

	revision.RecordChecks(true, 40*time.Second)
	l.Amend(revision.Leading(l.View("b")))
	wantStored(`{"v":1,"proven":["old"],"running":{"id":"new","nonce":"b.2","trial":true}}`)

	prove(l, revision)
	wantStored(`{"v":1,"proven":["old","new"],"running":{"id":"new","nonce":"b.2"},` +
		`"newest":{"id":"new","at":1800000000},"readyMillis":{"new":40000}}`)
	if revision.Timeout() != 0 || revision.Leading(l.View("b")) != nil {
		t.Error("the trial continues after the proof")
	}
}

func TestWhomANewRevisionAsksToYield(t *testing.T) {
	const notProven = "revision new is not proven yet"
	markOnce := func(l *fakelease.Lease) { l.AmendTerm(func(term *lease.TermInfo) { term.Once = true }) }
	for name, tt := range map[string]struct {
		holder      election.Feature
		then        func(*fakelease.Lease)
		paused      bool
		wantAsks    bool
		wantUnready string
	}{
		"a proven revision": {holder: plain("old"), wantAsks: true, wantUnready: notProven},
		"no revision":       {holder: election.Base{}, wantAsks: true, wantUnready: notProven},
		"another trial":     {holder: plain("rival"), wantUnready: notProven},
		"its own trial":     {holder: plain("new"), wantUnready: notProven},
		"during a pause":    {holder: plain("old"), paused: true, wantUnready: notProven},
		"before a hold":     {holder: hold.After{Length: time.Hour}},
		"another elector":   {holder: plain("old"), then: func(l *fakelease.Lease) { l.AcquireAsOtherElector("c") }},
		"a run of a key": {
			holder: election.Base{},
			then:   markOnce,
		},
		"one already asked": {
			holder:      plain("old"),
			then:        func(l *fakelease.Lease) { l.Amend(plain("rival").Waiting(l.View("c")).Preempt) },
			wantUnready: notProven,
		},
	} {
		l := leaseWith(`{"proven":["old"]}`)
		l.Acquire("a", tt.holder)
		if tt.then != nil {
			tt.then(l)
		}
		v := l.View("b")
		if tt.paused {
			v.Pause.Until = clock.Never
		}
		revision := plain("new")
		advice := revision.Waiting(v)
		if (advice.Preempt != nil) != tt.wantAsks || advice.Eligibility != (election.Eligibility{Trial: true}) {
			t.Errorf("%s: got %+v", name, advice)
		}
		if got := revision.UnreadyReason(v); got != tt.wantUnready {
			t.Errorf("%s: unready = %q", name, got)
		}
	}
}

func TestAFailedRevisionIsALastResortUntilItMayAskAgain(t *testing.T) {
	for _, tt := range []struct {
		entry       string
		wantAsks    bool
		wantUnready string
	}{
		{entry: `"failures":1`, wantAsks: true, wantUnready: "revision new has failed 1 of 3 trials"},
		{entry: `"failures":2,"pause":30,"until":1800000030`, wantUnready: "revision new has failed 2 of 3 trials"},
		{
			entry:       `"failures":3`,
			wantUnready: "3 trials and gets no more; fix it, or use: leaderexec forget web new",
		},
		{
			entry:       `"failures":1,"checks":"never"`,
			wantUnready: "longer. To try it again, use: leaderexec forget web new",
		},
	} {
		l := leaseWith(`{"failed":[{"id":"new",` + tt.entry + `}]}`)
		l.Acquire("a")
		revision := plain("new")
		advice := revision.Waiting(l.View("b"))
		isLastResort := advice.Eligibility.Level == election.LastResort
		if (advice.Preempt != nil) != tt.wantAsks || isLastResort == tt.wantAsks {
			t.Errorf("%s: got %+v", tt.entry, advice)
		}
		if got := revision.UnreadyReason(l.View("b")); !strings.HasSuffix(got, tt.wantUnready) {
			t.Errorf("%s: unready = %q", tt.entry, got)
		}
	}
}

func TestAPodAsksOnlyAHolderOfAnotherTemplate(t *testing.T) {
	for holderTemplate, want := range map[string]bool{"one": false, "two": true, "": false} {
		l := leaseWith(`{"proven":["pod-a"]}`)
		l.Acquire("a", New("pod-a", holderTemplate, ReadyOptions{}))
		advice := New("pod-b", "one", ReadyOptions{}).Waiting(l.View("b"))
		if (advice.Preempt != nil) != want || advice.Eligibility.Trial != want {
			t.Errorf("behind the template %q: %+v", holderTemplate, advice)
		}
	}
}

func TestWhatAFailedTrialCosts(t *testing.T) {
	for name, tt := range map[string]struct {
		earlier     string
		checks      []bool
		reason      lease.Reason
		failures    int
		outOfTrials bool
	}{
		"never ready":                  {reason: lease.Unhealthy, failures: 1, outOfTrials: true},
		"crashed before it was ready":  {reason: lease.Exited, failures: 1, outOfTrials: true},
		"stepped down before that":     {reason: lease.StepDown, failures: 1, outOfTrials: true},
		"deleted before that":          {checks: []bool{false}, reason: lease.Signalled},
		"an outage before that":        {checks: []bool{false}, reason: lease.Lost, failures: 1},
		"ready, and then not":          {checks: []bool{true, false}, reason: lease.Unhealthy, failures: 1},
		"stepped down while ready":     {checks: []bool{true}, reason: lease.StepDown},
		"stepped down while not ready": {checks: []bool{true, false}, reason: lease.StepDown, failures: 1},
		"ready in an earlier trial": {
			earlier: `{"id":"new","failures":1,"checks":"passed"}`,
			reason:  lease.Unhealthy, failures: 2,
		},
	} {
		l := leaseWith(`{"failed":[` + tt.earlier + `]}`)
		revision := New("new", "", withChecks)
		l.Acquire("a", revision)
		setWaiter(l, `{"id":"b","revision":"new"}`)
		for _, passing := range tt.checks {
			revision.RecordChecks(passing, time.Second)
		}
		l.Release(lease.Outcome{Reason: tt.reason}, revision, Recorder{})
		got := failuresOn(l, "new")
		if got.Failures != tt.failures || got.isOutOfTrials() != tt.outOfTrials {
			t.Errorf("%s: %+v", name, got)
		}
		if keptPlace := len(queue.Of(l.Record().Annotations)) == 1; keptPlace != (tt.failures == 0) {
			t.Errorf("%s: the revision's other pod kept its place = %t", name, keptPlace)
		}
	}
}

func TestWhenAProofIsRevoked(t *testing.T) {
	for name, tt := range map[string]struct {
		after        time.Duration
		reason       lease.Reason
		standby      string
		wantMinTrial time.Duration
	}{
		"an early crash": {
			after: time.Minute, reason: lease.Exited, standby: "old", wantMinTrial: 2 * time.Minute,
		},
		"a late crash":      {after: 11 * time.Minute, reason: lease.Exited, standby: "old"},
		"no other revision": {after: time.Minute, reason: lease.Exited, standby: "new"},
		"unproven standby":  {after: time.Minute, reason: lease.Exited, standby: "next"},
		"preempted":         {after: time.Minute, reason: lease.Preempted, standby: "old"},
		"a deleted pod":     {after: time.Minute, reason: lease.Signalled, standby: "old"},
	} {
		l := leaseWith(`{"proven":["old"]}`)
		revision := plain("new")
		l.Acquire("a", revision)
		prove(l, revision)
		setWaiter(l, `{"id":"b","revision":"`+tt.standby+`"}`)
		l.Advance(tt.after)
		l.Release(lease.Outcome{Reason: tt.reason}, revision, Recorder{})

		l.Acquire("a", revision)
		minLength, onTrial := revision.Trial()
		if minLength != tt.wantMinTrial || onTrial != (tt.wantMinTrial > 0) {
			t.Errorf("%s: on trial = %t, for at least %v", name, onTrial, minLength)
		}
	}
}

func TestARevisionThatAsksAndDoesNotLeadHasFailed(t *testing.T) {
	// The Watch removes the request from the same write, so both orders are tried.
	for _, recorders := range []election.Features{{Recorder{}, new(yield.Watch)}, {new(yield.Watch), Recorder{}}} {
		for successor, want := range map[string]int{"old": 1, "new": 0, "rival": 0} {
			l := leaseWith(`{"proven":["old"]}`)
			l.Acquire("a", plain("old"))
			l.Amend(plain("new").Waiting(l.View("b")).Preempt)
			l.Release(lease.Outcome{Reason: lease.Preempted}, recorders)
			l.Acquire("c", plain(successor), recorders)
			if got := failuresOn(l, "new"); got.Failures != want {
				t.Errorf("with the successor %q and %T first: %+v", successor, recorders[0], got)
			}
		}
	}
}

func TestStatus(t *testing.T) {
	l := leaseWith(`{"proven":["a","b"],"failed":[{"id":"c","failures":3},{"id":"d","failures":1}]}`)
	l.Acquire("holder", plain("d"))
	want := []Status{
		{ID: "d", State: OnTrial, Failures: 1, Leading: true},
		{ID: "b", State: Proven},
		{ID: "a", State: Proven},
		{ID: "c", State: Failed, Failures: 3},
	}
	if got := Of(l.Record()); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestForget(t *testing.T) {
	for id, tt := range map[string]struct {
		wantLeft int
		wantErr  bool
	}{
		"old":     {wantLeft: 2},
		"bad":     {wantLeft: 2},
		"unknown": {wantLeft: 3},
		"leading": {wantLeft: 3, wantErr: true},
	} {
		l := leaseWith(`{"proven":["old","leading"],"failed":[{"id":"bad","failures":3}]}`)
		l.Acquire("a", plain("leading"))
		step := Forget(id)(l.View(""))
		l.Amend(step.Amend)
		if left := Of(l.Record()); len(left) != tt.wantLeft || (step.Err != nil) != tt.wantErr {
			t.Errorf("%s: %v, and left %+v", id, step.Err, left)
		}
	}
}

func TestARevisionIsNotBlamedForADeadHolder(t *testing.T) {
	l := leaseWith(`{"proven":["old"]}`)
	l.Acquire("a", plain("old"))
	l.Amend(plain("new").Waiting(l.View("b")).Preempt)
	l.Acquire("c", plain("old"), Recorder{})
	if got := failuresOn(l, "new"); got.Failures != 0 {
		t.Errorf("it asked a holder that never yielded: %+v", got)
	}
}

func TestAForcedTrialHasNotFailed(t *testing.T) {
	for outcome, want := range map[lease.Outcome]int{lease.Abandoned: 1, lease.Forced: 0} {
		l := leaseWith("")
		l.Acquire("a", New("new", "", withChecks))
		l.Release(outcome, Recorder{})
		if got := failuresOn(l, "new"); got.Failures != want {
			t.Errorf("after %+v: %+v", outcome, got)
		}
	}
}
