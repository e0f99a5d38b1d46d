package peering

import (
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// adviseTakeover is for a peer whose holder is alive, but is the only one that has lost the server.
// The peer's promises would keep that holder leading, so they must end.
//
// The peer first has to prove that the server works. Reads do not prove that, because a server may
// answer them while nobody can write. So once the holder has missed a whole short duration, the peer
// writes the time of the last renewal to the offers. When the Election sees that stored, it refuses
// further promises.
func adviseTakeover(v election.View, offers lease.Offers) election.Advice {
	silentFrom := v.SilentFrom()
	if v.Now.Mono < silentFrom {
		return election.Advice{AskAgain: silentFrom}
	}
	lastRenewal := v.Record.Spec.Renewed
	alreadyWritten := offers.Unrenewed == lastRenewal
	if alreadyWritten {
		return election.Advice{}
	}
	holderStillAsks := v.PeerStatus.PromisedAt.Add(v.ShortTenure()/2) >= silentFrom
	if !v.Unavailable() || !holderStillAsks {
		return election.Advice{} // Without new promises, the Lease expires by itself.
	}
	return election.Advice{Amend: func(annotations lease.Annotations) {
		lease.OffersAnnotation.Amend(annotations, func(stored *lease.Offers) { stored.Unrenewed = lastRenewal })
	}}
}
