package supervisor

import (
	"context"
	"fmt"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/lock/queue"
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
func (w *Warm) line(held election.Holding) string {
	if w.Slots {
		return fmt.Sprint(held.Token, held.Slot)
	}
	return fmt.Sprint(held.Token)
}

func (w *Warm) environment(p *Plan) []string {
	return withVariables(p.standbyEnvironment(), w.Variables...)
}

// watchers run from COMMAND's start until the job is gone.
func (w *Warm) watchers(gate *queue.Gate) []func(context.Context, *Term) lease.Reason {
	watchers := []func(context.Context, *Term) lease.Reason{func(ctx context.Context, t *Term) lease.Reason {
		w.keepGate(ctx, t, gate)
		return ""
	}}
	if w.Health != nil {
		watchers = append(watchers, w.Health.During)
	}
	return watchers
}

// keepGate has the gate follow the last health check.
func (w *Warm) keepGate(ctx context.Context, t *Term, gate *queue.Gate) {
	if !await(ctx, t.launched) {
		return
	}
	if w.Health == nil {
		t.setHealthy(true)
	}
	for opened := false; ; {
		now := t.observeCondition()
		if !now.unhealthy && !opened && w.Health != nil {
			t.Log.Info().Msg("the job is healthy, and may lead now")
		}
		if !now.unhealthy {
			opened = true
			gate.Open()
		} else if opened {
			gate.LetOthersPass()
		}
		t.lease.Wake()
		if !await(ctx, now.changed) {
			return
		}
	}
}
