package simulation

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/priority"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/wait"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

// In these scenarios anything may go wrong for a while, and then all must come right.

// A replica restarts its process whenever that exits, as a pod does.
type replica struct {
	*machine
	current *process
}

func (w *world) replicas(start func(index int, m *machine) *process) []*replica {
	if w.calmAt = 6 * w.timing.Lease; w.riding {
		w.calmAt *= 2
	}
	replicas := make([]*replica, 2+w.random.IntN(3))
	for i := range replicas {
		r := &replica{machine: w.anyMachine()}
		var restart func()
		restart = func() {
			r.current = start(i, r.machine)
			exited := r.current.exited
			r.current.exited = func(why error) {
				exited(why)
				r.current.finish(why)
				if _, settled := errors.AsType[runs.SettledError](why); !settled || w.stormy() {
					w.after(w.upTo(w.timing.Lease), restart)
				}
			}
		}
		restart()
		replicas[i] = r
	}
	return replicas
}

func node(index int) string { return "node" + strconv.Itoa(index) }

// service has jobs that end by themselves only during the storm. Some start as if rejoining.
func (m *machine) service(identity, flags string) *process {
	var first []election.Feature
	if m.stormy() && m.chance(0.2) {
		first = append(first, wait.RejoinDelay{Until: m.mono().Add(m.timing.Lease)})
	}
	p := m.candidate(identity, flags, first...)
	p.term.job = func() behaviour {
		b := behaviour{drains: m.upTo(m.timing.Lease), status: m.random.IntN(2)}
		if runs := 1 + m.upTo(3*m.timing.Lease); m.now+runs < m.calmAt && m.chance(0.5) {
			b.runs = runs
		}
		if m.stormy() && m.chance(0.3) {
			b.leaves = m.upTo(m.timing.Lease)
		}
		return b
	}
	return p
}

// A climate says what a storm may do besides harming processes and networks.
type climate struct {
	leases []string
	// meddles is unset where it would lose what the scenario checks, or let another elector in.
	meddles bool
}

// storm injects faults until calmAt, and then waits for their effects to die down.
func (w *world) storm(replicas []*replica, c climate) {
	for w.run(w.upTo(w.timing.Lease)); w.stormy() && w.failure == nil; w.run(w.upTo(w.timing.Lease)) {
		victim := oneOf(w, replicas...)
		if i := slices.IndexFunc(replicas, func(r *replica) bool { return r.current.leading() }); i >= 0 && w.chance(0.7) {
			victim = replicas[i]
		}
		switch {
		case w.failsOver() && w.chance(0.4):
			w.database.injectFailover(victim.current)
		case w.riding && w.chance(0.6):
			w.injectOutage(victim.current)
		default:
			w.inject(victim.current, oneOf(w, c.leases...), c.meddles && !w.failsOver())
		}
	}
	w.runUntil(w.calmAt+4*w.timing.Lease+time.Second+2*w.longest, nil)
}

func (w *world) inject(p *process, name string, meddles bool) {
	fault, span := w.random.IntN(14), w.upTo(2*w.timing.Lease)
	until := min(w.now+span, w.calmAt)
	w.log("fault %d on %s for %v", fault, p.id, span)
	switch fault {
	case 0, 1:
		p.cutUntil, p.repliesOnly = until, fault == 1
	case 2: // Slow replies, and then none.
		p.slowUntil = w.now + span/2
		w.after(span/2, func() { p.cutUntil, p.repliesOnly = min(w.now+2*w.timing.Lease, w.calmAt), false })
	case 3:
		p.freeze(span)
	case 4, 5:
		p.crash(fault == 4)
	case 6:
		p.terminate()
	case 7:
		w.newMachine(0).edit("operator", name, w.timing.Lease, yield.StepDown(w.timing.Lease, lease.About{})).limitedTo(w.timing.Lease)
	case 8:
		p.refusedUntil = until
	case 9: // A steadily slow link.
		p.roundTrip = w.upTo(w.timing.Renew)
		w.after(until-w.now, func() { p.roundTrip = 0 })
	case 10:
		w.impatient(name, "")
	case 11:
		w.byHand(name, func(*lease.Record) {})
	default:
		if meddles {
			w.meddle(name)
		}
	}
}

