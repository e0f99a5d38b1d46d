package trigger

import (
	"errors"
	"testing"
	"time"

	"leaderexec/lock/feature/pause"
	"leaderexec/lock/lease"
)

func TestWhichRequestsAreTaken(t *testing.T) {
	for _, tt := range []struct {
		name   string
		after  time.Duration
		paused bool
		want   bool
	}{
		{name: "a new one", want: true},
		{name: "by a clock that is ahead", after: limit + clockMargin, want: true},
		{name: "an expired one", after: limit + clockMargin + time.Second},
		{name: "during a pause", paused: true},
	} {
		f := newFixture()
		f.step(0)
		if tt.paused {
			pause.Pause{Since: 1}.Write(f.record.Annotations)
		}
		if got := new(Taker).ChooseRequest(f.record, noon.Add(tt.after)); got != tt.want {
			t.Errorf("%s is taken: %t", tt.name, got)
		}
	}
}

func TestAStaleVersionIsNotTakenAgain(t *testing.T) {
	f := newFixture()
	f.step(0)
	taker := new(Taker)
	if !taker.ChooseRequest(f.record, noon) || taker.ChooseRequest(f.record, noon) {
		t.Error("want the request to be taken exactly once")
	}
}

// A candidate's acquisition is stored, but the reply is lost and the term expires. Acquiring again
// would run the job without a request.
func TestOwnExpiredTermIsNotARequest(t *testing.T) {
	f := newFixture()
	f.step(0)
	taker := f.take()
	if err := taker.Waiting(f.view(0)).GiveUp; err != nil {
		t.Fatalf("it gave up its own acquisition: %v", err)
	}
	if err := taker.Waiting(f.view(2 * lease.DefaultDuration)).GiveUp; !errors.Is(err, ErrNoRequest) {
		t.Fatalf("after the expiry: %v", err)
	}
}
