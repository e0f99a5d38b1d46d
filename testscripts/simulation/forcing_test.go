package simulation

import (
	"slices"
	"time"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

// These scenarios run "step-down --force".

// forcingStorm has a careful operator force dead holders amid every kind of fault. Replicas restart
// under the same identity, so a successor may acquire while the command is watching or writing.
func forcingStorm(w *world) {
	w.riding = true
	flags := oneOf(w, "--lease=a", "--lease=a", "--lease=a,b", "--lease=a --slots=1")
	replicas := w.replicas(func(i int, m *machine) *process { return m.service(node(i/2), flags) })
	names := replicas[0].current.names
	for range 4 {
		w.after(w.upTo(w.calmAt-w.timing.Lease), func() { w.loseHolderAndForce(replicas, names) })
	}
	w.storm(replicas, climate{leases: names})
	w.expect("someone leads", 4*w.timing.Lease, func() bool { return w.running[names[0]] != "" })
}

func (w *world) loseHolderAndForce(replicas []*replica, names []string) {
	index := slices.IndexFunc(replicas, func(r *replica) bool { return r.current.leading() })
	if index < 0 {
		return
	}
	holder := replicas[index].current
	holder.crash(false)
	for _, name := range names {
		force := yield.Force(holder.features.Identity, w.timing.Lease, lease.About{})
		w.after(w.upTo(min(2*w.timing.Lease, w.calmAt-w.now)), func() {
			w.anyMachine().edit("operator", name, w.timing.Lease, onlyForTermOf(holder, force))
		})
	}
}

// onlyForTermOf models the operator's own check: the first read must show the term whose job is dead.
func onlyForTermOf(dead *process, force edit.Edit) edit.Edit {
	isChecked := false
	return func(v election.View) edit.Step {
		if !isChecked && !v.Term.BelongsTo(dead.id) {
			return edit.Finish(nil)
		}
		isChecked = true
		return force(v)
	}
}

// forcingAHolder has careless operators, with any wall clock, fail to force a holder that renews.
// Once its machine is lost, forcing it starts a waiter that would otherwise wait for the long duration.
func forcingAHolder(w *world) {
	m := w.goodMachine()
	m.timing.RideOut = 20 * w.timing.Lease
	m.timing.Retry = oneOf(w, w.timing.Retry, w.timing.Retry/2, w.timing.Retry*9/4)
	holder := m.settled("holder", "--lease=a"+oneOf(w, "", " --once=v1", " --hold=1h"))
	holder.mustKeep("--force")
	waiter := w.goodMachine().candidate("waiter", "--lease=a")
	for range 3 {
		if w.force(w.anyMachine(), "holder") == nil {
			w.fail("a renewing holder was forced")
		}
		w.run(w.upTo(w.timing.Lease))
	}

	holder.crash(false)
	w.run(w.timing.Lease + time.Second)
	if err := w.force(w.goodMachine(), "holder"); err != nil {
		w.fail("a dead holder was not forced: %v", err)
	}
	w.await("the waiter starts after --force", 2*w.timing.Retry+time.Second, waiter.leading)
}

// force runs the command to its end.
func (w *world) force(m *machine, holder string) (err error) {
	operator := m.edit("operator", "a", w.timing.Lease, yield.Force(holder, w.timing.Lease, lease.About{}))
	operator.exited = func(why error) { err = why }
	w.await("--force returns", 2*w.timing.Lease, func() bool { return operator.dead })
	return err
}