// impatient starts a waiter with a time limit, whose job is over at once.
func (w *world) impatient(lease, flags string) *process {
	if strings.HasPrefix(lease, "s-") {
		return w.runOnSlotName(lease)
	}
	limit := oneOf(w, 0, w.timing.Retry)
	p := w.anyMachine().candidate("impatient", "--lease="+lease+" --wait="+limit.String()+flags).limitedTo(limit)
	p.term.job = func() behaviour { return behaviour{runs: time.Millisecond} }
	return p
}

func oneLease(w *world) {
	// Two of them share an identity.
	replicas := w.replicas(func(i int, m *machine) *process { return m.service(node(i/2), "--lease=a") })
	rival := w.addStock("a")
	w.storm(replicas, climate{[]string{"a"}, rival.retired})
	w.expect("someone leads", 4*w.timing.Lease, func() bool { return w.running["a"] != "" })
}

func priorities(w *world) {
	var ranks []priority.Priority
	for range 4 {
		rank, _ := priority.Parse(oneOf(w, "", "1.9", "1.10", "1.10", "2"))
		ranks = append(ranks, rank)
	}
	replicas := w.replicas(func(i int, m *machine) *process {
		if ranks[i].IsZero() {
			return m.service(node(i), "--lease=a")
		}
		return m.service(node(i), "--lease=a --priority="+ranks[i].String()+" --preempt-after="+oneOf(w, 0, w.timing.Retry).String())
	})
	rival := w.addStock("a")
	w.storm(replicas, climate{[]string{"a"}, rival.retired})
	// Holders without a priority are never asked, so they go of their own accord.
	rival.retire()
	w.run(2 * w.timing.Lease)
	for i, r := range replicas {
		if ranks[i].IsZero() && r.current.leading() {
			r.current.terminate()
		}
	}
	w.run(w.timing.Lease + time.Second)
	best := slices.MaxFunc(ranks[:len(replicas)], priority.Priority.Compare)
	dismissed, lateAt := map[*process]bool{}, w.now+yield.MaxPenalty
	w.expect("the highest priority leads", yield.MaxPenalty+4*w.timing.Lease, func() bool {
		leader := slices.IndexFunc(replicas, func(r *replica) bool { return r.current.leading() })
		if leader >= 0 && ranks[leader].IsZero() && !best.IsZero() && !dismissed[replicas[leader].current] && w.now > lateAt {
			// Behind a dead waiter that polled, the next two are so close that a fast clock can swap them.
			dismissed[replicas[leader].current] = true
			replicas[leader].current.terminate()
		}
		return leader >= 0 && ranks[leader].Compare(best) == 0
	})
}

func sets(w *world) {
	// Any two of these share a Lease, and name their Leases in different orders.
	wanted := []string{"a,b", "b,a", "c,b,a", "b,c"}
	replicas := w.replicas(func(i int, m *machine) *process { return m.service(node(i), "--lease="+wanted[i]) })
	rival := w.addStock("b")
	w.after(w.calmAt, rival.retire)
	w.storm(replicas, climate{[]string{"a", "b", "c"}, rival.retired})
	w.expect("one leads, and the rest hold nothing", 4*w.timing.Lease, func() bool {
		for _, name := range [...]string{"a", "b", "c"} {
			if w.running[name] == "" && w.get(name).Spec.Holder != "" && w.now-w.writtenAt[name] < w.timing.Lease {
				return false
			}
		}
		return w.running["b"] != ""
	})
}

