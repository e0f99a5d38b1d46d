package runs

import (
	"fmt"
	"slices"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// Rerun says which runs leave a key open for the next candidate.
type Rerun string

// The values of Rerun. RerunFailed includes interrupted runs.
const (
	RerunFailed      Rerun = "failed"
	RerunInterrupted Rerun = "interrupted"
	RerunNever       Rerun = "never"
	// RerunLater is RerunFailed, except for those who were waiting when the run failed.
	RerunLater Rerun = ""
)

// settles reports whether a run is not to be repeated.
func (r Rerun) settles(run Run) bool {
	switch run.Result {
	case lease.NotRun, lease.Started:
		return false
	case lease.Succeeded:
		return true
	case lease.Interrupted:
		return r == RerunNever
	default:
		return r != RerunFailed && r != RerunLater || run.Deaths >= maxDeaths // Failed, or a result from a newer release.
	}
}

// A SettledError ends an Election whose work has been done, or tried for good.
type SettledError struct{ Run Run }

func (e SettledError) Error() string {
	if e.Run.At == 0 && e.Run.Result == lease.Succeeded {
		return fmt.Sprintf("%q is settled: succeeded before the keys that status lists", e.Run.Key)
	}
	text := fmt.Sprintf("%q is settled: %s at %s", e.Run.Key, e.Run.Result, time.Unix(e.Run.At, 0).UTC().Format(time.RFC3339))
	if e.Deadly() {
		text += fmt.Sprintf(", because its runner has died %d times; check whether the run uses up the memory", e.Run.Deaths)
	}
	return text
}

// Deadly reports whether the run has failed because its runners kept dying. None of them can have logged that.
func (e SettledError) Deadly() bool {
	return e.Run.Result == lease.Failed && e.Run.Deaths >= maxDeaths
}

// Exit is the status to leave with: 0 only after a success.
func (e SettledError) Exit() int {
	switch {
	case e.Run.Result == lease.Succeeded:
		return 0
	case e.Run.Exit < 1 || e.Run.Exit > 255:
		return lease.ExitInterrupted
	}
	return e.Run.Exit
}

// A Runner describes a candidate for keys or periods.
type Runner struct {
	Identity string
	Started  time.Time
	Rerun    Rerun
	// Job is needed only for periods.
	Job Job
}

// Once runs key once among all candidates.
func Once(key string, runner Runner) election.Feature { return &once{key: key, runner: runner} }

type once struct {
	election.Base
	key    string
	runner Runner
	// found is the key's run as this candidate first saw it, or zero.
	found   *Run
	foundAt time.Time
}

func (o *once) Waiting(v election.View) election.Advice {
	var run Run
	note := readNote(v.Record, keysNote)
	if i := slices.IndexFunc(note.List, func(run Run) bool { return run.Key == o.key }); i >= 0 {
		run = note.List[i]
	} else if note.Earlier.has(o.key) {
		run = Run{Key: o.key, Result: lease.Succeeded}
	}
	if o.found == nil && v.Known {
		o.found, o.foundAt = &run, v.Now.Wall
	}
	if o.runner.Rerun.settles(run) || o.runner.Rerun == RerunLater && run.Result == lease.Failed && o.waitedFor(run) {
		return election.Advice{GiveUp: SettledError{run}}
	}
	return closeAbandoned(v, run)
}

// waitedFor reports whether a run has failed since this candidate started. The clocks
// decide only for a run that was over before the first read.
func (o *once) waitedFor(failed Run) bool {
	return failed != *o.found || o.runner.Started.UnixMilli() < failed.FailedAt && failed.FailedAt <= o.foundAt.UnixMilli()
}

func (o *once) Acquiring(v election.View, term *lease.TermNote, notes lease.Notes) {
	start(notes, keysNote, listedKeys, term, Run{Key: o.key, At: v.Now.Wall.Unix(), By: o.runner.Identity})
}

// closeAbandoned records that a run's term expired before anyone judges it. The
// write proves that what was seen was current, and spares later candidates the wait.
func closeAbandoned(v election.View, run Run) election.Advice {
	if run.Result != lease.Started || v.Held() {
		return election.Advice{}
	} else if v.Now.Mono < v.FirstTurnAt() {
		return election.Advice{NotBefore: v.FirstTurnAt()}
	}
	return election.Advice{Amend: func(notes lease.Notes) { v.CloseTerm(notes, lease.Abandoned) }}
}
