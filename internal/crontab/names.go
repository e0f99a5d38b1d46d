package crontab

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
)

const (
	maxName = 63
	// maxProgram leaves room in a name for the hash and a count.
	maxProgram = 40
)

var (
	nameComment = pattern(`^#+[ \t]*(?i:name)[ \t]*:(.*)$`)
	separators  = pattern(`[ \t_/]+`)
	validName   = pattern(`^[a-z0-9]+((-+|\.)[a-z0-9]+)*$`)
	// excuse matches the word that people put before a job that they comment out, such as DISABLED or "off:".
	excuse = pattern(`^([A-Z]{2,}|[A-Za-z]\S*:)[ \t]+`)
	// punctuation matches all but letters, digits and a dot that stands alone between them.
	punctuation = pattern(`[^a-z0-9]{2,}|[^a-z0-9.]`)
)

// A label is a name comment that waits for its job.
type label struct {
	name string
	line int
	// prose is set for one that may be meant for people. It is used if it can be, and is never an error.
	prose bool
	// disabled is set once a job that is commented out has followed. Only a line with the same command replaces that.
	disabled bool
	command  string
}

// names gives each job its own.
type names struct {
	pending label
	// taken has the line that gave each name.
	taken map[string]int
}

// comment notes a name. An error comes with its line, which may be an earlier one.
func (n *names) comment(number int, line string) (int, error) {
	match := nameComment().FindStringSubmatch(line)
	if match == nil {
		if text := excuse().ReplaceAllString(strings.TrimLeft(line, "#"+blanks), ""); n.pending.name != "" && text != "" {
			if _, command, err := cutSpec(text); err == nil {
				n.pending.disabled, n.pending.command = true, strings.TrimRight(command, blanks)
			}
		}
		return 0, nil
	}
	text := strings.Trim(match[1], blanks)
	name := separators().ReplaceAllString(strings.ToLower(text), "-")
	prose := len(strings.Fields(text)) != 1 && line != strings.ToLower(line)
	valid := len(name) <= maxName && validName().MatchString(name)
	switch {
	case prose && (!valid || n.pending.name != "" && !n.pending.prose && !n.pending.disabled):
		return 0, nil
	case !valid:
		return number, fmt.Errorf(`gives a name that a Lease cannot have; use up to %d letters and digits, with "-" or "." between them, or reword the comment`, maxName)
	}
	earlier, err := n.drop()
	n.pending = label{name: name, line: number, prose: prose}
	return earlier, err
}

// blankLine keeps a file's heading from naming a job. So too the name of a job
// that is commented out, which would pass its history to the next.
func (n *names) blankLine() {
	if n.pending.disabled || n.pending.prose {
		n.pending = label{}
	}
}

// drop discards a name that no job has followed.
func (n *names) drop() (line int, err error) {
	l := n.pending
	n.pending = label{}
	if l.name == "" || l.prose || l.disabled {
		return 0, nil
	}
	return l.line, errors.New("gives a name to no job; put the comment above its job's line, or remove it")
}

// take returns the name for a job, if a comment has given one.
func (n *names) take(command string) (name string, line int, err error) {
	l := n.pending
	n.pending = label{}
	switch first, taken := n.taken[l.name]; {
	case l.name == "" || taken && l.prose || l.disabled && l.command != strings.TrimRight(command, blanks):
		return "", 0, nil
	case taken:
		return "", l.line, fmt.Errorf("gives the same name as line %d; give each job its own", first)
	}
	n.taken[l.name] = l.line
	return l.name, l.line, nil
}

// derive names the jobs that no comment has named. It comes last, to avoid every name that one gives.
func (n *names) derive(jobs []Job) {
	counts := map[string]int{}
	for i := range jobs {
		job := &jobs[i]
		if job.Name != "" {
			continue
		}
		base := derivedName(job.Command, job.Input)
		for job.Name = base; n.taken[job.Name] != 0; counts[base]++ {
			job.Name = fmt.Sprintf("%s-%d", base, counts[base]+2)
		}
		n.taken[job.Name] = job.Line
	}
}

// derivedName is part of the stored format: under another name, a job loses its history and its lock.
func derivedName(command, input string) string {
	// Editors remove blanks from the ends of lines unasked.
	sum := sha256.Sum256([]byte(strings.TrimRight(command, blanks) + "\n" + input))
	name := strings.Trim(punctuation().ReplaceAllString(strings.ToLower(program(command)), "-"), "-.")
	name = strings.TrimRight(name[:min(len(name), maxProgram)], "-.")
	return fmt.Sprintf("%s-%x", cmp.Or(name, "job"), sum[:3])
}
