// Package status describes Leases, as tables and as JSON.
package status

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"leaderexec/internal/printable"
	"leaderexec/lock/feature/history"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/feature/rollout"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/lease"
)

type leaseState string

const (
	stateHeld   leaseState = "held"
	stateFree   leaseState = "free"
	stateStale  leaseState = "stale"
	statePaused leaseState = "paused"
	// stateDeleted is only ever seen by a watch.
	stateDeleted leaseState = "deleted"
)

// A Lease is one object of "status -o json". Its keys are a public interface.
type Lease struct {
	Name        string           `json:"name"`
	Namespace   string           `json:"namespace"`
	GivenName   string           `json:"givenName"`
	Holder      string           `json:"holder"`
	State       leaseState       `json:"state"`
	Acquired    time.Time        `json:"acquireTime,omitzero"`
	Renewed     time.Time        `json:"renewTime,omitzero"`
	Seconds     int32            `json:"leaseDurationSeconds,omitempty"`
	Transitions int32            `json:"transitions"`
	Priority    string           `json:"priority,omitempty"`
	Message     string           `json:"message,omitempty"`
	User        string           `json:"user,omitempty"`
	Host        string           `json:"host,omitempty"`
	Keys        []runStatus      `json:"keys,omitempty"`
	Periods     []runStatus      `json:"periods,omitempty"`
	Revisions   []rollout.Status `json:"revisions,omitempty"`
	Until       time.Time        `json:"until,omitzero"`
	Queue       []waiterStatus   `json:"queue,omitempty"`
	History     []termStatus     `json:"history,omitempty"`
	LastSuccess time.Time        `json:"lastSuccessTime,omitzero"`
	Schedule    string           `json:"schedule,omitempty"`
	NextRun     time.Time        `json:"nextRunTime,omitzero"`
	// running is the State, but for a pause.
	running  leaseState
	slots    int
	pause    pause.Pause
	aside    []queue.Ineligible
	sequence queue.Landed
}

type waiterStatus struct {
	Identity string    `json:"identity"`
	Since    time.Time `json:"since"`
	Priority string    `json:"priority,omitempty"`
	Message  string    `json:"message,omitempty"`
	Peer     bool      `json:"peer,omitempty"`
}

type termStatus struct {
	Holder string       `json:"holder"`
	Start  time.Time    `json:"start"`
	End    time.Time    `json:"end"`
	Reason lease.Reason `json:"reason"`
	Exit   int          `json:"exitCode"`
	lease.About
	StepDown lease.About `json:"stepDown,omitzero"`
}

type runStatus struct {
	Key     string          `json:"key"`
	Outcome lease.RunResult `json:"outcome"`
	Exit    int             `json:"exitCode"`
	Tries   int             `json:"tries"`
	At      time.Time       `json:"time"`
	By      string          `json:"by,omitempty"`
}

// stateOf leaves a pause aside.
func stateOf(r lease.Record, now time.Time) leaseState {
	term, _ := r.Term()
	until, isHold := r.HoldEnds()
	switch tenure := lease.Tenure(r, term, lease.Usual); {
	case isHold && now.Before(until), r.LooksLive(term.Shorten(tenure, r.Spec), now):
		return stateHeld
	case tenure > 0:
		return stateStale
	}
	return stateFree
}

// DescribeAll describes each Lease. One that has slots has succeeded whenever one of them has.
func DescribeAll(records []lease.Record, now time.Time) []Lease {
	type key struct{ namespace, name string }
	leases := make([]Lease, len(records))
	lastSuccess := map[key]time.Time{}
	for i, r := range records {
		leases[i] = Describe(r, now)
		lastSuccess[key{r.Namespace, r.Name}] = leases[i].LastSuccess
	}
	for i := range leases {
		pool := &leases[i]
		for _, slot := range lease.SlotNames(pool.Name, pool.slots) {
			if succeeded := lastSuccess[key{pool.Namespace, slot}]; succeeded.After(pool.LastSuccess) {
				pool.LastSuccess = succeeded
			}
		}
	}
	return leases
}

