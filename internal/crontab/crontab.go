package crontab

import "fmt"

const (
	// MaxSize is the largest file in bytes, which is as much as a ConfigMap holds.
	MaxSize = 1 << 20
	// MaxJobs limits the Leases that one file can create.
	MaxJobs = 1000
)

// ZoneVariable sets the time zone of the schedules below it.
const ZoneVariable = "CRON_TZ"

// A Table is the content of a crontab.
type Table struct {
	Jobs []Job
	// Variables has every line that sets one, even if no job follows it.
	Variables []Variable
	// Warnings are about lines that are accepted, but will not do what their author expects.
	Warnings []string
}

// A Job is a line with a schedule and a command.
type Job struct {
	// Line is the line's number in the file, from 1.
	Line int
	// Name is unique in the file, and valid as the end of a Kubernetes name.
	Name string
	// Spec is the schedule: five fields, a word such as @daily, or the duration after @every.
	Spec string
	// Command is for the shell, and Input is for its stdin. Cron's rules for % have been applied.
	Command, Input string
	// Variables has the last value of each variable above the line. Jobs share the slice, so it must
	// not be modified.
	Variables []Variable
}

// A Variable is set by a line such as NAME=value.
type Variable struct {
	Name, Value string
	Line        int
}

// A LineError is a problem with one line of a crontab.
type LineError struct {
	Line int
	Err  error
}

func (e LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e LineError) Unwrap() error { return e.Err }

// Parse parses the text of a crontab. Its error describes the first few bad lines.
func Parse(text []byte) (Table, error) { return parse(text, thisHost(), false) }
