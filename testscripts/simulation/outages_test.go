package simulation

import (
	"errors"
	"slices"
	"strings"
	"time"

	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

// ridingStorm is any of the storms, with outages and partitions too, among candidates whose timings differ.
func ridingStorm(w *world) {
	w.riding, w.warmShare = true, oneOf(w, 0, 0, 0, 0.5)
	if w.warmShare > 0 {
		oneOf(w, oneLease, sets, slots, sharing)(w)
	} else {
		oneOf(w, oneLease, oneLease, priorities, sets, slots, sharing, once, revisions, pipelines)(w)
	}
}

// injectOutage adds the faults that matter to those who ride out outages.
func (w *world) injectOutage(p *process) {
	span := w.upTo(4 * w.timing.Lease)
	until, other := min(w.now+span, w.calmAt), oneOf(w, w.machines...)
	switch w.random.IntN(10) {
	case 0, 1, 2:
		w.takeServerAway(until - w.now)
	case 3:
		p.sever(other, until)
	case 4:
		other.sever(p.machine, until)
	case 5:
		p.isolate(until)
	case 6:
		p.cutUntil, p.repliesOnly, p.replaysUntil = until, false, until
	case 7:
		p.stall(span / 4)
	case 8:
		if peer := other.listener; peer != nil {
			oneOf(w, func() { peer.freeze(until - w.now) }, func() { peer.crash(w.chance(0.5)) })()
		}
	default:
		p.trap = func() {
			p.isolateAroundNow(min(w.now+span, w.calmAt))
		}
	}
}

// rider is a machine whose candidates ride out outages of three lease durations, or grow to that.
func (w *world) rider() *machine {
	m := w.anyMachine()
	m.timing.RideOut = 3 * w.timing.Lease
	m.timing.Grows = w.chance(0.5)
	return m
}

// crew returns a holder and its peers, once they have been admitted.
func (w *world) crew(flags string, count int) (holder *process, peers []*process) {
	holder = w.rider().settled("holder", flags)
	for i := range count {
		peers = append(peers, w.rider().candidate(node(i), flags))
	}
	w.await("the standbys are peers", 4*w.timing.Lease, func() bool {
		return !slices.ContainsFunc(holder.names, func(name string) bool { return len(w.peers(name)) != count })
	})
	w.run(w.upTo(w.timing.Lease))
	return holder, peers
}

// rideOut has outages up to the stated length. They cost no work, whoever else waits, and however slow the server is to everyone.
func rideOut(w *world) {
	holder, peers := w.crew(oneOf(w, "--lease=a", "--lease=a", "--lease=a,b"), w.random.IntN(4))
	holder.mustKeep("an outage")
	w.addStock("a")
	if w.chance(0.3) {
		w.anyMachine().candidate("plain", "--lease=a")
	}
	for range 2 {
		if len(peers) > 0 && w.chance(0.3) { // One goes while the holder can still drop it.
			oneOf(w, peers[0].terminate, func() { peers[0].crash(false) }, func() { holder.sever(peers[0].machine, never) })()
			peers = peers[1:]
			w.run(w.timing.Lease)
		}
		longest := holder.timing.RideOut
		if holder.timing.Grows {
			longest = min(longest, w.now-holder.workingSince)
		}
		length := oneOf(w, longest, w.upTo(longest))
		w.takeServerAway(length)
		if w.after(w.upTo(length), func() { w.rider().candidate("newcomer", "--lease=a") }); len(peers) > 0 {
			w.after(w.upTo(length), func() { peers[0].freeze(w.timing.Renew / 2) })
		}
		w.run(length + 2*w.timing.Lease + w.upTo(w.timing.Lease))
	}
	if !holder.leading() {
		w.fail("an outage cost the holder its job")
	}
}

// lostHolder has a peer take over: in one short duration from a machine that is lost, and in under three from one that is cut off.
func lostHolder(w *world) {
	holder, _ := w.crew(oneOf(w, "--lease=a", "--lease=a", "--lease=a,b"), 1+w.random.IntN(3))
	within := w.timing.Lease*104/100 + 2*w.timing.Retry + time.Second // Hooks and head starts take a little.
	if w.chance(0.5) {
		holder.crash(false)
	} else {
		holder.cutUntil, within = never, within+w.timing.Lease*104/100
	}
	w.await("a peer takes over", within, func() bool { return strings.HasPrefix(w.running["a"], "node") })
}

// partitions goes through arrangements in which any link among the holder, its peers and the server is cut, in either direction.
func partitions(w *world) {
	holder, peers := w.crew(oneOf(w, "--lease=a", "--lease=a", "--lease=a,b"), w.random.IntN(3))
	if len(peers) == 0 || w.chance(0.3) {
		peers = append(peers, w.rider().candidate("late", oneOf(w, "--lease=a", "--lease=b")))
	}
	all := slices.Concat(peers, []*process{holder})
	w.addStock("a")
	w.calmAt = w.now + 8*w.timing.Lease
	if w.chance(0.3) {
		holder.trap = func() { holder.isolateAroundNow(w.calmAt) }
	}
	if w.chance(0.2) {
		holder.stall(w.upTo(3 * w.timing.Lease))
	}
	for w.stormy() && w.failure == nil {
		share := oneOf(w, 0.1, 0.3, 0.5)
		until := min(w.now+w.upTo(5*w.timing.Lease), w.calmAt)
		for _, p := range all {
			if w.chance(share) || p == holder && w.chance(0.4) {
				p.cutUntil, p.repliesOnly = until, w.chance(0.3)
			}
			for _, other := range all {
				if w.chance(share) {
					p.sever(other.machine, until)
				}
			}
		}
		switch peer := oneOf(w, peers...); w.random.IntN(8) {
		case 0:
			holder.replaysUntil = until
		case 1: // Promises take as long as they may, until the link fails.
			peer.lag = w.timing.Renew * 32 / 100
			w.after(w.upTo(until-w.now), func() { holder.sever(peer.machine, until); holder.freeze(w.upTo(w.timing.Renew)) })
		case 2: // Its address now leads to another standby.
			peer.usurper = oneOf(w, peers...).machine
		case 3:
			w.after(w.upTo(until-w.now), func() { holder.freeze(w.upTo(w.timing.Renew)) })
		}
		w.runUntil(until, nil)
	}
	w.run(4*w.timing.Lease + w.longest)
	w.anyMachine().candidate("last", "--lease=a")
	w.await("someone leads", 2*w.timing.Lease+w.longest, func() bool { return w.running["a"] != "" })
}

// tampered changes the Lease by hand while its holder rides out a cut with no peers. A standby that once was one must wait.
func tampered(w *world) {
	holder, peers := w.crew("--lease=a", 1)
	standby := peers[0]
	saved := standby.election.View(0).Record
	holder.sever(standby.machine, never)
	deleteLease := func() {
		w.store(lease.Record{Name: "a"})
		w.await("the standby sees the deletion", 3*w.timing.Lease+20*time.Second, func() bool { return !standby.election.View(0).Record.Exists() })
	}
	way := oneOf(w, []struct {
		// blind keeps the standby from seeing that it has been dropped.
		blind  bool
		tamper func()
	}{
		{true, func() { w.byHand("a", func(r *lease.Record) { r.Annotations = saved.Annotations }) }},
		{false, func() { w.byHand("a", func(r *lease.Record) { r.Spec, r.Annotations = saved.Spec, saved.Annotations }) }},
		{false, func() {
			w.byHand("a", func(r *lease.Record) {
				r.Spec = lease.Spec{Holder: "intruder", Seconds: 1, Transitions: r.Spec.Transitions + 1}
			})
		}},
		{w.chance(0.5), deleteLease},
		{w.chance(0.5), func() {
			deleteLease()
			saved.Version = 0
			_, _ = w.swap(saved)
		}},
	}...)
	if way.blind {
		standby.cutUntil = never
	}
	w.await("the peer is dropped", w.timing.Lease, func() bool { return len(w.peers("a")) == 0 })
	w.run(w.timing.Lease / 2)
	holder.cutUntil = never
	w.run(w.timing.Lease / 2)
	standby.cutUntil = w.now
	way.tamper()
	w.await("the standby leads", 2*w.longest+4*w.timing.Lease+20*time.Second, standby.leading)
}

// unseenTerm deletes the Lease of a term that a standby has missed altogether. Only its own long duration protects that.
func unseenTerm(w *world) {
	first := w.goodMachine().settled("first", "--lease=a")
	standby := w.rider().candidate("standby", "--lease=a")
	w.run(w.timing.Lease)
	standby.isolate(never)
	first.terminate()
	w.rider().settled("holder", "--lease=a").isolate(never)
	w.run(w.timing.Retry)
	w.store(lease.Record{Name: "a"})
	standby.cutUntil = w.now
	w.await("the standby leads", 2*w.longest+4*w.timing.Lease+20*time.Second, standby.leading)
}

// comeback has an outage outlast a term without --ride-out. Its holder gets the first word, the queue holds, and work soon goes on.
func comeback(w *world) {
	w.timing = lease.TimingFor(oneOf[time.Duration](w, 5, 15) * time.Second)
	keyed := w.chance(0.4)
	flags := map[bool]string{false: "--lease=a", true: "--lease=a --once=v1"}[keyed]
	holder := w.goodMachine().candidate("holder", flags)
	if keyed {
		holder.term.job = func() behaviour { return behaviour{runs: 2*w.timing.Lease + w.timing.Renew/4} }
	}
	w.await("the holder leads", w.timing.Lease, holder.leading)
	var served []int
	var waiters []*process
	for i := range 3 {
		p := w.goodMachine().candidate(node(i), flags)
		p.term.job = func() behaviour { served = append(served, i); return behaviour{runs: w.timing.Retry} }
		p.exited = func(why error) {
			if settled, _ := errors.AsType[runs.SettledError](why); keyed && settled.Run.Result != lease.Succeeded {
				w.fail("a run that succeeded was repeated: %v", why)
			}
		}
		waiters = append(waiters, p)
		w.run(2 * w.timing.Lease / 3)
	}
	stays := keyed || w.chance(0.7)
	livesOn := stays && !keyed // A run with a key stays only until its outcome is recorded.
	holder.exited = func(why error) { holder.finishAnd(livesOn, why) }
	length := 2*w.timing.Lease + w.upTo(3*w.timing.Lease)
	w.takeServerAway(length)
	if w.outage = oneOf(w, refusing, frozen); !stays {
		w.outage = refusing // A renewal that lands late would have to expire.
	}
	// A renewal that some waiters have not seen must expire for them, unless its holder is there to release.
	unseen := !stays && w.now-w.writtenAt["a"] < 20*time.Millisecond
	w.run(length)
	if !keyed && !unseen {
		w.await("work goes on soon after the server's return", 3*time.Second, func() bool { return w.running["a"] != "" })
	}
	w.await("all are served", 4*w.timing.Lease, func() bool { return !slices.ContainsFunc(waiters, func(p *process) bool { return !p.dead }) })
	if !slices.IsSorted(served) && !unseen {
		w.fail("out of order after an outage: %v", served)
	}
}
