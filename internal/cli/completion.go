package cli

import (
	"fmt"
	"strings"
)

// The scripts are static: urfave/cli's dynamic completion would run the typed line, job included.
func runCompletion(call *invocation) error {
	shells := map[string]func([]*command) string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}
	shell, err := oneOf[string]([]string{"bash", "zsh", "fish"})(call.words[0])
	if err != nil {
		return fmt.Errorf("the shell %w", err)
	}
	return printOut(shells[shell](append(subcommands(), runCommand())))
}

func (o option) spellings() []string {
	if o.short != "" {
		return []string{"--" + o.name, "-" + o.short}
	}
	return []string{"--" + o.name}
}

// completions lists what may be typed after a command, besides values.
func (c *command) completions(all []*command) (flags, words string) {
	flags = "--help"
	for _, o := range c.options() {
		flags += " " + strings.Join(o.spellings(), " ")
	}
	switch c.name {
	case "":
		return flags + " --version", subcommandNames(all, " ")
	case "completion":
		return flags, strings.ReplaceAll(c.operands, "|", " ")
	}
	return flags, ""
}

func subcommandNames(all []*command, separator string) string {
	var names []string
	for _, c := range all[:len(all)-1] {
		names = append(names, c.name)
	}
	return strings.Join(names, separator)
}

// shellCompletion is the part that bash and zsh share. It leaves in "offer" the
// words to offer, in "files" whether to offer those, and in "job" where COMMAND starts.
func shellCompletion(all []*command, words, first, cursor string) string {
	var valued []string
	var values, commands strings.Builder
	seen := map[string]bool{}
	for _, c := range all {
		for _, o := range c.options() {
			if o.value == "" || seen[o.name] {
				continue
			}
			seen[o.name], valued = true, append(valued, o.spellings()...)
			if pattern := strings.Join(o.spellings(), "|"); o.choices != nil {
				fmt.Fprintf(&values, "      %s) offer='%s' ;;\n", pattern, strings.Join(o.choices, " "))
			} else if o.value == "FILE" || o.value == "DIR" {
				fmt.Fprintf(&values, "      %s) files=1 ;;\n", pattern)
			}
		}
		flags, operands := c.completions(all)
		fmt.Fprintf(&commands, "      '%s'/-*) offer='%s' ;;\n", c.name, flags)
		if operands != "" {
			fmt.Fprintf(&commands, "      '%s'/*) offer='%s' ;;\n", c.name, operands)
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
    case $flag in
%s    esac
  elif ((job == 0)); then
    case $sub/$word in
%s      install/*) files=1 ;;
    esac
  fi
`, strings.Join(valued, "|"), subcommandNames(all, "|"), &values, &commands))
}

func bashCompletion(all []*command) string {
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

func zshCompletion(all []*command) string {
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

func fishCompletion(all []*command) string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `\'`) + "'" }
	const ours = "not contains -- -- (commandline -opc); and "
	var out strings.Builder
	for _, c := range all {
		when := quote(ours + "__fish_seen_subcommand_from " + c.name)
		noSubcommand := quote(ours + "not __fish_seen_subcommand_from " + subcommandNames(all, " "))
		if c.name == "" {
			when = noSubcommand
		} else {
			fmt.Fprintf(&out, "complete -c leaderexec -n %s -f -a %s -d %s\n", noSubcommand, c.name, quote(c.summary))
		}
		if _, operands := c.completions(all); c.name != "" && operands != "" {
			fmt.Fprintf(&out, "complete -c leaderexec -n %s -f -a %s\n", when, quote(operands))
		}
		for _, o := range c.options() {
			fmt.Fprintf(&out, "complete -c leaderexec -n %s -l %s -d %s", when, o.name, quote(o.usage))
			if o.short != "" {
				out.WriteString(" -s " + o.short)
			}
			switch {
			case o.value == "FILE" || o.value == "DIR":
				out.WriteString(" -r -F")
			case o.value != "":
				out.WriteString(" -x -a " + quote(strings.Join(o.choices, " ")))
			}
			out.WriteString("\n")
		}
	}
	return out.String()
}
