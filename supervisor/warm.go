package supervisor

import (
	"context"
	"fmt"

	"leaderexec/lock"
)

// Warm starts COMMAND while standing by, and tells it when it leads.
type Warm struct {
	// Variables are all that the job gets of a term's.
	Variables []string
	// Slots adds the slot to the line.
	Slots bool
	// Health, if set, checks from COMMAND's start, and must pass before the candidate queues.
	Health *Health
}

// line is what the job reads.
func (w *Warm) line(held lock.Holding) string {
	if w.Slots {
		return fmt.Sprint(held.Token, held.Slot)
	}
	return fmt.Sprint(held.Token)
}

func (w *Warm) environment(p *Plan) []string {
	return withVariables(p.standbyEnvironment(), w.Variables...)
}

// watchers run from COMMAND's start until the job is gone.
func (w *Warm) watchers(gate *lock.Gate) []func(context.Context, *Term) Reason {
	watchers := []func(context.Context, *Term) Reason{func(ctx context.Context, t *Term) Reason {
		if w.awaitReady(ctx, t) {
			gate.Open()
			t.lease.Wake()
		}
		return ""
	}}
	if w.Health != nil {
		watchers = append(watchers, w.Health.During)
	}
	return watchers
}

func (w *Warm) awaitReady(ctx context.Context, t *Term) bool {
	if !await(ctx, t.launched) {
		return false
	}
	if w.Health == nil {
		t.setHealthy(true)
		return true
	}
	for {
		healthy, changed := t.health()
		if healthy {
			t.Log.Info().Msg("the job is healthy, and may lead now")
			return true
		}
		if !await(ctx, changed) {
			return false
		}
	}
}
