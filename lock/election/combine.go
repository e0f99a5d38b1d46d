package election

import (
	"cmp"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// Features combines several features into one.
type Features []Feature

// Waiting takes the strictest advice and all the amendments. The order of the features matters
// only if several give up, and then the first one's error is returned.
func (all Features) Waiting(v View) Advice {
	combined := Advice{AskAgain: clock.Never}
	for _, feature := range all {
		advice := feature.Waiting(v)
		if advice.GiveUp != nil {
			return Advice{GiveUp: advice.GiveUp}
		}
		combined.add(advice, v.Now.Mono)
	}
	return combined
}

func (a *Advice) add(other Advice, now clock.Instant) {
	a.Eligibility = a.Eligibility.and(other.Eligibility)
	a.NotBefore = max(a.NotBefore, other.NotBefore)
	// A feature is asked again at its own NotBefore, even if another feature's is later.
	for _, at := range [...]clock.Instant{other.NotBefore, other.AskAgain} {
		if at > now {
			a.AskAgain = min(a.AskAgain, at)
		}
	}
	a.Amend = a.Amend.And(other.Amend)
	a.Preempt = a.Preempt.And(other.Preempt)
	a.Read = max(a.Read, other.Read)
	a.FreeIfExpired = a.FreeIfExpired || other.FreeIfExpired
}

// and returns the stricter of two eligibilities, with its reason if it has one.
func (e Eligibility) and(other Eligibility) Eligibility {
	stricter, laxer := e, other
	if other.Level > e.Level {
		stricter, laxer = other, e
	}
	return Eligibility{
		Level:  stricter.Level,
		Reason: cmp.Or(stricter.Reason, laxer.Reason),
		Trial:  stricter.Trial || laxer.Trial,
	}
}

// Acquiring calls each feature in order.
func (all Features) Acquiring(v View, term *lease.TermInfo, annotations lease.Annotations) {
	for _, feature := range all {
		feature.Acquiring(v, term, annotations)
	}
}

// Leading joins the features' amendments.
func (all Features) Leading(v View) (amend lease.Amendment) {
	for _, feature := range all {
		amend = amend.And(feature.Leading(v))
	}
	return amend
}

// Closing calls each feature in order.
func (all Features) Closing(c lease.Closing, annotations lease.Annotations) {
	for _, feature := range all {
		feature.Closing(c, annotations)
	}
}

// HoldAfter returns the longest of the features' holds.
func (all Features) HoldAfter(annotations lease.Annotations) (length time.Duration) {
	for _, feature := range all {
		length = max(length, feature.HoldAfter(annotations))
	}
	return length
}

// Withdraw joins the features' amendments.
func (all Features) Withdraw(v View) (amend lease.Amendment) {
	for _, feature := range all {
		amend = amend.And(feature.Withdraw(v))
	}
	return amend
}
