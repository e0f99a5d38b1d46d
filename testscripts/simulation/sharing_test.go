package simulation

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/lease"
)

// checkSharing sees that "s" and its slots exclude each other, and that tokens grow from one kind to the other.
func (w *world) checkSharing(who, name string, token uint64) {
	others := []string{"s"}
	if name == "s" {
		others = lease.SlotNames("s", mostNeighbours)
	} else if !strings.HasPrefix(name, "s-") {
		return
	}
	for _, other := range others {
		if w.unrelated[who] || w.unrelated[w.lastOn[other]] {
			continue
		}
		if running := w.running[other]; running != "" && !w.exposed[running] && !w.exposed[who] {
			w.fail("overlap on %s: %s started while %s was running on %s", name, who, running, other)
		} else if token <= w.tokens[other] && len(w.exposed) == 0 {
			w.fail("token %d of %s on %s does not exceed %d on %s", token, who, name, w.tokens[other], other)
		}
	}
}

// sharing has plain runs, sets and slots of several counts in a storm.
func sharing(w *world) {
	flags := []string{"--lease=s" + oneOf(w, "", ",t"), "--lease=s --slots=2", "--lease=s --slots=" + oneOf(w, "1", "3"), "--lease=s" + oneOf(w, "", " --slots=2")}
	replicas := w.replicas(func(i int, m *machine) *process { return m.service(node(i), flags[i]) })
	// Those who arrive together find no queue to order them.
	for range 4 {
		w.after(w.upTo(w.calmAt), func() {
			w.impatient("s", "")
			w.after(w.upTo(10*time.Millisecond), func() { w.impatient("s", " --slots=3") })
		})
	}
	w.storm(replicas, climate{leases: []string{"s", "s-0", "s-1"}})
	w.expect("someone leads", 4*w.timing.Lease, func() bool { return len(w.running) > 0 })
}

// sharingInTurn has a plain run or a set come into a steady stream of slots' jobs. Then a hold, a pause or a lost waiter comes.
func sharingInTurn(w *world) {
	duration := w.timing.Lease
	var started []string
	enter := func(identity, flags string, runs time.Duration) *process {
		p := w.goodMachine().candidate(identity, "--lease=s"+flags)
		p.term.job = func() behaviour {
			return behaviour{runs: runs, started: func() { started = append(started, identity) }}
		}
		return p
	}
	length, gap := duration+w.upTo(3*duration), max(duration/2, 1500*time.Millisecond)
	for i := range 4 {
		enter(fmt.Sprint("before", i), " --slots=3", length+w.upTo(duration))
		w.run(gap)
	}
	plain := enter("plain", oneOf(w, "", ",t", ",a"), gap)
	for i := range 3 {
		w.run(gap)
		enter(fmt.Sprint("after", i), " --slots=3", length)
	}
	w.await("those before the plain run end", 4*(length+duration), func() bool {
		return len(started) >= 4 && w.running["s-0"]+w.running["s-1"]+w.running["s-2"] == "" || len(started) > 4
	})
	w.await("the plain run starts", w.timing.Retry+time.Second, func() bool { return len(started) > 4 })
	w.await("the rest run", 2*length+gap+4*time.Second, func() bool { return len(started) == 8 && plain.dead })
	if w.failure == nil && started[4] != "plain" {
		w.fail("the plain run was out of order: %v", started)
	}

	const forever = 1000 * time.Hour
	switch w.random.IntN(3) {
	case 0:
		enter("freeze", " --identity=any --hold="+(8*duration).String(), time.Millisecond)
		w.await("the hold is written", 2*length+4*time.Second, func() bool { _, isHold := w.get("s").HoldEnds(); return isHold })
	case 1:
		operator := w.goodMachine().edit("operator", "s", duration, pause.Begin(8*duration, lease.About{}))
		w.await("pause returns", 4*duration, func() bool { return operator.dead })
	default:
		enter("service", " --slots=3", forever)
		w.await("the service runs", 2*length+4*time.Second, func() bool { return len(started) == 9 })
		lost := enter("lost", "", gap)
		w.run(2 * duration)
		lost.crash(false)
	}
	count := len(started)
	hasty := enter("hasty", " --slots=3 --no-wait", forever)
	hasty.exited = func(why error) {
		if !errors.Is(why, election.ErrBusy) {
			w.fail("--no-wait ended with %v", why)
		}
	}
	enter("last", " --slots=3", forever)
	if w.run(duration / 2); len(started) > count || !hasty.dead {
		w.fail("a slot was not excluded: %v", started)
	}
	w.await("the last one runs", 9*duration+length+5*time.Second, func() bool { return len(started) > count })
}

// sharingByTurns has plain runs and slots queue alternately. Each plain run sees the Lease free while the slot ahead is just starting.
func sharingByTurns(w *world) {
	var started, want []string
	gap := max(w.timing.Lease/2, 1500*time.Millisecond)
	for i := range 6 {
		identity, runs := fmt.Sprint("run", i), gap
		if i == 0 {
			runs = 7 * gap
		}
		p := w.goodMachine().candidate(identity, "--lease=s"+[]string{"", " --slots=3"}[i%2])
		p.term.job = func() behaviour {
			return behaviour{runs: runs, started: func() { started = append(started, identity) }}
		}
		want = append(want, identity)
		w.run(gap)
	}
	w.await("all run", 10*gap+10*time.Second, func() bool { return len(started) == len(want) })
	if w.failure == nil && !slices.Equal(started, want) {
		w.fail("they ran out of order: %v", started)
	}
}
