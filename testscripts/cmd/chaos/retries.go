package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/testscripts/rig"
)

const (
	retries = 2
	// retryPeriod has room for all tries of a tick, unless a fault delays them.
	retryPeriod = 4 * time.Second
)

// runRetries has a scheduled job that always fails, and reports each failed tick to a file.
func (c *chaos) runRetries() error {
	reports := filepath.Join(c.Dir, "reports")
	hook := filepath.Join(c.Dir, "report")
	rig.Must(0, os.WriteFile(hook, []byte("#!/bin/sh\necho \"$LEADER_PERIOD\" >>"+reports+"\n"), 0o755))
	flags := fmt.Sprintf("--lease=job --schedule=%v --stop-delay=0 --retries=%d --retry-delay=0.3 --keep-output --on-failure=%s",
		retryPeriod, retries, hook)
	for i, name := range []string{"steady", "second", "third"} {
		c.enter(role{name: name, flags: flags, job: "-for=400ms -exit=1", immortal: i == 0})
	}
	c.storm()

	timesReported := func(key string) int {
		text, _ := os.ReadFile(reports)
		return strings.Count(string(text), key)
	}
	calm := periodKey(time.Now().Add(leaseDuration))
	isCalmAndReported := func(tick rig.Entry) bool { return tick.Detail > calm && timesReported(tick.Detail) > 0 }
	if !rig.Await(15*leaseDuration, func() bool { return slices.ContainsFunc(c.evidence.Entries(rig.Tick), isCalmAndReported) }) {
		return errors.New("no failure was reported after the faults")
	}
	return c.judgeRetries(calm, timesReported)
}

// A failedTick is what the jobs have recorded about one tick.
type failedTick struct {
	at clock.Instant
	// failures counts the tries that ended by themselves. mayBeUnrecorded counts those of them whose runner
	// met a fault before the next try, so that the Lease may show them as interrupted.
	failures, mayBeUnrecorded int
}

func (c *chaos) judgeRetries(until string, timesReported func(key string) int) error {
	var problems []error
	var complete, unreported, doubled int
	ticks := c.failedTicks(until)
	for key, tick := range ticks {
		if tick.failures-tick.mayBeUnrecorded > retries+1 {
			problems = append(problems, fmt.Errorf("the tick of %s failed %d times", key, tick.failures))
		}
		if tick.failures == retries+1 {
			complete++
		}
		reports := timesReported(key)
		unreported += 1 - min(reports, 1)
		doubled += max(reports-1, 0)
		// A process that is killed loses the reports that it has yet to send, and one that is cut off may repeat one.
		if reports != 1 && !c.wasStruck("", tick.at, tick.at.Add(2*retryPeriod+leaseDuration)) {
			problems = append(problems, fmt.Errorf("the tick of %s was reported %d times, with no fault", key, reports))
		}
	}
	fmt.Printf("failed ticks:      %d, %d of them after all %d tries; %d unreported, and %d reports too many\n",
		len(ticks), complete, retries+1, unreported, doubled)
	return errors.Join(problems...)
}

func (c *chaos) failedTicks(until string) map[string]failedTick {
	ticks := map[string]failedTick{}
	ends, signals := c.byRun(rig.End), c.byRun(rig.Signal)
	for _, try := range c.evidence.Entries(rig.Tick) {
		if try.Detail > until {
			continue
		}
		tick := ticks[try.Detail]
		tick.at = try.At
		end, hasEnded := ends[idOf(try)]
		if _, wasSignalled := signals[idOf(try)]; hasEnded && !wasSignalled {
			tick.failures++
			if c.wasStruck(try.Name, end.At.Add(-grace), end.At.Add(grace)) {
				tick.mayBeUnrecorded++
			}
		}
		ticks[try.Detail] = tick
	}
	return ticks
}

// wasStruck reports whether a fault of the candidate, or of any if that is "", was in effect between two times.
// A step-down strikes whoever holds the Lease.
func (c *chaos) wasStruck(name string, from, to clock.Instant) bool {
	return slices.ContainsFunc(c.strikes, func(s strike) bool {
		isVictim := name == "" || s.victim == name || s.fault == "step-down"
		return isVictim && s.at < to && s.until > from
	})
}
