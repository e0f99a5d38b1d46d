package supervisor

import (
	"time"

	"leaderexec/lock/lease"
	"leaderexec/supervisor/term"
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

// maxFinishTime is how long work that COMMAND left behind may go on while it is busy.
const maxFinishTime = 10 * time.Minute

func (p *Plan) timeToFinishWork() time.Duration {
	if p.Linger != nil {
		return 0
	}
	return maxFinishTime
}

func (t *Term) reportLeftovers(names string) {
	switch {
	case names == "": // Only stray sleeps are left.
	case t.machine.State() == term.Finishing:
		t.Log.Error().Msgf("stopping what --on-stopped left behind: %s; have it wait for them", names)
	case t.Plan.Linger != nil, t.Plan.Job.CronLine && t.machine.Ending().Reason != lease.Exited:
		t.Log.Info().Msgf("stopping what was left behind: %s", names)
	case t.machine.LeftWorkUnfinished():
		t.Log.Error().Msgf("stopping what was left behind: %s; its work may be unfinished, so the run has failed. "+
			"Have the command wait for it or end it, or %s", names, t.Plan.lingerAdvice())
	case t.machine.Ending().Reason == lease.Exited && t.machine.Ending().Exit != 0:
		t.Log.Error().Msgf("stopping what was left behind: %s; --linger D gives it longer, but --linger detach applies only when the command exits 0", names)
	case t.Plan.Detach:
		t.Log.Error().Msgf("stopping what was left behind: %s; --linger detach applies only when the command exits 0 on its own", names)
	case t.machine.Ending().Reason == lease.Exited:
		t.Log.Error().Msgf("stopping what was left behind: %s; %s", names, t.Plan.lingerAdvice())
	default:
		t.Log.Error().Msgf("stopping what was left behind: %s; have the command pass the signal on and wait, or start them with exec", names)
	}
}

func (p *Plan) lingerAdvice() string {
	if p.CanDetach {
		return "use --linger detach to leave it running without the Lease, or --linger forever to hold the Lease until it exits"
	}
	return "use --linger forever to hold the Lease until it exits"
}
