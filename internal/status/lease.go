package status

import (
	"encoding/json"
	"strings"
	"time"

	"leaderexec/internal/printable"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/feature/rollout"
	"leaderexec/lock/lease"
)

// A leaseState is the value of the JSON key "state".
type leaseState string

const (
	stateHeld leaseState = "held"
	stateFree leaseState = "free"
	// stateStale means that the Lease has a holder, which has stopped renewing it.
	stateStale  leaseState = "stale"
	statePaused leaseState = "paused"
	// stateDeleted is reported only by --watch.
	stateDeleted leaseState = "deleted"
)

// A leaseKey identifies a Lease across namespaces.
type leaseKey struct{ namespace, name string }

func keyOf(r lease.Record) leaseKey {
	return leaseKey{namespace: r.Namespace, name: r.Name}
}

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
	// FreeTime is when the Lease of a silent holder expires, by that holder's clock.
	FreeTime time.Time `json:"freeTime,omitzero"`
	// Problem is the line that --check prints, which starts with the Name.
	Problem string `json:"problem,omitempty"`
	// Output is what --keep-output has stored.
	Output string `json:"output,omitempty"`
	// FailsCheck is set unless the Problem is empty, or is only a pause without an end.
	FailsCheck bool `json:"-"`

	// The remaining fields are not part of the JSON.

	record lease.Record
	// holderState is what State would be if the Lease were not paused.
	holderState leaseState
	// slots is the number of slots that are declared on this Lease.
	slots int
	// ineligible lists the standbys that have no place in the queue, each with the reason.
	ineligible []queue.Unqueued
	// sequence is the highest --sequence that the Lease has recorded.
	sequence queue.HighestSequence
}

// A waiterStatus describes one place in the queue.
type waiterStatus struct {
	Identity string    `json:"identity"`
	Since    time.Time `json:"since"`
	Priority string    `json:"priority,omitempty"`
	Message  string    `json:"message,omitempty"`
	Peer     bool      `json:"peer,omitempty"`
}

// A termStatus describes a term that has ended.
type termStatus struct {
	Holder string       `json:"holder"`
	Start  time.Time    `json:"start"`
	End    time.Time    `json:"end"`
	Reason lease.Reason `json:"reason"`
	Exit   int          `json:"exitCode"`
	Cause  string       `json:"cause"`
	lease.About
	StepDown lease.About `json:"stepDown,omitzero"`
}

// A runStatus describes the run of one --once key, or of one period.
type runStatus struct {
	Key     string          `json:"key"`
	Outcome lease.RunResult `json:"outcome"`
	Exit    int             `json:"exitCode"`
	Tries   int             `json:"tries"`
	At      time.Time       `json:"time"`
	By      string          `json:"by,omitempty"`
}

// JSON returns the Leases as an indented array that is safe to print on a terminal.
func JSON(leases []Lease) (string, error) {
	data, err := json.MarshalIndent(leases, "", "  ")
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for line := range strings.SplitSeq(string(data), "\n") {
		out.WriteString(printable.Escape(line) + "\n")
	}
	return out.String(), nil
}

// compactJSON returns the Lease as one line of JSON.
func (l Lease) compactJSON() string {
	// Marshal could fail only on a time that is out of range, which storedTime prevents.
	line, _ := json.Marshal(l)
	return string(line)
}
