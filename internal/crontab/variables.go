package crontab

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// spaces are what C's isspace accepts within a line. cronie uses that to read a variable.
const spaces = " \t\v\f"

// cutVariable parses NAME=value. Either side may be in quotes. There are no escapes, expansions or
// comments.
func cutVariable(line string) (name, value string, ok bool) {
	name, value, found := strings.Cut(line, "=")
	if !found {
		return "", "", false
	}
	name = strings.TrimRight(name, spaces)
	if !startsWithQuote(name) && strings.ContainsAny(name, spaces) {
		return "", "", false // The = is within a job's command.
	}
	name, nameOK := unquote(name)
	value, valueOK := unquote(strings.Trim(value, spaces))
	return name, value, nameOK && valueOK
}

func startsWithQuote(text string) bool { return text != "" && (text[0] == '"' || text[0] == '\'') }

// unquote removes the quotes around text, if it has any. It fails if text starts with a quote, and
// does not end at the next one.
func unquote(text string) (inner string, ok bool) {
	if !startsWithQuote(text) {
		return text, true
	}
	inner, rest, closed := strings.Cut(text[1:], text[:1])
	return inner, closed && rest == ""
}

// checkVariable rejects a variable that cron would accept, but that cannot do what its author wants.
func checkVariable(v Variable) error {
	resemblesZone := strings.EqualFold(strings.ReplaceAll(v.Name, "_", ""), "CRONTZ")
	switch {
	case v.Name == "":
		return errors.New("sets a variable that has no name; write NAME=value")
	case v.Name[0] == '-':
		return errors.New("starts with an option, but a crontab's line cannot be continued; " +
			"put the whole command on one line")
	case resemblesZone && v.Name != ZoneVariable:
		return fmt.Errorf("sets a variable that cron ignores; write %s for the time zone", ZoneVariable)
	case v.Name == "RANDOM_DELAY" && strings.Trim(v.Value, "0") != "":
		return errors.New("sets RANDOM_DELAY, but all hosts must agree on a delay; " +
			"set LEADEREXEC_JITTER instead, like LEADEREXEC_JITTER=10m")
	}
	return nil
}

// assignmentStart matches a line up to its =, if a shell would read it as an assignment.
var assignmentStart = lazyRegexp(`^(export[ \t]+)?[A-Za-z_]\w*[ \t]*=`)

// checkNoJobAfterVariable rejects a line such as "TZ=Asia/Tokyo 0 4 * * * backup". Cron reads all of it
// as one value, and never runs the job.
func checkNoJobAfterVariable(line string) error {
	start := assignmentStart().FindString(line)
	if start == "" {
		return nil
	}
	value := strings.Trim(line[len(start):], spaces)
	if _, ok := unquote(value); ok && startsWithQuote(value) {
		return nil
	}
	words := strings.Fields(value)
	for i := range words {
		if looksLikeJob(words[i:]) {
			return errors.New("has a variable and a job on one line, so the job would never run. " +
				"Put the variable on a line above the job, and write " + ZoneVariable +
				" for the schedule's time zone; if all of it is one value, put that in quotes")
		}
	}
	return nil
}

// checkNotShellAssignment is for a line that cutVariable did not accept. It explains the problem if a
// shell would have read the line as an assignment.
func checkNotShellAssignment(line string) error {
	match := assignmentStart().FindStringSubmatch(line)
	if match == nil {
		return nil
	}
	if export := match[1]; export != "" {
		return errors.New(`starts with "export", which cron does not know; write just NAME=value`)
	}
	return errors.New("has a value in quotes that do not close at the end of the line; " +
		"close them there, and give a comment a line of its own")
}

// A scope has the variables that apply at the current line. To save memory, jobs share its slice,
// which is copied only before changing an entry that a job can see.
type scope struct {
	variables []Variable
	// sharedLength is how many of the first entries a job can see.
	sharedLength int
}

func (s *scope) index(name string) int {
	return slices.IndexFunc(s.variables, func(v Variable) bool { return v.Name == name })
}

func (s *scope) set(v Variable) {
	i := s.index(v.Name)
	if i < 0 {
		s.variables = append(s.variables, v)
		return
	}
	if i < s.sharedLength {
		s.variables = slices.Clone(s.variables)
		s.sharedLength = 0
	}
	s.variables[i] = v
}

// value returns a variable's value, or "" if it is not set.
func (s *scope) value(name string) string {
	if i := s.index(name); i >= 0 {
		return s.variables[i].Value
	}
	return ""
}

// share returns the variables for a job. Later calls of set do not affect the result.
func (s *scope) share() []Variable {
	s.sharedLength = len(s.variables)
	return slices.Clip(s.variables)
}
