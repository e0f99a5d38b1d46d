package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"leaderexec/testscripts/rig"
)

// crontabText has the same names and schedules in each edition, and other commands.
func (c *chaos) crontabText(name string, edition int) string {
	var text strings.Builder
	for _, job := range cronJobs {
		fmt.Fprintf(&text, "# name: %s\n@every %v exec %s -deaf -for=%v %s %s\n",
			job.name, job.period, c.Program("witness"), job.length+time.Duration(edition), c.evidence, name)
	}
	return text.String()
}

// replaceFile changes it as a ConfigMap or an editor does.
func replaceFile(path, text string) {
	rig.Must(0, os.WriteFile(path+".new", []byte(text), 0o644))
	rig.Must(0, os.Rename(path+".new", path))
}

// An edit is what happens to a crontab before it is read again.
type edit string

const (
	unchanged edit = "unchanged"
	changed   edit = "changed"
	spoilt    edit = "spoilt"
)

// settling is long enough for a replaced file to be read without HUP.
const settling = 2500 * time.Millisecond

// reloadUntil returns how many reloads of each kind it has made.
func (c *chaos) reloadUntil(end time.Time) map[string]int {
	random, counts, editions := rand.New(rand.NewPCG(*seed, 1)), map[string]int{}, map[*candidate]int{}
	for turn := 0; time.Until(end) > settling; turn++ {
		// The kinds take turns, so that a short run has them all.
		kind, victim := []edit{changed, spoilt, changed, unchanged}[turn%4], c.candidates[random.IntN(len(c.candidates))]
		if kind == spoilt {
			victim = c.candidates[0] // Another might have to restart, and could not.
		}
		put := func(text string) (way string) {
			if replaceFile(victim.crontab, text); random.IntN(2) == 0 && victim.hangUp() {
				return "HUP"
			}
			return "file"
		}
		if kind == changed {
			editions[victim]++
		}
		text := c.crontabText(victim.name, editions[victim])
		if kind == spoilt {
			counts[string(kind)+"/"+put(text+"61 * * * * true\n")]++
			time.Sleep(settling)
			put(text)
		} else {
			counts[string(kind)+"/"+put(text)]++
		}
		time.Sleep(time.Duration(random.Int64N(int64(settling))))
	}
	return counts
}

func (c *chaos) reportReloads(made map[string]int) error {
	logs := c.logs()
	loads, refusals := strings.Count(logs, "the crontab is loaded"), strings.Count(logs, "the previous crontab stays in effect")
	for _, candidate := range c.candidates {
		candidate.mu.Lock()
		loads -= candidate.starts
		candidate.mu.Unlock()
	}
	fmt.Printf("reloads:           %v; %d came into force, %d were refused\n", made, loads, refusals)
	if len(made) > 1 && loads <= 0 {
		return errors.New("no reload came into force")
	}
	return nil
}