func slots(w *world) {
	count := 1 + w.random.IntN(3)
	replicas := w.replicas(func(i int, m *machine) *process { return m.service(node(i), "--lease=s --slots="+strconv.Itoa(count)) })
	w.storm(replicas, climate{election.Slots("s", count).Names(), true})
	w.expect("no slot is idle while someone waits", 4*w.timing.Lease, func() bool { return len(w.running) == min(len(replicas), count) })
}

func once(w *world) {
	rerun := oneOf(w, runs.RerunFailed, runs.RerunInterrupted, runs.RerunNever)
	starts, succeeded, recorded := map[string]int{}, map[string]bool{}, map[string]bool{}
	replicas := w.replicas(func(i int, m *machine) *process {
		// A new key now and then, so that the storm always finds a run to disturb.
		key := fmt.Sprint("v", int64(min(w.now, w.calmAt)/(2*w.timing.Lease)))
		p := m.candidate(node(i), "--lease=a --once="+key+" --rerun-if="+string(rerun))
		p.term.job = func() behaviour {
			b := behaviour{runs: 1 + w.upTo(w.timing.Lease), drains: w.upTo(w.timing.Lease)}
			if w.stormy() && w.chance(0.3) {
				b.status = 1
			}
			b.exited = func() { succeeded[key] = succeeded[key] || b.status == 0 }
			b.started = func() {
				if starts[key]++; starts[key] > 1 && rerun == runs.RerunNever && !w.lostRecordOf(key) {
					w.fail("%s ran twice under --rerun-if never", key)
				}
				if recorded[key] && !w.lostRecordOf(key) && !w.lostSuccessOf(key) {
					w.fail("%s ran again after someone was told that it had succeeded", key)
				}
			}
			return b
		}
		p.exited = func(why error) {
			settled, isSettled := errors.AsType[runs.SettledError](why)
			switch {
			case isSettled && settled.Exit() == 0:
				// A former primary can show a success that the real one never gets.
				if !w.failsOver() || hasSucceeded(w.get("a"), key) {
					recorded[key] = true
				}
				if !succeeded[key] {
					w.fail("%s exited 0 before %s had succeeded", p.id, key)
				}
			case isSettled && rerun == runs.RerunFailed:
				w.fail("%s gave up on %s, which --rerun-if failed leaves open", p.id, key)
			}
		}
		return p
	})
	w.storm(replicas, climate{leases: []string{"a"}})
	w.await("every candidate has finished", 12*w.timing.Lease, func() bool {
		return !slices.ContainsFunc(replicas, func(r *replica) bool { return !r.current.dead })
	})
}

// oncePer is one crontab on several hosts, whose clocks differ by less than a period.
func oncePer(w *world) {
	w.calmAt = 6 * w.timing.Lease
	period := 2 * w.timing.Lease
	starts := map[int64]int{}
	var hosts []*replica
	for i := range 2 + w.random.IntN(3) {
		host := &replica{machine: w.newMachine(period - w.timing.Lease/2)}
		var tick func()
		tick = func() {
			wall := host.clocks().Wall
			index := wall.UnixNano() / int64(period)
			host.current = host.candidate(node(i), "--lease=a --rerun-if=never --once-per="+period.String()).limitedTo(period)
			host.current.term.job = func() behaviour {
				return behaviour{runs: 1 + w.upTo(w.timing.Lease/2), started: func() {
					if starts[index]++; starts[index] > 1 {
						w.fail("period %d ran twice", index)
					}
				}}
			}
			host.current.exited = host.current.finish
			w.after(period-time.Duration(wall.UnixNano()%int64(period))+w.upTo(50*time.Millisecond), tick)
		}
		tick()
		hosts = append(hosts, host)
	}
	w.storm(hosts, climate{leases: []string{"a"}})
	first := hosts[0].clocks().Wall.UnixNano()/int64(period) + 2
	w.run(5 * period)
	for index := first; index < first+2; index++ {
		if starts[index] != 1 {
			w.fail("period %d ran %d times, with no fault", index, starts[index])
		}
	}
}
