package main

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"time"

	"leaderexec/testscripts/rig"
)

// The statuses of "leaderexec trigger" that are its own.
const (
	exitBusy    = 123
	exitFailure = 125
)

// A trigger is one call of "leaderexec trigger".
type trigger struct {
	began, ended time.Time
	exit         int
}

// seconds lists those in which it can have made its request.
func (t trigger) seconds() (seconds []time.Time) {
	for second := t.began.Truncate(time.Second); second.Before(t.ended); second = second.Add(time.Second) {
		seconds = append(seconds, second)
	}
	return seconds
}

// triggerUntil asks for one run at a time, each from a second that is no tick and no earlier trigger's.
// So LEADER_PERIOD says whose run it is.
func (c *chaos) triggerUntil(end time.Time, job cronJob) (made []trigger) {
	random := rand.New(rand.NewPCG(*seed, uint64(job.period)))
	log := rig.Must(os.Create(c.evidence.Log("trigger-" + job.name)))
	defer log.Close()
	for {
		second := time.Now().Truncate(time.Second).Add(time.Duration(1+random.IntN(6)) * time.Second)
		if job.isTick(second) {
			second = second.Add(time.Second)
		}
		if second.Add(leaseDuration).After(end) {
			return made
		}
		time.Sleep(time.Until(second.Add(time.Duration(random.Int64N(int64(time.Second / 4))))))
		// Some give up at about the time that a candidate comes for the request.
		wait := []time.Duration{10 * time.Millisecond, 50 * time.Millisecond, time.Second, leaseDuration}[random.IntN(4)]
		cmd := c.Command(c.admin, c.Program("leaderexec"), "trigger", job.lease(), "--wait="+wait.String())
		cmd.Stderr = log
		began, process := time.Now(), rig.Must(rig.Launch(cmd))
		if !rig.Await(15*leaseDuration, process.Exited) {
			process.Signal(syscall.SIGKILL)
		}
		exit := process.Wait()
		made = append(made, trigger{began, time.Now(), exit})
	}
}

// reportTriggers takes those of each job.
func (c *chaos) reportTriggers(made [][]trigger) error {
	var failures []error
	exits, unjudged := map[int]int{}, 0
	for i, job := range cronJobs {
		unclaimed := c.runs(job)
		maps.DeleteFunc(unclaimed, func(key string, _ []run) bool { return job.isTick(rig.Must(time.Parse(time.RFC3339, key))) })
		for _, t := range made[i] {
			var runs []run
			for _, second := range t.seconds() {
				runs = append(runs, unclaimed[periodKey(second)]...)
				delete(unclaimed, periodKey(second))
			}
			exits[t.exit]++
			if slices.ContainsFunc(t.seconds(), func(s time.Time) bool { return job.isTick(s) && c.histories[job.lease()].hasRequest(periodKey(s)) }) {
				unjudged++
			} else if !t.agreesWith(len(runs)) {
				failures = append(failures, fmt.Errorf("%s: the trigger of %s exited %d, and ran %d times", job.name, periodKey(t.began), t.exit, len(runs)))
			}
		}
		for key := range unclaimed {
			failures = append(failures, fmt.Errorf("%s: it ran for %s, which is no tick and no trigger's time", job.name, key))
		}
	}
	fmt.Printf("triggers:          by exit status %v; %d slipped into a tick's second, and are not judged\n", exits, unjudged)
	return errors.Join(failures...)
}

func (t trigger) agreesWith(runs int) bool {
	switch t.exit {
	case 0:
		return runs == 1
	case exitBusy:
		return runs == 0
	case exitFailure, -int(syscall.SIGKILL):
		return false // Its own way to the server has no faults, so it neither fails nor hangs.
	default:
		return runs <= 1
	}
}
