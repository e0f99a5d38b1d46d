package crontab

import (
	"errors"
	"strings"
)

// cutInput ends the command at its first % that no backslash escapes. The rest is its input.
func cutInput(text string) (command, input string) {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '%':
			return out.String(), inputOf(text[i+1:])
		case strings.HasPrefix(text[i:], `\%`):
			i++
		case strings.HasPrefix(text[i:], `\\`):
			out.WriteByte('\\')
			i++
		}
		out.WriteByte(text[i])
	}
	return out.String(), ""
}

// Unlike in the command, one backslash does not escape another here.
var inputEscapes = strings.NewReplacer(`\%`, "%", "%", "\n")

func inputOf(text string) string {
	input := inputEscapes.Replace(text)
	// cronie overlooks backslashes when it decides whether the last line needs its newline.
	if seen := strings.TrimRight(input, `\`); seen != "" && !strings.HasSuffix(seen, "\n") {
		input += "\n"
	}
	return input
}

// surprises lists the ways in which cron's escapes may make a job's text mean something that its author did not intend.
func surprises(text string) (found []string) {
	command, input := cutInput(text)
	isCut := strings.Count(text, "%") > strings.Count(command, "%")
	// A final % is how an author shows that the input is intended.
	isIntended := input != "" && strings.HasSuffix(strings.TrimRight(text, blanks), "%")
	if isCut && !isIntended {
		found = append(found, `has a % that ends the command, as it does in cron. If the rest is the job's input, end the line with %; otherwise write \%`)
	}
	if strings.Contains(command, `\\`) {
		found = append(found, `has \\ in its command. The shell gets both backslashes, as from cronie, but Debian's cron passes on only one; `+
			"move the command into a script, so that it means the same to all")
	} else if !isCut && strings.HasSuffix(command, `\`) {
		found = append(found, `ends with \, but a crontab's line cannot be continued; put the whole command on one line`)
	}
	return found
}

func checkCommand(command string) error {
	switch first, _ := cutWord(command); {
	case first == "" || first[0] == '#':
		return errors.New("has no command; write it after the schedule, on the same line")
	case first == "-n":
		return errors.New("has cronie's option -n, which is about mail, and no mail is sent; remove it")
	case first[0] == '-':
		return errors.New("has an option before the command; remove it")
	}
	return nil
}
