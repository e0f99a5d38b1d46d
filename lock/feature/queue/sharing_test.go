package queue

import (
	"strings"
	"testing"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

func TestGivingWayToASlotRestoresTheQueue(t *testing.T) {
	for outcome, want := range map[lease.Outcome]string{{}: "first ME last", {Reason: lease.Exited}: "last"} {
		r := lease.Record{Version: 5, Notes: lease.Notes{}}
		lease.DeclareSlots(3)(r.Notes)
		place(r.Notes, Waiter{Arrival: Arrival{Seen: 1, Candidate: "first"}})
		place(r.Notes, Waiter{Arrival: Arrival{Seen: 9, Candidate: "last"}})
		v := election.View{Candidate: "ME", Home: true, Observation: new(election.Observation)}
		v.Update(0, r, lease.Usual)

		q, term := New(Options{}), lease.TermNote{Nonce: "ME.1"}
		q.Waiting(v)
		q.Acquiring(v, &term, r.Notes)
		q.Closing(lease.Closing{Term: term, Outcome: outcome}, r.Notes)
		var order []string
		for _, w := range Of(r.Notes) {
			order = append(order, w.Candidate)
		}
		if got := strings.Join(order, " "); got != want {
			t.Errorf("after %+v the queue has %q, want %q", outcome, got, want)
		}
	}
}
