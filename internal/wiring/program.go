package wiring

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"

	"leaderexec/internal/config"
	"leaderexec/lock/feature/runs"
	"leaderexec/supervisor"
)

// usualPath is searched when PATH is not set at all, as under "env -i".
const usualPath = "/usr/local/bin:/usr/bin:/bin"

// FindJob finds COMMAND. With an error, the status is 126 or 127.
func FindJob(c *config.Config) (job supervisor.Program, status int, err error) {
	job, status, err = findProgram(c.Words)
	if first, simple := simpleCommand(c.Line); err == nil && simple {
		// Some shells would stay as its parent, and die of the signals that are meant for it.
		job.Args = []string{"sh", "-c", "exec " + c.Line}
		if strings.Contains(first, "/") {
			job.Script = first
		}
	}
	// Of crontab fields without quotes, the first passes for seconds, and the second for COMMAND.
	if err != nil && c.UsesPeriods() && !c.Schedule.Zoned() && slices.Contains(c.Words, "--") && !strings.ContainsAny(c.Words[0], "= ") {
		err = fmt.Errorf(`%q is taken for the command, and not found; put crontab fields in quotes, like "30 2 * * *"`, c.Words[0])
	}
	return job, status, err
}

// simpleCommand reports whether a line for sh surely runs just one program, and which.
func simpleCommand(line string) (program string, simple bool) {
	program, _, _ = strings.Cut(line, " ")
	builtIn := slices.Contains(strings.Fields("cd command echo kill printf pwd read test time type ulimit umask wait"), program)
	operators := strings.NewReplacer(">&", "", "<&", "").Replace(line)
	if line == "" || builtIn || strings.ContainsAny(operators, ";&|()\n") || strings.ContainsAny(program, "\t\"'\\$`=<>*?[{~#") {
		return "", false
	}
	_, _, err := findProgram([]string{program})
	return program, err == nil || strings.Contains(program, "/")
}

// findProgram looks as a shell would.
func findProgram(words []string) (program supervisor.Program, status int, failure error) {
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
	for _, candidate := range candidates {
		_, err := exec.LookPath(candidate)
		if err == nil {
			return supervisor.Program{Path: candidate, Args: words}, 0, nil
		}
		if !errors.Is(err, fs.ErrNotExist) && failure == nil {
			failure = fmt.Errorf("cannot run %s: %w; it must be a regular file, and executable (chmod +x)", config.Quoted(candidate), errors.Unwrap(err))
		}
	}
	if failure != nil {
		return program, supervisor.ExitCannotRun, failure
	}
	return program, supervisor.ExitNotFound, notFound(name)
}

func notFound(name string) error {
	if variable, isAssignment := config.Assigned(name); isAssignment {
		return fmt.Errorf(`the first word sets %s, but no shell reads it; write "env" before it, or set the variable outside`, config.Quoted(variable))
	}
	if first, _, several := strings.Cut(name, " "); several {
		// The rest is not shown: it is arguments, which may be secret.
		return fmt.Errorf("command %s and the words after it were given as one name, and not found; give them separately, or use sh -c", config.Quoted(first))
	}
	if meant := config.LikelySubcommand(name); meant != "" {
		return fmt.Errorf("command %s not found; did you mean %q?", config.Quoted(name), "leaderexec "+meant)
	}
	return fmt.Errorf("command %s not found; check its spelling and PATH, or give its full path", config.Quoted(name))
}

// JobOf identifies the job among all that use its Lease's periods.
func JobOf(c *config.Config) runs.Job {
	host, _ := os.Hostname()
	job := runs.CommandJob(c.Words, runs.Host{Name: host, Identity: c.Identity})
	if c.Cron != nil {
		return job.InCrontab(c.Cron.Crontab, c.Cron.Name)
	}
	return job
}
