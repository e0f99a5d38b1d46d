package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"leaderexec/internal/clock"
)

// A tally is what became of one job's ticks.
type tally struct {
	due, takenUp, caughtUp, doubled, lost, silent int
	delays                                        []time.Duration
	failures                                      []error
}

func (c *chaos) reportTicks(title string, from, to time.Time) error {
	var t tally
	for _, job := range cronJobs {
		byKey, named := c.runs(job), c.namedInLogs(job)
		for tick := from.Truncate(job.period).Add(job.period); tick.Before(to); tick = tick.Add(job.period) {
			key, at, holders := periodKey(tick), clock.Now().Add(time.Until(tick)), c.histories[job.lease()]
			if holders.hasRequest(key) {
				continue // A slow trigger has slipped into this second, and its run looks like the tick's.
			}
			t.due++
			runs := byKey[key]
			if len(runs) == 0 {
				c.judgeLost(&t, job, key, at, named(key))
				continue
			}
			t.delays = append(t.delays, runs[0].started.Sub(runs[0].tick))
			if !holders.freeThroughout(at.Add(-50*time.Millisecond), at.Add(-10*time.Millisecond)) {
				t.caughtUp++
			}
			t.takenUp += min(len(runs)-1, 1)
			c.judgeRepeats(&t, job, key, runs)
		}
	}
	if len(t.delays) == 0 {
		return errors.New("no tick ran " + title)
	}
	slices.Sort(t.delays)
	share := func(percent int) time.Duration {
		return t.delays[(len(t.delays)*percent-1)/100].Round(time.Millisecond)
	}
	fmt.Printf("%-18s %d ticks: %d run, %d of them caught up and %d taken up by another; %d doubled, %d lost, %d of them in silence\n",
		title+":", t.due, len(t.delays), t.caughtUp, t.takenUp, t.doubled, t.lost, t.silent)
	fmt.Printf("  late by:         %v in the middle, %v for 99 in 100, %v at most\n", share(50), share(99), share(100))
	return errors.Join(t.failures...)
}

func (c *chaos) judgeLost(t *tally, job cronJob, key string, at clock.Instant, named bool) {
	t.lost++
	if !named {
		t.silent++
	}
	switch next := at.Add(job.period); {
	case !c.someoneWasWell(at, next):
	case c.histories[job.lease()].freeThroughout(at.Add(job.period/2), next):
		t.failures = append(t.failures, fmt.Errorf("%s: the tick of %s was lost, with the Lease free and a candidate well", job.name, key))
	case !named:
		t.failures = append(t.failures, fmt.Errorf("%s: the tick of %s was lost with a candidate well, and no log says so", job.name, key))
	}
}

func (c *chaos) judgeRepeats(t *tally, job cronJob, key string, runs []run) {
	for i, r := range runs[:len(runs)-1] {
		if r.succeeded == 0 || c.signalWasDue(job, r) {
			continue
		}
		t.doubled++
		story := fmt.Errorf("%s: the tick of %s ran on %s after it had succeeded on %s", job.name, key, runs[i+1].name, r.name)
		// The manual's limit: a runner that dies between COMMAND's exit and the record.
		if slices.ContainsFunc(c.strikes, func(s strike) bool {
			return s.victim == r.name && s.at > r.started && s.at < runs[i+1].started && slices.Contains([]string{"kill", "kill-guard"}, s.fault)
		}) {
			fmt.Println(story, "which was killed before it could record that")
		} else {
			t.failures = append(t.failures, story)
		}
	}
}

// namedInLogs returns a test of whether some candidate has said that a tick did not run, or not to its end.
func (c *chaos) namedInLogs(job cronJob) func(key string) bool {
	report := regexp.MustCompile(`the (?:tick of|ticks from|run of) (\S+Z)(?: to (\S+Z))? (?:was missed|were missed|was cut short|was interrupted|failed).* job=` + job.name + `\b`)
	reports := report.FindAllStringSubmatch(c.logs(), -1)
	return func(key string) bool {
		return slices.ContainsFunc(reports, func(match []string) bool { return match[1] <= key && key <= max(match[1], match[2]) })
	}
}

// signalWasDue reports whether a stop delay had run out when the job ended. The job may then exit before it records the signal.
func (c *chaos) signalWasDue(job cronJob, r run) bool {
	return slices.ContainsFunc(c.strikes, func(s strike) bool {
		stops := s.fault == "step-down" && s.lease == job.lease() || s.fault == "terminate" && s.victim == r.name
		return stops && s.at > r.tick && s.at.Add(grace/2) < r.succeeded.Add(50*time.Millisecond)
	})
}

// someoneWasWell allows a lease duration for a fault to wear off. A reload is no excuse.
func (c *chaos) someoneWasWell(from, to clock.Instant) bool {
	return slices.ContainsFunc(c.candidates, func(candidate *candidate) bool {
		return !slices.ContainsFunc(c.strikes, func(s strike) bool {
			return s.victim == candidate.name && s.at < to && s.until.Add(leaseDuration) > from
		})
	})
}
