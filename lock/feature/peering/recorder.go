package peering

import (
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// Recorder withdraws the offer of a candidate that is no longer a standby. Every candidate has it,
// and so does the guard, which withdraws the offer of a leaderexec that was killed.
type Recorder struct{ election.Base }

// Acquiring implements [election.Feature].
func (Recorder) Acquiring(v election.View, _ *lease.TermInfo, annotations lease.Annotations) {
	withdrawOffer(v).Apply(annotations)
}

// Withdraw implements [election.Feature].
func (Recorder) Withdraw(v election.View) lease.Amendment { return withdrawOffer(v) }

// withdrawOffer returns nil if the candidate has no offer.
func withdrawOffer(v election.View) lease.Amendment {
	if !lease.OffersAnnotation.Mentions(v.Record.Annotations, v.Candidate) {
		return nil
	}
	if _, found := lease.OffersAnnotation.Read(v.Record.Annotations).Find(v.Candidate); !found {
		return nil
	}
	return func(annotations lease.Annotations) {
		lease.OffersAnnotation.Amend(annotations, func(offers *lease.Offers) { offers.Remove(v.Candidate) })
	}
}
