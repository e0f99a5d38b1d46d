package lock

import (
	"slices"
	"time"

	"leaderexec/internal/clock"
)

// A grip is one acquisition of one Lease, from the first write until the release.
type grip struct {
	state gripState
	// claim is the acquiring write; term is its note.
	claim Record
	term  Term
	// sent holds the last write known to have committed, and all later ones.
	sent []sentWrite
	// confirmed is when the last write known to have committed was sent.
	confirmed clock.Instant
	token     uint64
	// giveUpAt ends the attempts to release. It is zero until the first.
	giveUpAt clock.Instant
}

type gripState uint8

const (
	// claiming: the acquiring write may or may not commit.
	claiming gripState = iota
	holding
	// blanked: someone removed the holder, but the term's note is ours to release.
	blanked
	// guarded: our guard has renewed it, for a job that it could not kill. It is ours to release.
	guarded
	// taken: the Lease is someone else's, and we write no more.
	taken
)

type sentWrite struct {
	spec Spec
	at   clock.Instant
}

// send remembers a write, and forgets those too old to start or extend anything.
func (g *grip) send(now clock.Instant, spec Spec, lease time.Duration) {
	g.sent = slices.DeleteFunc(g.sent, func(w sentWrite) bool {
		return w.at != g.confirmed && now.Sub(w.at) > lease
	})
	g.sent = append(g.sent, sentWrite{spec, now})
}

// stamp returns a renewal time that no write of this grip has had.
func (g *grip) stamp(wall time.Time) Stamp {
	stamp := StampOf(wall)
	for slices.ContainsFunc(g.sent, func(w sentWrite) bool { return w.spec.Renewed == stamp }) {
		stamp++
	}
	return stamp
}

// judge works out what the latest Record means for the grip, and reports
// whether the grip is over: released, or never acquired.
func (g *grip) judge(s *Sight) (over bool) {
	r, noted := s.Record, s.Term.Nonce == g.term.Nonce
	if g.state == taken {
		return false
	}
	if !r.Exists() {
		return false // Deleted: the next write puts it back.
	}
	if noted && s.Term.Released {
		return true
	}
	// A note that was removed or spoilt is only edited metadata. Another's nonce is not.
	index := slices.IndexFunc(g.sent, func(w sentWrite) bool { return w.spec == r.Spec })
	if index >= 0 && (noted || s.Term.Nonce == "") {
		// Seeing a write, in a reply or anywhere else, acknowledges it. It counts
		// from when it was sent, since a rival may have seen it from then on.
		g.confirmed = g.sent[index].at
		g.sent = g.sent[index:]
		if g.state == claiming {
			g.state, g.token = holding, r.Version
		}
		return false
	}
	switch {
	case g.state == claiming:
		return r.Version != g.claim.Version
	case noted && r.Spec.Holder == "" && r.Spec.Transitions == g.term.Transitions:
		g.state = blanked
	case noted && s.Current && s.Term.Guarded:
		g.state = guarded
	default:
		g.state = taken
	}
	return false
}

// base returns the Record to write next, with the term's note in place.
func (g *grip) base(s *Sight) Record {
	if g.state == claiming {
		next := g.claim.edit()
		next.Version, next.UID = s.Record.Version, s.Record.UID
		return next
	}
	next := s.Record.edit()
	next.Spec = g.sent[0].spec
	if s.Term.Nonce != g.term.Nonce {
		writeNote(next.Notes, termNote, g.term)
	}
	return next
}
