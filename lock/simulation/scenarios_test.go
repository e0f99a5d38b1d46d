package simulation

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"leaderexec/lock"
)

// A replica restarts its process whenever that exits, as a pod does.
type replica struct {
	*machine
	current *process
}

func (w *world) newReplica(start func(*machine) *process) *replica {
	r := &replica{machine: w.newMachine([]time.Duration{0, time.Second, time.Hour}[w.random.IntN(3)])}
	var restart func()
	restart = func() {
		r.current = start(r.machine)
		exited := r.current.exited
		r.current.exited = func(why error) {
			exited(why)
			if _, settled := errors.AsType[lock.SettledError](why); !settled || w.stormy() {
				w.after(w.upTo(w.timing.Lease), restart)
			}
		}
	}
	restart()
	return r
}

// service has jobs that end by themselves only during the storm.
func (m *machine) service(identity string, elector lock.Elector, policies ...lock.Policy) *process {
	p := m.newProcess(identity, elector, policies...)
	p.length = func() (time.Duration, lock.Result) {
		if length := 1 + m.upTo(3*m.timing.Lease); m.now+length < m.calmAt && m.chance(0.5) {
			return length, []lock.Result{lock.Succeeded, lock.Failed}[m.random.IntN(2)]
		}
		return 0, ""
	}
	return p
}

// storm injects faults until calmAt, and then waits for their effects to die down.
func (w *world) storm(replicas []*replica, leases ...string) {
	for w.runUntil(w.upTo(w.timing.Lease), nil); w.stormy() && w.failure == nil; w.runUntil(w.now+w.upTo(w.timing.Lease), nil) {
		victim := replicas[w.random.IntN(len(replicas))]
		if i := slices.IndexFunc(replicas, func(r *replica) bool { return r.current.leading() }); i >= 0 && w.chance(0.7) {
			victim = replicas[i]
		}
		w.inject(victim.current, leases[w.random.IntN(len(leases))])
	}
	w.runUntil(w.calmAt+4*w.timing.Lease+time.Second, nil)
}

func (w *world) inject(p *process, lease string) {
	fault, span := w.random.IntN(9), w.upTo(2*w.timing.Lease)
	w.log("fault %d on %s for %v", fault, p.id, span)
	switch fault {
	case 0, 1:
		p.cutUntil, p.repliesOnly = w.now+span, fault == 1
	case 2: // Slow replies, and then none.
		p.slowUntil = w.now + span/2
		w.after(span/2, func() { p.cutUntil, p.repliesOnly = w.now+2*w.timing.Lease, false })
	case 3:
		p.freeze(span)
	case 4, 5:
		p.crash(fault == 4)
	case 6:
		p.terminate()
	case 7:
		w.newMachine(0).newProcess("operator", lock.All(lease), lock.AskToStepDown(w.timing.Lease))
	case 8: // Someone edits the metadata.
		if record := w.get(lease); record.Exists() {
			record.Notes = maps.Clone(record.Notes)
			_, _ = w.swap(record)
		}
	}
}

func (w *world) addStock(name string) *stock {
	s := &stock{machine: w.newMachine(time.Hour), name: name, retired: w.chance(0.4)}
	s.poll()
	return s
}

// expect waits for a state, and then wants it to last with no further term.
func (w *world) expect(what string, patience time.Duration, holds func() bool) {
	if !holds() && !w.runUntil(w.now+patience, holds) {
		w.fail("once faults had stopped, it never happened that %s; running: %v", what, w.running)
	}
	terms := w.terms
	if w.runUntil(w.now+2*w.timing.Lease, nil); w.terms != terms || !holds() {
		w.fail("it did not last that %s", what)
	}
}

func (w *world) replicas(start func(index int, m *machine) *process) []*replica {
	replicas := make([]*replica, 2+w.random.IntN(3))
	for i := range replicas {
		replicas[i] = w.newReplica(func(m *machine) *process { return start(i, m) })
	}
	return replicas
}

var scenarios = []struct {
	name string
	run  func(*world)
}{{"one Lease", oneLease}, {"priority", priorities}, {"sets", sets}, {"slots", slots}, {"once", once}, {"once per period", oncePer}}

func oneLease(w *world) {
	replicas := w.replicas(func(i int, m *machine) *process {
		// Two of them share an identity.
		return m.service("node"+strconv.Itoa(i/2), lock.All("a"), lock.Succession(lock.Priority{}))
	})
	w.addStock("a")
	w.storm(replicas, "a")
	w.expect("someone leads", 2*w.timing.Lease, func() bool { return w.running["a"] != "" })
}

func priorities(w *world) {
	var ranks []lock.Priority
	for range 4 {
		rank, _ := lock.ParsePriority([]string{"", "1.9", "1.10", "1.10", "2"}[w.random.IntN(5)])
		ranks = append(ranks, rank)
	}
	replicas := w.replicas(func(i int, m *machine) *process {
		policies := []lock.Policy{lock.Succession(ranks[i])}
		if !ranks[i].IsZero() {
			policies = append(policies, lock.Preempt(ranks[i], m.upTo(m.timing.Retry)))
		}
		return m.service("node"+strconv.Itoa(i), lock.All("a"), policies...)
	})
	rival := w.addStock("a")
	w.storm(replicas, "a")
	// Holders without a priority are never asked, so they go of their own accord.
	rival.retire()
	w.runUntil(w.now+2*w.timing.Lease, nil)
	for i, r := range replicas {
		if ranks[i].IsZero() && r.current.leading() {
			r.current.terminate()
		}
	}
	w.runUntil(w.now+w.timing.Lease+time.Second, nil)
	best := slices.MaxFunc(ranks[:len(replicas)], lock.Priority.Compare)
	w.expect("the highest priority leads", lock.MaxPenalty+4*w.timing.Lease, func() bool {
		leader := slices.IndexFunc(replicas, func(r *replica) bool { return r.current.leading() })
		return leader >= 0 && ranks[leader].Compare(best) == 0
	})
}

