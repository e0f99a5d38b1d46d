package status

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	humane "k8s.io/apimachinery/pkg/util/duration"

	"leaderexec/internal/printable"
	"leaderexec/lock/lease"
)

// Table lists Leases. For one that was asked for by name, it adds the tables of its notes.
func Table(leases []Lease, named, wide bool) string {
	var out strings.Builder
	writeLeases(&out, leases, wide)
	if named {
		writeRuns(&out, slices.Concat(leases[0].Keys, leases[0].Periods))
	}
	if named && wide {
		writeDetails(&out, leases[0])
	}
	return out.String()
}

func writeLeases(out *strings.Builder, leases []Lease, wide bool) {
	rows := [][]string{{"NAME", "STATE", "HOLDER", "HELD", "RENEWED", "TRANSITIONS", "PRIORITY", "BY", "MESSAGE"}}
	if wide {
		rows[0] = append(rows[0], "UNTIL", "WAITERS", "LAST", "SUCCEEDED")
	}
	for _, l := range leases {
		var held string
		if l.State == stateHeld {
			held = age(l.Acquired, "")
		}
		row := []string{
			l.Name, string(l.State), l.Holder, held, age(l.Renewed, " ago"), strconv.Itoa(int(l.Transitions)), l.Priority, by(l.User, l.Host), l.Message,
		}
		if wide {
			row = append(row, age(l.Until, " ago"), strconv.Itoa(len(l.Queue)), l.lastOutcome(), age(l.LastSuccess, " ago"))
		}
		rows = append(rows, row)
	}
	writeTable(out, rows)
}

func writeRuns(out *strings.Builder, runs []runStatus) {
	rows := [][]string{{"KEY", "OUTCOME", "EXIT", "TRIES", "WHEN", "BY"}}
	for _, run := range runs {
		exit := strconv.Itoa(run.Exit)
		if run.Outcome == lease.Started {
			exit = ""
		}
		rows = append(rows, []string{run.Key, string(run.Outcome), exit, strconv.Itoa(run.Tries), age(run.At, " ago"), run.By})
	}
	writeSection(out, rows)
}

func by(user, host string) string {
	if host == "" {
		return ""
	}
	return user + "@" + host
}

func (l Lease) lastOutcome() string {
	if len(l.History) == 0 {
		return ""
	}
	return fmt.Sprintf("%s (%d)", l.History[0].Reason, l.History[0].Exit)
}

func writeDetails(out *strings.Builder, l Lease) {
	queue := [][]string{{"PLACE", "WAITER", "WAITING", "PRIORITY", "MESSAGE"}}
	for i, w := range l.Queue {
		queue = append(queue, []string{strconv.Itoa(i + 1), w.Identity, age(w.Since, ""), w.Priority, w.Message})
	}
	terms := [][]string{{"ENDED", "HOLDER", "LASTED", "REASON", "EXIT", "BY", "MESSAGE"}}
	for _, t := range l.History {
		terms = append(terms, []string{
			age(t.End, " ago"), t.Holder, humane.HumanDuration(max(t.End.Sub(t.Start), 0)), string(t.Reason), strconv.Itoa(t.Exit), by(t.User, t.Host), t.Message,
		})
	}
	revisions := [][]string{{"REVISION", "STATE", "FAILURES", "LEADING"}}
	for _, r := range l.Revisions {
		revisions = append(revisions, []string{r.ID, string(r.State), strconv.Itoa(r.Failures), strconv.FormatBool(r.Leading)})
	}
	if l.schedule != "" {
		writeSection(out, [][]string{{"SCHEDULE"}, {l.schedule}})
	}
	if l.sequence.Identity != "" {
		writeSection(out, [][]string{{"SEQUENCE", "BY"}, {strconv.FormatUint(l.sequence.Highest, 10), l.sequence.Identity}})
	}
	for _, rows := range [...][][]string{queue, terms, revisions} {
		writeSection(out, rows)
	}
}

// writeSection leaves out a table that has only its heading.
func writeSection(out *strings.Builder, rows [][]string) {
	if len(rows) > 1 {
		out.WriteString("\n")
		writeTable(out, rows)
	}
}

func writeTable(out *strings.Builder, rows [][]string) {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = printable.Escape(cell)
			if cell == "" {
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
