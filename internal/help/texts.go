package help

// This file has the parts of the main command's help that are not generated from its options.

const conventions = `Each flag has a variable, such as LEADEREXEC_LEASE_DURATION; the flag wins. D is a duration:
1m30s, 2d12h, 1w, or bare seconds. CMD is a JSON array of words, an http or https URL to fetch,
or else a string for "sh -c".`

var generalFlags = []definition{
	{
		term:    "-h, --help",
		meaning: "Show the flags that most people need, or all this. After a subcommand, both show its help.",
	},
	{term: "--version", meaning: "Show the version."},
}

var jobVariables = []definition{
	{
		term:    "LEADER_LEASE",
		meaning: "The Lease's name, in its valid form; for a set, the names in order, joined by commas.",
	},
	{term: "LEADER_NAMESPACE", meaning: "Its namespace."},
	{term: "LEADER_IDENTITY", meaning: "This candidate's identity."},
	{
		term:    "LEADER_FENCING_TOKEN",
		meaning: "A decimal number that grows with every term. A --warm job reads it from LEADER_FD.",
	},
	{term: "LEADER_SLOT", meaning: "With --slots: which one, from 0."},
	{term: "LEADER_PERIOD", meaning: "With --once-per or --schedule: the tick, in RFC 3339 and UTC."},
	{term: "LEADER_PERIOD_LOCAL", meaning: "The same tick, with the offset of the schedule's zone."},
	{
		term: "LEADER_FD",
		meaning: "For a --warm job: a descriptor that gives the token, and any slot, as one line when it leads. No " +
			"line means never.",
	},
	{term: "LEADER_PID", meaning: "For hooks and checks that run beside COMMAND: its process ID."},
	{term: "LEADER_TERMS", meaning: "How a leaderexec inside the job recognises the term. Its form is private."},
	{term: "LEADER_EXIT_CODE", meaning: "For --on-stopped: the exit status that this term gives."},
	{term: "LEADER_REASON", meaning: "For --on-stopped: exited, signal, max-run, or a reason for status 75."},
	{term: "LEADER_HELD", meaning: "For --on-stopped: true, or false if a rival may already lead."},
	{term: "LEADER_HOLDER", meaning: "For --on-new-leader: the new holder. That hook gets no token."},
}

var exitStatuses = []definition{
	{term: "COMMAND's, or 128+N", meaning: "It ended by itself, or by a forwarded signal."},
	{
		term: "75",
		meaning: "leaderexec ended the term: lost, preempted, step-down, unhealthy or hook-failed. Or a run of a key " +
			"or tick was cut short and would exit 0, work that COMMAND left behind had to be stopped, or " +
			"--resume found no hold.",
	},
	{term: "123", meaning: "Busy."},
	{term: "124", meaning: "--max-run ran out."},
	{term: "125", meaning: "leaderexec failed, usage errors included."},
	{term: "126, 127", meaning: "COMMAND cannot be run, or is not found."},
}
