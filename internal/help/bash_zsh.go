package help

import (
	"fmt"
	"slices"
	"strings"

	"leaderexec/internal/config"
)

// scanTemplate is the shell code that bash and zsh share. It scans the words before the cursor, and
// sets "offer" to the words to offer, "files" if file names should be offered, and "job" to the index
// at which COMMAND starts, or 0. [scanScript] replaces the words between @ signs.
const scanTemplate = `  local i sub='' flag='' offer='' files='' job=0 word=${@WORDS@[@CURSOR@]}
  for ((i = @FIRST@; i < @CURSOR@ && job == 0; i++)); do
    if [[ -n $flag ]]; then
      [[ ${@WORDS@[i]} == '=' ]] || flag=''
      continue
    fi
    case ${@WORDS@[i]} in
      --) job=$((i + 1)) ;;
      @FLAGS_WITH_VALUES@) flag=${@WORDS@[i]} ;;
      -*) ;;
      @SUBCOMMANDS@) sub=${sub:-${@WORDS@[i]}} ;;
      *) [[ -n $sub ]] || job=$i ;;
    esac
  done
  if [[ -n $flag ]]; then
    case $sub/$flag in
@VALUE_CASES@    esac
  elif ((job == 0)); then
    case $sub/$word in
@WORD_CASES@      install/*) files=1 ;;
    esac
  fi
`

// bashEnding and zshEnding follow the scan, and pass its results to the shell.
const (
	bashEnding = `  local how=(-W "$offer") match
  if ((job == COMP_CWORD)); then
    how=(-c)
  elif [[ -n $files ]] || ((job > 0)); then
    how=(-f)
    compopt -o filenames 2>/dev/null
  fi
  COMPREPLY=()
  while IFS= read -r match; do COMPREPLY+=("$match"); done < <(compgen "${how[@]}" -- "${word#=}")
}
complete -F _leaderexec leaderexec
`
	zshEnding = `  if ((job > 0)); then
    shift $((job - 1)) words
    ((CURRENT -= job - 1))
    _normal
  elif [[ -n $files ]]; then
    _files
  else
    compadd -- ${=offer}
  fi
}
if [[ $funcstack[1] == _leaderexec ]]; then _leaderexec "$@"; else compdef _leaderexec leaderexec; fi
`
)

func bashCompletion() string {
	return "# shellcheck shell=bash\n_leaderexec() {\n" + scanScript("COMP_WORDS", "1", "COMP_CWORD") + bashEnding
}

func zshCompletion() string {
	return "#compdef leaderexec\n_leaderexec() {\n" + scanScript("words", "2", "CURRENT") + zshEnding
}

// scanScript fills in [scanTemplate]. The arguments are the shell's array of typed words, the index of
// the first argument in that array, and the variable with the cursor's index.
func scanScript(words, first, cursor string) string {
	commands := allCommands()
	return strings.NewReplacer(
		"@WORDS@", words,
		"@FIRST@", first,
		"@CURSOR@", cursor,
		"@FLAGS_WITH_VALUES@", strings.Join(flagsWithValues(commands), "|"),
		"@SUBCOMMANDS@", strings.Join(subcommandNames(), "|"),
		"@VALUE_CASES@", valueCases(commands),
		"@WORD_CASES@", wordCases(commands),
	).Replace(scanTemplate)
}

// spellings returns an option's long flag, and its short one if it has one.
func spellings(o config.Option) []string {
	if o.Short == "" {
		return []string{"--" + o.Name}
	}
	return []string{"--" + o.Name, "-" + o.Short}
}

// flagsWithValues returns the sorted spellings of all flags that are not switches.
func flagsWithValues(commands []*config.Command) []string {
	var flags []string
	for _, command := range commands {
		for _, option := range command.Options() {
			if !option.IsSwitch() {
				flags = append(flags, spellings(option)...)
			}
		}
	}
	slices.Sort(flags)
	return slices.Compact(flags)
}

// valueCases returns the branches that complete a flag's value. They match SUBCOMMAND/FLAG.
func valueCases(commands []*config.Command) string {
	var out strings.Builder
	seen := map[string]bool{}
	for _, command := range commands {
		for _, option := range command.Options() {
			key := option.Name + " " + option.Value
			if seen[key] {
				continue
			}
			seen[key] = true
			switch {
			case option.Choices != nil:
				fmt.Fprintf(&out, "      %s) offer='%s' ;;\n", flagPattern(command, option), spaced(option.Choices))
			case takesPath(option):
				fmt.Fprintf(&out, "      %s) files=1 ;;\n", flagPattern(command, option))
			}
		}
	}
	return out.String()
}

// flagPattern matches an option after any subcommand. The exception is --output, whose choices depend
// on the subcommand.
func flagPattern(command *config.Command, option config.Option) string {
	subcommand := "*"
	if option.Name == "output" {
		subcommand = string(command.Name)
	}
	var patterns []string
	for _, flag := range spellings(option) {
		patterns = append(patterns, subcommand+"/"+flag)
	}
	return strings.Join(patterns, "|")
}

// wordCases returns the branches that complete a flag or an operand. They match SUBCOMMAND/WORD.
func wordCases(commands []*config.Command) string {
	var out strings.Builder
	for _, command := range commands {
		fmt.Fprintf(&out, "      '%s'/-*) offer='%s' ;;\n", command.Name, spaced(flagsOf(command)))
		if operands := fixedOperands(command); operands != nil {
			fmt.Fprintf(&out, "      '%s'/*) offer='%s' ;;\n", command.Name, spaced(operands))
		}
	}
	return out.String()
}

func flagsOf(command *config.Command) []string {
	flags := []string{"--help"}
	for _, option := range command.Options() {
		flags = append(flags, spellings(option)...)
	}
	if command.Name == config.Run {
		flags = append(flags, "--version")
	}
	return flags
}
