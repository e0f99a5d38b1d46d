package runs

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A Job tells the candidates of one job from those of another job that shares its Lease.
// It is stored with each period's run.
type Job struct {
	// Hashes has one or two, separated by a space. Two jobs are the same if the first agree, or the second.
	Hashes string `json:"job,omitempty"`
	// LooseHashes ignore all digits. They are all that release 0.3.0 writes and reads.
	LooseHashes string `json:"command,omitempty"`
}

// A Host is where a command runs. An identity that was given counts as one of its names.
type Host struct{ Name, Identity string }

// names returns a pattern for them.
func (h Host) names() string {
	short, _, _ := strings.Cut(h.Name, ".")
	return regexp.QuoteMeta(h.Name) + "|" + regexp.QuoteMeta(short) + "|" + regexp.QuoteMeta(cmp.Or(h.Identity, h.Name))
}

// CommandJob identifies a job by its words, apart from times and the host's name.
// It has two hashes, since that name may come from $(hostname), or be a server that all hosts name alike.
func CommandJob(words []string, host Host) Job {
	text := strings.Join(words, "\x00")
	// Only as a whole word, or the host "db1" would match a part of "mongodb12".
	name := regexp.MustCompile(`(?i)(^|[^a-z0-9])(?:` + host.names() + `)([^a-z0-9]|$)`)
	onAnyHost := name.ReplaceAllString(text, "${1}\x02${2}")
	return Job{
		Hashes:      shortHash(maskTimes(text)) + " " + shortHash(maskTimes(onAnyHost)),
		LooseHashes: looseHashes(text, host),
	}
}

// InCrontab identifies the job by its crontab's --lease and its own name instead, so that its command can be edited.
func (j Job) InCrontab(crontab, name string) Job {
	j.Hashes = shortHash("\x00crontab\x00" + crontab + "\x00" + name)
	return j
}

// Same reports whether another candidate's run was one of this job.
func (j Job) Same(other Job) bool {
	if other.Hashes == "" {
		loose := strings.Fields(other.LooseHashes)
		return len(loose) == 0 || slices.ContainsFunc(loose, func(hash string) bool { return strings.Contains(j.LooseHashes, hash) })
	}
	first, second, _ := strings.Cut(j.Hashes, " ")
	otherFirst, otherSecond, _ := strings.Cut(other.Hashes, " ")
	return first == otherFirst || second != "" && second == otherSecond
}

func looseHashes(text string, host Host) string {
	withoutDigits := func(text string) string { return strings.Join(strings.FieldsFunc(text, unicode.IsDigit), "") }
	text = strings.ToLower(text)
	name := regexp.MustCompile(`(^|[^a-z])(` + strings.ToLower(host.names()) + `)([^a-z]|$)`)
	return shortHash(withoutDigits(text)) + " " + shortHash(withoutDigits(name.ReplaceAllString(text, "$1$3")))
}

// shortHash has only 20 bits, so that it cannot give away a password among the words.
func shortHash(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:5] }

// An OtherJobError says that a period was settled by a run of a different job.
type OtherJobError struct{ Run Run }

func (e OtherJobError) Error() string {
	return fmt.Sprintf("this command has not run for %s: %s ran a different command for that period on the same Lease; "+
		"give each job its own --lease. The commands of one job may differ only in a date, a time, a timestamp or the host's name",
		e.Run.Key, cmp.Or(e.Run.By, "another candidate"))
}
