package notify

import (
	"context"
	"slices"
	"strings"
	"time"

	"leaderexec/lock/feature/history"
	"leaderexec/lock/feature/notice"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// This file has the part of a Reporter that is about keys and ticks.

// exitingClaimTime is how long a process that is about to exit tries to learn whether its run has been
// taken over. It leaves part of DeliveryTime for the report.
const exitingClaimTime = 20 * time.Second

// earlierClaimTime is how long a report waits for those of earlier runs. It must be less than the time that a
// process has after a request to stop.
const earlierClaimTime = 2 * time.Second

func (r *Report) describeRun(run runs.Run) {
	r.RunID = runID(r.Lease, run.Key, run.Notice.ID)
	r.Key = run.Key
	r.Tries = run.Tries
}

// tryEnded reports this process's try if its result is final, and otherwise waits to see what follows.
func (r *Reporter) tryEnded(leaseName string, report Report, result supervisor.Result) {
	report.Failed = result.Run != lease.Succeeded
	report.Exit = runs.ExitStatus(result.Run, result.Exit)
	r.lastTry = report
	if r.cancelRetryClaim != nil {
		r.cancelRetryClaim()
	}

	run, claim := r.Follower.Ended(result.Outcome(), time.Now())
	switch {
	case run.IsFinal():
		r.sendInOrder(r.send, report)
	case claim != nil && !result.IsFinal(): // After a request to stop, the next process takes the run over.
		r.claims = append(r.claims, r.pursue(leaseName, claim, report))
	case run.AwaitsRetry() && r.StaysRunning:
		claim := r.Follower.AfterRetryTime(run)
		r.cancelRetryClaim = r.Outbox.startAfter(time.Until(run.RetryTime()), func() { r.pursue(leaseName, claim, report) })
	}
}

func (r *Reporter) followRuns(record lease.Record) {
	if r.Follower == nil {
		return
	}
	for _, claim := range r.Follower.Saw(record, time.Now()) {
		r.claims = append(r.claims, r.pursue(record.Name, claim, r.lastTry))
	}
}

// A pursuit is a Claim that is in progress until done is closed.
type pursuit struct {
	key  string
	done chan struct{}
}

// sendInOrder lets the reports of earlier runs go first, if they are decided soon. A monitor would otherwise
// take an old failure for the latest result.
func (r *Reporter) sendInOrder(send func(Report), report Report) {
	r.claims = slices.DeleteFunc(r.claims, func(p pursuit) bool { return supervisor.IsClosed(p.done) })
	earlier := slices.DeleteFunc(slices.Clone(r.claims), func(p pursuit) bool { return p.key == report.Key })
	deadline := time.Now().Add(earlierClaimTime)
	r.ordered.add(func(context.Context) error {
		ctx, cancel := context.WithDeadline(r.Outbox.ctx, deadline)
		defer cancel()
		for _, p := range earlier {
			supervisor.Await(ctx, p.done)
		}
		send(report)
		return nil
	})
}

// pursue makes a Claim in the background, and reports the run if it wins. ownReport is used if the try was
// this process's.
func (r *Reporter) pursue(leaseName string, claim *notice.Claim, ownReport Report) pursuit {
	p := pursuit{key: claim.Run.Key, done: make(chan struct{})}
	r.Outbox.start(func(ctx context.Context) {
		defer close(p.done)
		if !r.StaysRunning {
			var cancel func()
			ctx, cancel = context.WithTimeout(ctx, exitingClaimTime)
			defer cancel()
		}
		last, err := r.supervisor.EditInBackground(ctx, leaseName, claim.Step)
		switch {
		case err != nil && claim.IsOwn && r.Outbox.ctx.Err() == nil:
			// Nobody else may ever see this run. A second report does less harm than none.
			r.Log.Warn().Msgf("cannot tell whether %q has been taken over, so it is reported as failed", claim.Run.Key)
			r.send(ownReport)
			return // The Claim stays open, so that this process does not report the run again.
		case claim.Won && claim.IsOwn:
			r.send(ownReport)
		case claim.Won:
			r.send(r.secondHandRunReport(last.Record, claim.Run))
		}
		claim.Close()
	})
	return p
}

func (r *Reporter) secondHandRunReport(record lease.Record, run runs.Run) Report {
	report := r.secondHandReport(record.Name, termOf(record, run))
	report.describeRun(run)
	if tick, valid := run.Tick(); valid && r.PeriodVariables != nil {
		report.Env = supervisor.WithVariables(report.Env, r.PeriodVariables(tick)...)
	}
	return report
}

// termOf returns the term of a run's last try, or as much as the run tells if the history has dropped it.
func termOf(record lease.Record, run runs.Run) history.Term {
	terms := history.Of(record)
	i := slices.IndexFunc(terms, func(term history.Term) bool {
		return strings.HasPrefix(term.Holder, run.By) && term.Exit == run.Exit && term.Start <= run.At
	})
	if i >= 0 {
		return terms[i]
	}
	term := history.Term{Holder: run.By, Reason: lease.Exited, Exit: run.Exit}
	if run.Result == lease.Interrupted {
		term.Reason = lease.Died
	}
	return term
}
