package lock

import (
	"time"

	"leaderexec/lock/lease"
)

const (
	// settleTime is how long a priority's bid must stand, so that a better one can replace it.
	settleTime = 100 * time.Millisecond
	// bidderGrace is how long a free Lease is kept for a better bidder that may be dead.
	bidderGrace = 500 * time.Millisecond
	// heirGrace is the head start of a bidder over its equals.
	heirGrace = 100 * time.Millisecond
	// Candidates without a priority bid over heirWindow, and only in terms that outlast heirAfter.
	heirAfter, heirWindow = 100 * time.Millisecond, 800 * time.Millisecond
)

const bidNote lease.NoteName = "bid"

// A bid names the candidate that is next in line. There is room for one, so
// that waiters cannot starve the holder's writes.
type bid struct {
	Format    int    `json:"v"`
	Candidate string `json:"candidate"`
	Priority  string `json:"priority,omitempty"`
	// PollMillis is how late a bidder without a watch may notice a free Lease.
	PollMillis int64 `json:"pollMillis,omitempty"`
}

// Succession decides who gets a free Lease: the highest priority first, and
// among equals the one whose bid stands, so that a crowd does not write at once.
// The priority may be the zero one. That is the first release's way; a [Queue] keeps order too.
func Succession(priority Priority) Policy { return succession{priority: priority} }

type succession struct {
	priority Priority
	// queued leaves the order among equals to the queue.
	queued bool
}

func (s succession) Annotate(v View, term *lease.TermNote, notes lease.Notes) {
	term.Priority = s.priority.String()
	blameAbsentBidder(v, s.priority, notes)
}

func (s succession) Decide(v View) Verdict {
	if !v.Known || !v.Record.Exists() || v.hold == ownHold {
		return Verdict{}
	}
	standing := standingBid(v.Record.Notes)
	rank := s.priority.Compare(storedPriority(standing.Priority))
	if standing.Candidate == v.Candidate {
		rank = 0
	}
	if v.Held() {
		return s.whileHeld(v, standing, rank)
	}
	verdict := Verdict{}
	switch {
	case rank < 0:
		poll := min(time.Duration(max(standing.PollMillis, 0))*time.Millisecond, v.Timing.Lease)
		verdict.NotBefore = max(v.FreeAt(), v.BidAt).Add(bidderGrace + max(poll, 0))
		if s.priority.IsZero() {
			verdict.NotBefore = verdict.NotBefore.Add(2 * settleTime)
		} else if v.Now.Mono >= verdict.NotBefore {
			verdict.Amend = s.bid(v) // The bidder is dead, and the rest settle the order anew.
		}
		return verdict
	case rank > 0 && v.Waited:
		return Verdict{Amend: s.bid(v)}
	case rank > 0:
		return verdict
	case !s.priority.IsZero():
		verdict.NotBefore = v.BidAt.Add(settleTime)
	case standing.Candidate == "" && v.Waited && v.Term.Priority != "":
		// The last term was too short for the priorities that are about to bid.
		verdict.NotBefore = v.FreeAt().Add(2 * settleTime)
	}
	// After an expiry everyone is late already, and the heir may have died with the holder.
	if standing.Candidate != v.Candidate && v.Tenure == 0 && !s.queued {
		delay := scale(v.Crowd, v.Jitter)
		if standing.Candidate != "" {
			delay = heirGrace + scale(max(v.Crowd, heirGrace), v.Jitter)
		}
		verdict.NotBefore = max(verdict.NotBefore, v.FreeAt()).Add(delay)
	}
	return verdict
}

// whileHeld bids for a held Lease, if that would change who is next.
func (s succession) whileHeld(v View, standing bid, rank int) Verdict {
	at := v.HandedAt.Add(scale(settleTime/4, v.Jitter))
	if s.priority.IsZero() {
		// Being the heir only saves time, which is not worth a poller's slowness
		// or a write to another elector's Lease.
		if s.queued || standing.Candidate != "" || v.Polling || !v.Current || !v.Record.LooksLive(v.Tenure, v.Now.Wall) && !v.Renewed {
			return Verdict{}
		}
		at = max(v.HandedAt, v.BidAt).Add(heirAfter + scale(max(heirWindow, v.Crowd), v.Jitter))
	} else if rank <= 0 && (standing.Candidate != v.Candidate || v.Polling == (standing.PollMillis != 0)) {
		return Verdict{}
	}
	if v.Now.Mono < at {
		return Verdict{AskAgain: at}
	}
	return Verdict{Amend: s.bid(v)}
}

func (s succession) bid(v View) func(*lease.Record) {
	return func(r *lease.Record) { placeBid(r.Notes, v, s.priority) }
}

func standingBid(notes lease.Notes) bid { return lease.ReadNote[bid](notes, bidNote) }

func placeBid(notes lease.Notes, v View, priority Priority) {
	mine := bid{Format: lease.NoteFormat, Candidate: v.Candidate, Priority: priority.String()}
	if v.Polling {
		mine.PollMillis = max(v.Timing.Retry.Milliseconds(), 1)
	}
	lease.WriteNote(notes, bidNote, mine)
}

// bids removes a bid when its term is over or its candidate leaves. Live bidders bid again.
type bids struct{ defaults }

func (bids) Annotate(_ View, _ *lease.TermNote, notes lease.Notes) { delete(notes, bidNote) }

func (bids) leaving(v View) func(lease.Notes) {
	if v.Candidate == "" || standingBid(v.Record.Notes).Candidate != v.Candidate {
		return nil
	}
	return func(notes lease.Notes) { delete(notes, bidNote) }
}

func scale(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }
