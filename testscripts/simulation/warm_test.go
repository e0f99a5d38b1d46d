package simulation

import "leaderexec/lock/lease"

// warmStandbys is any of the storms that services go through. A tree counts from its first hook, or its telling.
func warmStandbys(w *world) {
	w.warmShare = oneOf(w, 0.5, 1)
	oneOf(w, oneLease, priorities, sets, slots, sharing, revisions)(w)
}

// loading is a warm job before it is told. In the storm it may crash, and leave a daemon that heard nothing.
func (t *driver) loading() behaviour {
	t.after(t.upTo(t.timing.Retry), func() { t.deliver(func(lease.Now) { t.gate.Open() }) })
	b := behaviour{drains: t.upTo(t.timing.Lease), status: t.random.IntN(2)}
	if runs := 1 + t.upTo(3*t.timing.Lease); t.now+runs < t.calmAt && t.chance(0.3) {
		b.runs, b.leaves = runs, oneOf(t.world, 0, t.upTo(t.timing.Lease))
	}
	return b
}
