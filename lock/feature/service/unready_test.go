package service

import (
	"errors"
	"testing"
	"time"

	"leaderexec/lock/feature/internal/fakelease"
)

func TestAnUnreadyHolderWritesOnceForEachSeriesOfFailures(t *testing.T) {
	l := fakelease.New(nil)
	readiness := &Readiness{Timeout: func() time.Duration { return 30 * time.Second }}
	l.Acquire("a", readiness)
	for i, step := range []struct {
		err               error
		later             time.Duration
		writes, isUnready bool
	}{
		{err: errors.New("refused"), later: time.Second},
		{err: errors.New("HTTP status 503"), later: 5 * time.Second, writes: true, isUnready: true},
		{err: errors.New("another message"), later: time.Minute, isUnready: true},
		{writes: true},
		{later: time.Minute},
	} {
		readiness.Record(step.err, l.Now.Wall)
		l.Advance(step.later)
		amend := readiness.Leading(l.View("a"))
		l.Amend(amend)
		unready, found := UnreadyOf(l.Record())
		if (amend != nil) != step.writes || found != step.isUnready {
			t.Fatalf("step %d: wrote %v, and the Lease has %+v", i, amend != nil, unready)
		}
		if found && (unready.Cause != "HTTP status 503" || unready.Deadline != fakelease.Start.Wall.Unix()+30) {
			t.Errorf("step %d: %+v", i, unready)
		}
	}
}

func TestTheRecordOfAnEarlierTermDoesNotCount(t *testing.T) {
	l := fakelease.New(nil)
	readiness := &Readiness{Timeout: func() time.Duration { return 0 }}
	l.Acquire("a", readiness)
	readiness.Record(errors.New("refused"), l.Now.Wall)
	l.Amend(readiness.Leading(l.View("a")))
	if _, found := UnreadyOf(l.Record()); !found {
		t.Fatal("nothing was recorded")
	}
	l.Acquire("b")
	if unready, found := UnreadyOf(l.Record()); found {
		t.Errorf("got %+v", unready)
	}
}
