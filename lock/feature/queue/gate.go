package queue

import (
	"sync/atomic"

	"leaderexec/lock/election"
)

// A WarmGate is the feature that keeps a candidate with a warm job out of the queue until the job has
// loaded: until its health check first passes or, without one, until it has started.
// Other goroutines may change it, and must then wake the Campaign.
type WarmGate struct {
	election.Base
	isOpen      atomic.Bool
	isUnhealthy atomic.Bool
}

// Open makes the candidate eligible.
func (g *WarmGate) Open() {
	g.isUnhealthy.Store(false)
	g.isOpen.Store(true)
}

// LetOthersPass makes the candidate a last resort, until the next Open.
func (g *WarmGate) LetOthersPass() { g.isUnhealthy.Store(true) }

// Waiting implements [election.Feature].
func (g *WarmGate) Waiting(election.View) election.Advice {
	var eligibility election.Eligibility
	if !g.isOpen.Load() {
		eligibility = election.Eligibility{Level: election.Ineligible, Reason: "its warm job is loading"}
	} else if g.isUnhealthy.Load() {
		eligibility = election.Eligibility{Level: election.LastResort, Reason: "its warm job has failed a health check"}
	}
	return election.Advice{Eligibility: eligibility}
}
