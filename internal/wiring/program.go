package wiring

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"

	"leaderexec/internal/config"
	"leaderexec/supervisor"
)

// defaultPath is searched if PATH is not set at all, as under "env -i".
const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// FindCommand finds COMMAND. If it fails, status is the exit status for that: 126 or 127.
func FindCommand(c *config.Job) (program supervisor.Program, status int, err error) {
	program, status, err = findProgram(c.Words)
	if err != nil {
		if looksLikeUnquotedFields(c) {
			err = fmt.Errorf(`%q is taken for the command, and not found; `+
				`put crontab fields in quotes, like "30 2 * * *"`, c.Words[0])
		}
		return program, status, err
	}
	if name, simple := simpleCommand(c.Line); simple {
		// Without exec, some shells stay as the program's parent, and die of signals meant for it.
		program.Args = []string{"sh", "-c", "exec " + c.Line}
		if strings.Contains(name, "/") {
			program.Script = name
		}
	}
	return program, 0, nil
}

// looksLikeUnquotedFields recognises a command line such as "--schedule 30 2 * * * -- cmd".
// There the first field is parsed as a number of seconds, and the second as COMMAND.
func looksLikeUnquotedFields(c *config.Job) bool {
	scheduleIsDuration := c.UsesPeriods() && !c.Schedule.Zoned()
	return scheduleIsDuration && slices.Contains(c.Words, "--") && !strings.ContainsAny(c.Words[0], "= ")
}

// shellBuiltins may also exist as programs, which behave differently from the shell's own.
var shellBuiltins = strings.Fields("cd command echo kill printf pwd read test time type ulimit umask wait")

// simpleCommand reports whether a line for sh certainly runs just one program, and returns its name.
func simpleCommand(line string) (name string, simple bool) {
	name, _, _ = strings.Cut(line, " ")
	withoutRedirections := strings.NewReplacer(">&", "", "<&", "").Replace(line)
	hasOperators := strings.ContainsAny(withoutRedirections, ";&|()\n")
	nameHasShellSyntax := strings.ContainsAny(name, "\t\"'\\$`=<>*?[{~#")
	if line == "" || hasOperators || nameHasShellSyntax || slices.Contains(shellBuiltins, name) {
		return "", false
	}
	if strings.Contains(name, "/") {
		return name, true
	}
	// A name that is not in PATH may be a keyword or another builtin.
	_, _, err := findProgram([]string{name})
	return name, err == nil
}

// findProgram looks for the first word as a shell would. If it fails, status is 126 or 127.
func findProgram(words []string) (program supervisor.Program, status int, err error) {
	var notExecutable error
	for _, path := range candidatePaths(words[0]) {
		_, err := exec.LookPath(path)
		if err == nil {
			return supervisor.Program{Path: path, Args: words}, 0, nil
		}
		if notExecutable == nil && !errors.Is(err, fs.ErrNotExist) {
			notExecutable = fmt.Errorf("cannot run %s: %w; it must be a regular file, and executable (chmod +x)",
				config.Quoted(path), errors.Unwrap(err))
		}
	}
	if notExecutable != nil {
		return program, supervisor.ExitCannotRun, notExecutable
	}
	return program, supervisor.ExitNotFound, notFoundError(words[0])
}

// candidatePaths returns the files that a command's name may refer to, in the order of PATH.
func candidatePaths(name string) []string {
	if strings.Contains(name, "/") {
		return []string{name}
	}
	searchPath, isSet := os.LookupEnv("PATH")
	if !isSet {
		searchPath = defaultPath
	}
	var paths []string
	for dir := range strings.SplitSeq(searchPath, ":") {
		path := cmp.Or(dir, ".") + "/" + name
		info, err := os.Stat(path)
		if err == nil && !info.IsDir() {
			paths = append(paths, path)
		}
	}
	return paths
}

// notFoundError explains the likeliest mistake behind a command that was not found.
func notFoundError(name string) error {
	if variable, isAssignment := config.AssignedVariable(name); isAssignment {
		return fmt.Errorf(`the first word sets %s, but no shell reads it; `+
			`write "env" before it, or set the variable outside`, config.Quoted(variable))
	}
	if firstWord, _, hasSpace := strings.Cut(name, " "); hasSpace {
		// The rest is not shown, because arguments may be secret.
		return fmt.Errorf("command %s and the words after it were given as one name, and not found; "+
			"give them separately, or use sh -c", config.Quoted(firstWord))
	}
	if meant := config.LikelySubcommand(name); meant != "" {
		return fmt.Errorf("command %s not found; did you mean %q?", config.Quoted(name), "leaderexec "+meant)
	}
	return fmt.Errorf("command %s not found; check its spelling and PATH, or give its full path", config.Quoted(name))
}
