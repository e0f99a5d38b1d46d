package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"leaderexec/internal/clock"
	"leaderexec/internal/printable"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/rollout"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/feature/service"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

// An explanation collects the sentences about one Lease.
type explanation struct {
	Lease
	now time.Time
	// storeFlags select the store in a suggested command. They are quoted for a shell.
	storeFlags string
	lines      []string
}

// Explain says in sentences what is happening on the first of the Leases, how its last term ended,
// and what comes next. The others are its slots.
func Explain(leases []Lease, storeFlags string, now time.Time) string {
	e := explanation{Lease: leases[0], now: now, storeFlags: storeFlags}
	e.explainHolder(leases)
	e.explainPause()
	e.explainFailover()
	e.explainProblem()
	e.explainUnready()
	e.explainRetries()
	e.explainSkippedTicks()
	e.explainNext()
	e.explainLastTerm(leases)
	e.explainOutput(leases)
	e.explainFailedRevision()
	e.explainRerun()
	return paragraph(e.lines)
}

// Problems lists what is wrong with any of the Leases.
func Problems(leases []Lease, columns Columns) string {
	var lines []string
	for _, l := range leases {
		if l.Problem != "" {
			lines = append(lines, l.ProblemLine(columns))
		}
	}
	return paragraph(lines)
}

// ProblemLine returns the Problem, with the namespace if the table has that column.
func (l Lease) ProblemLine(columns Columns) string {
	if columns.Namespace {
		return l.Namespace + "/" + l.Problem
	}
	return l.Problem
}

// paragraph starts with a blank line, unless it is empty.
func paragraph(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString("\n" + printable.Escape(line))
	}
	return text.String() + "\n"
}

// say adds the full stop, unless the sentence ends in a user's message that has one.
func (e *explanation) say(sentence string) {
	e.lines = append(e.lines, strings.TrimSuffix(sentence, ".")+".")
}

// command returns a subcommand for this Lease, in quotes.
func (e *explanation) command(subcommand string, arguments ...string) string {
	words := []string{"leaderexec", subcommand, printable.ShellWord(e.Name)}
	for _, argument := range arguments {
		words = append(words, printable.ShellWord(argument))
	}
	return `"` + strings.Join(words, " ") + " " + e.storeFlags + `"`
}

func (e *explanation) since(t time.Time) string { return duration.HumanDuration(max(e.now.Sub(t), 0)) }

// when formats a future time like "2027-01-14T11:00:00Z (in 5m)".
func (e *explanation) when(t time.Time) string {
	return fmt.Sprintf("%s (in %s)", t.UTC().Format(time.RFC3339), duration.HumanDuration(max(t.Sub(e.now), 0)))
}

func (e *explanation) explainHolder(all []Lease) {
	_, isHold := e.record.HoldEnds()
	switch {
	case e.holderState == stateStale:
		e.explainSilence()
	case e.holderState == stateHeld && isHold:
		// A pasted step-down would stop the next job if the hold had ended meanwhile.
		e.say("No job is running, but the Lease is " + e.record.Describe())
		e.say("That hold ends by itself, or with its owner's last step, which has --resume")
	case e.holderState == stateHeld:
		e.say(fmt.Sprintf("%s has held the Lease for %s%s", e.Holder, e.since(e.Acquired), e.trialClause()))
	case e.hasHeldSlot(all):
		e.say("Jobs are running in the slots of this Lease")
	default:
		e.say("Nobody holds the Lease")
	}
}

func (e *explanation) trialClause() string {
	for _, revision := range e.Revisions {
		if revision.State != rollout.OnTrial {
			continue
		}
		if revision.FailsChecks {
			return fmt.Sprintf(", for a trial of revision %s, whose job is not passing its checks", revision.ID)
		}
		return ", for a trial of revision " + revision.ID
	}
	return ""
}

// explainSilence suggests --force only for a long duration. Any other Lease expires within seconds.
func (e *explanation) explainSilence() {
	if e.Holder == "" {
		e.say("The holder has been removed by hand, so a new candidate first waits for its job to end")
		return
	}
	term, isCurrent := e.record.Term()
	host := ""
	if isCurrent {
		host = term.Host
	}
	e.say(fmt.Sprintf("%s has not renewed the Lease for %s, so it has died, cannot reach the store, "+
		"or has lost its permissions; see its log on %s",
		e.Holder, e.since(e.Renewed), describeHost(host)))
	if e.now.Before(e.FreeTime) {
		e.say("The Lease expires at " + e.when(e.FreeTime))
	} else {
		e.say(fmt.Sprintf("The Lease has expired, but has not been taken over, "+
			"so check that another leaderexec is running. "+
			"One that you start now takes over after %v", e.record.Tenure(lease.DefaultDuration)))
	}
	if isCurrent && term.Short != 0 {
		e.say(yield.ForceAdvice(e.viewSinceRenewal(), e.storeFlags))
	}
}

func describeHost(name string) string {
	if name == "" {
		return "its host"
	}
	return "host " + name
}

