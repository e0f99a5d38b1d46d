package simulation

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/lease"
	"leaderexec/supervisor/term"
)

// line has waiters arrive one after another. Some leave, some are lost, and one may be too slow for its turn.
func line(w *world) {
	if w.chance(0.01) {
		longLine(w)
	} else {
		lineOf(w, 3+w.random.IntN(4), w.chance(0.3))
	}
}

// longLine has more waiters than places.
func longLine(w *world) { lineOf(w, queue.Places+w.random.IntN(20), false) }

// Long lines are rare among the schedules, since each takes as long as a hundred others.
func TestLongLines(t *testing.T) {
	for seed := range max(*schedules/200, 20) {
		w := newWorld(seed, nil)
		w.timing = lease.TimingFor(oneOf[time.Duration](w, 2, 3, 5, 15) * time.Second)
		if longLine(w); w.failure != nil {
			t.Errorf("line %d: %v", seed, w.failure)
		}
	}
}

func lineOf(w *world, count int, wrongClocks bool) {
	holder := w.goodMachine().settled("holder", "--lease=a")
	holder.mustKeep("the queue")
	var served, expected []int
	waiters := make([]*process, count)
	for i := range waiters {
		m, gap := w.goodMachine(), 100*time.Millisecond
		if wrongClocks {
			m.skew, gap = w.upTo(time.Hour), 2*w.timing.Retry+gap
		}
		waiters[i] = m.candidate(node(i), "--lease=a")
		waiters[i].term.job = func() behaviour { served = append(served, i); return behaviour{runs: 1 + w.upTo(w.timing.Retry/2)} }
		w.run(gap)
	}
	w.run(2 * w.timing.Retry)
	grace, slow := 100*time.Millisecond+w.timing.Retry, -1
	for i, p := range waiters {
		switch fate := w.random.IntN(8); {
		case fate == 0 && wrongClocks, fate == 1:
			p.crash(false)
			grace = 3*time.Second + w.timing.Retry
		case fate == 0:
			p.crash(true)
		case fate == 2:
			p.terminate()
		case fate == 3 && slow < 0:
			slow, grace = i, 3*time.Second+w.timing.Retry
		default:
			expected = append(expected, i)
		}
		w.run(w.upTo(w.timing.Retry / 4))
	}
	if w.run(2 * w.timing.Retry); slow >= 0 {
		waiters[slow].freeze(w.upTo(4 * time.Second))
	}
	holder.term.ended = func(lease.Outcome) {}
	holder.terminate()
	w.await("the holder is gone", w.timing.Lease, func() bool { return holder.dead })
	if count > queue.Places {
		grace += w.timing.Lease // Those without a place may not be watching.
	}
	prompt := func() []int { return slices.DeleteFunc(slices.Clone(served), func(i int) bool { return i == slow }) }
	for len(prompt()) < len(expected) && w.failure == nil {
		before := len(served)
		w.await("the next waiter is served in time", grace+2*w.timing.Retry, func() bool { return len(served) > before })
	}
	w.await("the slow one is served", 3*w.timing.Lease+4*time.Second, func() bool { return slow < 0 || slices.Contains(served, slow) })
	placed := func(list []int) []int {
		return slices.DeleteFunc(list, func(i int) bool { return i >= queue.Places })
	}
	if got := prompt(); !slices.Equal(placed(got), placed(expected)) {
		w.fail("out of order: %v", served)
	}
}

// superseding has deploys arrive at any time. An older one must never land after a newer.
func superseding(w *world) {
	landed, last := -1, 2+w.random.IntN(5)
	numbered := w.chance(0.3)
	order := w.random.Perm(last + 1)
	for arrival, i := range order {
		m, flag := w.goodMachine(), " --sequence="+strconv.Itoa(i)
		if !numbered {
			i, flag = arrival, " --supersede"
		}
		if w.chance(0.3) { // Its first answer is late.
			m.cutUntil = w.now + w.upTo(w.timing.Lease/2)
		}
		p := m.candidate(node(i), "--lease=a"+flag+oneOf(w, "", "", " --priority=1 --preempt-after=never"))
		p.term.job = func() behaviour {
			if i < landed {
				w.fail("deploy %d landed after %d", i, landed)
			}
			landed = i
			return behaviour{runs: 1 + w.upTo(w.timing.Lease)}
		}
		p.exited = func(why error) {
			if why != nil && (i == last || !errors.Is(why, election.ErrBusy)) {
				w.fail("deploy %d of %d ended with %v", i, last, why)
			}
		}
		if w.run(20*time.Millisecond + w.upTo(w.timing.Lease/2)); w.chance(0.3) {
			p.freeze(w.upTo(w.timing.Retry))
		}
	}
	w.await("the newest lands", 8*w.timing.Lease, func() bool { return landed == last })
}

// This is too large to be one of the scenarios. Newcomers go on arriving, and must not starve the crowd.
func TestACrowdIsServedAndItsFirstInOrder(t *testing.T) {
	const waiters = 300
	w := newWorld(1, nil)
	w.timing = lease.TimingFor(15 * time.Second)
	holder := w.goodMachine().settled("holder", "--lease=a")
	served := 0
	arrive := func(i int) {
		p := w.goodMachine().candidate(node(i), "--lease=a")
		p.term.rules = term.New(term.Config{Linger: func(term.Exit) time.Duration { return 0 }}) // With no hooks.
		p.term.job = func() behaviour {
			if served < queue.Places && i != served {
				w.fail("waiter %d was passed by %d", served, i)
			}
			if i < waiters {
				served++
			}
			return behaviour{runs: 2 * time.Millisecond}
		}
		w.run(100 * time.Millisecond)
	}
	for i := range waiters {
		arrive(i)
	}
	holder.terminate()
	for i := waiters; i < 2*waiters && served < waiters; i++ {
		arrive(i)
	}
	if served < waiters || w.failure != nil {
		t.Fatalf("%d were served: %v", served, w.failure)
	}
}

// A burst of short jobs makes many waiters lose races and back off. The last of them must not
// leave the Lease unused for long.
func TestABurstHasNoIdleTail(t *testing.T) {
	const waiters, longestIdle = 50, time.Second
	for seed := range uint64(10) {
		w := newWorld(seed, nil)
		w.timing = lease.TimingFor(15 * time.Second)
		var starts []time.Duration
		for i := range waiters {
			p := w.goodMachine().candidate(node(i), "--lease=a")
			p.term.rules = term.New(term.Config{Linger: func(term.Exit) time.Duration { return 0 }}) // With no hooks.
			p.term.job = func() behaviour {
				starts = append(starts, w.now)
				return behaviour{runs: 2 * time.Millisecond}
			}
			// The burst itself makes the first answers slow, which is what inflates the back-off.
			p.after(time.Millisecond, func() { p.freeze(400*time.Millisecond + w.upTo(10*time.Millisecond)) })
			p.after(412*time.Millisecond, func() { p.freeze(500 * time.Millisecond) })
		}
		w.await("all have run", time.Minute, func() bool { return len(starts) == waiters })
		for i := 1; i < len(starts); i++ {
			if idle := starts[i] - starts[i-1]; idle > longestIdle {
				w.fail("nothing ran for %v before job %d", idle, i)
			}
		}
		if w.failure != nil {
			t.Errorf("seed %d: %v", seed, w.failure)
		}
	}
}
