package prune

import (
	"slices"
	"time"

	"leaderexec/lock/lease"
)

// A Selection is what the user has asked to delete.
type Selection struct {
	// Names selects these Leases. If it is empty, it selects all that do not prevent reruns.
	Names []string
	// OlderThan spares the Leases that have been used within that time, unless it is zero.
	OlderThan time.Duration
}

// A Verdict is about one selected Lease.
type Verdict struct {
	Record lease.Record
	// Obstacle is empty if the Lease may be deleted; see [Sweep.Obstacle].
	Obstacle string
}

// Decide takes all the Leases of a namespace. It also returns the selected names that do not exist.
func Decide(all []lease.Record, selection Selection, now time.Time) (verdicts []Verdict, missing []string) {
	sweep := NewSweep(all, now)
	selected, missing := selectByName(all, selection.Names)
	for _, r := range selected {
		isRecent := selection.OlderThan > 0 && now.Sub(LastUsed(r)) < selection.OlderThan
		if !isRecent {
			verdicts = append(verdicts, Verdict{Record: r, Obstacle: sweep.Obstacle(r)})
		}
	}
	return verdicts, missing
}

func selectByName(all []lease.Record, names []string) (selected []lease.Record, missing []string) {
	if len(names) == 0 {
		return slices.DeleteFunc(slices.Clone(all), PreventsReruns), nil
	}
	for _, name := range names {
		i := slices.IndexFunc(all, func(r lease.Record) bool { return r.Name == name })
		if i < 0 {
			missing = append(missing, name)
		} else {
			selected = append(selected, all[i])
		}
	}
	return selected, missing
}
