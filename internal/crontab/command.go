package crontab

import (
	"errors"
	"strings"
)

// cutInput splits the text after a schedule at its first % that is not escaped by a backslash.
// What follows the % is the command's input.
func cutInput(text string) (command, input string) {
	var out strings.Builder
	for text != "" {
		switch {
		case text[0] == '%':
			return out.String(), decodeInput(text[1:])
		case strings.HasPrefix(text, `\%`):
			out.WriteByte('%')
			text = text[2:]
		case strings.HasPrefix(text, `\\`):
			// Both backslashes stay, and the second cannot escape a %.
			out.WriteString(`\\`)
			text = text[2:]
		default:
			out.WriteByte(text[0])
			text = text[1:]
		}
	}
	return out.String(), ""
}

// inputEscapes turns each unescaped % into a newline. Unlike in the command, a backslash cannot
// escape another backslash here.
var inputEscapes = strings.NewReplacer(`\%`, "%", "%", "\n")

// decodeInput converts the text after the first % into lines.
func decodeInput(text string) string {
	input := inputEscapes.Replace(text)
	// cronie ignores trailing backslashes when it decides whether the last line needs a newline.
	trimmed := strings.TrimRight(input, `\`)
	if trimmed != "" && !strings.HasSuffix(trimmed, "\n") {
		input += "\n"
	}
	return input
}

var (
	// inlineSetting matches one of our settings among the assignments in front of a command.
	inlineSetting = lazyRegexp(`^(\w+=\S*[ \t]+)*(CRON_TZ|LEADEREXEC_\w+)=`)
	// inlineName matches a name comment after a command.
	inlineName = lazyRegexp(`[ \t]#[ \t]*name[ \t]*:`)
	// restOfSchedule matches a word that continues the time fields and cannot be a program, such as
	// ",5", "30m" or "03:00".
	restOfSchedule = lazyRegexp(`^(,.*|-|(\d+[hms])+|\d+(:\d+)*)$`)
)

// commandWarnings lists the ways in which the text after a schedule may not do what its author intended.
func commandWarnings(text string) []string {
	command, input := cutInput(text)
	endsAtPercent := strings.Count(text, "%") > strings.Count(command, "%")
	// An author shows that the input is intended by ending the line with a %.
	inputIsIntended := input != "" && strings.HasSuffix(strings.TrimRight(text, blanks), "%")

	var warnings []string
	if endsAtPercent && !inputIsIntended {
		warnings = append(warnings, "has a % that ends the command, as it does in cron. "+
			`If text after it is meant as the job's input, end the line with another %; otherwise write \%`)
	}
	switch {
	case strings.Contains(command, `\\`):
		warnings = append(warnings, `has \\ in its command. `+
			"The shell gets both backslashes, as from cronie, but Debian's cron passes on only one; "+
			"move the command into a script, so that it means the same to all")
	case strings.HasSuffix(command, `\`) && !endsAtPercent:
		warnings = append(warnings, `ends with \, but a crontab's line cannot be continued; `+
			"put the whole command on one line")
	}
	if inlineSetting().MatchString(command) && !strings.Contains(command, "leaderexec") {
		warnings = append(warnings, "sets CRON_TZ or a LEADEREXEC_ variable for its command, "+
			"where it has no effect on the job; put it on a line above the job")
	}
	if inlineName().MatchString(command) {
		warnings = append(warnings, `has "# name:" after its command, where it names nothing; `+
			"put it on a line above the job")
	}
	return warnings
}

// checkCommand rejects a command whose first word cannot be a program.
func checkCommand(command string) error {
	first, _ := cutWord(command)
	switch {
	case first == "" || first[0] == '#':
		return errors.New("has no command; write it after the schedule, on the same line")
	case restOfSchedule().MatchString(first):
		return errors.New("has more of a schedule where its command should start; " +
			"write lists, ranges and durations without spaces, and a time of day as five fields")
	case first == "-n":
		return errors.New("has cronie's option -n, which leaderexec does not support; remove it, and use " +
			"LEADEREXEC_ON_FAILURE to be told only of failures")
	case first[0] == '-':
		return errors.New("has an option before the command; remove it")
	}
	return nil
}
