package crontab

import (
	"slices"
	"strings"
)

// This file finds the program that a shell command runs. Its results are part of the stored format,
// through [derivedName], so they must not change.

var (
	// setupCommands usually come before the command that matters, as in "cd /app && ./backup".
	setupCommands = strings.Fields("cd pushd test [ . source export set unset umask ulimit sleep for : true")
	// shellKeywords are followed by a command.
	shellKeywords = strings.Fields("! { } if then elif else fi while until do done exec")

	shellAssignment = lazyRegexp(`^[A-Za-z_]\w*\+?=`)
	plainProgram    = lazyRegexp(`^[\pL\pN_.][\pL\pN_.+-]*$`)
)

// programName returns the base name of the program that a command runs, or "" if in doubt.
// Job names are shown widely, so it must never return an argument or a variable's value.
func programName(command string) string {
	words := shellWords(command)
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		switch {
		case word == "[[":
			words = skipPast(words, "]]")
		case isSetupCommand(word):
			words = skipPast(words, operator)
		case !precedesProgram(word):
			return baseName(word)
		}
	}
	return ""
}

// skipPast returns the words after the first occurrence of end, or nil if there is none.
func skipPast(words []string, end string) []string {
	i := slices.Index(words, end)
	if i < 0 {
		return nil
	}
	return words[i+1:]
}

func isSetupCommand(word string) bool {
	word = strings.TrimPrefix(word, "/usr")
	word = strings.TrimPrefix(word, "/bin/")
	return slices.Contains(setupCommands, word)
}

// precedesProgram reports whether word is shell syntax that may stand in front of a program's name.
func precedesProgram(word string) bool {
	return word == operator || slices.Contains(shellKeywords, word) || shellAssignment().MatchString(word)
}

// baseName returns the last part of a program's path, or "" if that does not look like a program.
func baseName(word string) string {
	if redirection := strings.IndexAny(word, "<>"); redirection >= 0 {
		word = strings.TrimSuffix(word[:redirection], "&")
	}
	base := word[strings.LastIndexByte(word, '/')+1:]
	base = strings.Trim(base, `"'`)
	isNumber := strings.Trim(base, "0123456789") == "" // Such as the descriptor in 2>file.
	if !plainProgram().MatchString(base) || base == "case" || isNumber {
		return ""
	}
	return base
}

// operator is the word that shellWords returns for each character of ;, &&, | and the like.
const operator = ";"

// shellWords splits a command roughly as a shell does, and drops any comment.
// Quotes and substitutions stay within their words.
func shellWords(command string) []string {
	var words []string
	for {
		command = strings.TrimLeft(command, blanks)
		if command == "" || command[0] == '#' {
			return words
		}
		length := wordLength(command)
		if length == 0 {
			words = append(words, operator)
			command = command[1:]
			continue
		}
		words = append(words, command[:length])
		command = command[length:]
	}
}

// wordLength returns the length of the shell word that text starts with, or 0 for an operator.
func wordLength(text string) int {
	startsSubshell := text[0] == '(' && !strings.HasPrefix(text, "((")
	if startsSubshell {
		return 0
	}
	// closers is a stack with the character that ends each open quote or bracket.
	var closers []byte
	for i := 0; i < len(text); i++ {
		var closer byte
		if len(closers) > 0 {
			closer = closers[len(closers)-1]
		}
		if text[i] == closer {
			closers = closers[:len(closers)-1]
			continue
		}
		if closer == '\'' {
			continue // Nothing is special within single quotes.
		}
		if text[i] == '\\' {
			i++
			continue
		}
		if newCloser, opens := opensAt(text, i, closer == '"'); opens {
			closers = append(closers, newCloser)
			continue
		}
		if closer == 0 && endsWordAt(text, i) {
			return i
		}
	}
	return len(text)
}

// opensAt reports whether text[i] opens a quote or bracket, and returns the character that closes it.
func opensAt(text string, i int, inDoubleQuotes bool) (closer byte, opens bool) {
	afterDollar := strings.HasSuffix(text[:i], "$")
	switch text[i] {
	case '(':
		return ')', afterDollar || !inDoubleQuotes
	case '{':
		return '}', afterDollar
	case '"', '`':
		return text[i], true
	case '\'':
		return '\'', !inDoubleQuotes
	default:
		return 0, false
	}
}

// endsWordAt reports whether text[i] is a blank or an operator, and not part of a redirection.
func endsWordAt(text string, i int) bool {
	upToHere := text[:i+1]
	inRedirection := strings.HasSuffix(upToHere, ">&") ||
		strings.HasSuffix(upToHere, ">|") ||
		strings.HasSuffix(upToHere, "<&") ||
		strings.HasPrefix(text[i:], "&>")
	return !inRedirection && strings.IndexByte(blanks+";&|)", text[i]) >= 0
}
