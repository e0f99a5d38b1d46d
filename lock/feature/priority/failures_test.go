package priority

import (
	"testing"
	"time"

	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

func TestAPauseDoublesUpToTenMinutes(t *testing.T) {
	notes, wall := lease.Notes{}, time.Unix(1_800_000_000, 0)
	fail := func(wall time.Time) yield.Penalty {
		noteFailure(notes, "2.0", 15*time.Second, wall)
		got, _ := lease.ReadNote[failures](notes, noteName).find(Stored("v2"))
		return got.Penalty
	}
	for _, want := range []int64{15, 30, 60, 120, 240, 480, 600, 600} {
		got := fail(wall)
		if wall = time.Unix(got.Until, 0); got.Seconds != want {
			t.Fatalf("got %+v, want %d", got, want)
		}
	}
	if got := fail(wall.Add(time.Hour)); got.Seconds != 15 {
		t.Fatalf("after a quiet hour: %+v", got)
	}
}

func TestFormat1IsRead(t *testing.T) {
	notes := lease.Notes{noteName: `{"v":1,"priorities":[{"priority":"v2.0.0","pause":30,"until":1798200020}]}`}
	if got, _ := lease.ReadNote[failures](notes, noteName).find(Stored("2")); got.Penalty != (yield.Penalty{Seconds: 30, Until: 1798200020}) {
		t.Fatalf("got %+v", got)
	}
}
