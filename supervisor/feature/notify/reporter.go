package notify

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/lock/feature/history"
	"leaderexec/lock/feature/notice"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// A Reporter turns one job's events into reports. Set the exported fields, add the destinations, and
// put its Observer in the job's plan.
type Reporter struct {
	Outbox *Outbox
	Log    zerolog.Logger
	// KeepsOutput is --keep-output.
	KeepsOutput bool
	// Follower is nil unless the job has a key or periods, and a destination.
	Follower *notice.Follower
	// PeriodVariables returns the variables for a tick. It is nil for a job without periods.
	PeriodVariables func(tick time.Time) []string
	// StaysRunning is set for a schedule, whose process can wait for the end of an outage.
	StaysRunning bool

	destinations []Destination
	supervisor   *supervisor.Supervisor

	// The remaining fields belong to the observer's goroutine.

	// seen has the latest state of each Lease.
	seen map[string]lease.Record
	// current is the term that is in progress, or nil.
	current *ownTerm
	// lastTermID is the RunID that this process's last term has, or would have without a key or tick.
	lastTermID string
	// lastTry is the report for this process's last try of a key or tick.
	lastTry Report
	// claims has those that may be in progress. cancelRetryClaim is nil until one has been planned.
	claims           []pursuit
	cancelRetryClaim func()
	// ordered carries the reports of this process's terms to the destinations.
	ordered *lane
}

// An ownTerm is a term of this process.
type ownTerm struct {
	report   Report
	acquired lease.Record
}

// Observer returns the observer. Call it once.
func (r *Reporter) Observer() supervisor.Observer {
	kinds := []supervisor.EventKind{supervisor.LeaseSeen, supervisor.TermBegan, supervisor.AttemptEnded}
	return supervisor.Observer{Kinds: kinds, Run: r.observe}
}

func (r *Reporter) newLane(name string) *lane { return &lane{outbox: r.Outbox, name: name, log: r.Log} }

// observe ignores the context. It never blocks, and must see the last attempt's events.
func (r *Reporter) observe(_ context.Context, s *supervisor.Supervisor, events <-chan *supervisor.Event) {
	r.supervisor = s
	r.ordered = r.newLane("reporting")
	r.seen = map[string]lease.Record{}
	for event := range events {
		switch event.Kind { //nolint:exhaustive // It receives no others.
		case supervisor.LeaseSeen:
			r.seen[event.Lease] = event.Record
			r.followRuns(event.Record)
		case supervisor.TermBegan:
			r.termBegan(event)
		case supervisor.AttemptEnded:
			r.attemptEnded(event)
		}
	}
}

func (r *Reporter) termBegan(event *supervisor.Event) {
	var names []string
	for _, held := range event.Held.Leases {
		names = append(names, held.Name)
	}
	acquired := r.seen[names[0]]
	spec := acquired.Spec
	report := Report{
		Lease:  strings.Join(names, ","),
		RunID:  termID(acquired.Name, spec.Holder, spec.Acquired.Time().Unix(), spec.Transitions),
		Holder: spec.Holder,
		Env:    event.Env,
	}
	if r.Follower == nil {
		r.reportDeadPredecessor(acquired, report.Lease)
	}
	r.lastTermID = report.RunID

	isFirstTry := true
	if run, found := runs.StartedBy(acquired); found && r.Follower != nil {
		r.Follower.Started(run)
		report.describeRun(run)
		isFirstTry = run.Notice.ID == run.Nonce
	}
	r.current = &ownTerm{report: report, acquired: acquired}
	if isFirstTry {
		r.sendInOrder(r.sendStart, report)
	}
}

// termID is made of what the history also has, so that the next holder can report the term's end.
func termID(leaseName, holder string, start int64, transitions int32) string {
	return runID(leaseName, holder, strconv.FormatInt(start, 10), strconv.Itoa(int(transitions)))
}

// reportDeadPredecessor reports the term before this one, if its holder could not.
func (r *Reporter) reportDeadPredecessor(acquired lease.Record, leaseNames string) {
	terms := history.Of(acquired)
	if len(terms) == 0 || terms[0].Reason != lease.Died {
		return
	}
	report := r.secondHandReport(leaseNames, terms[0])
	report.RunID = termID(acquired.Name, terms[0].Holder, terms[0].Start, acquired.Spec.Transitions-1)
	// This process has reported its own term as lost, even if it could not record that.
	if report.RunID != r.lastTermID {
		r.sendInOrder(r.send, report)
	}
}

// secondHandReport describes the failed term of another process.
func (r *Reporter) secondHandReport(leaseNames string, term history.Term) Report {
	return Report{
		Lease:        leaseNames,
		Holder:       term.Holder,
		Failed:       true,
		Reason:       term.Reason,
		Exit:         runs.ExitStatus(lease.Failed, term.Exit),
		Cause:        term.Explain(),
		Env:          supervisor.WithVariables(r.supervisor.Plan().StandbyEnvironment(), "LEADER_LEASE="+leaseNames),
		IsSecondHand: true,
	}
}

func (r *Reporter) attemptEnded(event *supervisor.Event) {
	result := *event.Result
	if term := r.current; term != nil {
		r.current = nil
		r.termEnded(term, result, event)
	}
	if result.StoppedBy == 0 {
		r.followRuns(result.LastSeen) // A period may have ended without a change of the Lease.
	}
}

func (r *Reporter) termEnded(term *ownTerm, result supervisor.Result, event *supervisor.Event) {
	report := term.report
	report.Failed = result.Faulty
	report.Reason = result.Reason
	report.Exit = result.Exit
	report.Cause = result.Explain()
	report.Output = event.Output
	if result.Faulty && r.KeepsOutput {
		r.keepOutput(term.acquired, report, event.At)
	}
	if report.Key == "" {
		r.sendInOrder(r.send, report)
	} else {
		r.tryEnded(term.acquired.Name, report, result)
	}
}

func (r *Reporter) keepOutput(acquired lease.Record, report Report, ended time.Time) {
	keep := notice.KeepOutput(acquired, report.Output.Tail(notice.KeptLength), ended)
	r.Outbox.start(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, DeliveryTime)
		defer cancel()
		if _, err := r.supervisor.EditInBackground(ctx, acquired.Name, keep); err != nil {
			r.Log.Error().Msgf("--keep-output could not store the output on the Lease: %v", err)
		}
	})
}

func (r *Reporter) sendStart(report Report) {
	for _, destination := range r.destinations {
		destination.Started(report)
	}
}

// send may be called from any goroutine.
func (r *Reporter) send(report Report) {
	for _, destination := range r.destinations {
		destination.Ended(report)
	}
}