// viewSinceRenewal returns the View of a candidate that has seen the last renewal when it was made.
func (e *explanation) viewSinceRenewal() election.View {
	var renewedAt clock.Instant
	v := election.View{Observation: new(election.Observation), Name: e.Name}
	v.Update(renewedAt, e.record, lease.DefaultDuration)
	v.Now = lease.Now{Mono: renewedAt, Wall: e.Renewed}
	return v
}

func (e *explanation) explainPause() {
	if e.State == statePaused {
		e.say("The Lease is " + pause.Of(e.record).String())
		e.say("Nothing new starts during the pause. To end the pause now, run " + e.command("unpause"))
	}
}

func (e *explanation) explainFailover() {
	if end := failoverWaitEnd(e.record, e.now); !end.IsZero() {
		e.say("The database has failed over, and may have lost its latest writes. In case one of those started a job, " +
			"nothing starts before " + e.when(end) + ", and then work continues by itself")
	}
}

// explainProblem leaves out those that have sentences of their own.
func (e *explanation) explainProblem() {
	if e.Problem != "" && e.State != statePaused && e.State != stateStale {
		e.say(e.Problem)
	}
}

// explainUnready adds the next step to the Problem, or describes what is not a problem yet.
func (e *explanation) explainUnready() {
	unready, found := service.UnreadyOf(e.record)
	if !found || e.holderState != stateHeld {
		return
	}
	if !e.FailsCheck {
		e.say(fmt.Sprintf("Its job has failed the ready check for %s: %s",
			e.since(storedTime(unready.Since)), unready.Cause))
		return
	}
	e.say(fmt.Sprintf("See its log on %s. To let a standby try instead, run %s",
		describeHost(e.Host), e.command("step-down")))
}

// explainLastTerm is about whichever term has ended last, on the Lease or on one of its slots.
func (e *explanation) explainLastTerm(all []Lease) {
	var last termStatus
	for _, l := range all {
		if len(l.History) > 0 && l.History[0].End.After(last.End) {
			last = l.History[0]
		}
	}
	if last.Reason == "" {
		return
	}
	lasted := duration.HumanDuration(max(last.End.Sub(last.Start), 0))
	e.say(fmt.Sprintf("The last term, of %s, lasted %s and ended %s ago: %s",
		last.Holder, lasted, e.since(last.End), last.Cause))
	kept := latestOutput(all)
	hasOutput := kept.Text != "" && kept.Holder == last.Holder && kept.At >= last.Start.Unix()
	if whereToLook := last.whereToLook(hasOutput); whereToLook != "" {
		e.say(whereToLook)
	}
}

// whereToLook returns "" for a term that ended as intended, or whose output is shown and may explain it.
func (t termStatus) whereToLook(hasOutput bool) string {
	host := describeHost(t.Host)
	failedByItself := t.Reason == lease.Exited && t.Exit != 0
	wasStoppedForAFault := slices.Contains([]lease.Reason{lease.OutOfTime, lease.Unhealthy, lease.HookFailed}, t.Reason)
	switch {
	case t.Reason == lease.Died && t.Cause == lease.Killed.Cause:
		return "Check what killed it on " + host + "; the usual cause is running out of memory"
	case t.Reason == lease.Died:
		return "Check whether " + host + " was lost or cut off from the store, " +
			"or whether leaderexec or its container was killed, for example for using too much memory"
	case t.Reason == lease.Lost:
		return "Check the store and the network. For details, see leaderexec's log on " + host
	case failedByItself && !hasOutput || wasStoppedForAFault:
		return "For details and the job's output, see leaderexec's log on " + host
	default:
		return ""
	}
}

// explainFailedRevision is about the newest one, and only while a standby may be held back by that.
func (e *explanation) explainFailedRevision() {
	i := slices.IndexFunc(e.Revisions, func(r rollout.Status) bool { return r.State == rollout.Failed })
	if i < 0 || len(e.ineligible) == 0 {
		return
	}
	id := e.Revisions[i].ID
	e.say(fmt.Sprintf("The new revision %s failed when it was tried, so its rollout is stalled. "+
		"Roll back or ship a fix; or to try it again, run %s",
		id, e.command("forget", id)))
}

func (e *explanation) explainNext() {
	switch waiters := len(e.Queue); {
	case waiters > 0 && e.holderState == stateStale && e.now.After(e.FreeTime):
		e.say(e.Queue[0].Identity + " was first in the queue, so it may be gone too")
	case waiters == 1:
		e.say(e.Queue[0].Identity + " is next in the queue")
	case waiters > 1:
		e.say(fmt.Sprintf("%s is next in the queue, with %d more behind it", e.Queue[0].Identity, waiters-1))
	case len(e.ineligible) > 0:
		e.say(fmt.Sprintf("%s is running, but lets others go first: %s", e.ineligible[0].Identity, e.ineligible[0].Why))
	}
	if !e.NextRun.IsZero() && !e.isOverdue() {
		e.say("The schedule's next run is due at " + e.when(e.NextRun))
	}
}

// isOverdue reports whether a tick has not started, so that the next one probably will not either.
func (e *explanation) isOverdue() bool {
	forecast, known := schedule.ForecastOf(e.record)
	if !known || e.State == statePaused {
		return false
	}
	_, overdue := overdueTick(e.record, forecast, e.now)
	return overdue
}
