package config

import (
	"fmt"
	"time"

	"leaderexec/lock/lease"
)

const (
	autoRideOut = "auto"
	// maxRideOut keeps the duration that a holder states below one day. A waiter with a time limit
	// waits no longer than that for the Lease of a holder that looks dead to expire.
	maxRideOut = 12 * time.Hour
)

// setRideOut parses --ride-out, which is a duration or "auto".
func setRideOut(c *Config, text string) error {
	c.Timing.Grows = normalized(text) == autoRideOut
	if c.Timing.Grows {
		c.Timing.RideOut = lease.AutoRideOut
		return nil
	}
	d, err := duration(text)
	if err != nil || d > maxRideOut {
		return fmt.Errorf(`%s is not a duration of up to 12h; give the longest outage that you expect, such as 5m, `+
			`or "auto", or 0 to turn it off`, Quoted(text))
	}
	c.Timing.RideOut = d
	return nil
}

// defaultRideOut gives a scheduled job --ride-out auto. It does not if the user has chosen a duration,
// or if the store is local and so has no outages.
//
// The default counts as given from here on, so that the job's stand-ins get it too.
func (c *Config) defaultRideOut() error {
	_, isOverridden := c.firstGiven("ride-out", "lease-duration", "local")
	if !c.Scheduled || isOverridden {
		return nil
	}
	c.RideOutIsDefault = true
	c.given["ride-out"] = source{text: autoRideOut, name: "--ride-out"}
	return setRideOut(c, autoRideOut)
}

// capRideOut limits --ride-out auto to --max-run, since no job has to survive a longer outage.
// A lower limit shortens the wait after a failover.
func (j *Job) capRideOut() {
	if j.Timing.Grows && j.MaxRun > 0 {
		j.Timing.RideOut = min(j.Timing.RideOut, j.MaxRun)
	}
}
