package status

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	humane "k8s.io/apimachinery/pkg/util/duration"

	"leaderexec/internal/printable"
	"leaderexec/lock/lease"
)

// Columns says which to add to the usual ones.
type Columns struct{ Wide, Namespace bool }

// Table lists Leases. For one that was asked for by name, it adds the tables of its notes.
func Table(leases []Lease, named bool, columns Columns) string {
	var out strings.Builder
	writeTable(&out, columns.rows(leases))
	if named {
		writeRuns(&out, slices.Concat(leases[0].Keys, leases[0].Periods))
	}
	if named && columns.Wide {
		writeDetails(&out, leases[0])
	}
	return out.String()
}

// rows starts with the heading.
func (c Columns) rows(leases []Lease) [][]string {
	rows := [][]string{c.pick("NAMESPACE",
		[]string{"NAME", "STATE", "HOLDER", "HELD", "RENEWED", "TRANSITIONS", "PRIORITY", "BY", "MESSAGE"},
		[]string{"UNTIL", "WAITERS", "LAST", "SUCCEEDED", "SCHEDULE", "NEXT"})}
	for _, l := range leases {
		var held string
		if l.running == stateHeld {
			held = age(l.Acquired, "")
		}
		state := string(l.State)
		if l.State == stateFree && l.slots > 0 && slices.ContainsFunc(leases, l.hasHeldSlot) {
			state = "shared" // The JSON keeps to its fixed states.
		}
		rows = append(rows, c.pick(l.Namespace,
			[]string{l.Name, state, l.Holder, held, age(l.Renewed, " ago"), strconv.Itoa(int(l.Transitions)), l.Priority, by(l.User, l.Host), l.Message},
			[]string{age(l.Until, " ago"), strconv.Itoa(len(l.Queue) + len(l.aside)), l.lastOutcome(), age(l.LastSuccess, " ago"), l.Schedule, age(l.NextRun, " ago")}))
	}
	return rows
}

func (l Lease) hasHeldSlot(other Lease) bool {
	return other.running == stateHeld && other.Namespace == l.Namespace && strings.HasPrefix(other.Name, l.Name) && slices.Contains(lease.SlotNames(l.Name, l.slots), other.Name)
}

func (c Columns) pick(namespace string, row, wide []string) []string {
	if c.Namespace {
		row = slices.Insert(row, 0, namespace)
	}
	if c.Wide {
		row = append(row, wide...)
	}
	return row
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

func (t termStatus) remark() string {
	if t.StepDown == (lease.About{}) {
		return t.Message
	}
	return strings.TrimPrefix(t.Message+"; asked to step down"+t.StepDown.Signature(), "; ")
}

func (l Lease) standbys() [][]string {
	rows := [][]string{{"PLACE", "WAITER", "WAITING", "PRIORITY", "MESSAGE", "NOT NEXT BECAUSE"}}
	for i, w := range l.Queue {
		why := ""
		if i > 0 {
			why = "it is behind " + l.Queue[i-1].Identity
		} else if l.State == statePaused {
			why = "the Lease is paused"
		}
		rows = append(rows, []string{strconv.Itoa(i + 1), w.Identity, age(w.Since, ""), w.Priority, w.Message, why})
	}
	for _, standby := range l.aside {
		rows = append(rows, []string{"", standby.Identity, "", "", "", standby.Why})
	}
	return rows
}

func writeDetails(out *strings.Builder, l Lease) {

	terms := [][]string{{"ENDED", "HOLDER", "LASTED", "REASON", "EXIT", "BY", "MESSAGE"}}
	for _, t := range l.History {
		terms = append(terms, []string{
			age(t.End, " ago"), t.Holder, humane.HumanDuration(max(t.End.Sub(t.Start), 0)), string(t.Reason), strconv.Itoa(t.Exit), by(t.User, t.Host), t.remark(),
		})
	}
	revisions := [][]string{{"REVISION", "STATE", "FAILURES", "LEADING"}}
	for _, r := range l.Revisions {
		revisions = append(revisions, []string{r.ID, string(r.State), strconv.Itoa(r.Failures), strconv.FormatBool(r.Leading)})
	}
	if l.sequence.Identity != "" {
		writeSection(out, [][]string{{"SEQUENCE", "BY"}, {strconv.FormatUint(l.sequence.Highest, 10), l.sequence.Identity}})
	}
	for _, rows := range [...][][]string{l.standbys(), terms, revisions} {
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

func writeTable(out *strings.Builder, rows [][]string) { new(layout).write(out, rows) }

// Rows lays out any table.
func Rows(rows [][]string) string {
	var out strings.Builder
	writeTable(&out, rows)
	return out.String()
}

// A layout keeps the widths of its columns, so that a watch's later rows line up with its first.
type layout struct{ widths [16]int }

func (l *layout) write(out *strings.Builder, rows [][]string) {
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(printable.Escape(cell), "-")
			l.widths[i] = max(l.widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			fmt.Fprintf(out, "%-*s   ", l.widths[i], cell)
		}
		out.WriteString(row[len(row)-1] + "\n")
	}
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
