package simulation

import (
	"time"

	"leaderexec/internal/wiring"
	"leaderexec/lock/feature/queue"
)

// forgetting has "leaderexec forget" let a key, a period or a superseded deploy run once more.
func forgetting(w *world) {
	first, again, key := "--once=v1", "--once=v1", "v1"
	switch w.random.IntN(4) {
	case 0:
		forgettingARevision(w)
		return
	case 1:
		first, again, key = "--once-per=24h", "--once-per=24h", epoch.UTC().Format(time.DateOnly)
	case 2:
		first, again, key = "--sequence=5", "--sequence=3", queue.SequenceName
	}
	if !w.runsToItsEnd("--lease=a "+first) || w.runsToItsEnd("--lease=a "+again) {
		w.fail("%s did not keep %s from running", first, again)
	}
	w.operate("forget returns", wiring.Forget("other"))
	if w.runsToItsEnd("--lease=a " + again) {
		w.fail("%s ran twice after another key was forgotten", key)
	}
	w.operate("forget returns", wiring.Forget(key))
	if !w.runsToItsEnd("--lease=a " + again) {
		w.fail("%s was not forgotten", key)
	}
}

// forgettingARevision has a proof removed, but only once the revision no longer leads.
func forgettingARevision(w *world) {
	holder := w.goodMachine().settled("holder", "--lease=a --revision=v1")
	w.run(2 * w.timing.Lease)
	if operator := w.operate("forget returns", wiring.Forget("v1")); operator.writes != 0 {
		w.fail("the leading revision was forgotten")
	}
	holder.terminate()
	w.await("the holder exits", 2*w.timing.Lease, func() bool { return holder.dead })
	if operator := w.operate("forget returns", wiring.Forget("v1")); operator.writes != 1 {
		w.fail("the revision was not forgotten")
	}
}
