package config

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"
)

// This file catches typing mistakes and habits from other tools, and suggests what was meant.
// Most of them would otherwise select a different lock without any error.

// variableSynonyms maps likely guesses at our variables' names to the options that they mean.
// The keys of all three maps are in the form that [lettersOnly] returns.
var variableSynonyms = map[string]string{
	"leasename": "lease",
	"lock":      "lease",
	"lockname":  "lease",
	"ns":        "namespace",
	"oncekey":   "once",
	"localdir":  "local",
	"localpath": "local",
	"timeout":   "wait",
	"ttl":       "lease-duration",
	"tz":        "timezone",
}

// flagSynonyms maps the flags of flock, kubectl and other tools to ours.
var flagSynonyms = map[string]string{
	"timeout":          "wait",
	"w":                "wait",
	"nonblock":         "no-wait",
	"nb":               "no-wait",
	"ttl":              "lease-duration",
	"conflictexitcode": "busy-exit-code",
	"name":             "lease",
	"lock":             "lease",
	"ns":               "namespace",
	"tz":               "timezone",
	"cron":             "schedule",
	// These would otherwise be read as -n with a namespace attached.
	"noblock": "no-wait",
	"no":      "no-wait",
	"nq":      "no-wait",
	"nw":      "no-wait",
	"nx":      "no-wait",
}

// subcommandSynonyms maps other tools' subcommands to ours.
var subcommandSynonyms = map[string]string{
	"list":     "status",
	"get":      "status",
	"show":     "status",
	"describe": "status",
	"release":  "step-down",
	"unlock":   "step-down",
	"resign":   "step-down",
	"suspend":  "pause",
	"resume":   "unpause",
	"delete":   "prune",
}

// checkNotMangled rejects a value that an env file or a template has left empty or in quotes.
func checkNotMangled(given source) error {
	if given.isBlank() && !given.isFlag {
		return given.errorf("is empty, and leaving it out would pick another lock or run; give it a value, or unset it")
	}
	if isInQuotes(strings.TrimSpace(given.text)) {
		return given.errorf("has quotes around its value, which no shell has removed; " +
			"leave them out, as an env file or a manifest needs none")
	}
	return nil
}

// isInQuotes reports whether text is a single, non-empty quoted string.
func isInQuotes(text string) bool {
	if len(text) <= 2 || (text[0] != '"' && text[0] != '\'') {
		return false
	}
	_, afterQuote, closed := strings.Cut(text[1:], text[:1])
	return closed && afterQuote == ""
}

// checkVariableNames rejects a variable whose name is nearly that of one of ours. It allows other
// names with our prefix: they may be the user's own, or come from a Service named leaderexec.
func checkVariableNames(env Environment) error {
	var options []string
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		suffix, looksLikeOurs := cutVariablePrefix(name)
		if !looksLikeOurs {
			continue
		}
		if options == nil {
			options = allOptionNames() // Most runs never get here, which saves time at the start.
		}
		if slices.ContainsFunc(options, func(option string) bool { return variableName(option) == name }) {
			continue
		}
		if meant := likelyMeant(suffix, options, variableSynonyms); meant != "" {
			return fmt.Errorf("%s is not a variable of leaderexec; did you mean %s? Rename it, or unset it",
				Quoted(name), variableName(meant))
		}
	}
	return nil
}

// cutVariablePrefix removes [VariablePrefix] from a name, ignoring case and punctuation.
func cutVariablePrefix(name string) (suffix string, found bool) {
	return strings.CutPrefix(lettersOnly(name), lettersOnly(VariablePrefix))
}

// allOptionNames lists the options of every command.
func allOptionNames() []string {
	var names []string
	for _, command := range append(Subcommands(), Main(Run)) {
		names = append(names, optionNames(command.Options())...)
	}
	return names
}

// checkFlockHabit rejects "-n PROGRAM" with no "--" after it. To flock, -n means not to wait. Here
// the program would become the namespace, and its first argument the command.
func (c *Config) checkFlockHabit() error {
	namespace := c.given["namespace"]
	if !namespace.shortWithSeparateValue || !c.Command.takesCommand {
		return nil
	}
	commandIsOptional := c.Command.Name != Run || c.has("hold") || c.has("resume")
	if len(c.Words) == 0 && commandIsOptional {
		return nil
	}
	if _, err := exec.LookPath(namespace.text); err != nil {
		return nil
	}
	return fmt.Errorf("-n takes a namespace, but %s is a program; "+
		"write --no-wait for flock's -n, or --namespace if you mean one", Quoted(namespace.text))
}

