package crontab

import (
	"errors"
	"fmt"
	"strings"
)

const (
	// maxVariables limits the lines that set variables, and so the memory for the jobs' lists of them.
	maxVariables = 1000
	// maxErrors keeps the message readable if the file is not a crontab at all.
	maxErrors = 5
)

// errTooMany is wrapped by the errors for exceeding a limit, which end parsing immediately.
var errTooMany = errors.New("split the file, and give each part its own --lease")

// A parser builds a Table from one line after another.
type parser struct {
	host host
	// isSystemFile is set for a file in which every job has a user column.
	isSystemFile bool

	table     Table
	errors    errorList
	variables scope
	names     namer
}

func parse(data []byte, h host, isSystemFile bool) (Table, error) {
	text, err := decode(data)
	if err != nil {
		return Table{}, err
	}
	p := parser{host: h, isSystemFile: isSystemFile, names: namer{taken: map[string]int{}}}
	number := 0
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimRight(line, "\r\n")
		line = strings.TrimLeft(line, blanks)
		err := p.parseLine(number, line)
		p.addError(number, err)
		if len(p.errors) >= maxErrors || errors.Is(err, errTooMany) {
			return Table{}, p.errors
		}
	}
	p.addError(number, p.names.discardPending())
	if len(p.errors) > 0 {
		return Table{}, p.errors
	}
	p.names.nameRemaining(p.table.Jobs)
	return p.table, nil
}

func (p *parser) parseLine(number int, line string) error {
	switch {
	case strings.Contains(line, "\r"):
		return errors.New("has a carriage return that is not at its end; " +
			"save the file with Unix or Windows line endings")
	case line == "":
		p.names.readBlankLine()
		return nil
	case line[0] == '#':
		return p.names.readComment(number, line)
	}
	if err := checkNoJobAfterVariable(line); err != nil {
		return err
	}
	if name, value, ok := cutVariable(line); ok {
		return p.addVariable(Variable{Name: name, Value: value, Line: number})
	}
	if err := checkNotShellAssignment(line); err != nil {
		return err
	}
	return p.addJob(number, line)
}

func (p *parser) addVariable(v Variable) error {
	if len(p.table.Variables) == maxVariables {
		return fmt.Errorf("is past the limit of %d lines with variables; %w", maxVariables, errTooMany)
	}
	if err := checkVariable(v); err != nil {
		return err
	}
	p.variables.set(v)
	p.table.Variables = append(p.table.Variables, v)
	return nil
}

func (p *parser) addJob(number int, line string) error {
	if len(p.table.Jobs) == MaxJobs {
		return fmt.Errorf("is past the limit of %d jobs; %w", MaxJobs, errTooMany)
	}
	spec, rest, specErr := cutSpec(line)
	// Even a bad line takes its name. Otherwise that name would cause a second error.
	name, nameErr := p.names.take(rest)
	p.addError(number, nameErr)
	if specErr != nil {
		return specErr
	}
	command, input := cutInput(rest)
	if err := checkCommand(command); err != nil {
		return err
	}
	if err := p.checkNoUserColumn(command); err != nil {
		return err
	}
	for _, warning := range commandWarnings(rest) {
		p.addWarning(number, warning)
	}
	p.table.Jobs = append(p.table.Jobs, Job{
		Line:      number,
		Name:      name,
		Spec:      spec,
		Command:   command,
		Input:     input,
		Variables: p.variables.share(),
	})
	return nil
}

func (p *parser) checkNoUserColumn(command string) error {
	if p.isSystemFile {
		return errors.New("is in a system crontab, which has a user column; " +
			"copy the jobs to another file without that column, and run leaderexec as their user")
	}
	if p.host.hasUserColumn(command, p.variables.value("PATH")) {
		return errors.New("has a user column before the command; " +
			"remove it and run leaderexec as that user, or if the word is a program, give its full path")
	}
	return nil
}

func (p *parser) addWarning(line int, text string) {
	p.table.Warnings = append(p.table.Warnings, fmt.Sprintf("line %d: %s", line, text))
}

// addError records err, if it is not nil, for the current line. A [LineError] keeps its own number.
func (p *parser) addError(currentLine int, err error) {
	if err == nil || len(p.errors) >= maxErrors {
		return
	}
	lineErr, ok := errors.AsType[LineError](err)
	if !ok {
		lineErr = LineError{Line: currentLine, Err: err}
	}
	p.errors = append(p.errors, lineErr)
}

// An errorList is the error for a file with bad lines. Unlike [errors.Join], it prints as one line.
type errorList []LineError

func (list errorList) Error() string {
	messages := make([]string, len(list))
	for i, err := range list {
		messages[i] = err.Error()
	}
	return strings.Join(messages, "; ")
}
