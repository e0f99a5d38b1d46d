package supervisor

import (
	"fmt"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/yield"
)

// This file explains a wait for a holder that has stopped renewing, or whose Lease was deleted.

// silence logs a holder that has not renewed for its short duration.
func (c *campaignLogger) silence(v election.View) {
	switch {
	case v.IsSlowToExpire():
		c.lastErasure = v.Erased.Until // This message covers that too.
		timeLeft := fmt.Sprintf(", so this process must wait %v more", timeUntil(v, v.ExpiresAt()))
		c.log.Error().Msg(c.describeLongSilence(v, timeLeft))
	case v.ShortTenure() < v.Tenure:
		c.mayBeRidingOut(v)
	}
}

// describeLongSilence gives the cause of a long wait, then the consequence, and then what ends the wait.
func (c *campaignLogger) describeLongSilence(v election.View, consequence string) string {
	if v.WaitsForErasedTerm() {
		return describeErasure(v, consequence)
	}
	holder := v.Record.Spec.Holder
	if holder == "" {
		holder = "the last holder"
	}
	return fmt.Sprintf("%s has stopped renewing Lease %q%s; it has died, or may be riding out an outage. %s",
		holder, v.Name, consequence, yield.ForceAdvice(v, c.storeFlags))
}

// mayBeRidingOut is for a holder whose silence is not certain yet, or is about to end in its expiry.
func (c *campaignLogger) mayBeRidingOut(v election.View) {
	holder := v.Record.Spec.Holder
	timeLeft := timeUntil(v, v.ExpiresAt())
	if timeLeft == 0 {
		c.log.Info().Msgf("%s has stopped renewing Lease %q, and its term has expired", holder, v.Name)
		return
	}
	c.log.Info().Msgf("%s has stopped renewing Lease %q, but may be riding out an outage with its job running; "+
		"only a peer can take it in the next %v, and neither --wait nor --no-wait ends this wait",
		holder, v.Name, timeLeft)
}

// erasedTerm explains the wait after a Lease was deleted or replaced.
func (c *campaignLogger) erasedTerm(v election.View) {
	until := v.Erased.Until
	if v.Now.Mono >= until || until == c.lastErasure {
		return
	}
	c.lastErasure = until
	c.log.Warn().Msg(describeErasure(v, fmt.Sprintf(", so it is free only in %v", timeUntil(v, until))))
}

// describeErasure suggests a restart, since the wait is in this process's memory and not on the Lease.
func describeErasure(v election.View, consequence string) string {
	event := "replaced"
	if !v.Record.Exists() {
		event = "deleted"
	}
	return fmt.Sprintf("Lease %q was %s, which has restarted the wait for its last holder%s. %s. "+
		"Unless that holder puts the Lease back, confirm that the job is dead, and only then restart this process "+
		"to end the wait", v.Name, event, consequence, yield.JobMayRun(v, v.Erased.Host, v.Erased.Until))
}
