package supervisor

import (
	"time"

	"leaderexec/supervisor/guard"
	"leaderexec/supervisor/internal/term"
)

// lingerAfter says how long what COMMAND left behind gets to finish by itself.
func (p *Plan) lingerAfter(exit term.Exit) time.Duration {
	switch {
	case p.Linger != nil:
		return *p.Linger
	case exit.Signalled:
		return 0
	case exit.Status == 0:
		return 5 * time.Second
	}
	return time.Second
}

func (*announcer) announceLeftovers(t *Term, names string) {
	switch {
	case t.machine.State() == term.Finishing:
		t.Log.Error().Msgf("stopping what --on-stopped left behind: %s; have it wait for them", names)
	case t.plan.Linger != nil:
		t.Log.Info().Msgf("stopping what was left behind: %s", names)
	case t.machine.Ending().Reason == Exited:
		t.cutLeftovers = true
		t.Log.Error().Msgf("stopping what was left behind: %s; give it longer with --linger, or --linger forever for a server that daemonises", names)
	default:
		t.Log.Error().Msgf("stopping what was left behind: %s; have the command pass the signal on and wait, or start them with exec", names)
	}
}

// announceLingered keeps a daemon's crash from passing in silence, since the exit status stays COMMAND's.
func (*announcer) announceLingered(t *Term, empty guard.Event) {
	if t.machine.State() == term.Lingering && t.plan.Linger != nil && empty.Status != 0 {
		t.Log.Error().Msgf("the last process that the command left behind ended with status %d", empty.Status)
	}
}
