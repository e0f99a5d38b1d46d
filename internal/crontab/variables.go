package crontab

import (
	"errors"
	"slices"
	"strings"
)

// spaces are those of C's isspace, by which cronie reads a variable's line.
const spaces = " \t\v\f"

// cutVariable reads NAME=value. Either side may be in quotes. There are no escapes, expansions or comments.
func cutVariable(line string) (name, value string, ok bool) {
	name, value, found := strings.Cut(line, "=")
	name, value = strings.TrimRight(name, spaces), strings.Trim(value, spaces)
	if !found || !isQuoted(name) && strings.ContainsAny(name, spaces) {
		return "", "", false
	}
	name, nameOK := unquote(name)
	value, valueOK := unquote(value)
	return name, value, nameOK && valueOK
}

func isQuoted(text string) bool { return text != "" && (text[0] == '"' || text[0] == '\'') }

// unquote fails if a text starts with a quote, and does not end at the next one.
func unquote(text string) (string, bool) {
	if !isQuoted(text) {
		return text, true
	}
	inner, rest, closed := strings.Cut(text[1:], text[:1])
	return inner, closed && rest == ""
}

var assignment = pattern(`^(export[ \t]+)?[A-Za-z_]\w*[ \t]*=`)

// jobAfterVariable refuses a line such as "TZ=Asia/Tokyo 0 4 * * * backup". Cron reads all of it as one value, and never runs the job.
func jobAfterVariable(line string) error {
	start := assignment().FindString(line)
	if start == "" {
		return nil
	}
	value := strings.Trim(line[len(start):], spaces)
	if _, whole := unquote(value); whole && isQuoted(value) {
		return nil
	}
	words := strings.Fields(value)
	for i := range words {
		if startsWithJob(words[i:]) {
			return errors.New("has a variable and a job on one line, so the job would never run. Put the variable on a line above the job, " +
				"and write " + ZoneVariable + " for the schedule's time zone; if all of it is one value, put that in quotes")
		}
	}
	return nil
}

// brokenVariable explains a line that a shell would take for an assignment, but cron does not.
func brokenVariable(line string) error {
	switch match := assignment().FindStringSubmatch(line); {
	case match == nil:
		return nil
	case match[1] != "":
		return errors.New(`starts with "export", which cron does not know; write just NAME=value`)
	}
	return errors.New("has a value in quotes that do not close at the end of the line; close them there, and give a comment a line of its own")
}

// A scope has the variables in force. It is copied only to change a value that a job already has.
type scope struct {
	list []Variable
	// shared is how many of the list's first entries some job refers to.
	shared int
	lines  int
}

func (s *scope) index(name string) int {
	return slices.IndexFunc(s.list, func(v Variable) bool { return v.Name == name })
}

func (s *scope) set(v Variable) {
	s.lines++
	i := s.index(v.Name)
	if i < 0 {
		s.list = append(s.list, v)
		return
	}
	if i < s.shared {
		s.list, s.shared = slices.Clone(s.list), 0
	}
	s.list[i] = v
}

func (s *scope) value(name string) string {
	if i := s.index(name); i >= 0 {
		return s.list[i].Value
	}
	return ""
}

func (s *scope) share() []Variable {
	s.shared = len(s.list)
	return slices.Clip(s.list)
}
