package election

import (
	"errors"
	"math"
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// This is the standby's side of riding out an outage. A peer may take a Lease after the holder's
// short duration, but not within that duration of promising to wait.

// A Question asks a standby for a promise. The standby gives one by repeating the Question.
type Question struct {
	Lease string `json:"lease"`
	// Term is the holder's nonce.
	Term string `json:"term"`
	// Peer is the standby's candidate ID.
	Peer string `json:"peer"`
	// Challenge is unguessable. Otherwise a promise could be collected early and delivered late.
	Challenge string `json:"challenge"`
}

// Reasons why the holder gets no promise.
var (
	ErrOtherCandidate = errors.New("another process answers there, as after a restart")
	ErrUnknownTerm    = errors.New("it does not see this term on the Lease")
	ErrTakingOver     = errors.New("it is taking over")
	ErrForged         = errors.New("the answer is not a promise of its own to this question")
)

// A PeerStatus says whether this candidate is a peer of the term that it sees.
type PeerStatus struct {
	Admitted bool
	// PromisedAt is the time of its last promise about this Lease, to any term.
	PromisedAt clock.Instant

	// The other fields are about the term with this nonce.
	nonce         string
	shortDuration time.Duration
	// highestList is the highest number of any list of peers that has been seen.
	highestList uint64
	// oldestValidList is the number below which a list is stale, and ignored.
	oldestValidList uint64
}

// update must follow each change of the Observation.
func (s *PeerStatus) update(o *Observation, candidate string) {
	if o.Term.Nonce != s.nonce && o.Term.Nonce != "" {
		*s = PeerStatus{PromisedAt: s.PromisedAt, nonce: o.Term.Nonce}
	}
	s.shortDuration = max(s.shortDuration, o.Term.ShortDuration())
	if o.Peers.Nonce == s.nonce {
		s.highestList = max(s.highestList, o.Peers.Number)
	}
	switch {
	case !o.Record.Exists():
		// Anyone could put an old list back, but only the holder can write a newer one.
		s.oldestValidList = max(s.oldestValidList, s.highestList+1)
	case !o.TermIsCurrent && o.Term.Nonce != "":
		// The term is over, and only a restore could bring it back.
		s.oldestValidList = math.MaxUint64
	default:
		s.oldestValidList = max(s.oldestValidList, s.highestList)
	}
	s.Admitted = o.Peers.Number >= s.oldestValidList && o.Peers.Admits(candidate, o.Term, o.Record.Spec)
}

// takeoverAt returns when a peer may take a Lease whose spec it first saw at the given time.
func (s *PeerStatus) takeoverAt(changedAt clock.Instant) clock.Instant {
	if !s.Admitted {
		return clock.Never
	}
	return max(changedAt, s.PromisedAt).Add(s.shortDuration)
}

// Promise answers a holder's Question. A nil error is a promise, and binds this candidate
// whether or not the answer reaches the holder.
func (e *Election) Promise(now lease.Now, q Question) error {
	index := slices.Index(e.config.Requirement.names, q.Lease)
	if q.Peer != e.config.ID || index < 0 {
		return ErrOtherCandidate
	}
	t := e.leases[index]
	if !t.seen.Record.Exists() || !t.seen.TermIsCurrent || t.seen.Term.Nonce != q.Term {
		return ErrUnknownTerm
	}
	// A takeover that was sent against this version may still be stored, even if it timed out.
	if t.takeoverVersion == t.seen.Record.Version {
		return ErrTakingOver
	}
	if t.onlyHolderIsCutOff(now.Mono) {
		return ErrTakingOver
	}
	t.seen.PeerStatus.PromisedAt = now.Mono
	return nil
}

// onlyHolderIsCutOff reports whether the holder has not renewed for a short duration although
// a peer could write, and this peer can reach the server. It then stops promising, so that
// it can take over. This decides only who leads, and is not needed for safety.
func (t *tracker) onlyHolderIsCutOff(now clock.Instant) bool {
	if !t.seen.PeerStatus.Admitted || now < t.seen.SilentFrom() || t.requestErr() != nil {
		return false
	}
	record := t.seen.Record
	return lease.OffersAnnotation.Read(record.Annotations).Unrenewed == record.Spec.Renewed
}
