package crontab

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
)

// A job's name selects its Lease. It comes from a "# name: NAME" comment above the job, or else is
// derived from the command.

const (
	maxName = 63
	// maxProgram leaves room in a derived name for the hash and a counter.
	maxProgram = 40
)

var (
	nameCommentPattern = lazyRegexp(`^#+[ \t]*(?i:name)[ \t]*:(.*)$`)
	// wordSeparators become dashes in a name.
	wordSeparators = lazyRegexp(`[ \t_/]+`)
	validName      = lazyRegexp(`^[a-z0-9]+((-+|\.)[a-z0-9]+)*$`)
	// disabledMarker matches a word that people put before a job that they comment out, such as
	// DISABLED or "off:".
	disabledMarker = lazyRegexp(`^([A-Z]{2,}|[A-Za-z]\S*:)[ \t]+`)
	// punctuation matches everything but letters, digits and a single dot between them.
	punctuation = lazyRegexp(`[^a-z0-9]{2,}|[^a-z0-9.]`)
)

// A nameComment is a "# name:" comment that no job has used yet.
type nameComment struct {
	name string
	line int
	// isProse marks a comment that may be meant for people, such as "# Name: Nightly jobs".
	// Its name is used if possible, but it never causes an error.
	isProse bool
	// jobIsDisabled is set once a commented-out job has followed, and disabledCommand is that job's
	// command. Only a job with the same command can then take the name.
	jobIsDisabled   bool
	disabledCommand string
}

// needsJob reports whether it would be an error if no job took this name.
func (c nameComment) needsJob() bool { return c.name != "" && !c.isProse && !c.jobIsDisabled }

// A namer gives each job a unique name.
type namer struct {
	// pending is the comment for the next job. It is zero if there is none.
	pending nameComment
	// taken maps each name in use to the line that gave it.
	taken map[string]int
}

// readComment handles any comment line. Its error may be a [LineError] about an earlier line.
func (n *namer) readComment(number int, line string) error {
	match := nameCommentPattern().FindStringSubmatch(line)
	if match == nil {
		n.detectDisabledJob(line)
		return nil
	}
	text := strings.Trim(match[1], blanks)
	name := wordSeparators().ReplaceAllString(strings.ToLower(text), "-")
	isValid := len(name) <= maxName && validName().MatchString(name)
	hasCapitals := line != strings.ToLower(line)
	isProse := hasCapitals && len(strings.Fields(text)) != 1
	if isProse && (!isValid || n.pending.needsJob()) {
		return nil
	}
	if !isValid {
		return fmt.Errorf("gives a name that a Lease cannot have; "+
			`use up to %d letters and digits, with "-" or "." between them, or reword the comment`, maxName)
	}
	err := n.discardPending()
	n.pending = nameComment{name: name, line: number, isProse: isProse}
	return err
}

// detectDisabledJob records that the pending name belongs to this comment, if it is a commented-out job.
func (n *namer) detectDisabledJob(comment string) {
	text := strings.TrimLeft(comment, "#"+blanks)
	text = disabledMarker().ReplaceAllString(text, "")
	if n.pending.name == "" || text == "" {
		return
	}
	if _, command, err := cutSpec(text); err == nil {
		n.pending.jobIsDisabled = true
		n.pending.disabledCommand = strings.TrimRight(command, blanks)
	}
}

// readBlankLine ends the reach of a file's heading, which should not name a job. It does the same for
// the name of a commented-out job, whose history would otherwise pass to the next job.
func (n *namer) readBlankLine() {
	if n.pending.jobIsDisabled || n.pending.isProse {
		n.pending = nameComment{}
	}
}

// discardPending drops a name that no job has taken. It returns a [LineError] if that is a mistake.
func (n *namer) discardPending() error {
	comment := n.pending
	n.pending = nameComment{}
	if !comment.needsJob() {
		return nil
	}
	return LineError{
		Line: comment.line,
		Err:  errors.New("gives a name to no job; put the comment above its job's line, or remove it"),
	}
}

// take returns the pending name for the job with this command, or "" if there is none for it.
// Its error is a [LineError] about the comment.
func (n *namer) take(command string) (string, error) {
	comment := n.pending
	n.pending = nameComment{}
	isForOtherJob := comment.jobIsDisabled && comment.disabledCommand != strings.TrimRight(command, blanks)
	if comment.name == "" || isForOtherJob {
		return "", nil
	}
	if firstLine, isTaken := n.taken[comment.name]; isTaken {
		if comment.isProse {
			return "", nil
		}
		return "", LineError{
			Line: comment.line,
			Err:  fmt.Errorf("gives the same name as line %d; give each job its own", firstLine),
		}
	}
	n.taken[comment.name] = comment.line
	return comment.name, nil
}

// nameRemaining derives names for the jobs that have none. It runs after the whole file has been read,
// so that it avoids every name in a comment. Duplicates get the suffixes -2, -3 and so on.
func (n *namer) nameRemaining(jobs []Job) {
	duplicates := map[string]int{}
	for i := range jobs {
		job := &jobs[i]
		if job.Name != "" {
			continue
		}
		base := derivedName(job.Command, job.Input)
		job.Name = base
		for n.taken[job.Name] != 0 {
			duplicates[base]++
			job.Name = fmt.Sprintf("%s-%d", base, duplicates[base]+1)
		}
		n.taken[job.Name] = job.Line
	}
}

// derivedName returns the program's name followed by a hash of the command. The result is part of the
// stored format: under another name, a job would lose its history and its lock.
func derivedName(command, input string) string {
	// Trailing blanks are not hashed, because editors remove them without being asked.
	hash := sha256.Sum256([]byte(strings.TrimRight(command, blanks) + "\n" + input))
	name := strings.ToLower(programName(command))
	name = punctuation().ReplaceAllString(name, "-")
	name = strings.Trim(name, "-.")
	name = name[:min(len(name), maxProgram)]
	name = strings.TrimRight(name, "-.")
	return fmt.Sprintf("%s-%x", cmp.Or(name, "job"), hash[:3])
}