// Describe reads the notes of every feature. The Record must have its Namespace.
func Describe(r lease.Record, now time.Time) Lease {
	status := Lease{
		Name: r.Name, Namespace: r.Namespace, GivenName: history.TypedNameOf(r), Holder: r.Spec.Holder, State: stateOf(r, now), Seconds: r.Spec.Seconds, Transitions: r.Spec.Transitions,
		Acquired: r.Spec.Acquired.Time(), Renewed: r.Spec.Renewed.Time(), Keys: describeRuns(runs.Keys(r)), Periods: describeRuns(runs.Periods(r)),
		Revisions: rollout.Of(r), Schedule: schedule.Of(r), sequence: queue.HighestOf(r.Notes), aside: queue.IneligibleOf(r.Notes),
	}
	if plan, known := schedule.PlanOf(r); known {
		status.NextRun = plan.NextRun(now)
	}
	if succeeded := history.LastSuccess(r); !succeeded.IsZero() {
		status.LastSuccess = storedTime(succeeded.Unix())
	}
	for _, w := range queue.Of(r.Notes) {
		status.Queue = append(status.Queue, waiterStatus{w.Identity, storedTime(w.Since / 1000), w.Priority, w.Message, r.HasPeer(w.Candidate)})
	}
	for _, t := range history.Of(r) {
		status.History = append(status.History, termStatus{t.Holder, storedTime(t.Start), storedTime(t.End), t.Reason, t.Exit, t.About, t.StepDown})
	}
	term, current := r.Term()
	until, isHold := r.HoldEnds()
	if isHold && now.Before(until) {
		status.Until = storedTime(until.Unix())
	} else if isHold {
		status.Holder = "" // It has run out.
	}
	if current || !status.Until.IsZero() {
		status.Priority, status.Message, status.User, status.Host = term.Priority, term.Message, term.User, term.Host
	}
	status.running, status.slots = status.State, r.SlotCount()
	if p := pause.Of(r); p.InForce(now) {
		status.State, status.pause, status.Until = statePaused, p, p.End()
		status.Message, status.User, status.Host = p.Message, p.User, p.Host
	}
	return status
}

// JSON is an array, safe for a terminal.
func JSON(leases []Lease) (text string, err error) {
	data, err := json.MarshalIndent(leases, "", "  ")
	var out strings.Builder
	for line := range strings.SplitSeq(string(data), "\n") {
		out.WriteString(printable.Escape(line) + "\n")
	}
	return out.String(), err
}

// storedTime keeps a garbage time within what JSON can say.
func storedTime(seconds int64) time.Time { return time.Unix(min(max(seconds, 0), 1<<37), 0).UTC() }

func describeRuns(runs []runs.Run) []runStatus {
	var described []runStatus
	for _, run := range runs {
		described = append(described, runStatus{run.Key, run.Result, run.Exit, run.Tries, storedTime(run.At), run.By})
	}
	return described
}

// SucceededWithin returns one line that says why not, if not.
func (l Lease) SucceededWithin(limit time.Duration) error {
	since := time.Since(l.LastSuccess).Truncate(time.Second) // The Lease stores whole seconds.
	why := fmt.Sprintf("%s, not within %v", l.Success(), limit)
	switch {
	case l.LastSuccess.IsZero():
		why = l.Name + " has never succeeded"
	case since.Abs() <= limit:
		return nil
	case since < 0:
		why += "; check the clocks"
	}
	if len(l.History) > 0 {
		why += fmt.Sprintf("; its last term ended %s: %s", age(l.History[0].End, " ago"), l.lastOutcome())
	}
	return errors.New(why)
}

// Success says when the job last succeeded.
func (l Lease) Success() string { return l.Name + " last succeeded " + age(l.LastSuccess, " ago") }
