package status

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"leaderexec/lock/lease"
)

// Columns selects the optional columns of the table of Leases.
type Columns struct {
	Wide      bool // Those of "-o wide", at the end.
	Namespace bool // NAMESPACE, at the start.
}

// Table lists Leases, one in each row. If the user has named the first of them, then tables of
// that Lease's details follow.
func Table(leases []Lease, named bool, columns Columns) string {
	rows := append([][]string{columns.heading()}, columns.rows(leases)...)
	text := Rows(rows)
	if named {
		text += leases[0].details(columns.Wide)
	}
	return text
}

func (c Columns) heading() []string {
	var row []string
	if c.Namespace {
		row = append(row, "NAMESPACE")
	}
	row = append(row, "NAME", "STATE", "HOLDER", "HELD", "RENEWED", "TRANSITIONS", "PRIORITY", "BY", "MESSAGE")
	if c.Wide {
		row = append(row, "UNTIL", "WAITERS", "LAST", "SUCCEEDED", "SCHEDULE", "NEXT")
	}
	return row
}

func (c Columns) rows(leases []Lease) [][]string {
	var rows [][]string
	for _, l := range leases {
		rows = append(rows, c.row(l, leases))
	}
	return rows
}

// row returns the cells under the heading. It searches all for the slots of l.
func (c Columns) row(l Lease, all []Lease) []string {
	var row []string
	if c.Namespace {
		row = append(row, l.Namespace)
	}
	row = append(row,
		l.Name,
		l.stateCell(all),
		l.Holder,
		l.heldFor(),
		ago(l.Renewed),
		strconv.Itoa(int(l.Transitions)),
		l.Priority,
		userAtHost(l.User, l.Host),
		l.Message,
	)
	if c.Wide {
		row = append(row,
			ago(l.Until),
			strconv.Itoa(len(l.Queue)+len(l.ineligible)),
			l.lastOutcome(),
			ago(l.LastSuccess),
			l.Schedule,
			ago(l.NextRun),
		)
	}
	return row
}

// stateCell shows a free Lease as "shared" while one of its slots is held. Only tables have this
// state, because the set of states in the JSON is fixed.
func (l Lease) stateCell(all []Lease) string {
	if l.State == stateFree && l.hasHeldSlot(all) {
		return "shared"
	}
	return string(l.State)
}

func (l Lease) hasHeldSlot(all []Lease) bool {
	return l.slots > 0 && slices.ContainsFunc(all, func(other Lease) bool {
		return other.holderState == stateHeld && other.isSlotOf(l)
	})
}

func (l Lease) isSlotOf(parent Lease) bool {
	// Testing the prefix first avoids listing the slots for each unrelated Lease.
	if l.Namespace != parent.Namespace || !strings.HasPrefix(l.Name, parent.Name) {
		return false
	}
	return slices.Contains(lease.SlotNames(parent.Name, parent.slots), l.Name)
}

// heldFor says how long the holder has had the Lease. It returns "" if there is no live holder.
func (l Lease) heldFor() string {
	if l.holderState != stateHeld {
		return ""
	}
	return elapsed(l.Acquired)
}

// lastOutcome says how the last term ended, like "exited (0)".
func (l Lease) lastOutcome() string {
	if len(l.History) == 0 {
		return ""
	}
	last := l.History[0]
	if last.exitCell() == "" {
		return string(last.Reason)
	}
	return fmt.Sprintf("%s (%s)", last.Reason, last.exitCell())
}

// exitCell is empty for a holder that died, since nobody knows its job's status.
func (t termStatus) exitCell() string {
	if t.Reason == lease.Died {
		return ""
	}
	return strconv.Itoa(t.Exit)
}

func userAtHost(user, host string) string {
	if host == "" {
		return ""
	}
	return user + "@" + host
}
