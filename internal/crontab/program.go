package crontab

import (
	"slices"
	"strings"
)

// These lists are part of the stored format, through [derivedName].
var (
	// preparations are commands that come before the one that matters.
	preparations = strings.Fields("cd pushd test [ . source export set unset umask ulimit sleep for : true")
	// prefixes are followed by a command.
	prefixes = strings.Fields("! { } if then elif else fi while until do done exec")

	shellAssignment = pattern(`^[A-Za-z_]\w*\+?=`)
	plainProgram    = pattern(`^[\pL\pN_.][\pL\pN_.+-]*$`)
)

// program returns the base name of the program that a command runs, or "" in case of doubt.
// Names are shown widely, so it must never return an argument or a value.
func program(command string) string {
	// skipTo is the word that ends a command which is passed over.
	skipTo := ""
	for _, word := range shellWords(command) {
		switch {
		case skipTo != "":
			if word == skipTo {
				skipTo = ""
			}
		case word == "[[":
			skipTo = "]]"
		case slices.Contains(preparations, strings.TrimPrefix(strings.TrimPrefix(word, "/usr"), "/bin/")):
			skipTo = separator
		case word != separator && !slices.Contains(prefixes, word) && !shellAssignment().MatchString(word):
			return baseName(word)
		}
	}
	return ""
}

func baseName(word string) string {
	if redirect := strings.IndexAny(word, "<>"); redirect >= 0 {
		word = strings.TrimSuffix(word[:redirect], "&")
	}
	base := strings.Trim(word[strings.LastIndexByte(word, '/')+1:], `"'`)
	if !plainProgram().MatchString(base) || base == "case" || strings.Trim(base, "0123456789") == "" {
		return ""
	}
	return base
}

// separator stands for each operator between two commands.
const separator = ";"

// shellWords splits a command roughly as a shell does. Quotes and substitutions stay in their words.
func shellWords(command string) (words []string) {
	for command = strings.TrimLeft(command, blanks); command != "" && command[0] != '#'; command = strings.TrimLeft(command, blanks) {
		end := wordEnd(command)
		if end == 0 {
			words, command = append(words, separator), command[1:]
		} else {
			words, command = append(words, command[:end]), command[end:]
		}
	}
	return words
}

// wordEnd is 0 for a text that starts with an operator.
func wordEnd(text string) int {
	if text[0] == '(' && !strings.HasPrefix(text, "((") {
		return 0
	}
	// closers has the byte that ends each open quote or bracket.
	var closers []byte
	for i := 0; i < len(text); i++ {
		var closer, before byte
		if len(closers) > 0 {
			closer = closers[len(closers)-1]
		}
		if i > 0 {
			before = text[i-1]
		}
		switch c := text[i]; {
		case c == closer:
			closers = closers[:len(closers)-1]
		case closer == '\'':
		case c == '\\':
			i++
		case c == '(' && (before == '$' || closer != '"'):
			closers = append(closers, ')')
		case c == '{' && before == '$':
			closers = append(closers, '}')
		case c == '"' || c == '`' || c == '\'' && closer != '"':
			closers = append(closers, c)
		case closer != 0 || before == '>' && (c == '&' || c == '|') || before == '<' && c == '&' || strings.HasPrefix(text[i:], "&>"):
		case strings.IndexByte(blanks+";&|)", c) >= 0:
			return i
		}
	}
	return len(text)
}
