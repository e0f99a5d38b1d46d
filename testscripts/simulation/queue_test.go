package simulation

import (
	"errors"
	"slices"
	"testing"
	"time"

	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/supervisor/term"
)

// line has waiters arrive one after another. Some leave, some are lost, and one may be too slow for its turn.
func line(w *world) {
	holder := w.goodMachine().settled("holder", "--lease=a")
	holder.mustKeep("the queue")
	count, wrongClocks := 3+w.random.IntN(4), w.chance(0.3)
	if w.chance(0.01) {
		count, wrongClocks = lock.QueuePlaces+w.random.IntN(20), false
	}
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
	holder.term.ended = func(term.Ending) {}
	holder.terminate()
	w.await("the holder is gone", w.timing.Lease, func() bool { return holder.dead })
	if count > lock.QueuePlaces {
		grace += w.timing.Lease // Those without a place may not be watching.
	}
	prompt := func() []int { return slices.DeleteFunc(slices.Clone(served), func(i int) bool { return i == slow }) }
	for len(prompt()) < len(expected) && w.failure == nil {
		before := len(served)
		w.await("the next waiter is served in time", grace+2*w.timing.Retry, func() bool { return len(served) > before })
	}
	w.await("the slow one is served", 3*w.timing.Lease+4*time.Second, func() bool { return slow < 0 || slices.Contains(served, slow) })
	placed := func(list []int) []int {
		return slices.DeleteFunc(list, func(i int) bool { return i >= lock.QueuePlaces })
	}
	if got := prompt(); !slices.Equal(placed(got), placed(expected)) {
		w.fail("out of order: %v", served)
	}
}

// superseding has deploys arrive at any time. An older one must never land after a newer.
func superseding(w *world) {
	landed, last := -1, 2+w.random.IntN(5)
	for i := range last + 1 {
		p := w.goodMachine().candidate(node(i), "--lease=a --supersede"+oneOf(w, "", "", " --priority=1 --preempt-after=never"))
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

// takingTurns has waiters of both releases who always want the Lease again.
func takingTurns(w *world) {
	terms := map[bool]int{}
	for i := range 4 {
		m := w.goodMachine()
		m.firstRelease, m.roundTrip = i%2 == 0, w.upTo(w.timing.Retry/10)
		m.keptAlive(node(i), "--lease=a", 0, func(*process) behaviour {
			terms[m.firstRelease]++
			return behaviour{runs: 1500 * time.Millisecond}
		})
	}
	w.await("there have been ten terms", 30*time.Second+10*w.timing.Retry, func() bool { return terms[true]+terms[false] >= 10 })
	if min(terms[true], terms[false]) < 3 {
		w.fail("one release starved the other: %v", terms)
	}
}

// This is too large to be one of the scenarios.
func TestACrowdIsServedInAboutItsOrder(t *testing.T) {
	const waiters, gap = 300, 100 * time.Millisecond
	w := newWorld(1, nil)
	w.timing = lease.TimingFor(15 * time.Second)
	holder := w.goodMachine().settled("holder", "--lease=a")
	served, latest := 0, 0
	for i := range waiters {
		p := w.goodMachine().candidate(node(i), "--lease=a")
		p.term.rules = term.New(term.Config{Linger: func(term.Exit) time.Duration { return 0 }}) // With no hooks.
		p.term.job = func() behaviour {
			if served, latest = served+1, max(latest, i); time.Duration(latest-i)*gap > 2*w.timing.Retry {
				w.fail("waiter %d was passed by %d", i, latest)
			}
			return behaviour{runs: 2 * time.Millisecond}
		}
		w.run(gap)
	}
	holder.terminate()
	if w.await("all are served", time.Minute, func() bool { return served == waiters }); w.failure != nil {
		t.Fatal(w.failure)
	}
}
