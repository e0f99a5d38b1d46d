package status

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/duration"

	"leaderexec/lock/lease"
)

// details returns the tables that follow the row of a Lease that the user has named. Each starts
// with a blank line. A table that has only its heading is left out.
func (l Lease) details(wide bool) string {
	tables := [][][]string{l.runTable()}
	if wide {
		tables = append(tables, l.sequenceTable(), l.waiterTable(), l.termTable(), l.revisionTable())
	}
	var out strings.Builder
	for _, rows := range tables {
		if len(rows) > 1 {
			out.WriteString("\n" + Rows(rows))
		}
	}
	return out.String()
}

func (l Lease) runTable() [][]string {
	rows := [][]string{{"KEY", "OUTCOME", "EXIT", "TRIES", "WHEN", "BY"}}
	for _, run := range slices.Concat(l.Keys, l.Periods) {
		exit := ""
		if run.Outcome != lease.Started {
			exit = strconv.Itoa(run.Exit)
		}
		rows = append(rows, []string{run.Key, string(run.Outcome), exit, strconv.Itoa(run.Tries), ago(run.At), run.By})
	}
	return rows
}

func (l Lease) sequenceTable() [][]string {
	rows := [][]string{{"SEQUENCE", "BY"}}
	if l.sequence.Identity != "" {
		rows = append(rows, []string{strconv.FormatUint(l.sequence.Highest, 10), l.sequence.Identity})
	}
	return rows
}

// waiterTable lists the queue in order, and then the standbys that have no place in it.
func (l Lease) waiterTable() [][]string {
	rows := [][]string{{"PLACE", "WAITER", "WAITING", "PRIORITY", "MESSAGE", "NOT NEXT BECAUSE"}}
	for i, waiter := range l.Queue {
		rows = append(rows, []string{
			strconv.Itoa(i + 1),
			waiter.Identity,
			elapsed(waiter.Since),
			waiter.Priority,
			waiter.Message,
			l.whyNotNext(i),
		})
	}
	for _, standby := range l.ineligible {
		rows = append(rows, []string{"", standby.Identity, "", "", "", standby.Why})
	}
	return rows
}

// whyNotNext says why the waiter at an index of the queue is not the next to lead, or returns "".
func (l Lease) whyNotNext(index int) string {
	switch {
	case index > 0:
		return "it is behind " + l.Queue[index-1].Identity
	case l.State == statePaused:
		return "the Lease is paused"
	default:
		return ""
	}
}

func (l Lease) termTable() [][]string {
	rows := [][]string{{"ENDED", "HOLDER", "LASTED", "REASON", "EXIT", "BY", "MESSAGE"}}
	for _, term := range l.History {
		lasted := max(term.End.Sub(term.Start), 0)
		rows = append(rows, []string{
			ago(term.End),
			term.Holder,
			duration.HumanDuration(lasted),
			string(term.Reason),
			term.exitCell(),
			userAtHost(term.User, term.Host),
			term.messageCell(),
		})
	}
	return rows
}

// messageCell is the term's own message, followed by who asked it to step down, if anyone did.
func (t termStatus) messageCell() string {
	if t.StepDown == (lease.About{}) {
		return t.Message
	}
	text := t.Message + "; asked to step down" + t.StepDown.Signature()
	return strings.TrimPrefix(text, "; ")
}

func (l Lease) revisionTable() [][]string {
	rows := [][]string{{"REVISION", "STATE", "FAILURES", "LEADING"}}
	for _, revision := range l.Revisions {
		rows = append(rows, []string{
			revision.ID,
			string(revision.State),
			strconv.Itoa(revision.Failures),
			strconv.FormatBool(revision.Leading),
		})
	}
	return rows
}
