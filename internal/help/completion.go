package help

import (
	"fmt"
	"strings"

	"leaderexec/internal/config"
)

// Completion returns the completion script for a shell. The script is static, because urfave/cli's
// dynamic completion would run the line that is being typed, including its job.
func Completion(shell string) (string, error) {
	switch strings.ToLower(strings.TrimSpace(shell)) {
	case "bash":
		return bashCompletion(), nil
	case "zsh":
		return zshCompletion(), nil
	case "fish":
		return fishCompletion(), nil
	}
	return "", fmt.Errorf("the shell %s is not known; choose from bash, zsh, fish", config.Quoted(shell))
}

// allCommands returns the subcommands, followed by the main command.
func allCommands() []*config.Command { return append(config.Subcommands(), config.Main(config.Run)) }

func subcommandNames() []string {
	var names []string
	for _, sub := range config.Subcommands() {
		names = append(names, string(sub.Name))
	}
	return names
}

// fixedOperands returns the words that may follow a command, if there is a fixed list of them.
func fixedOperands(c *config.Command) []string {
	switch c.Name {
	case config.Run:
		return subcommandNames()
	case config.Completion:
		return strings.Split(c.Operands, "|")
	default:
		return nil
	}
}

// takesPath reports whether an option's value should be completed with file names.
func takesPath(o config.Option) bool { return o.Value == "FILE" || o.Value == "DIR" }

// spaced joins words into a list for a shell.
func spaced(words []string) string { return strings.Join(words, " ") }