// resemblesLongFlag reports whether an unknown flag, such as -nowait, is more likely a mistyped long
// flag than a short one with its value attached.
func resemblesLongFlag(name string, known []Option) bool {
	if likelyMeant(name, optionNames(known), flagSynonyms) != "" {
		return true
	}
	const commonPrefix = 4
	if len(name) < commonPrefix {
		return false
	}
	return slices.ContainsFunc(known, func(o Option) bool { return strings.HasPrefix(o.Name, name[:commonPrefix]) })
}

// unknownFlagError is the error for a flag that c.Command does not accept.
func (c *Config) unknownFlagError(name string) error {
	if _, isRunFlag := findOption(Main(Run).Options(), name); isRunFlag {
		return fmt.Errorf("--%s is for running a command; write %q", name, c.Command.Usage())
	}
	dashes := strings.Repeat("-", min(len(name), 2))
	typed := Quoted(dashes + name)
	if suggestion := suggestFlag(name, optionNames(c.Command.Options())); suggestion != "" {
		return fmt.Errorf("unknown flag %s (did you mean %s?)", typed, suggestion)
	}
	return fmt.Errorf("unknown flag %s", typed)
}

// suggestFlag returns the known flag that is closest to name, with its dashes, or "" if none is close.
func suggestFlag(name string, known []string) string {
	if meant := likelyMeant(name, known, flagSynonyms); meant != "" {
		return "--" + meant
	}
	var flags []cli.Flag
	for _, option := range known {
		flags = append(flags, &cli.BoolFlag{Name: option})
	}
	// SuggestFlag always has an answer, so trust it only if the first two letters agree.
	nearest := cli.SuggestFlag(flags, name, true)
	if len(name) > 2 && strings.HasPrefix(nearest, "--"+name[:2]) {
		return nearest
	}
	return ""
}

// LikelySubcommand returns the subcommand that a word was probably meant to be, or "".
func LikelySubcommand(word string) string {
	known := []string{"--version"}
	for _, sub := range Subcommands() {
		known = append(known, string(sub.Name))
	}
	return likelyMeant(word, known, subcommandSynonyms)
}

// likelyMeant returns the known name of which word is a synonym or a misspelling, or "".
func likelyMeant(word string, known []string, synonyms map[string]string) string {
	word = lettersOnly(word)
	if slices.Contains(known, synonyms[word]) {
		return synonyms[word]
	}
	best := ""
	fewestEdits := maxTypoEdits + 1
	for _, name := range known {
		edits, isTypo := typoDistance(word, lettersOnly(name))
		if isTypo && edits < fewestEdits {
			best = name
			fewestEdits = edits
		}
	}
	return best
}

const (
	// maxTypoEdits is the greatest edit distance that still counts as a misspelling.
	maxTypoEdits = 2
	// longName is the length from which a name is still recognizable after any two edits.
	longName = 8
)

// typoDistance returns the edit distance from word to name, and whether word passes as a misspelling.
func typoDistance(word, name string) (edits int, isTypo bool) {
	if len(word) > 2*len(name) {
		return 0, false // The word may be huge, so do not compute the distance.
	}
	edits = smetrics.WagnerFischer(word, name, 1, 1, 1)
	if edits == maxTypoEdits && len(name) < longName {
		// Two edits turn a short name into a different word, unless they only swap letters.
		return edits, isAnagram(word, name)
	}
	return edits, edits <= maxTypoEdits
}

func isAnagram(a, b string) bool {
	lettersOfA, lettersOfB := []byte(a), []byte(b)
	slices.Sort(lettersOfA)
	slices.Sort(lettersOfB)
	return slices.Equal(lettersOfA, lettersOfB)
}

// separatorRemover is built once, because lettersOnly is called for each variable at every start.
var separatorRemover = strings.NewReplacer("-", "", "_", "")

// lettersOnly returns a name in lower case, without dashes and underscores.
func lettersOnly(name string) string { return separatorRemover.Replace(strings.ToLower(name)) }
