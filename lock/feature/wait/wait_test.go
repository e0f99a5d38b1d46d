package wait

import (
	"errors"
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/internal/fakelease"
)

func after(d time.Duration) clock.Instant { return fakelease.Start.Mono.Add(d) }

func TestLimit(t *testing.T) {
	errDown := errors.New("the server is down")
	for name, tt := range map[string]struct {
		elapsed    time.Duration
		renews     bool
		confirmed  bool
		clockAhead time.Duration
		requestErr error
		want       election.Advice
	}{
		"before the limit": {
			elapsed: time.Second, renews: true, want: election.Advice{AskAgain: after(5 * time.Second)},
		},
		"a live holder":    {elapsed: 5 * time.Second, renews: true, want: election.Advice{GiveUp: election.ErrBusy}},
		"a stale read":     {elapsed: 5 * time.Second, want: election.Advice{Read: election.ReadNow}},
		"a dead holder":    {elapsed: 5 * time.Second, confirmed: true, clockAhead: time.Hour},
		"an expired Lease": {elapsed: time.Minute},
		"a short outage": {
			elapsed: 5 * time.Second, requestErr: errDown,
			want: election.Advice{AskAgain: after(fakelease.Duration)},
		},
		"a long outage": {elapsed: fakelease.Duration, requestErr: errDown, want: election.Advice{GiveUp: errDown}},
	} {
		l := fakelease.New(nil)
		l.Acquire("holder")
		l.Advance(tt.elapsed)
		if tt.renews {
			l.Renew()
		}
		v := l.View("waiter")
		v.Now.Wall = v.Now.Wall.Add(tt.clockAhead)
		v.RequestErr = tt.requestErr
		if tt.confirmed {
			v.ConfirmedAt = v.Now.Mono
		}
		got := Limit{After: 5 * time.Second}.Waiting(v)
		if !errors.Is(got.GiveUp, tt.want.GiveUp) || got.AskAgain != tt.want.AskAgain || got.Read != tt.want.Read {
			t.Errorf("%s: got %+v, want %+v", name, got, tt.want)
		}
	}
}

func TestRejoinDelay(t *testing.T) {
	l := fakelease.New(nil)
	feature := RejoinDelay{Until: after(time.Minute)}
	got := feature.Waiting(l.View("a"))
	if got.Eligibility.Level != election.Ineligible || got.AskAgain != feature.Until {
		t.Errorf("during the delay: %+v", got)
	}
	l.Advance(time.Minute)
	if got := feature.Waiting(l.View("a")); got.Eligibility.Level != election.Eligible {
		t.Errorf("after the delay: %+v", got)
	}
}

func TestAfterFailover(t *testing.T) {
	for name, tt := range map[string]struct {
		held          bool
		trustedFrom   clock.Instant
		wantNotBefore clock.Instant
		wantWarnings  int
	}{
		"no failover":  {},
		"a past one":   {trustedFrom: after(0)},
		"a free Lease": {trustedFrom: after(time.Minute), wantNotBefore: after(time.Minute), wantWarnings: 1},
		"a held Lease": {held: true, trustedFrom: after(time.Minute), wantNotBefore: after(time.Minute)},
	} {
		l := fakelease.New(nil)
		if tt.held {
			l.Acquire("holder")
		}
		var warnings []string
		feature := &AfterFailover{
			TrustedFrom: func() clock.Instant { return tt.trustedFrom },
			Warn:        func(text string) { warnings = append(warnings, text) },
		}
		feature.Waiting(l.View("a"))
		got := feature.Waiting(l.View("a"))
		if got.NotBefore != tt.wantNotBefore || len(warnings) != tt.wantWarnings {
			t.Errorf("%s: got %+v and the warnings %q", name, got, warnings)
		}
	}
}

func TestTheWaitAfterAFailoverIsRecorded(t *testing.T) {
	waitingUntil := func(end time.Duration) *AfterFailover {
		return &AfterFailover{TrustedFrom: func() clock.Instant { return after(end) }, Warn: func(string) {}}
	}
	l := fakelease.New(nil)
	wantEnd := func(end time.Duration) {
		t.Helper()
		got, _ := FailoverOf(l.Record())
		if want := fakelease.Start.Wall.Add(end + time.Second); !got.End().Equal(want) {
			t.Errorf("the wait ends at %v, want %v", got.End(), want)
		}
	}
	first, second := waitingUntil(time.Minute), waitingUntil(time.Hour)

	l.Amend(first.Waiting(l.View("first")).Amend)
	wantEnd(time.Minute)
	if first.Waiting(l.View("first")).Amend != nil || second.Waiting(l.View("second")).Amend != nil {
		t.Error("a wait that is in progress was written again")
	}

	l.Advance(2 * time.Minute) // The first candidate has died.
	l.Amend(second.Waiting(l.View("second")).Amend)
	wantEnd(time.Hour)

	l.Acquire("second", second)
	if _, found := FailoverOf(l.Record()); found {
		t.Error("the wait is still recorded")
	}
	if second.Waiting(l.View("third")).Amend != nil {
		t.Error("a standby wrote to a held Lease")
	}
}
