package status

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/duration"

	"leaderexec/internal/printable"
)

// Rows lays out any table in aligned columns.
func Rows(rows [][]string) string {
	return new(layout).format(rows)
}

// A layout remembers its column widths, so that the later rows of --watch line up with the first.
type layout struct{ widths []int }

// format returns one line for each row. It widens any column that is too narrow for these rows.
func (l *layout) format(rows [][]string) string {
	for _, row := range rows {
		l.widenFor(row)
	}
	var out strings.Builder
	for _, row := range rows {
		last := len(row) - 1
		for i, cell := range row[:last] {
			fmt.Fprintf(&out, "%-*s   ", l.widths[i], cellText(cell))
		}
		out.WriteString(cellText(row[last]) + "\n")
	}
	return out.String()
}

func (l *layout) widenFor(row []string) {
	for i, cell := range row {
		if i == len(l.widths) {
			l.widths = append(l.widths, 0)
		}
		l.widths[i] = max(l.widths[i], utf8.RuneCountInString(cellText(cell)))
	}
}

// cellText makes a cell safe for a terminal, and shows an empty one as a dash.
func cellText(cell string) string {
	if cell == "" {
		return "-"
	}
	return printable.Escape(cell)
}

// ago formats a time like "5m ago".
func ago(t time.Time) string { return relativeTime(t, " ago") }

// elapsed formats the time since t, like "5m".
func elapsed(t time.Time) string { return relativeTime(t, "") }

// relativeTime formats a future time like "in 5m", a past time like "5m" plus pastSuffix, and the
// zero time as "".
func relativeTime(t time.Time, pastSuffix string) string {
	if t.IsZero() {
		return ""
	}
	if ahead := time.Until(t); ahead > time.Second {
		return "in " + duration.HumanDuration(ahead)
	}
	return duration.HumanDuration(time.Since(t)) + pastSuffix
}
