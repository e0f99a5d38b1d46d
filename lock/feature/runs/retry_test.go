package runs

import (
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/lease"
)

func retrying(retries int) Runner {
	return Runner{RetryPolicy: RetryPolicy{Retries: retries, DelayMillis: 10_000}, Warn: func(string) {}}
}

func TestTheRetryDelayDoubles(t *testing.T) {
	for _, tt := range []struct {
		first    time.Duration
		failures int
		want     time.Duration
	}{
		{10 * time.Second, 1, 10 * time.Second},
		{10 * time.Second, 3, 40 * time.Second},
		{10 * time.Second, MaxRetries, 10 * time.Minute},
		{time.Hour, 5, time.Hour},
		{0, 5, 0},
		{-time.Hour, 1, 0},
		{1000 * time.Hour, 1, MaxRetryDelay},
	} {
		if got := (RetryPolicy{DelayMillis: tt.first.Milliseconds()}).delayAfter(tt.failures); got != tt.want {
			t.Errorf("%v after %d failures is %v, want %v", tt.first, tt.failures, got, tt.want)
		}
	}
}

func TestWhichOutcomesUseARetry(t *testing.T) {
	for name, tt := range map[string]struct {
		outcomes []lease.Outcome
		settled  bool
		wait     time.Duration
	}{
		"one failure":            {outcomes: []lease.Outcome{failed}, wait: 10 * time.Second},
		"two failures":           {outcomes: []lease.Outcome{failed, failed}, wait: 20 * time.Second},
		"three failures":         {outcomes: []lease.Outcome{failed, failed, failed}, settled: true},
		"interruptions are free": {outcomes: []lease.Outcome{failed, interrupted, notRun, failed}, wait: 20 * time.Second},
		"an interrupted retry":   {outcomes: []lease.Outcome{failed, interrupted}},
		"a success":              {outcomes: []lease.Outcome{failed, succeeded}, settled: true},
	} {
		l := newLease()
		l.run(Once("key", retrying(2)), tt.outcomes...)
		advice := Once("key", retrying(2)).Waiting(l.view())
		if settled := advice.GiveUp != nil; settled != tt.settled || advice.AskAgain != clock.Instant(tt.wait) {
			t.Errorf("%s: got %+v", name, advice)
		}
	}
}

func TestAClockThatIsAheadCannotLengthenTheRetryDelay(t *testing.T) {
	l := newLease()
	l.run(Once("key", retrying(1)), failed)
	waiter := Once("key", retrying(1))
	v := l.view()
	v.Now.Wall = noon.Add(-time.Hour)
	due := waiter.Waiting(v).AskAgain
	if due != clock.Instant(10*time.Second) {
		t.Fatalf("the retry is due at %v", due)
	}
	v.Now.Mono = due
	if advice := waiter.Waiting(v); advice.AskAgain != 0 || advice.GiveUp != nil {
		t.Errorf("when it is due: %+v", advice)
	}
}

func TestAPauseEndsTheRetries(t *testing.T) {
	for until, wantSettled := range map[int64]bool{
		0:                    true,
		noon.UnixMilli() + 1: true,
		noon.UnixMilli() - 1: false, // It was over before the failure.
	} {
		l := newLease()
		l.run(Once("key", retrying(2)), failed)
		pause.Pause{Since: 1, Until: until}.Write(l.Annotations)
		if got := Once("key", retrying(2)).Waiting(l.view()).GiveUp; (got != nil) != wantSettled {
			t.Errorf("a pause until %d: %v", until, got)
		}
	}
}

func TestALaterPeriodEndsTheRetries(t *testing.T) {
	l := newLease()
	for _, tick := range []time.Time{noon, noon.Add(time.Hour)} {
		l.run(&oncePer{period: Period{Key: PeriodKey(tick), Runner: retrying(2)}}, failed)
	}
	if periods := Periods(l.Record); periods[0].AwaitsRetry() || !periods[1].AwaitsRetry() {
		t.Errorf("got %+v", periods)
	}
}
