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

// endsInFormat reports whether a command was cut short in something like "date +%F".
func endsInFormat(command string) bool {
	return strings.HasSuffix(strings.TrimRight(command, `"'`), "+")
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
