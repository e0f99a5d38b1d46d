package config

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"
)

// A slip in the input must not pick another lock in silence.

// checkPick refuses a value that an env file or a template has spoilt.
func checkPick(given source) error {
	text := strings.TrimSpace(given.text)
	switch {
	case text == "" && !given.isFlag:
		return fmt.Errorf("%s is empty, and leaving it out would pick another lock or run; give it a value, or unset it", given.name)
	case len(text) > 2 && strings.ContainsRune(`"'`, rune(text[0])) && strings.IndexByte(text[1:], text[0]) == len(text)-2:
		return fmt.Errorf("%s has quotes around its value, which no shell has removed; leave them out, as an env file or a manifest needs none", given.name)
	}
	return nil
}

// checkVariableNames refuses a near miss of a real name. Others may be the user's own, or those of a Service named leaderexec.
func checkVariableNames(env Environment) error {
	var known []string
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		rest, ours := strings.CutPrefix(letters(name), letters(VariablePrefix))
		if !ours {
			continue
		}
		if known == nil {
			for _, c := range append(Subcommands(), Main(Run)) {
				known = append(known, optionNames(c.Options())...)
			}
		}
		if slices.ContainsFunc(known, func(actual string) bool { return Option{Name: actual}.variable() == name }) {
			continue
		}
		if meant := likelyMeant(rest, known, variableHabits); meant != "" {
			return fmt.Errorf("%s is no variable of leaderexec's; did you mean %s? Rename it, or unset it", Quoted(name), Option{Name: meant}.variable())
		}
	}
	return nil
}

// variableHabits are likely guesses at our variables' names.
var variableHabits = map[string]string{
	"leasename": "lease", "lock": "lease", "lockname": "lease", "ns": "namespace", "oncekey": "once", "localdir": "local", "localpath": "local",
	"timeout": "wait", "ttl": "lease-duration", "tz": "timezone",
}

// flagHabits are the names that flock, kubectl and others have for our flags.
var flagHabits = map[string]string{
	"timeout": "wait", "w": "wait", "nonblock": "no-wait", "nb": "no-wait", "ttl": "lease-duration", "conflictexitcode": "busy-exit-code",
	"name": "lease", "lock": "lease", "ns": "namespace", "tz": "timezone", "cron": "schedule",
	"noblock": "no-wait", "no": "no-wait", "nq": "no-wait", "nw": "no-wait", "nx": "no-wait", // Not -n with a namespace attached.
}

// subcommandHabits are the same for our subcommands.
var subcommandHabits = map[string]string{
	"list": "status", "get": "status", "show": "status", "describe": "status", "release": "step-down", "unlock": "step-down", "resign": "step-down",
	"suspend": "pause", "resume": "unpause", "delete": "prune",
}

// likelyMeant returns the known name that word is a habit or a typing slip for, if any.
func likelyMeant(word string, known []string, habits map[string]string) string {
	word = letters(word)
	if slices.Contains(known, habits[word]) {
		return habits[word]
	}
	sorted := func(text string) string { return string(slices.Sorted(slices.Values([]byte(text)))) }
	best, least := "", 3
	for _, name := range known {
		actual := letters(name)
		if len(word) > 2*len(actual) {
			continue
		}
		edits := smetrics.WagnerFischer(word, actual, 1, 1, 1)
		// In a short name, two edits make another word, unless they swap letters.
		if edits < least && (edits < 2 || len(actual) >= 8 || sorted(word) == sorted(actual)) {
			best, least = name, edits
		}
	}
	return best
}

// separators is built once: letters is called for each variable at every start.
var separators = strings.NewReplacer("-", "", "_", "")

func letters(name string) string { return separators.Replace(strings.ToLower(name)) }

func optionNames(options []Option) (names []string) {
	for _, o := range options {
		names = append(names, o.Name)
	}
	return names
}

// checkFlockHabit refuses "-n COMMAND" with no "--" after it: to flock, -n means not to wait.
func (c *Config) checkFlockHabit() error {
	given := c.given["namespace"]
	if !given.shortAndApart || c.Command.maximum >= 0 || len(c.Words) == 0 && (c.Command.Name != Run || c.has("hold") || c.has("resume")) {
		return nil
	}
	if _, err := exec.LookPath(given.text); err != nil {
		return nil
	}
	return fmt.Errorf(`-n takes a namespace, but %s is a program; write --no-wait for flock's -n, or --namespace if you mean one`, Quoted(given.text))
}

// meansLongFlag tells a mistyped long flag with one dash from a short one with its value attached.
func meansLongFlag(name string, known []Option) bool {
	return likelyMeant(name, optionNames(known), flagHabits) != "" ||
		slices.ContainsFunc(known, func(o Option) bool { return len(name) >= 4 && strings.HasPrefix(o.Name, name[:4]) })
}

func (c *Config) unknownFlag(name string) error {
	if _, ofRun := find(Main(Run).Options(), name); ofRun {
		return fmt.Errorf("--%s is for running a command; write %q", name, c.Command.Usage())
	}
	typed, names := Quoted(strings.Repeat("-", min(len(name), 2))+name), optionNames(c.Command.Options())
	if meant := likelyMeant(name, names, flagHabits); meant != "" {
		return fmt.Errorf("unknown flag %s (did you mean --%s?)", typed, meant)
	}
	var flags []cli.Flag
	for _, name := range names {
		flags = append(flags, &cli.BoolFlag{Name: name})
	}
	if near := cli.SuggestFlag(flags, name, true); len(name) > 2 && strings.HasPrefix(near, "--"+name[:2]) {
		return fmt.Errorf("unknown flag %s (did you mean %s?)", typed, near)
	}
	return fmt.Errorf("unknown flag %s", typed)
}

// LikelySubcommand returns the one that a word may have been meant for, if any.
func LikelySubcommand(word string) string {
	known := []string{"--version"}
	for _, sub := range Subcommands() {
		known = append(known, string(sub.Name))
	}
	return likelyMeant(word, known, subcommandHabits)
}
