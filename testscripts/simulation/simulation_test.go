package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"leaderexec/lock/lease"
)

var (
	schedules = flag.Uint64("schedules", 600, "how many schedules to run")
	skipped   = flag.Uint64("after", 0, "leave out the seeds up to this one")
	onlySeed  = flag.Uint64("seed", 0, "run this schedule alone, with a trace")
	only      = flag.String("scenario", "", "run only the schedules of scenarios whose name has this text")
	until     = flag.String("until", "", "stop at the first failure with this text, and not after five of any kind")
)

var scenarios = []struct {
	name string
	run  func(*world)
}{
	{"one Lease", oneLease}, {"priority", priorities}, {"sets", sets}, {"slots", slots}, {"once", once}, {"once per period", oncePer},
	{"slow link", slowLink}, {"crowd", crowd}, {"blackout", blackout}, {"preemption", preemption}, {"refusals", refusals},
	{"meddled", meddled}, {"replaced", replaced}, {"edits", edits}, {"survivor", survivor}, {"endless note", endlessNote},
	{"revisions", revisions}, {"rollout", badThenGood}, {"never ready", neverReady},
	{"line", line}, {"superseding", superseding}, {"pipelines", pipelines}, {"a hold", aHold}, {"extension", extension},
	{"ticks", ticks}, {"failover", failover}, {"death in a pause", deathInAPause}, {"rival jobs", rivalJobs}, {"warm", warmStandbys},
	{"riding storm", ridingStorm}, {"riding storm", ridingStorm}, {"riding storm", ridingStorm}, {"partitions", partitions}, {"partitions", partitions},
	{"outage", rideOut}, {"lost holder", lostHolder}, {"tampered", tampered}, {"unseen term", unseenTerm}, {"comeback", comeback},
	{"forcing storm", forcingStorm}, {"forcing a holder", forcingAHolder},
	{"database storm", failoverStorm}, {"database storm", failoverStorm}, {"database storm", failoverStorm},
	{"database by hand", tamperedDatabase}, {"database loses writes", lostWrites},
	{"database loses a creation", lostCreation}, {"database and its former primary", formerPrimaryAnswers},
	{"database without its standby", unacknowledgedKey}, {"database hides a slot", hiddenSlot},
	{"database put back", putBack}, {"database with a pool", rolledBackPool}, {"database rival", rivalAfterRestore},
	{"growth lost young", lostYoung}, {"growth restored", restoredDuration},
	{"pauses", pauses}, {"a pause", aPause}, {"triggers", triggers},
	{"pruning", pruning}, {"pruning keys", pruningKeys}, {"pruning a schedule", pruningASchedule},
	{"retried keys", retriedKeys}, {"retried ticks", retriedTicks},
	{"forgetting", forgetting}, {"late outcome", lateOutcome}, {"riding tick", ridingTick},
	{"sharing", sharing}, {"sharing", sharing}, {"sharing in turn", func(w *world) { oneOf(w, sharingInTurn, sharingByTurns)(w) }},
}

func newWorld(seed uint64, trace func(string, ...any)) *world {
	return &world{
		random: rand.New(rand.NewPCG(seed, 0)), trace: trace, severed: map[[2]*machine]time.Duration{},
		server: server{leases: map[string]lease.Record{}, writtenAt: map[string]time.Duration{}, earlier: map[string][]lease.Record{}},
		jobs:   jobs{running: map[string]string{}, tokens: map[string]uint64{}, lastOn: map[string]string{}, exposed: map[string]bool{}, unrelated: map[string]bool{}},
	}
}

func simulate(seed uint64, trace func(string, ...any)) (w *world, name string) {
	w = newWorld(seed, trace)
	w.timing = lease.TimingFor(oneOf[time.Duration](w, 2, 3, 5, 15) * time.Second)
	scenario := scenarios[seed%uint64(len(scenarios))]
	name = scenario.name
	defer func() {
		if cause := recover(); cause != nil { // Otherwise a long run would end without naming the seed.
			w.fail("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	scenario.run(w)
	for _, stop := range w.editors {
		stop()
	}
	return w, name
}

func TestSchedules(t *testing.T) {
	if *onlySeed != 0 {
		if w, name := simulate(*onlySeed, t.Logf); w.failure != nil {
			t.Fatalf("%s, %+v: %v", name, w.timing, w.failure)
		}
		return
	}
	defer debug.SetGCPercent(debug.SetGCPercent(1600)) // The heap is tiny, so it would be collected all the time.
	var next, ran, terms, failures atomic.Uint64
	next.Store(*skipped)
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed := next.Add(1); seed <= *schedules && failures.Load() < 5; seed = next.Add(1) {
				if !strings.Contains(scenarios[seed%uint64(len(scenarios))].name, *only) {
					continue
				}
				ran.Add(1)
				w, name := simulate(seed, nil)
				if *printDigests {
					fmt.Printf("digest %d %08x %s\n", seed, w.digest, name)
				}
				terms.Add(uint64(w.terms))
				if w.failure != nil {
					if *until == "" {
						failures.Add(1)
					} else if strings.Contains(w.failure.Error(), *until) {
						failures.Add(5)
					}
					t.Errorf("-seed %d (%s): %v", seed, name, w.failure)
				}
			}
		})
	}
	workers.Wait()
	t.Logf("%d schedules, %d terms", ran.Load(), terms.Load())
	if ran.Load() == 0 {
		t.Errorf("no schedule was run; check -scenario and -schedules")
	}
	if !t.Failed() && *only == "" && terms.Load() < max(2*ran.Load(), 1) {
		t.Errorf("only %d terms: the schedules are too quiet to prove anything", terms.Load())
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(len(scenarios)) {
		first, name := simulate(seed, nil)
		if second, _ := simulate(seed, nil); first.posted != second.posted || first.version != second.version {
			t.Errorf("%s: %d events and then %d", name, first.posted, second.posted)
		}
	}
}
