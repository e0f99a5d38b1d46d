package cli

import (
	"fmt"
	"strings"
)

// The scripts are static: urfave/cli's dynamic completion would run the typed line, job included.
func runCompletion(call *invocation) error {
	shells := map[string]func([]*Command) string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}
	shell, err := oneOf[string]([]string{"bash", "zsh", "fish"})(call.Words[0])
	if err != nil {
		return fmt.Errorf("the shell %w", err)
	}
	return printOut(shells[shell](append(subcommands(), runCommand())))
}

func (o Option) spellings() []string {
	if o.Short != "" {
		return []string{"--" + o.Name, "-" + o.Short}
	}
	return []string{"--" + o.Name}
}

// completions lists what may be typed after a command, besides values.
func (c *Command) completions(all []*Command) (flags, words string) {
	flags = "--help"
	for _, o := range c.Options() {
		flags += " " + strings.Join(o.spellings(), " ")
	}
	switch c.Name {
	case "":
		return flags + " --version", subcommandNames(all, " ")
	case "completion":
		return flags, strings.ReplaceAll(c.Operands, "|", " ")
	}
	return flags, ""
}

func subcommandNames(all []*Command, separator string) string {
	var names []string
	for _, c := range all[:len(all)-1] {
		names = append(names, c.Name)
	}
	return strings.Join(names, separator)
}

// shellCompletion is the part that bash and zsh share. It leaves in "offer" the
// words to offer, in "files" whether to offer those, and in "job" where COMMAND starts.
func shellCompletion(all []*Command, words, first, cursor string) string {
	var valued []string
	var values, commands strings.Builder
	seen := map[string]bool{}
	for _, c := range all {
		for _, o := range c.Options() {
			if o.Value == "" || seen[o.Name] {
				continue
			}
			seen[o.Name], valued = true, append(valued, o.spellings()...)
			if pattern := strings.Join(o.spellings(), "|"); o.Choices != nil {
				fmt.Fprintf(&values, "      %s) offer='%s' ;;\n", pattern, strings.Join(o.Choices, " "))
			} else if o.Value == "FILE" || o.Value == "DIR" {
				fmt.Fprintf(&values, "      %s) files=1 ;;\n", pattern)
			}
		}
		flags, operands := c.completions(all)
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
    case $flag in
%s    esac
  elif ((job == 0)); then
    case $sub/$word in
%s      install/*) files=1 ;;
    esac
  fi
`, strings.Join(valued, "|"), subcommandNames(all, "|"), &values, &commands))
}

func bashCompletion(all []*Command) string {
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

func zshCompletion(all []*Command) string {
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

func fishCompletion(all []*Command) string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `\'`) + "'" }
	const ours = "not contains -- -- (commandline -opc); and "
	var out strings.Builder
	for _, c := range all {
		when := quote(ours + "__fish_seen_subcommand_from " + c.Name)
		noSubcommand := quote(ours + "not __fish_seen_subcommand_from " + subcommandNames(all, " "))
		if c.Name == "" {
			when = noSubcommand
		} else {
			fmt.Fprintf(&out, "complete -c leaderexec -n %s -f -a %s -d %s\n", noSubcommand, c.Name, quote(c.Summary))
		}
		if _, operands := c.completions(all); c.Name != "" && operands != "" {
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
