package testscripts

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"leaderexec/internal/crontab"
	"leaderexec/testscripts/rig"
)

// leaderexec must read a crontab as the real cron does.

// Debian's cron is the one at hand. Where it differs from cronie, the parser follows cronie.
func TestCronAcceptsTheSameLines(t *testing.T) {
	long(t)
	s := newScene(t)
	// Even a check makes the spool directory if it is missing, so it needs a host of its own.
	s.write("check", fmt.Sprintf(`#!/bin/sh -e
mount -t tmpfs tmpfs /var/spool
mkdir -p /var/spool/cron/crontabs
exec %s -n %s
`, filepath.Join(must(exec.LookPath("cron")), "..", "..", "bin", "crontab"), s.path("crontab")))
	type verdict struct{ ours, debians bool }
	for want, lines := range map[verdict][]string{
		{true, true}: {
			"", " # comment", "A=b", "A = b c", `A=" b "`, `'A B'=c`, `A=""`, "A=b # c", "MAILTO=root",
			"* * * * * true", "\t05\t09 1,15 JAN-mar 5-7 true", "*/15 0-23/2 */2 * sun true", "0 0 * * fri-sun true",
			"@hourly true", "@midnight true", "@annually true", "* * * * * A=b true", `* * * * * cat%a\%b`,
		},
		{false, false}: {
			"60 * * * * true", "* 24 * * * true", "* * 0 * * true", "* * * 13 * true", "* * * * 8 true", "*/0 * * * * true",
			"* * * * true", "5/10 * * * * true", "0 0 ? * * true", "@DAILY true", "true", "export A=b",
			`A="b`, `A="b" # c`, "-* * * * * true", "0 0 2 * * * true",
		},
		// The parser's additions, and an empty value, which cronie takes.
		{true, false}: {"@every 5m true", "H * * * * true", "0 0 L * * true", "A="},
		// Cron takes these, but would not do what they say, or leaderexec cannot.
		{false, true}: {"@reboot true", "0 22-2 * * * true", "*/90 * * * * true", "0 0 31 2 * true", "* * * * * root true", "RANDOM_DELAY=5"},
	} {
		for _, line := range lines {
			s.write("crontab", line+"\n")
			out, theirs := s.asRootOfHost("check").CombinedOutput()
			if _, ours := crontab.Read(s.path("crontab")); (verdict{ours == nil, theirs == nil}) != want {
				t.Errorf("%q: want %+v; the parser says %v, and cron %q", line, want, ours, out)
			}
		}
	}
}

// The SHELL records what cron gives it for each line.
func TestCronRunsWhatTheParserReads(t *testing.T) {
	long(t)
	s := newScene(t)
	s.write("record", fmt.Sprintf(`#!/bin/sh
cd %s
{ printf '%%s|%%s|' "$2" "$A"; cat; } >"$N.part"
mv "$N.part" "$N.seen"
`, s.dir))
	text := "MAILTO=\"\"\nSHELL=" + s.path("record") + "\n"
	for i, line := range [][2]string{
		{"A = b  c ", `date +\%F  # no comment`},
		{`A="b c"`, `cat %one%two`},
		{`A='b"c'`, `cat%one%`},
		{`A=$HOME/~ # d`, `cat%%50\% \n%%`},
		{`A==50%`, `echo '%'`},
		{`"A" = b"c"`, `cat%a\\%b`},
		{`A=""`, `cat%`},
		{`A=b\ c`, "B=c\techo \\n%a\\"},
	} {
		text += fmt.Sprintf("N=%d\n%s\n* *\t* * *  %s\n", i, line[0], line[1])
	}
	s.write("crontab", text)
	s.write("boot", fmt.Sprintf(`#!/bin/sh -e
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /var/spool
mkdir -p /var/spool/cron/crontabs /etc/cron.d
cp /etc/pam.d/sudo /etc/pam.d/cron
install -m 600 %s /var/spool/cron/crontabs/root
%s -f # Not by exec: cron changes its user, and would then outlive the host.
`, s.path("crontab"), must(exec.LookPath("cron"))))
	s.shareWithHostUsers()
	s.launch("cron", s.asRootOfHost("boot"))

	for i, job := range must(crontab.Read(s.path("crontab"))).Jobs {
		seen := fmt.Sprint(i, ".seen")
		if !rig.Await(time.Minute+waitTimeout, func() bool { return s.read(seen) != "" }) {
			s.Fatalf("cron has not run line %d", job.Line)
		}
		value := job.Variables[len(job.Variables)-1].Value
		if got, want := s.read(seen), strings.Join([]string{job.Command, value, job.Input}, "|"); got != want {
			t.Errorf("line %d: cron gives %q, and the parser %q", job.Line, got, want)
		}
	}
}
