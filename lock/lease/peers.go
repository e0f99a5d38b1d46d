package lease

import "slices"

// MaxPeers limits both peers and offers. A few peers are enough to take over, and each
// one can stop the job during an outage.
const MaxPeers = 16

// PeersAnnotation is written only by a holder that rides out outages.
var PeersAnnotation = Annotation[Peers]{Name: "peers"}

// Peers lists the standbys that may take over after the holder's short duration.
type Peers struct {
	Format Format `json:"v"`
	// Nonce and Renewed tie the list to one write of one term, because other electors
	// keep stale annotations, and people restore old ones.
	Nonce   string `json:"nonce"`
	Renewed Stamp  `json:"renewed"`
	// Number grows with each write of the term.
	Number uint64 `json:"number"`
	// Admitted has the candidate IDs of the peers.
	Admitted []string `json:"admitted,omitempty"`
}

// Admits reports whether the list makes a candidate a peer of the holder in spec.
func (p Peers) Admits(candidate string, term TermInfo, spec Spec) bool {
	holderRidesOut := term.Describes(spec) && term.Short > 0
	writtenWithSpec := p.Nonce == term.Nonce && p.Renewed == spec.Renewed
	return holderRidesOut && writtenWithSpec && slices.Contains(p.Admitted, candidate)
}

// HasPeer reports whether a candidate is a peer of the Lease's holder.
func (r Record) HasPeer(candidate string) bool {
	term, _ := r.Term()
	return PeersAnnotation.Read(r.Annotations).Admits(candidate, term, r.Spec)
}

// OffersAnnotation is written by the standbys that want to become peers.
var OffersAnnotation = Annotation[Offers]{
	Name:      "offers",
	MaxLength: 12 << 10,
	Normalize: func(offers *Offers) { offers.List = First(offers.List, MaxPeers) },
	IsEmpty:   func(offers Offers) bool { return offers.Format <= FirstFormat && len(offers.List) == 0 },
}

// Offers is the content of [OffersAnnotation].
type Offers struct {
	Format Format              `json:"v"`
	List   []Extensible[Offer] `json:"standbys,omitempty"`
	// Unrenewed is the spec's last renewal time, if a peer has been able to write a whole
	// short duration after it. That proves that only the holder has lost the server.
	Unrenewed Stamp `json:"unrenewed,omitempty"`
}

// An Offer says where to ask a standby for a promise, and how to verify the answer.
type Offer struct {
	Candidate string `json:"id"`
	Identity  string `json:"who"`
	Address   string `json:"address"`
	// Key is an Ed25519 public key, in base64.
	Key string `json:"key"`
}

// Find returns a candidate's Offer.
func (o Offers) Find(candidate string) (Offer, bool) {
	for _, offer := range o.List {
		if offer.Known.Candidate == candidate {
			return offer.Known, true
		}
	}
	return Offer{}, false
}

// Remove deletes a candidate's Offer.
func (o *Offers) Remove(candidate string) {
	o.List = slices.DeleteFunc(o.List, func(offer Extensible[Offer]) bool {
		return offer.Known.Candidate == candidate
	})
}
