package lock

import (
	"time"

	"leaderexec/internal/clock"
)

// A Policy shapes how a candidate waits. It reads no clock and does no I/O.
type Policy interface {
	// Decide is asked whenever something happens to a waiting candidate.
	Decide(View) Verdict
	// Annotate adds to the acquiring write.
	Annotate(View, *Term, Notes)
}

// A Verdict is a Policy's answer. The zero Verdict has no objection.
type Verdict struct {
	// NotBefore delays the acquisition, and has the Policy asked again then.
	NotBefore clock.Instant
	// AskAgain has the Policy asked again then, and delays nothing.
	AskAgain clock.Instant
	// Amend is written in place of an acquisition.
	Amend func(*Record)
	// Refresh asks for a read in place of an acquisition.
	Refresh bool
	// Abstain keeps the later policies from writing. They may still give up.
	Abstain bool
	// GiveUp ends the Election with this error.
	GiveUp error
}

// A View is what one candidate knows about one Lease.
type View struct {
	Now Now
	// Name is the Lease's; Candidate is this Election's ID.
	Name, Candidate string
	Timing          Timing
	// Began is when the Election began.
	Began clock.Instant
	// Trouble is why requests fail, or nil.
	Trouble error
	// Polling is set where watching is not allowed.
	Polling bool
	// Jitter lies in [0, 1), and is drawn anew whenever the Lease changes hands.
	Jitter float64
	// Crowd is the time over which to spread acquisitions, learnt from lost races.
	Crowd time.Duration
	Sight
}

// Held reports whether someone's job may still be running.
func (v View) Held() bool { return v.Now.Mono < v.FreeAt() }

// Mine reports whether the holder is this candidate.
func (v View) Mine() bool { return v.Current && v.Term.belongsTo(v.Candidate) }

// waitsOnly is embedded by policies that add nothing to the acquiring write.
type waitsOnly struct{}

func (waitsOnly) Annotate(View, *Term, Notes) {}

// consult merges the verdicts of all policies. The first to give up wins.
func consult(policies []Policy, view View) Verdict {
	merged := Verdict{AskAgain: clock.Never}
	for _, policy := range policies {
		verdict := policy.Decide(view)
		if verdict.GiveUp != nil {
			return verdict
		}
		merged.NotBefore = max(merged.NotBefore, verdict.NotBefore)
		merged.Refresh = merged.Refresh || verdict.Refresh
		for _, at := range [...]clock.Instant{verdict.NotBefore, verdict.AskAgain} {
			if at > view.Now.Mono {
				merged.AskAgain = min(merged.AskAgain, at)
			}
		}
		switch first, second := merged.Amend, verdict.Amend; {
		case second == nil || merged.Abstain:
		case first == nil:
			merged.Amend = second
		default:
			merged.Amend = func(r *Record) { first(r); second(r) }
		}
		if verdict.Abstain {
			merged.Abstain, view.Waited = true, true
		}
	}
	return merged
}

// HoldBack lets others go first: until the given time it neither acquires nor bids.
func HoldBack(until clock.Instant) Policy { return holdBack{until: until} }

type holdBack struct {
	waitsOnly
	until clock.Instant
}

func (h holdBack) Decide(v View) Verdict {
	return Verdict{NotBefore: h.until, Abstain: v.Now.Mono < h.until}
}
