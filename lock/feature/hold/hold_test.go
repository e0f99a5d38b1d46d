package hold

import (
	"errors"
	"strings"
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/internal/fakelease"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

// holdLeft returns how much longer the Lease's hold lasts, or 0 if it has none.
func holdLeft(l *fakelease.Lease) time.Duration {
	end, isHold := l.Record().HoldEnds()
	if !isHold {
		return 0
	}
	return end.Sub(l.Now.Wall)
}

// heldFor returns a Lease with a hold of one hour.
func heldFor(identity string) *fakelease.Lease {
	l := fakelease.New(nil)
	l.Acquire(identity, After{Length: time.Hour}, Recorder{})
	l.Release(lease.Outcome{Reason: lease.Exited}, Recorder{})
	return l
}

func TestWhichTermsLeaveAHold(t *testing.T) {
	for _, tt := range []struct {
		reason       lease.Reason
		stepDown     bool
		length, want time.Duration
	}{
		{reason: lease.Exited, length: time.Hour, want: time.Hour},
		{reason: lease.Signalled, length: time.Hour, want: time.Hour},
		{reason: lease.OutOfTime, length: time.Hour, want: time.Hour},
		{reason: lease.Died, length: time.Hour, want: time.Hour},
		{reason: lease.Exited, length: time.Millisecond, want: time.Second},
		{reason: lease.Exited, length: 2 * Max, want: Max},
		{reason: lease.Exited, length: time.Hour, stepDown: true},
		{reason: lease.Lost, length: time.Hour},
		{reason: lease.Preempted, length: time.Hour},
		{reason: "", length: time.Hour},
	} {
		l := fakelease.New(nil)
		l.Acquire("deploy", After{Length: tt.length}, Recorder{})
		if tt.stepDown {
			l.Amend(yield.Ask(l.View("operator"), yield.Request{Reason: lease.StepDown}))
		}
		l.Release(lease.Outcome{Reason: tt.reason}, Recorder{})
		if got := holdLeft(l); got != tt.want {
			t.Errorf("%+v: the hold lasts %v", tt, got)
		}
	}
}

func TestAHoldContinuesOnlyIfTheNextStepNeverBegan(t *testing.T) {
	for reason, want := range map[lease.Reason]time.Duration{"": 50 * time.Minute, lease.Exited: 0} {
		l := heldFor("deploy")
		l.Advance(10 * time.Minute)
		l.Acquire("deploy", Recorder{})
		if !Involves(l.View("other")) {
			t.Error("the term does not show that it took over a hold")
		}
		l.Release(lease.Outcome{Reason: reason}, Recorder{})
		if got := holdLeft(l); got != want {
			t.Errorf("after the reason %q, the hold lasts %v", reason, got)
		}
	}
}

func TestAHoldDelaysOnlyOtherIdentities(t *testing.T) {
	l := heldFor("deploy")
	for identity, want := range map[string]clock.Instant{"deploy": l.Now.Mono, "other": l.Now.Mono.Add(time.Hour)} {
		if got := max(l.View(identity).FreeAt(), l.Now.Mono); got != want {
			t.Errorf("%s waits until %v, want %v", identity, got, want)
		}
	}
}

func TestResume(t *testing.T) {
	for name, tt := range map[string]struct {
		owner       string
		stepRuns    bool
		elapsed     time.Duration
		wantInError string
	}{
		"its own hold":         {owner: "deploy"},
		"its own running step": {owner: "deploy", stepRuns: true},
		"a step that died": {
			owner: "deploy", stepRuns: true, elapsed: time.Minute, wantInError: "a step that died",
		},
		"a hold that ran out":   {owner: "deploy", elapsed: time.Hour, wantInError: "is free"},
		"another identity hold": {owner: "other", wantInError: "held by other"},
	} {
		l := heldFor(tt.owner)
		if tt.stepRuns {
			l.Acquire(tt.owner, Recorder{})
		}
		l.Advance(tt.elapsed)
		err := Resume{}.Waiting(l.View("deploy")).GiveUp
		if err == nil && tt.wantInError == "" {
			continue
		}
		if tt.wantInError == "" || !errors.Is(err, ErrGone) || !strings.Contains(err.Error(), tt.wantInError) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOnlyTheOwnerExtendsAHold(t *testing.T) {
	l := heldFor("deploy")
	l.Advance(time.Minute)
	for identity, want := range map[string]struct{ election, edit error }{
		"deploy": {election: ErrAlreadyHeld},
		"other":  {edit: ErrGone},
	} {
		if got := (ExtendOnly{}).Waiting(l.View(identity)).GiveUp; !errors.Is(got, want.election) {
			t.Errorf("%s: the Election ends with %v", identity, got)
		}
		if got := Extension(identity, time.Hour, "")(l.View("")).Err; !errors.Is(got, want.edit) {
			t.Errorf("%s: the edit ends with %v", identity, got)
		}
	}
}

func TestAnExtensionRecognizesItsOwnWrite(t *testing.T) {
	l := heldFor("deploy")
	l.Advance(time.Minute)
	next := Extension("deploy", time.Second, "")
	next(l.View(""))
	l.Write(func(r *lease.Record) { lease.MakeHold(r, time.Second, l.Now.Wall) })
	l.Advance(time.Minute)
	if got := next(l.View("")); !got.Done || got.Err != nil || l.View("deploy").Hold() != election.EndedHold {
		t.Errorf("got %+v", got)
	}
}
