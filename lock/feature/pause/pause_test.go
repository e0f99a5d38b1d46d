package pause

import (
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/edit"
	"leaderexec/lock/feature/internal/fakelease"
	"leaderexec/lock/lease"
)

// at returns a time on the day of the tests' pauses.
func at(minutes int) time.Time { return fakelease.Start.Wall.Add(time.Duration(minutes) * time.Minute) }

func millis(minutes int) int64 { return at(minutes).UnixMilli() }

// apply makes an edit that must need exactly one write.
func apply(t *testing.T, l *fakelease.Lease, next edit.Edit) {
	t.Helper()
	l.Amend(next(l.View("")).Amend)
	if step := next(l.View("")); !step.Done || step.Err != nil {
		t.Fatalf("after its write, the edit wants %+v", step)
	}
}

func TestInForceAndSkips(t *testing.T) {
	limited := Pause{Since: millis(10), Until: millis(20), PreviousEnd: millis(5)}
	for name, tt := range map[string]struct {
		pause                  Pause
		minute                 int
		wantInForce, wantSkips bool
	}{
		"never paused":              {minute: 15},
		"during it":                 {pause: limited, minute: 15, wantInForce: true, wantSkips: true},
		"at its end":                {pause: limited, minute: 20},
		"due a minute before it":    {pause: limited, minute: 9, wantInForce: true, wantSkips: true},
		"due between two pauses":    {pause: limited, minute: 7, wantInForce: true},
		"due in the previous pause": {pause: limited, minute: 4, wantInForce: true, wantSkips: true},
		"without an end":            {pause: Pause{Since: millis(10)}, minute: 999, wantInForce: true, wantSkips: true},
		"ended by another clock": {
			pause: Pause{Since: 1, Until: millis(20), Ended: true}, minute: 15, wantSkips: true,
		},
	} {
		inForce := tt.pause.InForce(at(tt.minute))
		skips := tt.pause.Skips(at(tt.minute))
		if inForce != tt.wantInForce || skips != tt.wantSkips {
			t.Errorf("%s: in force = %t, skips = %t", name, inForce, skips)
		}
	}
}

func TestOverlaps(t *testing.T) {
	pause := Pause{Since: millis(10), Until: millis(20)}
	for period, want := range map[[2]int]bool{{0, 10}: false, {0, 11}: true, {15, 60}: true, {20, 60}: false} {
		if got := pause.Overlaps(at(period[0]), at(period[1])); got != want {
			t.Errorf("minutes %v: got %t", period, got)
		}
	}
}

func TestBeginAndEnd(t *testing.T) {
	l := fakelease.New(nil)
	for _, step := range []struct {
		name string
		edit edit.Edit
		want string
	}{
		{
			name: "pause",
			edit: Begin(0, lease.About{Message: "why"}),
			want: `{"v":1,"since":1800000000000,"message":"why"}`,
		},
		{
			name: "give it an end",
			edit: Begin(time.Minute, lease.About{}),
			want: `{"v":1,"since":1800000000000,"until":1800000061000,"message":"why"}`,
		},
		{
			name: "unpause",
			edit: End,
			want: `{"v":1,"since":1800000000000,"until":1800000002000,"ended":true,"message":"why"}`,
		},
		{
			name: "pause again",
			edit: Begin(0, lease.About{}),
			want: `{"v":1,"since":1800000003000,"earlier":1800000002000}`,
		},
	} {
		apply(t, l, step.edit)
		if got := pauseAnnotation.Text(l.Record().Annotations); got != step.want {
			t.Errorf("%s: got %s, want %s", step.name, got, step.want)
		}
		l.Advance(time.Second)
	}
}

func TestReaderRemembersWhenAPauseEnded(t *testing.T) {
	l := fakelease.New(nil)
	var reader Reader
	wantUntil := func(when string, want clock.Instant) {
		t.Helper()
		if got := reader.ReadPause(l.View("a")).Until; got != want {
			t.Errorf("%s: until %v, want %v", when, got, want)
		}
	}
	wantUntil("before any pause", 0)
	apply(t, l, Begin(0, lease.About{}))
	wantUntil("without an end", clock.Never)
	apply(t, l, Begin(time.Hour, lease.About{}))
	wantUntil("with an end", l.Now.Mono.Add(time.Hour))

	l.Advance(time.Minute)
	apply(t, l, End)
	endedAt := l.Now.Mono
	wantUntil("after unpause", endedAt)
	l.Advance(time.Minute)
	wantUntil("later", endedAt)
}

func TestTheOwnerOfAHoldIsExempt(t *testing.T) {
	l := fakelease.New(nil)
	l.Acquire("deploy")
	l.LeaveHold(time.Hour)
	apply(t, l, Begin(0, lease.About{}))
	for identity, want := range map[string]clock.Instant{"deploy": 0, "other": clock.Never} {
		if got := new(Reader).ReadPause(l.View(identity)).Until; got != want {
			t.Errorf("%s waits until %v", identity, got)
		}
	}
}
