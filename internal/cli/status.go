package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	humane "k8s.io/apimachinery/pkg/util/duration"

	"leaderexec/lock"
)

const (
	statusTimeout = 30 * time.Second
	// usualLease is for subcommands, which have no --lease-duration of their own.
	usualLease = 15 * time.Second
)

type leaseState string

const (
	stateHeld  leaseState = "held"
	stateFree  leaseState = "free"
	stateStale leaseState = "stale"
)

// A leaseStatus is one object of "status -o json". Its keys are a public interface.
type leaseStatus struct {
	Name        string                `json:"name"`
	Holder      string                `json:"holder"`
	State       leaseState            `json:"state"`
	Acquired    time.Time             `json:"acquireTime,omitzero"`
	Renewed     time.Time             `json:"renewTime,omitzero"`
	Seconds     int32                 `json:"leaseDurationSeconds,omitempty"`
	Transitions int32                 `json:"transitions"`
	Priority    string                `json:"priority,omitempty"`
	Message     string                `json:"message,omitempty"`
	User        string                `json:"user,omitempty"`
	Host        string                `json:"host,omitempty"`
	Keys        []runStatus           `json:"keys,omitempty"`
	Periods     []runStatus           `json:"periods,omitempty"`
	Revisions   []lock.RevisionStatus `json:"revisions,omitempty"`
}

type runStatus struct {
	Key     string      `json:"key"`
	Outcome lock.Result `json:"outcome"`
	Exit    int         `json:"exitCode"`
	Tries   int         `json:"tries"`
	At      time.Time   `json:"time"`
	By      string      `json:"by,omitempty"`
}

func describeLease(r lock.Record, now time.Time) leaseStatus {
	status := leaseStatus{
		Name: r.Name, Holder: r.Spec.Holder, State: stateFree, Seconds: r.Spec.Seconds, Transitions: r.Spec.Transitions,
		Acquired: r.Spec.Acquired.Time(), Renewed: r.Spec.Renewed.Time(), Keys: describeRuns(r.Keys()), Periods: describeRuns(r.Periods()),
		Revisions: lock.RevisionsOf(r),
	}
	if tenure := r.Tenure(usualLease); r.LooksLive(tenure, now) {
		status.State = stateHeld
	} else if tenure > 0 {
		status.State = stateStale
	}
	if term, current := r.Term(); current {
		status.Priority, status.Message, status.User, status.Host = term.Priority, term.Message, term.User, term.Host
	}
	return status
}

func describeRuns(runs []lock.Run) []runStatus {
	var described []runStatus
	for _, run := range runs {
		// The bounds keep a garbage time within what JSON can say.
		at := time.Unix(min(max(run.At, 0), 1<<37), 0).UTC()
		described = append(described, runStatus{run.Key, run.Result, run.Exit, run.Tries, at, run.By})
	}
	return described
}

func showStatus(call *invocation) error {
	var where place
	var name string
	var err error
	if len(call.words) == 0 {
		where, err = call.openAndLogIn()
	} else {
		where, name, err = call.openNamed()
	}
	if err != nil {
		return err
	}
	leases, failure := call.readLeases(where, name)
	if _, incurable := errors.AsType[lock.IncurableError](failure); failure != nil && where.cluster != nil && !incurable && !errors.Is(failure, lock.ErrRefused) {
		failure = fmt.Errorf("%w; check the server and the network", failure)
	}
	if failure != nil && len(leases) == 0 {
		return failure
	}
	var out strings.Builder
	switch {
	case call.output == formatJSON:
		data, err := json.MarshalIndent(leases, "", "  ")
		if err != nil {
			return err
		}
		for line := range strings.SplitSeq(string(data), "\n") {
			out.WriteString(printable(line) + "\n")
		}
	case len(leases) > 0:
		writeLeases(&out, leases)
		if len(call.words) > 0 {
			writeRuns(&out, slices.Concat(leases[0].Keys, leases[0].Periods))
		}
	}
	if err := printOut(out.String()); err != nil {
		return err
	}
	return failure
}

// readLeases reads all if the name is empty. It may return some along with an error.
func (call *invocation) readLeases(where place, name string) ([]leaseStatus, error) {
	ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
	defer cancel()
	leases := []leaseStatus{}
	add := func(r lock.Record) { leases = append(leases, describeLease(r, time.Now())) }
	if name != "" {
		record, err := where.store.Get(ctx, name)
		if err != nil {
			return nil, err
		}
		if add(record); !record.Exists() {
			call.warnOfMissing(where, name)
		}
		return leases, nil
	}
	if err := where.store.List(ctx, add); err != nil || len(leases) > 0 {
		return leases, err
	}
	if absence := where.absence(); absence != "" {
		call.log.Warn().Msg(absence)
	} else if call.output == formatTable {
		call.log.Info().Msgf("no Leases in namespace %q of %s", where.namespace, where.server)
	}
	return leases, nil
}

func writeLeases(out *strings.Builder, leases []leaseStatus) {
	rows := [][]string{{"NAME", "STATE", "HOLDER", "HELD", "RENEWED", "TRANSITIONS", "PRIORITY", "BY", "MESSAGE"}}
	for _, l := range leases {
		var held, by string
		if l.State == stateHeld {
			held = age(l.Acquired, "")
		}
		if l.Host != "" {
			by = l.User + "@" + l.Host
		}
		rows = append(rows, []string{
			l.Name, string(l.State), l.Holder, held, age(l.Renewed, " ago"), strconv.Itoa(int(l.Transitions)), l.Priority, by, l.Message,
		})
	}
	writeTable(out, rows)
}

func writeRuns(out *strings.Builder, runs []runStatus) {
	if len(runs) == 0 {
		return
	}
	rows := [][]string{{"KEY", "OUTCOME", "EXIT", "TRIES", "WHEN", "BY"}}
	for _, run := range runs {
		exit := strconv.Itoa(run.Exit)
		if run.Outcome == lock.Started {
			exit = ""
		}
		rows = append(rows, []string{run.Key, string(run.Outcome), exit, strconv.Itoa(run.Tries), age(run.At, " ago"), run.By})
	}
	out.WriteString("\n")
	writeTable(out, rows)
}

func writeTable(out *strings.Builder, rows [][]string) {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			if row[i] = printable(cell); cell == "" {
				row[i] = "-"
			}
		}
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // A Builder cannot fail.
}

func age(t time.Time, suffix string) string {
	if t.IsZero() {
		return ""
	}
	if ahead := time.Until(t); ahead > time.Second {
		return "in " + humane.HumanDuration(ahead)
	}
	return humane.HumanDuration(time.Since(t)) + suffix
}
