package config

import "time"

// A Config is what one invocation of leaderexec is asked to do.
// An option that was not given leaves its field zero, unless it has a default.
type Config struct {
	// Command is the main command or a subcommand.
	Command *Command
	// Help is set by --help, -h and "help". Brief is also set if it was -h.
	Help, Brief bool
	Version     bool

	Process
	// Job is the job that the command line describes. With --crontab it only holds the defaults for
	// the file's jobs; see [Config.CrontabJobs]. Subcommands use a few of its fields too.
	Job

	// The remaining fields are only for subcommands.

	Output          Output
	Account         Account
	SucceededWithin time.Duration
	Operation       Operation
	Injection       Injection
}

// An Output is the format in which a subcommand prints its result.
type Output string

// The formats of status.
const (
	Table Output = "table"
	Wide  Output = "wide"
	JSON  Output = "json"
	// OneLine cannot be chosen with --output. It is the default with --succeeded-within.
	OneLine Output = "line"
)
