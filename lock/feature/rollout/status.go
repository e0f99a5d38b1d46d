package rollout

import (
	"slices"

	"leaderexec/lock/lease"
)

// A State says what is known about a revision.
type State string

// The states.
const (
	Proven  State = "proven"
	OnTrial State = "trial"
	// Failed is for a revision that is not proven, and has failed a trial.
	Failed State = "failed"
)

// A Status describes one revision for "leaderexec status".
type Status struct {
	ID       string `json:"revision"`
	State    State  `json:"state"`
	Failures int    `json:"failures,omitempty"`
	Leading  bool   `json:"leading,omitempty"`
	// FailsChecks is set for a running trial whose job is not passing its checks.
	FailsChecks bool `json:"-"`
}

// Of lists the revisions that a Lease remembers: the one on trial, then the proven ones, then the
// failed ones. Each group has the newest first.
func Of(r lease.Record) []Status {
	stored := revisionsAnnotation.Read(r.Annotations)
	holder := stored.currentTerm(r.Term())

	var list []Status
	add := func(id string, state State) {
		// A failed revision that is on trial again is listed only as on trial.
		if slices.ContainsFunc(list, func(s Status) bool { return s.ID == id }) {
			return
		}
		list = append(list, Status{
			ID:       id,
			State:    state,
			Failures: stored.failedEntry(id).Failures,
			Leading:  id == holder.Revision,
		})
	}
	if holder.Trial {
		add(holder.Revision, OnTrial)
		list[0].FailsChecks = holder.Checks != checksPassing
	}
	for _, id := range slices.Backward(stored.Proven) {
		add(id, Proven)
	}
	for _, failed := range slices.Backward(stored.Failed) {
		add(failed.Known.ID, Failed)
	}
	return list
}
