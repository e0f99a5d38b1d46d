package help

import (
	"fmt"
	"slices"
	"strings"

	"leaderexec/internal/config"
)

// Completion returns a shell's script. It is static: urfave/cli's dynamic completion would run the typed line, job included.
func Completion(shell string) (string, error) {
	all := append(config.Subcommands(), config.Main(config.Run))
	switch strings.ToLower(strings.TrimSpace(shell)) {
	case "bash":
		return bashCompletion(all), nil
	case "zsh":
		return zshCompletion(all), nil
	case "fish":
		return fishCompletion(all), nil
	}
	return "", fmt.Errorf("the shell %s is not known; choose from bash, zsh, fish", config.Quoted(shell))
}

func spellings(o config.Option) []string {
	if o.Short != "" {
		return []string{"--" + o.Name, "-" + o.Short}
	}
	return []string{"--" + o.Name}
}

// completions lists what may be typed after a command, besides values.
func completions(c *config.Command, all []*config.Command) (flags, words string) {
	flags = "--help"
	for _, o := range c.Options() {
		flags += " " + strings.Join(spellings(o), " ")
	}
	switch c.Name { //nolint:exhaustive // The others take no fixed words.
	case "":
		return flags + " --version", subcommandNames(all, " ")
	case "completion":
		return flags, strings.ReplaceAll(c.Operands, "|", " ")
	}
	return flags, ""
}

func subcommandNames(all []*config.Command, separator string) string {
	var names []string
	for _, c := range all[:len(all)-1] {
		names = append(names, string(c.Name))
	}
	return strings.Join(names, separator)
}

// shellCompletion is the part that bash and zsh share. It leaves in "offer" the
// words to offer, in "files" whether to offer those, and in "job" where COMMAND starts.
func shellCompletion(all []*config.Command, words, first, cursor string) string {
	var valued []string
	var values, commands strings.Builder
	seen := map[string]bool{}
	for _, c := range all {
		for _, o := range c.Options() {
			if o.Value == "" || seen[o.Name+o.Value] {
				continue
			}
			seen[o.Name+o.Value], valued = true, append(valued, spellings(o)...)
			if pattern := strings.Join(spellings(o), "|"); o.Name == "output" { // Its choices depend on the subcommand.
				fmt.Fprintf(&values, "      %s/--output|%[1]s/-o) offer='%s' ;;\n", c.Name, strings.Join(o.Choices, " "))
			} else if pattern = "*/" + strings.ReplaceAll(pattern, "|", "|*/"); o.Choices != nil {
				fmt.Fprintf(&values, "      %s) offer='%s' ;;\n", pattern, strings.Join(o.Choices, " "))
			} else if o.Value == "FILE" || o.Value == "DIR" {
				fmt.Fprintf(&values, "      %s) files=1 ;;\n", pattern)
			}
		}
		flags, operands := completions(c, all)
		fmt.Fprintf(&commands, "      '%s'/-*) offer='%s' ;;\n", c.Name, flags)
		if operands != "" {
			fmt.Fprintf(&commands, "      '%s'/*) offer='%s' ;;\n", c.Name, operands)
		}
	}
	return strings.NewReplacer("WORDS", words, "FIRST", first, "CURSOR", cursor).Replace(fmt.Sprintf(
		`  local i sub='' flag='' offer='' files='' job=0 word=${WORDS[CURSOR]}
  for ((i = FIRST; i < CURSOR && job == 0; i++)); do
    if [[ -n $flag ]]; then
      [[ ${WORDS[i]} == '=' ]] || flag=''
      continue
    fi
    case ${WORDS[i]} in
      --) job=$((i + 1)) ;;
      %s) flag=${WORDS[i]} ;;
      -*) ;;
      %s) sub=${sub:-${WORDS[i]}} ;;
      *) [[ -n $sub ]] || job=$i ;;
    esac
  done
  if [[ -n $flag ]]; then
    case $sub/$flag in
%s    esac
  elif ((job == 0)); then
    case $sub/$word in
%s      install/*) files=1 ;;
    esac
  fi
`, strings.Join(slices.Compact(slices.Sorted(slices.Values(valued))), "|"), subcommandNames(all, "|"), &values, &commands))
}

func bashCompletion(all []*config.Command) string {
	return "# shellcheck shell=bash\n_leaderexec() {\n" + shellCompletion(all, "COMP_WORDS", "1", "COMP_CWORD") + `  local how=(-W "$offer") match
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
}

func zshCompletion(all []*config.Command) string {
	return "#compdef leaderexec\n_leaderexec() {\n" + shellCompletion(all, "words", "2", "CURRENT") + `  if ((job > 0)); then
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
}

func fishCompletion(all []*config.Command) string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `\'`) + "'" }
	const ours = "not contains -- -- (commandline -opc); and "
	var out strings.Builder
	for _, c := range all {
		when := quote(ours + "__fish_seen_subcommand_from " + string(c.Name))
		noSubcommand := quote(ours + "not __fish_seen_subcommand_from " + subcommandNames(all, " "))
		if c.Name == config.Run {
			when = noSubcommand
		} else {
			fmt.Fprintf(&out, "complete -c leaderexec -n %s -f -a %s -d %s\n", noSubcommand, c.Name, quote(c.Summary))
		}
		if _, operands := completions(c, all); c.Name != config.Run && operands != "" {
			fmt.Fprintf(&out, "complete -c leaderexec -n %s -f -a %s\n", when, quote(operands))
		}
		for _, o := range c.Options() {
			fmt.Fprintf(&out, "complete -c leaderexec -n %s -l %s -d %s", when, o.Name, quote(o.Usage))
			if o.Short != "" {
				out.WriteString(" -s " + o.Short)
			}
			switch {
			case o.Value == "FILE" || o.Value == "DIR":
				out.WriteString(" -r -F")
			case o.Value != "":
				out.WriteString(" -x -a " + quote(strings.Join(o.Choices, " ")))
			}
			out.WriteString("\n")
		}
	}
	return out.String()
}
