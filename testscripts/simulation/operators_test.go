package simulation

import (
	"errors"
	"fmt"
	"time"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/trigger"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// operate makes an edit over a good link, and waits for it.
func (w *world) operate(what string, change edit.Edit) *process {
	return w.operateOn("a", what, change)
}

func (w *world) operateOn(name, what string, change edit.Edit) *process {
	operator := w.goodMachine().edit("operator", name, supervisor.Forever, change)
	w.await(what, 4*w.timing.Lease+4*time.Second, func() bool { return operator.dead })
	return operator
}

// pauses has them come and go in a storm. checkPause sees that nobody acquires during one.
func pauses(w *world) {
	flags := oneOf(w, "", " --priority=%d", " --revision=v%d")
	replicas := w.replicas(func(i int, m *machine) *process {
		if flags == "" {
			return m.service(node(i), "--lease=a")
		}
		return m.service(node(i), "--lease=a"+fmt.Sprintf(flags, i))
	})
	for range 3 {
		at := w.upTo(w.calmAt - w.timing.Lease)
		w.after(at, func() { w.anyMachine().edit("operator", "a", w.timing.Lease, pause.Begin(0, lease.About{})) })
		w.after(at+w.upTo(2*w.timing.Lease), func() { w.anyMachine().edit("operator", "a", w.timing.Lease, pause.End) })
	}
	w.storm(replicas, climate{leases: []string{"a"}})
	w.operate("unpause returns", pause.End)
	w.await("someone leads", 4*w.timing.Lease, func() bool { return w.running["a"] != "" })
}

func (p *process) checkPause(before, stored lease.Record) {
	if before.Spec.Holder == stored.Spec.Holder && before.Annotations["term"] == stored.Annotations["term"] {
		return // Most writes are renewals.
	}
	term, current := stored.Term()
	if last, _ := before.Term(); current && term.Nonce != last.Nonce && pause.Of(before).InForce(p.clocks().Wall) && pause.Of(before).Until == 0 {
		p.fail("%s acquired during a pause", p.id)
	}
}

// aPause leaves the holder alone, and keeps the order of those who come during it.
func aPause(w *world) {
	holder := w.goodMachine().settled("holder", "--lease=a --priority=1")
	length := oneOf(w, 0, 6*w.timing.Lease+10*time.Second)
	w.operate("pause returns", pause.Begin(length, lease.About{}))
	ends := w.now + length
	first := w.goodMachine().candidate("first", "--lease=a"+oneOf(w, " --priority=2", " --revision=new"))
	if w.run(2 * w.timing.Lease); !holder.leading() {
		w.fail("the holder was stopped during a pause")
	}
	holder.terminate()
	w.run(2 * w.timing.Lease)
	w.goodMachine().candidate("second", "--lease=a")
	hasty := w.goodMachine().candidate("hasty", "--lease=a --no-wait")
	hasty.exited = func(why error) {
		if !errors.Is(why, election.ErrBusy) {
			w.fail("--no-wait in a pause ended with %v", why)
		}
	}
	if w.runUntil(w.now+w.timing.Lease, func() bool { return w.running["a"] != "" }) || !hasty.dead {
		w.fail("the pause was not heeded")
	}
	if length == 0 {
		w.operate("unpause returns", pause.End)
	}
	if w.await("a waiter leads", max(ends-w.now, 0)+w.timing.Lease+4*time.Second, func() bool { return w.running["a"] != "" }); w.running["a"] != first.id {
		w.fail("the pause has lost the order")
	}
}

// A request is one run of trigger.
type request struct {
	asker     *trigger.Requester
	starts    int
	succeeded bool
	withdrawn bool
}

func (b *book) ask(m *machine, limit time.Duration) *process {
	r := &request{asker: &trigger.Requester{ID: fmt.Sprint("request", len(b.requests)), Limit: limit}}
	b.requests[r.asker.ID] = r
	p, _ := m.editWith(edit.Editor{RetryFor: limit, FromLastAnswer: true}, "operator", "a", r.asker.Step)
	if m.stormy() && m.chance(0.2) {
		m.after(m.upTo(limit), func() { r.interrupt(p) })
	}
	p.exited = func(why error) {
		switch r.withdrawn = errors.Is(why, election.ErrBusy); {
		case r.withdrawn && r.starts > 0 && r.asker.Request.ID == "":
			// The manual's limit: later requests replaced it before trigger had seen it on the Lease.
		case r.withdrawn && r.starts > 0:
			m.fail("%s ran, and trigger said that none had taken it up", r.asker.ID)
		case why == nil && r.asker.Exit() == 0 && !r.succeeded:
			m.fail("trigger exited 0 before %s had succeeded", r.asker.ID)
		}
	}
	return p
}

// interrupt is a signal to trigger, which then tries to take its request back. A write that is
// still on its way may land afterwards, so the request may run all the same.
func (r *request) interrupt(p *process) {
	if !p.dead {
		p.die()
		p.edit("operator", "a", 0, r.asker.Withdraw).limitedTo(0)
	}
}

func (d *daemon) requestedJob(id string, job behaviour) behaviour {
	r := d.book.requests[id]
	if r == nil {
		d.fail("%s ran the job with no tick and no request", d.identity)
		return job
	}
	job.exited = func() { r.succeeded = job.status == 0 }
	job.started = func() {
		if r.starts++; r.starts > 1 || r.withdrawn {
			d.fail("%s ran twice, or after it was taken back", id)
		}
	}
	return job
}

// triggers has requests made in a storm, and then after it. Then a pause skips some ticks.
func triggers(w *world) {
	duration := w.timing.Lease
	w.calmAt = 6 * duration
	period := (4*duration + 4*time.Second).Truncate(time.Second)
	b := newBook(runs.RerunInterrupted, func() time.Duration { return w.upTo(duration / 2) })
	flags := "--schedule=" + period.String() + oneOf(w, "", " --jitter="+(period/2).String())
	daemons := []*daemon{b.daemon(w.newMachine(0), node(0), flags), b.daemon(w.newMachine(0), node(1), flags)}
	for w.run(w.upTo(duration)); w.stormy() && w.failure == nil; w.run(w.upTo(duration / 2)) {
		if d := oneOf(w, daemons...); w.chance(0.6) {
			b.ask(w.anyMachine(), w.upTo(2*duration))
		} else if !d.current.dead {
			w.inject(d.current, "a", false)
		}
	}
	w.run(12*duration + time.Minute)
	operator := b.ask(w.goodMachine(), 4*duration+4*time.Second)
	asked := b.requests[fmt.Sprint("request", len(b.requests)-1)]
	if w.await("trigger returns", 6*duration+6*time.Second, func() bool { return operator.dead }); asked.starts != 1 || asked.asker.Exit() != 0 {
		w.fail("a request was lost, with no fault: %+v", asked.asker.Request)
	}

	schedule, delay := daemons[0].scheduler.Schedule(), daemons[0].scheduler.Delay()
	first := schedule.Next(epoch.Add(w.now + period))
	w.runUntil(first.Sub(epoch)+delay-period/2, nil)
	w.operate("pause returns", pause.Begin(0, lease.About{}))
	if w.chance(0.5) { // Those who start after the pause must not catch up either.
		for _, d := range daemons {
			d.lose()
			w.after(period*9/8+duration, d.boot)
		}
	}
	w.runUntil(first.Sub(epoch)+delay+period/2, nil)
	w.operate("unpause returns", pause.End)
	w.runUntil(first.Sub(epoch)+delay+period*3/2, nil)
	if b.starts[first] != 0 || b.starts[schedule.Next(first)] != 1 {
		w.fail("a pause's tick was caught up, or the next was lost: %d and %d runs", b.starts[first], b.starts[schedule.Next(first)])
	}
}
