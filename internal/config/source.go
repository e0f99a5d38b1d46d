package config

import (
	"fmt"
	"strings"
)

// A source is the unparsed text of an option, and where it came from.
type source struct {
	text string
	// name is how messages refer to it: "--wait", "LEADEREXEC_WAIT", or "line 3: LEADEREXEC_WAIT".
	name string
	// isFlag is false for an environment variable. Flags override variables, and are checked more
	// strictly, since a variable may be meant for another invocation.
	isFlag bool
	// line is the number of the crontab line that set the option, or 0.
	line int
	// typedName is the long or short name by which a flag was given.
	typedName string
	// shortWithSeparateValue is set for the form "-n VALUE".
	shortWithSeparateValue bool
}

func (s source) isBlank() bool { return strings.TrimSpace(s.text) == "" }

// errorf returns an error whose message starts with the name of s.
func (s source) errorf(format string, args ...any) error {
	return optionError{source: s, problem: fmt.Errorf(format, args...)}
}

// An optionError is a problem with a particular flag or variable.
type optionError struct {
	source  source
	problem error
}

func (e optionError) Error() string { return e.source.name + " " + e.problem.Error() }

func (e optionError) Unwrap() error { return e.problem }

// has reports whether the user set the option.
func (j *Job) has(option string) bool {
	_, found := j.given[option]
	return found
}

// hasFlag reports whether the user set the option by a flag, rather than an environment variable.
func (j *Job) hasFlag(option string) bool { return j.given[option].isFlag }

// firstGiven returns the source of the first of the options that the user set.
func (j *Job) firstGiven(options ...string) (source, bool) {
	for _, option := range options {
		if j.has(option) {
			return j.given[option], true
		}
	}
	return source{}, false
}

// Source names the flag or variable that set an option, for use in a message.
// It returns "" if the option was not set.
func (j *Job) Source(option string) string { return j.given[option].name }

// An Environment has NAME=value entries, as returned by [os.Environ].
type Environment []string

func (env Environment) lookUp(name string) (value string, found bool) {
	for _, entry := range env {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value, true
		}
	}
	return "", false
}

// only returns the environment without any other variable than the named one.
func (env Environment) only(name string) Environment {
	value, found := env.lookUp(name)
	if !found {
		return nil
	}
	return Environment{name + "=" + value}
}
