package lease

import "slices"

// The notes of a holder that rides out outages, and of its standbys.
const (
	// PeersNoteName is written by the holder alone.
	PeersNoteName NoteName = "peers"
	// OffersNoteName has the standbys that want to be peers.
	OffersNoteName NoteName = "offers"
)

const (
	// MaxPeers bounds the offers too. A few are enough to take over, and any one can stop the job during an outage.
	MaxPeers = 16
	// maxOffersLength is more than a full list can take. A longer note is garbage.
	maxOffersLength = 12 << 10
)

// Peers lists the standbys that may take over after the holder's short duration.
type Peers struct {
	Format int `json:"v"`
	// Nonce and Renewed tie the list to one write of one term. Other electors keep stale annotations, and people put old ones back.
	Nonce   string `json:"nonce"`
	Renewed Stamp  `json:"renewed"`
	// Number grows with each write of the term.
	Number   uint64   `json:"number"`
	Admitted []string `json:"admitted,omitempty"`
}

// Admits reports whether the list makes a candidate a peer of spec's holder.
func (p Peers) Admits(candidate string, term TermNote, spec Spec) bool {
	return term.Describes(spec) && term.Short > 0 && p.Nonce == term.Nonce && p.Renewed == spec.Renewed && slices.Contains(p.Admitted, candidate)
}

// HasPeer reports whether a candidate is a peer of r's holder.
func (r Record) HasPeer(candidate string) bool {
	term, _ := r.Term()
	return ReadNote[Peers](r.Notes, PeersNoteName).Admits(candidate, term, r.Spec)
}

// An Offer says how to ask a standby for a promise, and how to check that.
type Offer struct {
	Candidate string `json:"id"`
	Identity  string `json:"who"`
	Address   string `json:"address"`
	// Key is an Ed25519 public key, in base64.
	Key string `json:"key"`
}

// Offers is the note.
type Offers struct {
	Format int                 `json:"v"`
	List   []Extensible[Offer] `json:"standbys,omitempty"`
	// Unrenewed is the renewal time of a spec that has stood for a short duration while a peer could write.
	Unrenewed Stamp `json:"unrenewed,omitempty"`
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

// ReadOffers returns no more than MaxPeers.
func ReadOffers(notes Notes) Offers {
	if len(notes[OffersNoteName]) > maxOffersLength {
		return Offers{}
	}
	offers := ReadNote[Offers](notes, OffersNoteName)
	offers.List = offers.List[:min(len(offers.List), MaxPeers)]
	return offers
}

// AmendOffers drops whatever does not fit afterwards, and the note if it has no offer left.
func AmendOffers(notes Notes, change func(*Offers)) {
	if len(notes[OffersNoteName]) > maxOffersLength {
		delete(notes, OffersNoteName)
	}
	empty := false
	AmendNote(notes, OffersNoteName, func(offers *Offers) {
		change(offers)
		offers.Format, offers.List = max(offers.Format, NoteFormat), offers.List[:min(len(offers.List), MaxPeers)]
		empty = offers.Format == NoteFormat && len(offers.List) == 0
	})
	if empty {
		delete(notes, OffersNoteName)
	}
}

// Remove takes out a candidate's Offer.
func (o *Offers) Remove(candidate string) {
	o.List = slices.DeleteFunc(o.List, func(offer Extensible[Offer]) bool { return offer.Known.Candidate == candidate })
}
