// Command chaos runs real candidates under random faults, and judges them
// by the evidence that their jobs leave.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/rig"
)

const (
	leaseDuration = 4 * time.Second
	grace         = time.Second
	stockName     = "stock"
	bestName      = "high"
	serviceLease  = "job"
)

var (
	length  = flag.Duration("for", time.Minute, "how long to inject faults")
	seed    = flag.Uint64("seed", 0, "the order of faults; 0 picks one")
	ticks   = flag.Bool("schedule", false, "run a --crontab, first without faults for two fifths of the time, then with reloads and triggers too")
	warm    = flag.Bool("warm", false, "have all but stock and one other stand by --warm")
	slots   = flag.Bool("slots", false, "have short jobs share a Lease by --slots, and others take all of it")
	failing = flag.Bool("retries", false, "have a scheduled job that always fails, with --retries and --on-failure")
	stored  = flag.Bool("postgres", false, "keep the Leases in PostgreSQL, which is also restarted, promoted, slowed and locked; not with -schedule")
	rides   = flag.Bool("ride-out", false, "have most of them ride out outages, with auto, and add outages and cuts between peers to the faults")
)

type chaos struct {
	*rig.Stage
	evidence   rig.Evidence
	admin      string
	database   *postgres
	random     *rand.Rand
	candidates []*candidate
	leases     []string
	histories  map[string]*history
	faults     map[string]int
	strikes    []strike
	// underWay counts the faults that have yet to be undone.
	underWay sync.WaitGroup
}

func main() {
	flag.Parse()
	if *seed == 0 {
		*seed = rand.Uint64N(1e9) + 1
	}
	os.Exit(rig.Play(play))
}

func play(stage *rig.Stage) error {
	c := &chaos{
		Stage: stage, evidence: stage.NewEvidence(), admin: stage.Kubeconfig(cluster.Access{Namespace: "default"}),
		random: rand.New(rand.NewPCG(*seed, 0)), faults: map[string]int{}, leases: []string{serviceLease}, histories: map[string]*history{},
	}
	fmt.Printf("chaos: %v with a Lease of %v, -seed %d\n", *length, leaseDuration, *seed)
	if *stored {
		if *ticks {
			return errors.New("-schedule is judged by the API server's history, so it cannot have -postgres")
		}
		c.database = startPostgres()
		defer c.database.Close()
	}
	servers := rig.Descendants()
	rig.Must(0, rig.Share(string(c.evidence)))
	check := c.runServices
	switch {
	case *ticks:
		check, c.leases = c.runSchedule, cronLeases()
	case *slots:
		check, c.leases = c.runSharing, sharedLeases
	case *failing:
		check = c.runRetries
	}
	for _, lease := range c.leases {
		if !*stored {
			c.histories[lease] = c.recordHistory(lease)
		}
	}
	return c.judge(check(), servers)
}

// runServices has jobs that run until they are stopped.
func (c *chaos) runServices() error {
	for _, r := range roles {
		// Stock knows no PostgreSQL, and nothing can protect an unkillable job while its row is locked or lost.
		if !*stored || r.name != stockName && !r.unkillable {
			c.enter(r)
		}
	}
	if *stored {
		c.enterCrontabs()
	}
	gaps := watchGaps(c.evidence)
	before := c.storm()
	leaderless := gaps()
	fmt.Printf("without a leader:  %v in all (%.1f%%), %v at most\n", leaderless.total.Round(time.Millisecond),
		100*leaderless.total.Seconds()/leaderless.watched.Seconds(), leaderless.longest.Round(time.Millisecond))
	if *stored && !c.awaitTicks(time.Now()) {
		return errors.New("the crontab's jobs did not go on after the faults")
	}
	return errors.Join(c.expectBestToLead(), c.expectNoLeak(before))
}

// storm injects faults, and returns what the first candidate used a quarter of the way.
func (c *chaos) storm() (before usage) {
	for began := time.Now(); time.Since(began) < *length; time.Sleep(c.upTo(leaseDuration * 3 / 2)) {
		if before == (usage{}) && time.Since(began) > *length/4 {
			before = usageOf(c.candidates[0].current().PID())
		}
		c.inject()
	}
	c.underWay.Wait()
	return before
}

func (c *chaos) expectNoLeak(before usage) error {
	steady := c.candidates[0]
	after := usageOf(steady.current().PID())
	fmt.Printf("one candidate:     %v a quarter of the way, %v at the end, after %d terms\n", before, after, len(c.evidence.Entries(rig.Start, steady.name)))
	if steady.starts != 1 {
		return errors.New("the steady candidate exited although it was never killed")
	}
	slack := 8
	if *ticks {
		slack += 8 * len(cronJobs) // What each takes during a run, which only the second count may have met.
	}
	if before != (usage{}) && (after.descriptors > before.descriptors+slack || after.heapKiB > before.heapKiB+8<<10) {
		return errors.New("descriptors or memory leaked")
	}
	return nil
}

