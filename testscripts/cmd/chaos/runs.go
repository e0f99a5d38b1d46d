package main

import (
	"leaderexec/internal/clock"
	"leaderexec/testscripts/rig"
)

// A run is one job, for one tick or trigger.
type run struct {
	name          string
	tick, started clock.Instant
	// succeeded is when it exited by itself, or zero.
	succeeded clock.Instant
}

// A runID has the process ID, since the tokens of two Leases may be equal.
type runID struct {
	token uint64
	pid   int
}

func idOf(e rig.Entry) runID { return runID{e.Token, e.PID} }

func (c *chaos) byRun(kind rig.Kind) map[runID]rig.Entry {
	entries := map[runID]rig.Entry{}
	for _, entry := range c.evidence.Entries(kind) {
		entries[idOf(entry)] = entry
	}
	return entries
}

// runs groups a job's by LEADER_PERIOD.
func (c *chaos) runs(job cronJob) map[string][]run {
	byKey, starts, ends, signals := map[string][]run{}, c.byRun(rig.Start), c.byRun(rig.End), c.byRun(rig.Signal)
	for _, tick := range c.evidence.Entries(rig.Tick) {
		id := idOf(tick)
		if starts[id].Detail != job.lease() {
			continue
		}
		r := run{name: tick.Name, tick: tick.At, started: starts[id].At}
		if _, signalled := signals[id]; !signalled {
			r.succeeded = ends[id].At
		}
		byKey[tick.Detail] = append(byKey[tick.Detail], r)
	}
	return byKey
}
