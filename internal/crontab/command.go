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

// surprises lists the ways in which a job's text may mean something that its author did not intend.
func surprises(text string) (found []string) {
	command, input := cutInput(text)
	isCut := strings.Count(text, "%") > strings.Count(command, "%")
	// A final % is how an author shows that the input is intended.
	isIntended := input != "" && strings.HasSuffix(strings.TrimRight(text, blanks), "%")
	if isCut && !isIntended {
		found = append(found, `has a % that ends the command, as it does in cron. If text after it is meant as the job's input, end the line with another %; otherwise write \%`)
	}
	if strings.Contains(command, `\\`) {
		found = append(found, `has \\ in its command. The shell gets both backslashes, as from cronie, but Debian's cron passes on only one; `+
			"move the command into a script, so that it means the same to all")
	} else if !isCut && strings.HasSuffix(command, `\`) {
		found = append(found, `ends with \, but a crontab's line cannot be continued; put the whole command on one line`)
	}
	if inlineSetting().MatchString(command) && !strings.Contains(command, "leaderexec") {
		found = append(found, "sets CRON_TZ or a LEADEREXEC_ variable for its command, where it has no effect on the job; put it on a line above the job")
	}
	if inlineName().MatchString(command) {
		found = append(found, `has "# name:" after its command, where it names nothing; put it on a line above the job`)
	}
	return found
}

var (
	inlineSetting = pattern(`^(\w+=\S*[ \t]+)*(CRON_TZ|LEADEREXEC_\w+)=`)
	inlineName    = pattern(`[ \t]#[ \t]*name[ \t]*:`)
	// restOfSchedule matches a first word that continues the times, and cannot be a program: ",5", "30m" or "03:00".
	restOfSchedule = pattern(`^(,.*|-|(\d+[hms])+|\d+(:\d+)*)$`)
)

func checkCommand(command string) error {
	switch first, _ := cutWord(command); {
	case first == "" || first[0] == '#':
		return errors.New("has no command; write it after the schedule, on the same line")
	case restOfSchedule().MatchString(first):
		return errors.New("has more of a schedule where its command should start; write lists, ranges and durations without spaces, and a time of day as five fields")
	case first == "-n":
		return errors.New("has cronie's option -n, which is about mail, and no mail is sent; remove it")
	case first[0] == '-':
		return errors.New("has an option before the command; remove it")
	}
	return nil
}
