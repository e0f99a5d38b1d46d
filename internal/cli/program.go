package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"

	"leaderexec/supervisor"
)

// usualPath is searched when PATH is not set at all, as under "env -i".
const usualPath = "/usr/local/bin:/usr/bin:/bin"

// lookUp finds a program as a shell would. Its error carries 126 or 127.
func lookUp(words []string) (supervisor.Program, error) {
	name := words[0]
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		path, set := os.LookupEnv("PATH")
		if !set {
			path = usualPath
		}
		candidates = nil
		for dir := range strings.SplitSeq(path, ":") {
			if dir == "" {
				dir = "."
			}
			if info, err := os.Stat(dir + "/" + name); err == nil && !info.IsDir() {
				candidates = append(candidates, dir+"/"+name)
			}
		}
	}
	failure := exitError{supervisor.ExitNotFound, notFound(name)}
	for _, candidate := range candidates {
		_, err := exec.LookPath(candidate)
		if err == nil {
			return supervisor.Program{Path: candidate, Args: words}, nil
		}
		if !errors.Is(err, fs.ErrNotExist) && failure.status == supervisor.ExitNotFound {
			failure = exitError{supervisor.ExitCannotRun,
				fmt.Errorf("cannot run %s: %w; it must be a regular file, and executable (chmod +x)", Quoted(candidate), errors.Unwrap(err))}
		}
	}
	return supervisor.Program{}, failure
}

func notFound(name string) error {
	if variable, isAssignment := assigned(name); isAssignment {
		return fmt.Errorf(`the first word sets %s, but no shell reads it; write "env" before it, or set the variable outside`, Quoted(variable))
	}
	if first, _, several := strings.Cut(name, " "); several {
		// The rest is not shown: it is arguments, which may be secret.
		return fmt.Errorf("command %s and the words after it were given as one name, and not found; give them separately, or use sh -c", Quoted(first))
	}
	known := []string{"--version"}
	for _, sub := range subcommands() {
		known = append(known, sub.Name)
	}
	if meant := likelyMeant(name, known, subcommandHabits); meant != "" {
		return fmt.Errorf("command %s not found; did you mean %q?", Quoted(name), "leaderexec "+meant)
	}
	return fmt.Errorf("command %s not found; check its spelling and PATH, or give its full path", Quoted(name))
}

// assigned returns the name in a word like NAME=value, whose value may be secret.
func assigned(word string) (name string, isAssignment bool) {
	name, _, isAssignment = strings.Cut(word, "=")
	return name, isAssignment && !strings.ContainsAny(name, "/ ")
}
