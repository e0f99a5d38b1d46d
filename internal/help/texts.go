package help

// This file has the parts of the main command's help that are not generated from its options.

const conventions = `Each flag can also be set by a variable, such as LEADEREXEC_LEASE_DURATION; the flag takes
precedence. D is a duration, such as 1m30s, 2d12h, 1w or a number of seconds. CMD is a JSON array
of words, an http or https URL to fetch, or a line for "sh -c". A candidate is any process that
wants the Lease, and a term is the time for which one holds it.`

var generalFlags = []definition{
	{
		term:    "-h, --help",
		meaning: "-h shows the common flags, and --help all of them. After a subcommand, both show its help.",
	},
	{term: "--version", meaning: "Show the version."},
}

var jobVariables = []definition{
	{
		term:    "LEADER_LEASE",
		meaning: "The Lease's name, after conversion to a valid one. Several names are sorted and joined by commas.",
	},
	{term: "LEADER_NAMESPACE", meaning: "The Lease's namespace."},
	{term: "LEADER_IDENTITY", meaning: "This candidate's identity."},
	{
		term:    "LEADER_FENCING_TOKEN",
		meaning: "A decimal number that grows with every term. A --warm job reads it from LEADER_FD.",
	},
	{term: "LEADER_SLOT", meaning: "With --slots: the slot's number, from 0."},
	{term: "LEADER_PERIOD", meaning: "With --once-per or a schedule: the scheduled time of this run, in RFC 3339 " +
		"and UTC."},
	{term: "LEADER_PERIOD_LOCAL", meaning: "The same time, with the offset of the schedule's time zone."},
	{
		term: "LEADER_FD",
		meaning: "For a --warm job: a file descriptor that delivers one line, with the token and any slot, when " +
			"the job may start work. End of file means that it never will.",
	},
	{term: "LEADER_PID", meaning: "For hooks and checks that run beside COMMAND: its process ID."},
	{term: "LEADER_TERMS", meaning: "Lets a leaderexec inside the job see that the Lease is already held. The " +
		"format is private."},
	{term: "LEADER_EXIT_CODE", meaning: "For --on-stopped and --on-failure: the term's exit status."},
	{term: "LEADER_REASON", meaning: "For the same hooks: exited, signal, max-run, or one of the reasons for " +
		"status 75."},
	{term: "LEADER_HELD", meaning: "For the same hooks: true, or false if another candidate may already be leading."},
	{term: "LEADER_HOLDER", meaning: "For --on-new-leader: the new holder. That hook gets no token."},
}

var exitStatuses = []definition{
	{term: "COMMAND's, or 128+N", meaning: "COMMAND exited, or was ended by signal N."},
	{
		term: "75",
		meaning: "leaderexec stopped the job, for the reason lost, preempted, step-down, unhealthy or hook-failed. " +
			"Also: a --once or scheduled run was interrupted but exited 0; processes that COMMAND left behind had " +
			"to be stopped; or --resume found no hold.",
	},
	{term: "123", meaning: "Busy: another process holds the Lease."},
	{term: "124", meaning: "The job was stopped by --max-run."},
	{term: "125", meaning: "leaderexec itself failed, or was called wrongly."},
	{term: "126, 127", meaning: "COMMAND cannot be run, or is not found."},
}
