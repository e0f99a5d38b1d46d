package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/testscripts/rig"
)

const period = 2 * time.Second

// A run is one job, for one tick.
type run struct {
	name          string
	tick, started clock.Instant
	// succeeded is when it exited by itself, or zero.
	succeeded clock.Instant
}

// runSchedule has a job that takes half of each period, so that most faults of its runner strike during it.
func (c *chaos) runSchedule(holders *history) error {
	flags, job := "--lease=job --listen=127.0.0.1:0 --schedule="+period.String(), "-deaf -for="+(period/2).String()
	for i, name := range []string{"steady", "second", "third"} {
		c.enter(role{name: name, flags: flags, job: job, immortal: i == 0})
	}
	time.Sleep(period)
	calm := time.Now()
	time.Sleep(*length * 2 / 5)
	stormy := time.Now()
	before := c.storm()
	end := time.Now()
	time.Sleep(2 * period)
	return errors.Join(
		c.reportTicks("with no fault", calm, stormy.Add(-period), holders), c.reportTicks("under faults", stormy, end, holders), c.expectNoLeak(before))
}

// runs groups them by LEADER_PERIOD.
func (c *chaos) runs() map[string][]run {
	byTick, starts, ends, signals := map[string][]run{}, c.evidence.Entries(rig.Start), c.evidence.Entries(rig.End), c.evidence.Entries(rig.Signal)
	for _, tick := range c.evidence.Entries(rig.Tick) {
		ofTerm := func(e rig.Entry) bool { return e.Token == tick.Token }
		r := run{name: tick.Name, tick: tick.At, started: tick.At}
		if i := slices.IndexFunc(starts, ofTerm); i >= 0 {
			r.started = starts[i].At
		}
		if i := slices.IndexFunc(ends, ofTerm); i >= 0 && !slices.ContainsFunc(signals, ofTerm) {
			r.succeeded = ends[i].At
		}
		byTick[tick.Detail] = append(byTick[tick.Detail], r)
	}
	return byTick
}

// signalWasDue reports whether a stop's pause had run out when the job ended. The job may then exit before it notes the signal.
func (c *chaos) signalWasDue(r run) bool {
	return slices.ContainsFunc(c.strikes, func(s strike) bool {
		stops := s.fault == "step-down" || s.fault == "terminate" && s.victim == r.name
		return stops && s.at > r.tick && s.at.Add(grace/2) < r.succeeded.Add(50*time.Millisecond)
	})
}

func (c *chaos) reportTicks(title string, from, to time.Time, holders *history) error {
	var failures []error
	var delays []time.Duration
	var due, takenUp, caughtUp, doubled, lost int
	byTick := c.runs()
	for tick := from.Truncate(period).Add(period); tick.Before(to); tick = tick.Add(period) {
		key, at := tick.UTC().Format(time.RFC3339), clock.Now().Add(time.Until(tick))
		runs := byTick[key]
		if due++; len(runs) == 0 {
			if lost++; holders.freeThroughout(at.Add(period/2), at.Add(period)) && c.someoneWasWell(at, at.Add(period)) {
				failures = append(failures, fmt.Errorf("the tick of %s was lost, with the Lease free and a candidate well", key))
			}
			continue
		}
		delays = append(delays, runs[0].started.Sub(runs[0].tick))
		if !holders.freeThroughout(at.Add(-50*time.Millisecond), at.Add(-10*time.Millisecond)) {
			caughtUp++
		}
		takenUp += min(len(runs)-1, 1)
		for i, r := range runs[:len(runs)-1] {
			if r.succeeded == 0 || c.signalWasDue(r) {
				continue
			}
			doubled++
			story := fmt.Errorf("the tick of %s ran on %s after it had succeeded on %s", key, runs[i+1].name, r.name)
			// The manual's limit: a runner that dies between COMMAND's exit and the record.
			if slices.ContainsFunc(c.strikes, func(s strike) bool {
				return s.victim == r.name && s.at > r.started && s.at < runs[i+1].started && slices.Contains([]string{"kill", "kill-guard"}, s.fault)
			}) {
				fmt.Println(story, "which was killed before it could record that")
			} else {
				failures = append(failures, story)
			}
		}
	}
	if len(delays) == 0 {
		return errors.New("no tick ran " + title)
	}
	slices.Sort(delays)
	share := func(percent int) time.Duration { return delays[(len(delays)*percent-1)/100].Round(time.Millisecond) }
	fmt.Printf("%-18s %d ticks: %d run, %d of them caught up and %d taken up by another; %d doubled, %d lost\n", title+":", due, len(delays), caughtUp, takenUp, doubled, lost)
	fmt.Printf("  late by:         %v in the middle, %v for 99 in 100, %v at most\n", share(50), share(99), share(100))
	return errors.Join(failures...)
}

// someoneWasWell allows a lease duration for a fault to wear off.
func (c *chaos) someoneWasWell(from, to clock.Instant) bool {
	return slices.ContainsFunc(c.candidates, func(candidate *candidate) bool {
		return !slices.ContainsFunc(c.strikes, func(s strike) bool {
			return s.victim == candidate.name && s.at < to && s.until.Add(leaseDuration) > from
		})
	})
}
