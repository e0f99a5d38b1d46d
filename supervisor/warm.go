package supervisor

import (
	"fmt"

	"leaderexec/lock/election"
)

// Warm starts COMMAND while standing by, and activates it when it leads.
type Warm struct {
	// Variables are all that the job gets of a term's.
	Variables []string
	// Slots adds the slot to the line.
	Slots bool
	// During runs from COMMAND's start, where the Plan's own list runs from the term's.
	During []Watcher
}

// line is what the job reads.
func (w *Warm) line(held election.Holding) string {
	if w.Slots {
		return fmt.Sprint(held.Token, held.Slot)
	}
	return fmt.Sprint(held.Token)
}

func (w *Warm) environment(p *Plan) []string {
	return WithVariables(p.StandbyEnvironment(), w.Variables...)
}
