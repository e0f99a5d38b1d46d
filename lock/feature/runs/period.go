package runs

import (
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A Period is one candidate's attempt to run one period. It has the rules that --once-per and
// --schedule share.
type Period struct {
	// Key is a [PeriodKey].
	Key    string
	Runner Runner
}

// Advise gives up with a [SettledError] if the given runs settle this period or a later one.
// They must be sorted with the oldest first.
func (p Period) Advise(v election.View, periods []Run) (advice election.Advice) {
	// A full list cannot show whether a period before its oldest has run, so assume that it has.
	mayHaveBeenDropped := len(periods) >= maxListedPeriods && p.Key < periods[0].Key
	if mayHaveBeenDropped {
		return election.Advice{GiveUp: SettledError{Run: periods[0]}}
	}
	for _, run := range periods {
		if run.Key < p.Key {
			continue
		}
		if p.Runner.settles(run) {
			return election.Advice{GiveUp: SettledError{Run: run}}
		}
		if advice.Amend == nil {
			advice = closeIfAbandoned(v, run)
		}
	}
	return advice
}

// Acquiring marks the period as started.
func (p Period) Acquiring(v election.View, term *lease.TermInfo, annotations lease.Annotations) {
	startPeriod(annotations, term, p.Runner.newRun(p.Key, term.Nonce, v.Now.Wall))
}
