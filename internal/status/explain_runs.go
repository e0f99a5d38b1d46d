package status

import (
	"fmt"
	"slices"
	"strings"

	"leaderexec/lock/feature/notice"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/lease"
)

// This file has the sentences about keys, ticks and their output.

// explainRetries is about each run whose retry is pending, and the last run if it has used up its retries.
func (e *explanation) explainRetries() {
	all := slices.Concat(runs.Keys(e.record), runs.Periods(e.record))
	for i, run := range all {
		hasUsedUpRetries := run.Result == lease.Failed && run.Retries > 0 && run.Failures > run.Retries
		switch {
		case run.AwaitsRetry() && e.now.Before(run.RetryTime()):
			e.say(fmt.Sprintf("The run of %s has failed, and retry %d of %d is due at %s",
				run.Key, run.Failures, run.Retries, e.when(run.RetryTime())))
		case run.AwaitsRetry():
			e.say(fmt.Sprintf("The run of %s has failed, and retry %d of %d has been due for %s. "+
				"It needs a running candidate with --retries", run.Key, run.Failures, run.Retries, e.since(run.RetryTime())))
		case hasUsedUpRetries && i == len(all)-1:
			e.say(fmt.Sprintf("The run of %s has failed %d times, and has no retries left", run.Key, run.Failures))
		}
	}
}

// explainRerun says how to make up for the last key or tick, if that has failed.
func (e *explanation) explainRerun() {
	all := slices.Concat(runs.Keys(e.record), runs.Periods(e.record))
	if len(all) == 0 || e.State != stateFree {
		return
	}
	last := all[len(all)-1]
	if last.Result != lease.Failed || last.AwaitsRetry() {
		return
	}
	forecast, hasSchedule := schedule.ForecastOf(e.record)
	switch {
	case hasSchedule && !e.FailsCheck: // A triggered run has made up for it.
	case hasSchedule && forecast.HasScheduler():
		e.say("Once the cause is fixed, run the job now with " + e.command("trigger") + " while a scheduler is running")
	default:
		e.say("Once the cause is fixed, run " + e.command("forget", last.Key) + ", and start the job again")
	}
}

// explainSkippedTicks is about those just before the last run. Later ones are overdue, or fall in a pause.
func (e *explanation) explainSkippedTicks() {
	forecast, known := schedule.ForecastOf(e.record)
	if !known {
		return
	}
	gap, found := forecast.LastGap(e.now)
	if !found {
		return
	}
	ticks := "The tick of " + runs.PeriodKey(gap.First) + " was skipped"
	if gap.Last.After(gap.First) {
		ticks = fmt.Sprintf("The ticks from %s to %s were skipped", runs.PeriodKey(gap.First), runs.PeriodKey(gap.Last))
	}
	switch {
	case pause.Of(e.record).Skips(gap.Last):
		e.say(ticks + ", because the Lease was paused")
	case gap.Before.At >= gap.First.Unix():
		e.say(ticks + ", because the run before was still in progress")
	default:
		e.say(ticks + ", because no candidate was up and could get the Lease in time")
	}
}

// explainOutput is about the latest output that has been kept, on the Lease or on one of its slots.
func (e *explanation) explainOutput(all []Lease) {
	kept := latestOutput(all)
	if kept.At == 0 {
		return
	}
	run := fmt.Sprintf("The last failed run, of %s, which ended %s ago,", kept.Holder, e.since(storedTime(kept.At)))
	if kept.Text == "" {
		e.say(run + " had no output, or wrote it to a terminal")
		return
	}
	e.lines = append(e.lines, run+" ended with this output:")
	for line := range strings.Lines(kept.Text) {
		// The bar keeps a job's text from passing for ours.
		e.lines = append(e.lines, "  | "+strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "))
	}
}

func latestOutput(all []Lease) (latest notice.Output) {
	for _, l := range all {
		if kept := notice.OutputOf(l.record); kept.At > latest.At {
			latest = kept
		}
	}
	return latest
}
