// Package crontab reads a user's crontab. A line means what it does to cronie, or is refused with its number.
package crontab

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
)

const (
	// MaxSize is in bytes, and is as much as a ConfigMap holds.
	MaxSize = 1 << 20
	// MaxJobs limits the Leases that one file can make.
	MaxJobs = 1000
	// maxVariables counts lines, and limits the memory of the jobs' lists.
	maxVariables = 1000
	// maxProblems keeps the error readable if the file is no crontab at all.
	maxProblems = 5
)

// ZoneVariable sets the time zone of the schedules below it.
const ZoneVariable = "CRON_TZ"

// blanks separate the words of a line.
const blanks = " \t"

// A Variable is set by a line such as NAME=value.
type Variable struct {
	Name, Value string
	Line        int
}

// A Job is a line with a schedule and a command.
type Job struct {
	// Line is its number in the file.
	Line int
	// Name is unique in the file, and valid as the end of a Kubernetes name.
	Name string
	// Spec is text that calendar.Parse has accepted.
	Spec string
	// Command is for the shell, and Input for its stdin. Cron's rules for % have been applied.
	Command, Input string
	// Variables has the last value of each name above the line. Jobs share it, so treat it as immutable.
	Variables []Variable
}

// A Table is the content of a crontab.
type Table struct {
	Jobs []Job
	// Variables has every line that sets one, even if no job follows it.
	Variables []Variable
	// Complaints are about lines that are accepted, but will not do what their author expects.
	Complaints []string
}

// Parse reads the text of a crontab. Its error names the first few bad lines. Neither that
// nor a complaint quotes a command or a variable's value, which may hold a password.
func Parse(text []byte) (Table, error) { return parse(text, thisHost(), false) }

type parser struct {
	host host
	// system is set for a file in which every job has a user column.
	system    bool
	table     Table
	problems  []problem
	variables scope
	names     names
}

type problem struct {
	line int
	err  error
}

func parse(data []byte, h host, system bool) (Table, error) {
	text, err := decode(data)
	if err != nil {
		return Table{}, err
	}
	p := parser{host: h, system: system, names: names{taken: map[string]int{}}}
	number := 0
	for line := range strings.Lines(text) {
		number++
		err := p.line(number, strings.TrimLeft(strings.TrimRight(line, "\r\n"), blanks))
		p.refuse(number, err)
		if len(p.problems) >= maxProblems || errors.Is(err, errTooMany) {
			return Table{}, p.failure()
		}
	}
	p.refuse(p.names.drop())
	if len(p.problems) > 0 {
		return Table{}, p.failure()
	}
	p.names.derive(p.table.Jobs)
	return p.table, nil
}

var errTooMany = errors.New("split the file, and give each part its own --lease")

func (p *parser) line(number int, line string) error {
	switch {
	case strings.Contains(line, "\r"):
		return errors.New("has a carriage return that is not at its end; save the file with Unix or Windows line endings")
	case line == "":
		p.names.blankLine()
		return nil
	case line[0] == '#':
		p.refuse(p.names.comment(number, line))
		return nil
	}
	if err := jobAfterVariable(line); err != nil {
		return err
	}
	if name, value, ok := cutVariable(line); ok {
		return p.variable(Variable{name, value, number})
	}
	if err := brokenVariable(line); err != nil {
		return err
	}
	return p.job(number, line)
}

func (p *parser) variable(v Variable) error {
	switch {
	case p.variables.lines == maxVariables:
		return fmt.Errorf("is past the limit of %d lines with variables; %w", maxVariables, errTooMany)
	case v.Name == "":
		return errors.New("sets a variable that has no name; write NAME=value")
	case v.Name[0] == '-':
		return errors.New("starts with an option, but a crontab's line cannot be continued; put the whole command on one line")
	case v.Name != ZoneVariable && strings.EqualFold(strings.ReplaceAll(v.Name, "_", ""), "CRONTZ"):
		return fmt.Errorf("sets a variable that cron ignores; write %s for the time zone", ZoneVariable)
	case v.Name == "RANDOM_DELAY" && strings.Trim(v.Value, "0") != "":
		return errors.New("sets RANDOM_DELAY, but all hosts must agree on a delay; set LEADEREXEC_JITTER instead, like LEADEREXEC_JITTER=10m")
	case v.Name == "MAILTO" && v.Value != "":
		p.complain(v.Line, `sets MAILTO, but no mail is sent; to be told of failures use "leaderexec status --check", the metrics of --listen, or a LEADEREXEC_ON_STOPPED hook`)
	}
	p.variables.set(v)
	p.table.Variables = append(p.table.Variables, v)
	return nil
}

func (p *parser) job(number int, line string) error {
	if len(p.table.Jobs) == MaxJobs {
		return fmt.Errorf("is past the limit of %d jobs; %w", MaxJobs, errTooMany)
	}
	spec, rest, err := cutSpec(line)
	name, nameLine, nameErr := p.names.take(rest)
	p.refuse(nameLine, nameErr)
	if err != nil {
		return err
	}
	command, input := cutInput(rest)
	if err := checkCommand(command); err != nil {
		return err
	}
	switch {
	case p.system:
		return errors.New("is in a system crontab, which has a user column; copy the jobs to another file without that column, and run leaderexec as their user")
	case p.host.hasUserColumn(command, p.variables.value("PATH")):
		return errors.New("has a user column before the command; remove it and run leaderexec as that user, or if the word is a program, give its full path")
	}
	for _, surprise := range surprises(rest) {
		p.complain(number, surprise)
	}
	p.table.Jobs = append(p.table.Jobs, Job{number, name, spec, command, input, p.variables.share()})
	return nil
}

func (p *parser) complain(line int, text string) {
	p.table.Complaints = append(p.table.Complaints, fmt.Sprintf("line %d: %s", line, text))
}

func (p *parser) refuse(line int, err error) {
	if err != nil && len(p.problems) < maxProblems {
		p.problems = append(p.problems, problem{line, err})
	}
}

func (p *parser) failure() error {
	texts := make([]string, len(p.problems))
	for i, problem := range p.problems {
		texts[i] = fmt.Sprintf("line %d: %v", problem.line, problem.err)
	}
	return errors.New(strings.Join(texts, "; "))
}

// cutWord returns the first word of a text that starts with no blank, and the text from the second on.
func cutWord(text string) (word, rest string) {
	end := strings.IndexAny(text, blanks)
	if end < 0 {
		return text, ""
	}
	return text[:end], strings.TrimLeft(text[end:], blanks)
}

// pattern is compiled on first use, so that runs with no crontab do not pay for it at their start.
func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}
