package lock

import (
	"fmt"
	"slices"
	"time"

	"leaderexec/lock/internal/lease"
)

// Rerun says which runs leave a key open for the next candidate.
type Rerun string

// The values of Rerun. RerunFailed includes interrupted runs.
const (
	RerunFailed      Rerun = "failed"
	RerunInterrupted Rerun = "interrupted"
	RerunNever       Rerun = "never"
)

// settles reports whether a run with this result is not to be repeated.
func (r Rerun) settles(result Result) bool {
	switch result {
	case NotRun, Started:
		return false
	case Succeeded:
		return true
	case Interrupted:
		return r == RerunNever
	default:
		return r != RerunFailed // Failed, or a result from a newer release.
	}
}

// A SettledError ends an Election whose work has been done, or tried for good.
type SettledError struct {
	Run Run
	// Exit is the status to leave with.
	Exit int
}

func (e SettledError) Error() string {
	return fmt.Sprintf("%q is settled: %s at %s", e.Run.Key, e.Run.Result, time.Unix(e.Run.At, 0).UTC().Format(time.RFC3339))
}

// Once runs key once among all candidates.
func Once(key, runner string, rerun Rerun) Policy { return once{key, runner, rerun} }

type once struct {
	key, runner string
	rerun       Rerun
}

func (o once) Decide(v View) Verdict {
	keys := v.Record.Keys()
	i := slices.IndexFunc(keys, func(run Run) bool { return run.Key == o.key })
	if i < 0 {
		return Verdict{}
	}
	run := keys[i]
	if !o.rerun.settles(run.Result) {
		return closeAbandoned(v, run)
	}
	settled := SettledError{Run: run}
	if run.Result != Succeeded {
		if settled.Exit = run.Exit; run.Exit < 1 || run.Exit > 255 {
			settled.Exit = ExitInterrupted
		}
	}
	return Verdict{GiveUp: settled}
}

func (o once) Annotate(v View, term *Term, notes Notes) {
	term.Once = true
	startRun(notes, lease.KeysNote, RememberedKeys, Run{Key: o.key, At: v.Now.Wall.Unix(), By: o.runner, Nonce: term.Nonce})
}

// closeAbandoned records that a run's term expired before anyone judges it. The
// write proves that the sight was current, and spares later candidates the wait.
func closeAbandoned(v View, run Run) Verdict {
	if run.Result != Started || v.Held() {
		return Verdict{}
	}
	return Verdict{Amend: func(r *Record) { closeTerm(r.Spec, r.Notes, lease.Abandoned, v.Now) }}
}