// judge ends the candidates, and adds what must hold in any run.
func (c *chaos) judge(soFar error, servers []rig.Row) error {
	failures := []error{soFar, c.evidence.TokenFault()}
	for _, h := range c.histories {
		failures = append(failures, h.gap())
	}
	for _, candidate := range c.candidates {
		candidate.retire()
	}
	if *stored {
		c.database.Stop() // Its processes are new since the start.
	}
	var leaked []rig.Row
	rig.Await(3*leaseDuration, func() bool {
		leaked = slices.DeleteFunc(rig.Descendants(servers...), func(row rig.Row) bool { return row.State == 'Z' })
		return len(leaked) == 0
	})
	if len(leaked) > 0 {
		failures = append(failures, fmt.Errorf("processes leaked: %+v", leaked))
	}

	var ours, outlived, stolen int
	var stories []string
	for _, overlap := range c.evidence.Entries(rig.Overlap) {
		story, wasStolen := c.historyOf(overlap).explain(overlap)
		switch stories = append(stories, story); {
		case overlap.Detail == stockName:
			outlived++
		case wasStolen:
			stolen++
			fmt.Println("stock released and took another's Lease:", story)
		default:
			ours++
			failures = append(failures, errors.New("a leaderexec job outlived its term: "+story))
		}
	}
	var terms []string
	rode := 0
	for _, r := range c.candidates {
		terms = append(terms, fmt.Sprint(r.name, ":", len(c.evidence.Entries(rig.Start, r.name))))
		log, _ := os.ReadFile(c.evidence.Log(r.name))
		if rode += bytes.Count(log, []byte("riding out an outage: ")); bytes.Contains(log, []byte("\ngoroutine ")) {
			failures = append(failures, fmt.Errorf("a process of %s crashed", r.name))
		}
	}
	total := 0
	for _, count := range c.faults {
		total += count
	}
	fmt.Printf("faults:            %d %v\n", total, c.faults)
	fmt.Printf("terms:             %d %v\n", len(c.evidence.Entries(rig.Start)), terms)
	fmt.Printf("overlaps:          %d by a leaderexec job, %d by stock's outliving its term, %d by stock's releasing another's Lease\n", ours, outlived, stolen)
	if *rides {
		fmt.Printf("rides:             %d times a job ran past the usual deadline\n", rode)
	}
	fmt.Printf("leaked processes:  %d\n", len(leaked))
	failure := errors.Join(failures...)
	if failure != nil || ours+outlived+stolen > 0 {
		kept := rig.Must(os.MkdirTemp("", "leaderexec-chaos-"))
		rig.Must(0, os.CopyFS(kept, os.DirFS(string(c.evidence))))
		rig.Must(0, os.WriteFile(filepath.Join(kept, "overlaps"), []byte(strings.Join(stories, "\n")+"\n"), 0o644))
		fmt.Println("the evidence and the logs are kept in", kept)
	}
	return failure
}

func (c *chaos) upTo(d time.Duration) time.Duration { return time.Duration(c.random.Int64N(int64(d))) }

// terms leaves out the runs of a crontab that is only there alongside the services.
func (c *chaos) terms() []rig.Entry {
	return slices.DeleteFunc(c.evidence.Entries(rig.Start), func(start rig.Entry) bool {
		return !*ticks && slices.Contains(cronLeases(), start.Detail)
	})
}

// leader returns the candidate whose job started last.
func (c *chaos) leader() *candidate {
	starts := c.terms()
	if len(starts) == 0 {
		return c.candidates[0]
	}
	last := starts[len(starts)-1]
	return c.candidates[slices.IndexFunc(c.candidates, func(o *candidate) bool { return o.name == last.Name })]
}

func (c *chaos) stepDown(lease string) {
	words := []string{c.Program("leaderexec"), "step-down", lease, "--wait=10"}
	if *stored {
		words = append(words, "--store="+c.database.urlAt(c.database.front.Address()))
	}
	_ = c.Command(c.admin, words...).Run() // Stock cannot be asked.
}

// expectBestToLead ends the last term by hand, since its holder may be one that
// is left alone, and failures may have barred the best from preempting.
func (c *chaos) expectBestToLead() error {
	if last := c.candidates[len(c.candidates)-1]; last.name == stockName {
		last.retire()
	}
	time.Sleep(3 * leaseDuration)
	if c.leader().name != bestName {
		c.stepDown(serviceLease)
	}
	leads := func() bool { return c.leader().name == bestName && c.evidence.Running(serviceLease) }
	if !rig.Await(recoveryTime(4*leaseDuration), leads) {
		return errors.New("the highest priority does not lead in the end")
	}
	if *stored && *rides {
		return nil // Its --max-run ends every term.
	}
	terms := len(c.terms())
	if time.Sleep(2 * leaseDuration); !leads() || len(c.terms()) != terms {
		return errors.New("the highest priority did not keep the lead")
	}
	return nil
}

// recoveryTime adds the longest duration that a Lease is likely to state with -ride-out.
func recoveryTime(usual time.Duration) time.Duration {
	if *rides {
		return usual + 8*leaseDuration
	}
	return usual
}

type gaps struct{ total, longest, watched time.Duration }

func watchGaps(evidence rig.Evidence) (stop func() gaps) {
	done, result := make(chan struct{}), make(chan gaps)
	go func() {
		var found gaps
		var current time.Duration
		for last := time.Now(); ; {
			select {
			case <-done:
				result <- found
				return
			case <-time.After(5 * time.Millisecond):
			}
			step := time.Since(last)
			last, current = last.Add(step), current+step
			if found.watched += step; evidence.Running(serviceLease) {
				current = 0
			} else {
				found.total, found.longest = found.total+step, max(found.longest, current)
			}
		}
	}()
	return func() gaps { close(done); return <-result }
}

type usage struct{ descriptors, heapKiB int }

func usageOf(pid int) usage { return usage{rig.Descriptors(pid), rig.Memory(pid, "Anonymous")} }

func (u usage) String() string {
	return fmt.Sprintf("%d descriptors and %.1f MiB", u.descriptors, float64(u.heapKiB)/1024)
}
