package inject

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"leaderexec/internal/documents"
)

// releaseTime is what leaderexec needs between its own SIGKILL and the kubelet's, in seconds.
const releaseTime = 5

// carryStopping moves preStop into leaderexec, and gives the program at least the time that it had.
// The kubelet would run the hook on standbys, and not when a leader yields.
func (in *injection) carryStopping(context.Context) error {
	lifecycle, path := in.container.Lifecycle, in.containerPath.To("lifecycle")
	if lifecycle.PostStart != nil && !in.gave("on-started") {
		return errors.New("its postStart hook would run on standbys, which have no program; remove it, or give --on-started in its place, which runs before the program")
	}
	in.set(path.To("postStart"), nil)
	in.set(path.To("preStop"), nil)

	grace := *cmp.Or(in.pod.TerminationGracePeriodSeconds, new(30))
	delay, hook := in.routing.delay(), 0
	killAfter := grace + delay
	switch preStop := lifecycle.PreStop; {
	case in.gave("on-stopping"):
		hook = wholeSeconds(in.asked.HookTimeout)
	case preStop == nil:
	case preStop.Sleep == nil:
		text, err := in.hookFor(*preStop, true)
		if err == nil && preStop.TCPSocket != nil {
			err = errors.New("is a tcpSocket, which no kubelet runs; remove it")
		}
		if err != nil {
			return fmt.Errorf("its preStop hook %w; or give --on-stopping in its place", err)
		}
		in.choose("on-stopping", text)
		in.report("its preStop hook is now --on-stopping")
		hook = grace
		if grace > wholeSeconds(in.asked.HookTimeout) {
			in.choose("hook-timeout", seconds(grace))
		}
	}
	if lifecycle.PreStop != nil && lifecycle.PreStop.Sleep != nil {
		delay = max(delay, lifecycle.PreStop.Sleep.Seconds)
		in.report("its preStop sleep is now --stop-delay")
	}
	if delay > 0 && in.choose("stop-delay", seconds(delay)) {
		hook += delay
	} else {
		hook += wholeSeconds(in.asked.StopDelay)
	}
	// The hook and the delay get only half the time until SIGKILL.
	killAfter = max(killAfter, 2*hook)
	if !in.choose("kill-after", seconds(killAfter)) {
		killAfter = wholeSeconds(in.asked.KillAfter)
	}
	needed := killAfter + releaseTime
	if in.gave("on-stopped") {
		needed += wholeSeconds(in.asked.HookTimeout)
	}
	if needed > grace {
		in.set(in.podPath.To("terminationGracePeriodSeconds"), documents.From(needed))
		in.report("its grace period goes from %ds to %ds, so that the program keeps its time and the Lease is still released", grace, needed)
	}
	return nil
}
