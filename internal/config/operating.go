package config

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// An Operation is what the subcommands for day-to-day work are asked to do.
type Operation struct {
	// For is 0 for a pause without an end.
	For, OlderThan                   time.Duration
	Now, Watch, Check, AllNamespaces bool
	// Allow has the subcommands that rbac is to print the rights of, in place of a run's.
	Allow []Name
}

func operatingCommands() []*Command {
	with := func(own ...Group) []Group { return append(own, connectionGroup(), loggingGroup()) }
	return []*Command{{
		Name: Status, Operands: "[NAME]", Summary: "Show the namespace's Leases, or one with its keys",
		Examples: "  leaderexec status\n  leaderexec status prod -o wide\n  leaderexec status --check -A\n  leaderexec status backup --succeeded-within 25h",
		maximum:  1, Groups: with(statusGroup()),
	}, {
		Name: StepDown, Operands: "NAME", Summary: "Ask the holder of a Lease to yield, or end its hold",
		Examples: "  leaderexec step-down scheduler --message 'draining node-3'",
		Details:  "Exits 0 once that term is over or if there is none, 123 after --wait, and 125 for a\nholder that is not leaderexec.",
		minimum:  1, maximum: 1, Groups: with(stepDownGroup()),
	}, {
		Name: Pause, Operands: "NAME", Summary: "Let nobody new start on a Lease",
		Examples: "  leaderexec pause backup --for 2h --message 'moving the database'",
		Details:  "It returns at once, and says what is still running. Ticks in a pause are skipped, not\ncaught up.",
		minimum:  1, maximum: 1, Groups: with(pauseGroup()),
	}, {
		Name: Unpause, Operands: "NAME", Summary: "End a pause",
		Examples: "  leaderexec unpause backup",
		minimum:  1, maximum: 1, Groups: with(),
	}, {
		Name: Trigger, Operands: "NAME", Summary: "Have one of a schedule's candidates run its command now",
		Examples: "  leaderexec trigger backup",
		Details:  "Exits with that run's status, or 123 if no candidate takes it up. The output is in that\ncandidate's log.",
		minimum:  1, maximum: 1, Groups: with(triggerGroup()),
	}, {
		Name: Forget, Operands: "NAME KEY", Summary: "Let a key, a period or a failed revision run again, or reset --sequence",
		Examples: "  leaderexec forget db v42",
		minimum:  2, maximum: 2, Groups: with(),
	}, {
		Name: Prune, Operands: "[NAME...]", Summary: "Delete Leases that are no longer used",
		Examples: "  leaderexec prune --older-than 30d --dry-run\n  leaderexec prune feature/x",
		Details:  "It deletes only leaderexec's Leases that are free, have no waiters and declare no slots.\nWithout names it spares those with keys, a schedule or a sequence.",
		maximum:  maxNames, Groups: with(pruneGroup()),
	}}
}

// maxNames is more than a command line has room for.
const maxNames = 1 << 20

func statusGroup() Group {
	return Group{Title: "Output", Options: []Option{
		choice(Option{Name: "output", Short: "o", Preset: "table", Usage: "wide adds the schedule, the standbys, the last terms and the revisions. JSON is an array of objects."},
			[]Output{Table, Wide, JSON}, func(s *Config) *Output { return &s.Output }),
		allNamespacesOption("The Leases of every namespace."),
		{Name: "watch", Short: "w", Usage: "Go on, with a line for each change other than a renewal. In JSON, each is an object.",
			set: into(parseSwitch, func(s *Config) *bool { return &s.Operation.Watch })},
		{Name: "check", Usage: "Exit 1, with a line for each Lease that is stale, whose last tick failed, or whose tick is overdue.",
			set: into(parseSwitch, func(s *Config) *bool { return &s.Operation.Check })},
		{Name: "succeeded-within", Value: "D", Usage: "Exit 1 unless COMMAND has succeeded under the named Lease within D.",
			set: into(positive, func(s *Config) *time.Duration { return &s.SucceededWithin })},
	}}
}

func allNamespacesOption(usage string) Option {
	return Option{Name: "all-namespaces", Short: "A", Usage: usage, set: into(parseSwitch, func(s *Config) *bool { return &s.Operation.AllNamespaces })}
}

