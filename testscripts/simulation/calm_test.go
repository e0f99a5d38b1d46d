package simulation

import (
	"errors"
	"strings"
	"testing"
	"time"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

// In these scenarios no message is lost, so more can be asked of what happens.

// settled starts a candidate, and returns once its job runs.
func (m *machine) settled(identity, flags string) *process {
	p := m.candidate(identity, flags)
	m.await(identity+" leads", 5*m.timing.Lease+10*time.Second, p.leading)
	return p
}

// mustKeep fails if the term ends.
func (p *process) mustKeep(against string) {
	p.term.ended = func(ending lease.Outcome) { p.fail("%s cost a healthy holder its term: %s", against, ending.Reason) }
}

// slowLink has a steady round trip of any length. A candidate leads where that
// leaves time to renew, and else lets another lead.
func slowLink(w *world) {
	if w.chance(0.3) {
		w.timing.Retry /= 4
	}
	m := w.anyMachine()
	m.roundTrip = w.upTo(w.timing.Renew * oneOf[time.Duration](w, 2, 3, 6) / 5)
	if w.chance(0.3) { // Here each renewal just succeeds, and leaves no time for the next.
		m.roundTrip = w.timing.Renew*47/100 + w.upTo(w.timing.Renew*3/100)
	}
	flags := oneOf(w, "--lease=a", "--lease=a", "--lease=a,b", "--lease=a --priority=2")
	if !strings.Contains(flags, ",") && m.roundTrip < w.timing.Renew*45/100 {
		m.settled("slow", flags).mustKeep("a slow link")
		w.run(2 * w.timing.Lease)
		return
	}
	limited := w.chance(0.5)
	if limited {
		flags += " --wait=1"
	}
	slow := m.candidate("slow", flags)
	if limited {
		slow.limitedTo(time.Second)
	}
	w.run(oneOf(w, w.upTo(2*w.timing.Lease), 6*w.timing.Lease+12*time.Second)) // A rival's writes would end a vain renewing.
	w.anyMachine().candidate("quick", "--lease=a")
	w.await("someone leads", 6*w.timing.Lease, func() bool { return w.running["a"] != "" })
	w.runUntil(6*w.timing.Lease+12*time.Second, func() bool { return slow.dead || !limited })
}

// crowd has impatient waiters come and go behind a holder whose round trip is up to a retry period.
func crowd(w *world) {
	m := w.anyMachine()
	m.roundTrip = w.timing.Retry/2 + w.upTo(w.timing.Retry/2)
	m.settled("holder", "--lease=a"+oneOf(w, "", " --priority=9")).mustKeep("waiters")
	for end := w.now + 2*w.timing.Lease; w.now < end && w.failure == nil; w.run(w.upTo(w.timing.Retry)) {
		p := w.impatient("a", oneOf(w, "", "", " --priority=1", " --priority=2"))
		if w.chance(0.3) {
			p.roundTrip = w.upTo(w.timing.Retry)
		}
		if w.chance(0.2) {
			w.after(w.upTo(w.timing.Retry), func() { p.crash(true) })
		}
	}
}

// blackout loses all traffic for half of the renew deadline.
func blackout(w *world) {
	m := w.anyMachine()
	m.roundTrip = w.upTo(w.timing.Retry / 20)
	m.settled("holder", "--lease=a").mustKeep("a short outage")
	for range 2 {
		w.run(w.upTo(w.timing.Retry))
		m.cutUntil = w.now + w.timing.Renew/2
		w.run(w.timing.Lease)
	}
}

// preemption has a job that stops at once, and a lower priority that is waiting already.
func preemption(w *world) {
	w.anyMachine().settled("two", "--lease=a --priority=2")
	one := w.anyMachine().candidate("one", "--lease=a --priority=1")
	one.term.job = func() behaviour { w.fail("a lower priority went first"); return behaviour{} }
	w.run(w.upTo(w.timing.Lease))
	if w.anyMachine().settled("three", "--lease=a --priority=3"); w.get("a").Annotations["failures"] != "" {
		w.fail("a priority was blamed: %s", w.get("a").Annotations["failures"])
	}
}

// refusals meet a standby's first write, or one that is stored all the same.
func refusals(w *world) {
	if m := w.anyMachine(); w.chance(0.3) {
		m.refusedUntil, m.refusesLate = never, true
		p := m.candidate("unlucky", "--lease=a")
		w.await("it gives up", 2*w.timing.Lease, func() bool { return p.dead })
		return
	}
	flags := oneOf(w, "--lease=a", "--lease=a,b")
	holder := w.anyMachine().settled("holder", flags)
	standby := w.anyMachine().candidate("standby", flags)
	w.run(2*w.timing.Lease + w.upTo(w.timing.Retry))
	standby.refusedUntil = w.now + w.upTo(w.timing.Lease)
	holder.terminate()
	w.await("the standby leads", 3*w.timing.Lease, standby.leading)
}

// meddled has a Lease changed by hand under a holder that hears of it.
func meddled(w *world) {
	holder := w.anyMachine().settled("holder", "--lease=a")
	w.anyMachine().candidate("standby", "--lease=a")
	w.run(w.upTo(w.timing.Lease))
	w.meddle("a")
	if w.run(w.timing.Lease / 2); w.chance(0.5) {
		holder.crash(true)
	}
	w.expect("someone leads", 2*w.timing.Lease, func() bool { return w.running["a"] != "" })
}

// edits each take one write, beside a job that is slow to stop.
func edits(w *world) {
	done := w.anyMachine().candidate("earlier", "--lease=a --once=old")
	done.term.job = func() behaviour { return behaviour{runs: time.Millisecond} }
	w.await("the key is settled", 2*w.timing.Lease, func() bool { return done.dead })
	holder := w.anyMachine().candidate("holder", "--lease=a")
	holder.term.job = func() behaviour { return behaviour{drains: w.timing.Lease} }
	w.await("the holder leads", 2*w.timing.Lease, holder.leading)
	for _, change := range []edit.Edit{runs.Forget("old"), yield.StepDown(w.upTo(w.timing.Lease), lease.About{})} {
		operator := w.anyMachine().edit("operator", "a", 0, change)
		operator.exited = func(why error) {
			if operator.writes != 1 || why != nil && !errors.Is(why, election.ErrBusy) {
				w.fail("an edit made %d writes, and ended with %v", operator.writes, why)
			}
		}
		w.await("the edit is made", 2*w.timing.Lease, func() bool { return operator.dead })
	}
}

// survivor has a job that leaves what cannot be killed for longer than the Lease.
func survivor(w *world) {
	m := w.anyMachine()
	holder := m.candidate("holder", oneOf(w, "--lease=a", "--lease=a,b"))
	holder.term.job = func() behaviour { return behaviour{leaves: w.timing.Lease + w.upTo(w.timing.Lease), unkillable: true} }
	w.await("the holder leads", 2*w.timing.Lease, holder.leading)
	standby := w.anyMachine().candidate("standby", "--lease=a")
	w.run(w.upTo(w.timing.Lease))
	oneOf(w, holder.terminate, func() { holder.crash(true) }, func() { holder.freeze(w.upTo(3 * w.timing.Lease)); holder.terminate() })()
	w.await("the standby leads", 7*w.timing.Lease, standby.leading)
}

// endlessNote has a term that claims 68 years, and no holder.
func endlessNote(w *world) {
	_, _ = w.swap(lease.Record{Name: "a", Annotations: lease.Annotations{"term": `{"nonce":"x.1","duration":2147483647}`}})
	p := w.impatient("a", "")
	w.runUntil(6*w.timing.Lease+12*time.Second, func() bool { return p.dead })
}

// A holder that was away for a whole term of another's finds the Lease deleted. Its release must not bring back a free one.
func TestALateReleaseLeavesADeletedLeaseAlone(t *testing.T) {
	w := newWorld(1, nil)
	w.timing = lease.TimingFor(15 * time.Second)
	old := w.goodMachine().settled("old", "--lease=a")
	old.freeze(3 * w.timing.Lease)
	w.goodMachine().settled("new", "--lease=a").freeze(3 * w.timing.Lease)
	delete(w.leases, "a")
	if w.await("the old holder exits", 3*w.timing.Lease, func() bool { return old.dead }); w.failure != nil || w.get("a").Exists() {
		t.Fatalf("%v; the Lease is %+v", w.failure, w.get("a"))
	}
}

// replaced has a Lease emptied by hand while its holder is cut off. A standby that knew the holder still waits.
func replaced(w *world) {
	holder := w.anyMachine().settled("holder", "--lease=a")
	w.anyMachine().candidate("standby", "--lease=a")
	w.run(w.timing.Lease)
	holder.cutUntil = w.now + 2*w.timing.Lease
	if w.run(w.upTo(w.timing.Retry)); w.chance(0.5) {
		w.byHand("a", func(r *lease.Record) { r.Spec, r.Annotations = lease.Spec{}, oneOf(w, nil, r.Annotations) })
	} else {
		w.store(lease.Record{Name: "a"})
		w.run(w.upTo(w.timing.Retry))
		_, _ = w.swap(lease.Record{Name: "a"})
	}
	w.await("the standby leads", 2*w.timing.Lease, func() bool { return strings.HasPrefix(w.running["a"], "standby") })
}