func sets(w *world) {
	// Any two of these share a Lease, and name their Leases in different orders.
	wanted := [][]string{{"a", "b"}, {"b", "a"}, {"c", "b", "a"}, {"b", "c"}}
	replicas := w.replicas(func(i int, m *machine) *process {
		return m.service("node"+strconv.Itoa(i), lock.All(wanted[i]...), lock.Deference())
	})
	rival := w.addStock("b")
	w.after(w.calmAt, rival.retire)
	w.storm(replicas, "a", "b", "c")
	w.expect("one leads, and the rest hold nothing", 2*w.timing.Lease, func() bool {
		for _, name := range []string{"a", "b", "c"} {
			if w.running[name] == "" && w.get(name).Spec.Holder != "" && w.now-w.writtenAt[name] < w.timing.Lease {
				return false
			}
		}
		return w.running["b"] != ""
	})
}

func slots(w *world) {
	elector := lock.Slots("s", 1+w.random.IntN(3))
	replicas := w.replicas(func(i int, m *machine) *process {
		return m.service("node"+strconv.Itoa(i), elector, lock.Deference())
	})
	w.storm(replicas, elector.Names()...)
	w.expect("no slot is idle while someone waits", 2*w.timing.Lease, func() bool {
		return len(w.running) == min(len(replicas), len(elector.Names()))
	})
}

func once(w *world) {
	rerun := []lock.Rerun{lock.RerunFailed, lock.RerunInterrupted, lock.RerunNever}[w.random.IntN(3)]
	starts, succeeded := map[string]int{}, map[string]bool{}
	replicas := w.replicas(func(i int, m *machine) *process {
		// A new key now and then, so that the storm always finds a run to disturb.
		key := fmt.Sprint("v", int64(min(w.now, w.calmAt)/(2*w.timing.Lease)))
		p := m.newProcess("node"+strconv.Itoa(i), lock.All("a"), lock.Once(key, "runner", rerun), lock.Succession(lock.Priority{}))
		p.length = func() (time.Duration, lock.Result) {
			if w.stormy() && w.chance(0.3) {
				return 1 + w.upTo(w.timing.Lease), lock.Failed
			}
			return 1 + w.upTo(w.timing.Lease), lock.Succeeded
		}
		p.started = func(*process) {
			if starts[key]++; starts[key] > 1 && rerun == lock.RerunNever {
				w.fail("%s ran twice under --rerun-if never", key)
			}
			if succeeded["recorded "+key] {
				w.fail("%s ran again after someone was told that it had succeeded", key)
			}
		}
		p.ended = func(result lock.Result) { succeeded[key] = succeeded[key] || result == lock.Succeeded }
		p.exited = func(why error) {
			if settled, ok := errors.AsType[lock.SettledError](why); ok && settled.Exit == 0 {
				if succeeded["recorded "+key] = true; !succeeded[key] {
					w.fail("%s exited 0 before %s had succeeded", p.id, key)
				}
			} else if ok && rerun == lock.RerunFailed {
				w.fail("%s gave up on %s, which --rerun-if failed leaves open", p.id, key)
			}
		}
		return p
	})
	w.storm(replicas, "a")
	w.runUntil(w.now+8*w.timing.Lease, nil)
	w.expect("every candidate has finished", 4*w.timing.Lease, func() bool {
		return !slices.ContainsFunc(replicas, func(r *replica) bool { return !r.current.dead })
	})
}

// oncePer is one crontab on several hosts, whose clocks differ by less than a period.
func oncePer(w *world) {
	period := 2 * w.timing.Lease
	starts := map[int64]int{}
	var hosts []*replica
	for i := range 2 + w.random.IntN(3) {
		host := &replica{machine: w.newMachine(period - w.timing.Lease/2)}
		var tick func()
		tick = func() {
			wall := host.clocks().Wall
			index := wall.UnixNano() / int64(period)
			policy := lock.OncePer(period, wall, "runner", lock.RerunNever)
			host.current = host.newProcess("host"+strconv.Itoa(i), lock.All("a"), policy, lock.Succession(lock.Priority{}))
			host.current.length = func() (time.Duration, lock.Result) { return 1 + w.upTo(w.timing.Lease/2), lock.Succeeded }
			host.current.started = func(*process) {
				if starts[index]++; starts[index] > 1 {
					w.fail("period %d ran twice", index)
				}
			}
			w.after(period-time.Duration(wall.UnixNano()%int64(period))+w.upTo(50*time.Millisecond), tick)
		}
		tick()
		hosts = append(hosts, host)
	}
	w.storm(hosts, "a")
	first := hosts[0].clocks().Wall.UnixNano()/int64(period) + 2
	w.runUntil(w.now+6*period, nil)
	for index := first; index < first+3; index++ {
		if starts[index] != 1 {
			w.fail("period %d ran %d times, with no fault", index, starts[index])
		}
	}
}
