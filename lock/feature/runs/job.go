package runs

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// A Job identifies what a period's run did, so that a candidate can notice a different job that
// shares its Lease by mistake. It is stored with each period's run.
type Job struct {
	// Hashes has one or two hashes, separated by a space. Two jobs are the same if their first
	// hashes are equal, or their second.
	Hashes string `json:"job,omitempty"`
	// LooseHashes ignore all digits. Release 0.3.0 writes and reads only these.
	LooseHashes string `json:"command,omitempty"`
}

// A Host is where a command runs. An --identity counts as one of its names.
type Host struct{ Name, Identity string }

// namePattern returns a regular expression for any of the host's names.
func (h Host) namePattern() string {
	short, _, _ := strings.Cut(h.Name, ".")
	identity := cmp.Or(h.Identity, h.Name)
	return regexp.QuoteMeta(h.Name) + "|" + regexp.QuoteMeta(short) + "|" + regexp.QuoteMeta(identity)
}

// hostMark stands for a host's name that has been masked.
const hostMark = "\x02"

// maskName replaces only whole words, or the host "db1" would match a part of "mongodb12".
func (h Host) maskName(text string) string {
	name := regexp.MustCompile(`(?i)(^|[^a-z0-9])(?:` + h.namePattern() + `)([^a-z0-9]|$)`)
	return name.ReplaceAllString(text, "${1}"+hostMark+"${2}")
}

// CommandJob identifies a job by its command line, ignoring dates and times.
//
// The host's name in a command may come from $(hostname), and so differ between hosts. It may also
// name a server, and be the same on all of them. So one hash keeps that name, and one masks it.
func CommandJob(words []string, host Host) Job {
	command := strings.Join(words, "\x00")
	withHost := shortHash(maskTimes(command))
	withoutHost := shortHash(maskTimes(host.maskName(command)))
	return Job{
		Hashes:      withHost + " " + withoutHost,
		LooseHashes: looseHashes(command, host),
	}
}

// InCrontab identifies the job by its crontab's --lease and its own name instead, so that its
// command can be edited.
func (j Job) InCrontab(crontab, name string) Job {
	j.Hashes = shortHash("\x00crontab\x00" + crontab + "\x00" + name)
	return j
}

// Same reports whether a stored Job is this one.
func (j Job) Same(stored Job) bool {
	if stored.Hashes == "" {
		return j.looselySame(stored)
	}
	first, second, _ := strings.Cut(j.Hashes, " ")
	storedFirst, storedSecond, _ := strings.Cut(stored.Hashes, " ")
	if first == storedFirst {
		return true
	}
	return second != "" && second == storedSecond
}

// looselySame is Same for a run that an earlier release has stored. Without any hash, that run may
// belong to any job.
func (j Job) looselySame(stored Job) bool {
	hashes := strings.Fields(stored.LooseHashes)
	for _, hash := range hashes {
		if strings.Contains(j.LooseHashes, hash) {
			return true
		}
	}
	return len(hashes) == 0
}

// looseHashes must compute exactly what release 0.3.0 does, so that both agree during an upgrade.
func looseHashes(command string, host Host) string {
	command = strings.ToLower(command)
	name := regexp.MustCompile(`(^|[^a-z])(` + strings.ToLower(host.namePattern()) + `)([^a-z]|$)`)
	withoutHost := name.ReplaceAllString(command, "$1$3")
	return shortHash(removeDigits(command)) + " " + shortHash(removeDigits(withoutHost))
}

func removeDigits(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsDigit), "")
}

// shortHash has only 20 bits, so that it cannot reveal a password in the command.
func shortHash(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:5] }

// An OtherJobError says that a period was settled by a run of a different job.
type OtherJobError struct{ Run Run }

func (e OtherJobError) Error() string {
	runner := cmp.Or(e.Run.By, "another candidate")
	return fmt.Sprintf("this command has not run for %s: "+
		"%s ran a different command for that period on the same Lease; give each job its own --lease. "+
		"The commands of one job may differ only in a date, a time, a timestamp or the host's name",
		e.Run.Key, runner)
}