func messageOption(usage string) Option {
	return Option{Name: "message", Value: "TEXT", Usage: usage, set: into(parseMessage, func(s *Config) *string { return &s.Message })}
}

func waitOption(usage string) Option {
	return Option{Name: "wait", Value: "D", Preset: "1m", Usage: usage, set: into(optional(duration), func(s *Config) **time.Duration { return &s.Wait })}
}

func stepDownGroup() Group {
	return Group{Title: "The request", Options: []Option{
		messageOption("Why, for the holder's log and the history."), waitOption("Give up as busy after D. The request stands."), busyOption(),
	}}
}

func pauseGroup() Group {
	return Group{Title: "The pause", Options: []Option{
		{Name: "for", Value: "D", Usage: "End it after D, at most 366d. Default: only with unpause.", set: into(holdLength, func(s *Config) *time.Duration { return &s.Operation.For })},
		messageOption("Why, for waiters and status to show."),
		{Name: "now", Usage: "Stop what is running too, and wait for that.", set: into(parseSwitch, func(s *Config) *bool { return &s.Operation.Now })},
	}}
}

func triggerGroup() Group {
	return Group{Title: "Waiting", Options: []Option{waitOption("Take the request back if no run has started after D, and exit as busy."), busyOption()}}
}

func pruneGroup() Group {
	return Group{Title: "Which", Options: []Option{
		{Name: "older-than", Value: "D", Usage: "Those that have not been used for D.", set: into(age, func(s *Config) *time.Duration { return &s.Operation.OlderThan })},
		dryRunOption("List them, and delete nothing."),
	}}
}

// age refuses a bare number, which is seconds everywhere else and would be meant as days here.
func age(text string) (time.Duration, error) {
	if strings.Trim(folded(text), "0123456789.") == "" {
		return 0, fmt.Errorf("%s has no unit; write it like 30d or 12h", Quoted(text))
	}
	return positive(text)
}

func dryRunOption(usage string) Option {
	return Option{Name: "dry-run", Usage: usage, set: into(parseSwitch, func(s *Config) *bool { return &s.DryRun })}
}

func rbacGroup() Group {
	return Group{Title: "Subject", Options: []Option{
		{Name: "service-account", Value: "NAME", Preset: "default", Usage: "Who gets the Role; NAMESPACE:NAME for one from another namespace.",
			set: into(parseAccount, func(s *Config) *Account { return &s.Account })},
		{Name: "allow", Value: "SUBCOMMAND,...", set: into(parseAllowed, func(s *Config) *[]Name { return &s.Operation.Allow }),
			Usage: "The rights for these, such as status,pause,trigger, in place of a run's. Without --lease they are for every Lease."},
		allNamespacesOption("With --allow status: a ClusterRole."),
	}}
}

func parseAllowed(text string) (allowed []Name, err error) {
	var known []string
	for _, command := range operatingCommands() {
		known = append(known, string(command.Name))
	}
	for word := range strings.SplitSeq(text, ",") {
		name, err := oneOf[Name](known)(word)
		if err != nil {
			return nil, err
		}
		allowed = append(allowed, name)
	}
	return slices.Compact(slices.Sorted(slices.Values(allowed))), nil
}

func (c *Config) reconcileOperation() error {
	o := c.Operation
	switch {
	case c.Command.Name == Prune && len(c.Words) == 0 && o.OlderThan == 0:
		return fmt.Errorf("say which Leases to delete; name them, or give --older-than, as in %q", "leaderexec prune --older-than 30d --dry-run")
	case c.Command.Name == Status && o.AllNamespaces && len(c.Words) > 0:
		return fmt.Errorf("%s lists every Lease; leave out the name, or give its namespace with -n", c.Source("all-namespaces"))
	case c.Command.Name == RBAC && o.AllNamespaces && (!slices.Equal(o.Allow, []Name{Status}) || c.has("lease") || c.Namespace+c.Account.Namespace == ""):
		return fmt.Errorf("%s is for status alone; give it with --allow status, no --lease, and the account as NAMESPACE:NAME", c.Source("all-namespaces"))
	}
	return nil
}
