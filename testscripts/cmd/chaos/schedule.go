package main

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"leaderexec/testscripts/rig"
)

// A cronJob is a line of the crontab that every candidate has.
type cronJob struct {
	name           string
	period, length time.Duration
}

// The jobs take half of the time, so that most faults of a runner strike during a run.
// Their periods are even, which leaves the odd seconds to triggers.
var cronJobs = []cronJob{{"often", 2 * time.Second, time.Second}, {"seldom", 4 * time.Second, 2 * time.Second}}

const cronName = "cron"

func (j cronJob) lease() string { return cronName + "-" + j.name }

func (j cronJob) isTick(t time.Time) bool { return t.Truncate(j.period).Equal(t) }

func cronLeases() (leases []string) {
	for _, job := range cronJobs {
		leases = append(leases, job.lease())
	}
	return leases
}

// periodKey is the form of LEADER_PERIOD. Its order is that of time.
func periodKey(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// runSchedule has reloads and triggers continue alongside the other faults, so that a short run has several of each.
func (c *chaos) runSchedule() error {
	for i, name := range []string{"steady", "second", "third"} {
		r := role{name: name, flags: "--lease=" + cronName + " --listen=127.0.0.1:0", crontab: filepath.Join(c.Dir, name+".cron"), immortal: i == 0}
		replaceFile(r.crontab, c.crontabText(name, 0))
		c.enter(r)
	}
	if !rig.Await(8*leaseDuration, func() bool { return strings.Count(c.logs(), "standing by") >= len(c.candidates)*len(cronJobs) }) {
		return errors.New("the candidates did not start")
	}
	calm := time.Now()
	time.Sleep(*length * 2 / 5)
	stormy := time.Now()

	var beside sync.WaitGroup
	var reloads map[string]int
	triggers := make([][]trigger, len(cronJobs))
	beside.Go(func() { reloads = c.reloadUntil(stormy.Add(*length)) })
	for i, job := range cronJobs {
		beside.Go(func() { triggers[i] = c.triggerUntil(stormy.Add(*length), job) })
	}
	before := c.storm()
	beside.Wait()
	end := time.Now()

	// A tick is reported as skipped only when a later one runs.
	if !c.awaitTicks(end) {
		return errors.New("the jobs did not go on after the faults")
	}
	exposed := stormy.Add(-cronJobs[len(cronJobs)-1].length) // The longest run since then has met the first fault.
	return errors.Join(c.reportTicks("with no fault", calm, exposed), c.reportTicks("under faults", exposed, end),
		c.reportTriggers(triggers), c.reportReloads(reloads), c.expectNoLeak(before))
}

// awaitTicks reports whether each job has started a run for a time after the given one.
func (c *chaos) awaitTicks(after time.Time) bool {
	ran := func(job cronJob) bool {
		for key := range c.runs(job) {
			if key > periodKey(after) {
				return true
			}
		}
		return false
	}
	return rig.Await(recoveryTime(8*leaseDuration), func() bool { return !slices.ContainsFunc(cronJobs, func(job cronJob) bool { return !ran(job) }) })
}
