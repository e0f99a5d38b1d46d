package election_test

import (
	"slices"
	"testing"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

func addOffer(annotations lease.Annotations, candidate string) {
	lease.OffersAnnotation.Amend(annotations, func(offers *lease.Offers) {
		offers.List = append(offers.List, lease.Extensible[lease.Offer]{Known: lease.Offer{Candidate: candidate}})
	})
}

func TestAReleaseRemovesTheOffersOfStandbysWithNoSignOfLife(t *testing.T) {
	stored := lease.Record{Version: 1, Annotations: lease.Annotations{}}
	addOffer(stored.Annotations, "dead")
	addOffer(stored.Annotations, "answers")
	config := defaultConfig()
	config.Timing.RideOut = time.Minute
	tb := newTableWith(t, stored, config)
	tb.serve(election.Read, election.Write)

	tb.elapsed = 100 * time.Millisecond
	questions, _ := tb.Advance(tb.clocks())
	for _, req := range questions {
		if req.Op == election.Watch {
			tb.stream = &req
		}
		if req.Op == election.Ask && req.Peer.Candidate == "answers" {
			tb.Promised(tb.clocks(), req, req.Question, nil)
		}
	}
	tb.edit(func(r *lease.Record) { addOffer(r.Annotations, "newcomer") })
	tb.Leave(tb.clocks())
	tb.step()
	tb.serve(election.Write)

	var left []string
	for _, offer := range lease.OffersAnnotation.Read(tb.stored.Annotations).List {
		left = append(left, offer.Known.Candidate)
	}
	if tb.stored.Spec.Holder != "" || !slices.Equal(left, []string{"answers", "newcomer"}) {
		t.Errorf("the offers of %v are left on %+v", left, tb.stored.Spec)
	}
}
