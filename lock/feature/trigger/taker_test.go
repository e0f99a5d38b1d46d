package trigger

import (
	"errors"
	"testing"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A candidate's acquisition lands unanswered, and the request is taken back. Acquiring again would run the job unasked.
func TestAnExpiredTermOfOursIsNoRequest(t *testing.T) {
	r := lease.Record{Version: 1, Spec: lease.Spec{Holder: "me", Seconds: 15, Acquired: 1, Renewed: 1}, Notes: lease.Notes{}}
	lease.WriteNote(r.Notes, lease.TermNoteName, lease.NewTermNote("ME.1", r.Spec, lease.About{}))
	v := election.View{Candidate: "ME", Observation: new(election.Observation)}
	v.Update(0, r, lease.Usual)
	taker := &Taker{seeking: true}
	if why := taker.Waiting(v).GiveUp; why != nil || !v.Mine() {
		t.Fatalf("it gave up its own acquisition: %v", why)
	}
	v.Now.Mono = v.Now.Mono.Add(time.Minute)
	if why := taker.Waiting(v).GiveUp; !errors.Is(why, ErrTaken) {
		t.Fatalf("after the expiry: %v", why)
	}
}
