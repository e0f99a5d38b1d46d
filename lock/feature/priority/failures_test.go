package priority

import (
	"testing"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/internal/fakelease"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

func storedPenalty(annotations lease.Annotations, priority string) yield.Penalty {
	penalty, _ := failuresAnnotation.Read(annotations).penaltyOf(Stored(priority))
	return penalty
}

func TestAPenaltyDoublesUpToTenMinutes(t *testing.T) {
	annotations := lease.Annotations{}
	wall := fakelease.Start.Wall
	for _, want := range []int64{15, 30, 60, 120, 240, 480, 600, 600} {
		recordFailure(annotations, "2.0", 15*time.Second, wall)
		got := storedPenalty(annotations, "v2")
		if got.Seconds != want {
			t.Fatalf("got %+v, want %d", got, want)
		}
		wall = time.Unix(got.Until, 0)
	}
	recordFailure(annotations, "2.0", 15*time.Second, wall.Add(time.Hour))
	if got := storedPenalty(annotations, "v2"); got.Seconds != 15 {
		t.Fatalf("after an hour without a failure: %+v", got)
	}
}

func TestFormat1IsRead(t *testing.T) {
	const text = `{"v":1,"priorities":[{"priority":"v2.0.0","pause":30,"until":1798200020}]}`
	annotations := lease.Annotations{"failures": text}
	if got := storedPenalty(annotations, "2"); got != (yield.Penalty{Seconds: 30, Until: 1798200020}) {
		t.Fatalf("got %+v", got)
	}
}

func TestOnlyAFaultyTermCounts(t *testing.T) {
	for faulty, want := range map[bool]int64{true: 15, false: 0} {
		l := fakelease.New(nil)
		l.Acquire("a", claim("2"))
		l.Release(lease.Outcome{Reason: lease.Exited, Faulty: faulty}, Recorder{})
		if got := storedPenalty(l.Record().Annotations, "2"); got.Seconds != want {
			t.Errorf("faulty = %t: %+v", faulty, got)
		}
	}
}

func TestAPriorityThatAsksAndDoesNotLeadHasFailed(t *testing.T) {
	// The Watch removes the request from the same write, so both orders are tried.
	for _, recorders := range []election.Features{{Recorder{}, new(yield.Watch)}, {new(yield.Watch), Recorder{}}} {
		for successor, want := range map[string]int64{"": 15, "1": 15, "2": 0, "3": 0} {
			l := fakelease.New(nil)
			l.Acquire("low", claim("1"))
			l.Amend(claim("2").Waiting(l.View("high")).Preempt)
			l.Release(lease.Outcome{Reason: lease.Preempted}, recorders)
			l.Acquire("successor", claim(successor), recorders)
			if got := storedPenalty(l.Record().Annotations, "2"); got.Seconds != want {
				t.Errorf("with the successor %q and %T first: %+v", successor, recorders[0], got)
			}
		}
	}
}
