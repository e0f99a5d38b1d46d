package cli

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"
	"unicode"

	"golang.org/x/sys/unix"

	"leaderexec/internal/calendar"
	"leaderexec/lock/runs"
	"leaderexec/supervisor"
	"leaderexec/supervisor/ticks"
)

// A run that is skipped exits 0 only if this very work is known to have succeeded.

// ScheduleAt puts the fields of a crontab line in the zone by which they tick now. It reports whether the zone is known.
func (s *Config) ScheduleAt(started time.Time) (schedule calendar.Schedule, known bool) {
	for _, zone := range s.cronZones {
		if schedule = s.Schedule.In(zone); schedule.TicksAt(started) {
			return schedule, true
		}
	}
	return s.Schedule, s.cronZones == nil
}

// commandSums tells jobs apart, whatever the program's folder and any dates in the words. It has two
// sums, since the host's name in them may be $(hostname), or a server that all hosts name alike.
// An identity that was given counts as a name of the host.
func (call *invocation) commandSums() string {
	words := call.Words
	text := strings.ToLower(strings.Join(append([]string{filepath.Base(words[0])}, words[1:]...), "\x00"))
	host, _ := os.Hostname()
	host = strings.ToLower(host)
	short, _, _ := strings.Cut(host, ".")
	// Only as a whole word, or the host "db" would lose a part of "mongodb".
	names := regexp.QuoteMeta(host) + "|" + regexp.QuoteMeta(short) + "|" + regexp.QuoteMeta(cmp.Or(strings.ToLower(call.Identity), host))
	name := regexp.MustCompile(`(^|[^a-z])(` + names + `)([^a-z]|$)`)
	return sumWithoutDigits(text) + " " + sumWithoutDigits(name.ReplaceAllString(text, "$1$3"))
}

// sumWithoutDigits has only 20 bits, so that it cannot give away a password among the words.
func sumWithoutDigits(text string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(strings.FieldsFunc(text, unicode.IsDigit), ""))))[:5]
}

// exitForSettled is for a key or period that another run has settled.
func (call *invocation) exitForSettled(settled runs.SettledError, started time.Time) error {
	if !call.has("once-per") {
		if settled.Exit() != 0 {
			return exitError{settled.Exit(), fmt.Errorf("%w; %s", settled, call.howToRerun(settled))}
		}
	} else if err := ticks.OtherCommand(settled.Run, call.commandSums()); err != nil {
		return exitError{cmp.Or(settled.Exit(), supervisor.ExitFailure), err}
	} else if _, known := call.ScheduleAt(started); !known {
		return fmt.Errorf("this run is skipped, perhaps wrongly: %w, but this minute is no tick of %q, nor by CRON_TZ, TZ or the system's zone; "+
			"give the fields of the crontab line, and cron's zone with --timezone", settled, call.Schedule)
	} else if settled.Deadly() {
		return exitError{settled.Exit(), settled}
	}
	// Of a period that has failed, only the runner tells cron.
	call.log.Info().Msgf("nothing to run: %v", settled)
	return exitError{status: settled.Exit()}
}

func (call *invocation) howToRerun(settled runs.SettledError) string {
	if call.Rerun == runs.RerunLater {
		return "this candidate was waiting for that run, and one that starts now tries again"
	}
	return fmt.Sprintf(`to run it again, use "leaderexec forget", or a --rerun-if that includes %s`, settled.Run.Result)
}

// stdoutWasEmptied reports whether a shell has just opened an existing file as our stdout, with ">".
func stdoutWasEmptied() bool {
	info, err := os.Stdout.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	flags, _ := unix.FcntlInt(uintptr(syscall.Stdout), unix.F_GETFL, 0)
	offset, _ := syscall.Seek(syscall.Stdout, 0, io.SeekCurrent)
	return flags&unix.O_APPEND == 0 && offset == 0 && !info.ModTime().Equal(birthTime(syscall.Stdout))
}

const emptiedStdout = "the command was skipped, but the shell had emptied the file that is its stdout, and so may have destroyed another run's output; " +
	`put the redirection under the lock with -c, as in: -c 'command > file'`
