package inject

import (
	"context"
	"errors"
	"fmt"

	"leaderexec/internal/documents"
)

// All durations in this file are in seconds.

// releaseTime is what leaderexec needs between its own SIGKILL and the kubelet's, to release the Lease.
const releaseTime = 5

var (
	errPreStopSocket  = errors.New("is a tcpSocket, which no kubelet runs; remove it")
	errPreStopHeaders = errors.New("has httpHeaders, which leaderexec sends only with a check; remove them")
)

// carryOverStopping moves the preStop hook into leaderexec, and leaves the program at least as much
// time to stop as it had. The kubelet would run that hook on standbys, but not when a leader yields.
func (in *injection) carryOverStopping(context.Context) error {
	if in.container.Lifecycle.PostStart != nil && !in.userGave("on-started") {
		return errors.New("its postStart hook would run on standbys, which have no program; " +
			"remove it, or give --on-started in its place, which runs before the program")
	}
	in.unset(in.containerPath.To("lifecycle", "postStart"))
	in.unset(in.containerPath.To("lifecycle", "preStop"))

	hookTime, err := in.chooseStoppingHook()
	if err != nil {
		return err
	}
	stopDelay := in.chooseStopDelay()
	killAfter := in.chooseKillAfter(hookTime + stopDelay)
	in.extendGracePeriod(killAfter)
	return nil
}

// chooseStoppingHook turns a preStop hook into --on-stopping, unless it is a sleep. It returns how
// long --on-stopping may run.
func (in *injection) chooseStoppingHook() (int, error) {
	hookTimeout := ceilSeconds(in.userConfig.HookTimeout)
	if in.userGave("on-stopping") {
		return hookTimeout, nil
	}
	preStop := in.container.Lifecycle.PreStop
	if preStop == nil || preStop.Sleep != nil {
		return 0, nil
	}
	value, err := in.convertPreStop(*preStop)
	if err != nil {
		return 0, fmt.Errorf("its preStop hook %w; or give --on-stopping in its place", err)
	}
	in.choose("on-stopping", value)
	in.report("its preStop hook is now --on-stopping")

	// The kubelet would let the hook run for the whole grace period.
	grace := in.pod.gracePeriod()
	if grace > hookTimeout {
		in.choose("hook-timeout", formatSeconds(grace))
	}
	return grace, nil
}

func (in *injection) convertPreStop(preStop handler) (string, error) {
	if preStop.HTTPGet != nil && len(preStop.HTTPGet.HTTPHeaders) > 0 {
		return "", errPreStopHeaders
	}
	if preStop.Exec != nil {
		// The kubelet expands variables in the command of a probe, but not in that of a lifecycle hook.
		preStop.Exec = &execAction{Command: escapeVariables(preStop.Exec.Command)}
	}
	value, err := in.convertHandler(preStop)
	if err != nil {
		return "", err
	}
	if preStop.TCPSocket != nil {
		return "", errPreStopSocket
	}
	return value, nil
}

// chooseStopDelay sets --stop-delay to cover the draining of Services and any preStop sleep. It
// returns the delay that will apply.
func (in *injection) chooseStopDelay() int {
	delay := in.routing.drainSeconds()
	if preStop := in.container.Lifecycle.PreStop; preStop != nil && preStop.Sleep != nil {
		delay = max(delay, preStop.Sleep.Seconds)
		in.report("its preStop sleep is now --stop-delay")
	}
	if delay == 0 || !in.mayChoose("stop-delay") {
		return ceilSeconds(in.userConfig.StopDelay)
	}
	in.choose("stop-delay", formatSeconds(delay))
	return delay
}

// chooseKillAfter sets --kill-after, and returns the value that will apply. beforeSignal is the time
// that --on-stopping and --stop-delay need.
func (in *injection) chooseKillAfter(beforeSignal int) int {
	if !in.mayChoose("kill-after") {
		return ceilSeconds(in.userConfig.KillAfter)
	}
	// leaderexec allows the hook and the delay only half of the time until SIGKILL.
	killAfter := max(in.pod.gracePeriod()+in.routing.drainSeconds(), 2*beforeSignal)
	in.choose("kill-after", formatSeconds(killAfter))
	return killAfter
}

// extendGracePeriod makes the kubelet wait until leaderexec has killed the job and released the Lease.
func (in *injection) extendGracePeriod(killAfter int) {
	needed := killAfter + releaseTime
	if in.userGave("on-stopped") {
		needed += ceilSeconds(in.userConfig.HookTimeout)
	}
	grace := in.pod.gracePeriod()
	if needed <= grace {
		return
	}
	in.set(in.podPath.To("terminationGracePeriodSeconds"), documents.From(needed))
	in.report("its grace period goes from %ds to %ds, so that the program has as long to stop as before and the "+
		"Lease can still be released", grace, needed)
}
