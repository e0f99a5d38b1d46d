package config

import (
	"slices"
	"testing"
	"time"
)

func TestRideOut(t *testing.T) {
	const scheduled = "--lease a --schedule 1h x"
	type rideOut struct {
		limit            time.Duration
		grows, isDefault bool
	}
	byDefault := rideOut{limit: 5 * time.Minute, grows: true, isDefault: true}
	for line, want := range map[string]rideOut{
		"x":                             {},
		"--lease a --once-per day x":    {},
		"--ride-out Auto x":             {limit: 5 * time.Minute, grows: true},
		"--ride-out auto --max-run 9 x": {limit: 9 * time.Second, grows: true},
		"--ride-out 5m --max-run 9 x":   {limit: 5 * time.Minute},

		scheduled:                                      byDefault,
		"--max-run 2h " + scheduled:                    byDefault,
		"LEADEREXEC_RIDE_OUT= " + scheduled:            byDefault,
		"--listen 80 --advertise a " + scheduled:       byDefault,
		"LEADEREXEC_LOCAL=/d --context c " + scheduled: byDefault,
		"--max-run 1m " + scheduled:                    {limit: time.Minute, grows: true, isDefault: true},

		"--ride-out 0 " + scheduled:                 {},
		"--ride-out 1m " + scheduled:                {limit: time.Minute},
		"--lease-duration 15 " + scheduled:          {},
		"--local /d " + scheduled:                   {},
		"LEADEREXEC_RIDE_OUT=0 " + scheduled:        {},
		"LEADEREXEC_LEASE_DURATION=15 " + scheduled: {},
		"LEADEREXEC_LOCAL=/d " + scheduled:          {},
	} {
		c, err := parseLine(line)
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		got := rideOut{limit: c.Timing.RideOut, grows: c.Timing.Grows, isDefault: c.RideOutIsDefault}
		if got != want {
			t.Errorf("%s gives %+v, want %+v", line, got, want)
		}
	}
}

// The releaser keeps trying for as long as --ride-out, and the Lease would otherwise be held that long.
func TestAStandInGetsTheDefaultRideOut(t *testing.T) {
	c, err := parseLine("--lease a --schedule 1h x")
	if err != nil {
		t.Fatal(err)
	}
	if flags := c.StandInFlags(Main(Releaser)); !slices.Contains(flags, "--ride-out=auto") {
		t.Errorf("the releaser gets %q", flags)
	}
}
