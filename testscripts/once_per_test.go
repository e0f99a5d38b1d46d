package testscripts

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"leaderexec/testscripts/rig"
)

// --once-per: each period runs once, and a skipped run must not count as work that was done.

// halfCentury is a period that ends in 2069.
const halfCentury = " --once-per=438000h"

// thisHourIn returns fields that tick every minute of the present and the next hour of a zone.
func thisHourIn(zone *time.Location) string {
	hour := time.Now().In(zone).Hour()
	return fmt.Sprintf("* %d,%d * * *", hour, (hour+1)%24)
}

func TestOncePerPeriodOnTwoHosts(t *testing.T) {
	s := newScene(t)
	const flags = "--once-per=438000h" // Fifty years, so that the test cannot straddle two.
	s.start("a", flags, "-for=10ms -exit=3").awaitExit(3)
	b := s.start("b", flags, "")
	b.awaitExit(3)
	b.neverStarted()
	s.run(0, "leaderexec", "forget", "job", "2019-12-20T00:00:00Z")
	s.start("c", flags, "-for=0 -exit=4").awaitExit(4)
}

func TestOncePerGivesUpWhenItsPeriodEnds(t *testing.T) {
	s := newScene(t)
	s.leader("manual", longLease, "")
	s.start("scheduled", longLease+" --once-per=2s", "").awaitExit(123)
}

// Two hosts have one crontab, and Debian's cron.
func TestOncePerFromACrontab(t *testing.T) {
	long(t)
	s := newScene(t)
	s.write("boot", fmt.Sprintf(`#!/bin/sh -e
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /var/spool
umask 022
mkdir -p /var/spool/cron/crontabs /etc/cron.d
cp /etc/pam.d/sudo /etc/pam.d/cron
cat >/etc/crontab <<EOF
MAILTO=""
PATH=$PATH
KUBECONFIG=$KUBECONFIG
* * * * * root leaderexec -q --lease job --identity $1 --once-per '* * * * *' --timezone Europe/Berlin -- witness -for=0 %s $1; echo \$? >>%[1]s/$1.exits
EOF
%s -f # Not by exec: cron changes its user, and would then outlive the host.
`, s.dir, must(exec.LookPath("cron"))))
	s.shareWithHostUsers()
	for _, name := range []string{"a", "b"} {
		cmd := s.command(s.path("boot"), name)
		cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(staticBinary.get())+":/usr/bin:/bin")
		s.launch(name, rig.OnHost(cmd, hostBinary.get(), "-root"))
	}
	// One host may be up a moment before a minute starts, and the other after.
	if !rig.Await(2*time.Minute+waitTimeout, func() bool { return s.read("a.exits") != "" && s.read("b.exits") != "" }) {
		s.Fatal("cron has not run the line on both hosts")
	}
	exits, ticks := strings.Fields(s.read("a.exits")+s.read("b.exits")), s.ticks()
	if len(ticks) == 0 || len(ticks) >= len(exits) || len(slices.Compact(exits)) != 1 || exits[0] != "0" || !strings.HasSuffix(ticks[0], ":00Z") {
		s.Fatalf("the runs: %q; the exits: %q", ticks, exits)
	}
}

func TestAPeriodThatFailedFailsOnEveryHost(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		for _, name := range []string{"a", "b", "c"} {
			if log := s.run(3, s.wrapperCommand(name, "-q"+halfCentury+store, "sh", "-c", "echo >>runs; exit 3")...); log != "" {
				s.Fatalf("%s should be silent: %s", name, log)
			}
		}
		if s.read("runs") != "\n" {
			s.Fatal("it ran again")
		}
	})
}

func TestARedirectionOutsideTheLockIsReported(t *testing.T) {
	s := newScene(t)
	const line = "leaderexec -q" + halfCentury
	s.run(0, "sh", "-c", line+" --lease=job -- echo dump >shop.sql")
	s.await("the file's time can tell", func() bool { return time.Since(must(os.Stat(s.path("shop.sql"))).ModTime()) > 50*time.Millisecond })
	s.wantError(s.run(0, "sh", "-c", line+" --lease=job -- echo dump >shop.sql"), "emptied", " -c")
	if log := s.run(0, "sh", "-c", line+" --lease=job -- echo dump >new.sql; "+line+" --lease=job -- echo dump >>shop.sql"); log != "" {
		s.Fatalf("nothing was emptied: %s", log)
	}

	for range 2 {
		s.wantNotIn(s.run(0, "sh", "-c", "leaderexec --lease=safe"+halfCentury+" -c 'echo hunter2 | tr a-z A-Z >safe.sql'"), "hunter2")
		s.wantIn(s.read("safe.sql"), "HUNTER2")
	}
}

func TestTwoCommandsOnOneLeaseAreReported(t *testing.T) {
	s := newScene(t)
	onHost := func(status int, host string, words ...string) string {
		return s.run(status, slices.Concat([]string{"unshare", "--map-root-user", "--uts", "sh", "-c", `hostname "$0"; exec "$@"`, host},
			s.wrapperCommand(host, "-q"+halfCentury, words...))...)
	}
	onHost(0, "alpha", "true", "--password=hunter", "alpha-20261229.tar")
	if log := onHost(0, "beta", "true", "--password=hunter", "beta-20270101.tar") + onHost(0, "gamma", "true", "--password=hunter", "alpha-20270102.tar"); log != "" {
		s.Fatalf("it is the same command: %s", log)
	}
	s.wantError(onHost(125, "beta", "true", "vacuum"), "alpha ran a different command", "its own --lease")
	s.write("true", "#!/bin/sh\n")
	s.wantError(onHost(125, "beta", "./true", "--password=hunter", "beta-20270101.tar"), "alpha ran a different command")
	s.wantNotIn(s.annotations(""), "hunter")

	s.launch("a", s.command("leaderexec", "--lease=ticks", "--schedule=1", "true", "backup"))
	s.launch("b", s.command("leaderexec", "-q", "--lease=ticks", "--schedule=1", "true", "vacuum"))
	s.await("one reports the other", func() bool { return strings.Contains(s.read("a.log")+s.read("b.log"), "ran a different command") })
	s.awaitCheckFails("ticks", "two different jobs")
}

func TestCommandsThatDifferInANumberAreTwoJobs(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		line := "-q --lease=job" + halfCentury + store + " -- true backup "
		s.runLine(0, line+"db1")
		s.wantError(s.runLine(125, line+"db2"), "ran a different command", "its own --lease")
		s.runLine(0, line+"db1")
	})
}

func TestAPeriodFromAWrongClockIsNotASuccess(t *testing.T) {
	s := newScene(t)
	s.setAnnotation("periods", `{"v":1,"runs":[{"key":"2999-01-01T00:00:00Z","result":"succeeded","at":32472144000}]}`)
	line := s.witnessCommand("a", "-q --once-per=day", "-for=0")
	s.wantError(s.run(125, line...), "leaderexec forget job 2999-01-01T00:00:00Z")
	s.run(0, "leaderexec", "forget", "job", "2999-01-01T00:00:00Z")
	if s.run(0, line...); len(s.Entries(rig.Start)) != 1 {
		s.Fatal("it should run now")
	}
}

func TestFiveFieldsUseCronsTimeZone(t *testing.T) {
	system := time.UTC
	if data, err := os.ReadFile("/etc/localtime"); err == nil {
		system = must(time.LoadLocationFromTZData("", data))
	}
	// A zone that is half a day from the system's. The sign in these names is reversed.
	_, offset := time.Now().In(system).Zone()
	name := fmt.Sprintf("Etc/GMT%+d", 12-(offset/3600+24)%24)
	far := must(time.LoadLocation(name))
	type host struct {
		variable string
		cron     *time.Location
	}
	eachCase(t, map[string]host{
		"CRON_TZ, which cron heeds": {"CRON_TZ=" + name, far}, "TZ, which cron heeds": {"TZ=" + name, far},
		"CRON_TZ, which it does not": {"CRON_TZ=" + name, system}, "TZ, which it does not": {"TZ=" + name, system},
	}, func(s *scene, h host) {
		before := time.Now().Add(-time.Minute)
		local := s.run(0, "env", h.variable, "leaderexec", "-q", "--lease=job", "--once-per="+thisHourIn(h.cron), "sh", "-c", `echo "$LEADER_PERIOD $LEADER_PERIOD_LOCAL"`)
		tick := must(time.Parse(time.RFC3339, strings.Fields(local)[0]))
		if s.wantIn(local, " "+tick.In(h.cron).Format(time.RFC3339)); tick.Before(before) {
			s.Fatalf("it ran for %v, so the next run would be skipped", tick)
		}
		// --check uses the stored zone, as the time of the next run does.
		var status []struct{ NextRunTime time.Time }
		s.check(json.Unmarshal([]byte(s.runLine(0, "status job -o json")), &status))
		if next := status[0].NextRunTime; time.Until(next) > time.Minute {
			s.Fatalf("the Lease expects the next run at %v, so it has the wrong zone", next)
		}
	})
}

func TestASkipAtNoTickIsAnError(t *testing.T) {
	s := newScene(t)
	fields, _ := rareSchedule()
	s.run(0, "leaderexec", "-q", "--lease=job", "--once-per="+fields, "true")
	s.wantError(s.run(125, "leaderexec", "-q", "--lease=job", "--once-per="+fields, "true"), "the current minute does not match", "--timezone")
	s.run(0, "leaderexec", "-q", "--lease=job", "--once-per="+fields, "--timezone=local", "true")
}

func TestASuccessOutlastsThePeriodsThatAreListed(t *testing.T) {
	s := newScene(t)
	s.launch("a", s.command("leaderexec", "--lease=job", "--schedule=1", "mkdir", "first"))
	s.await("the success is no longer listed", func() bool {
		note := s.lease("job").Annotations["leaderexec/periods"]
		return strings.Count(note, `"failed"`) == 4
	})
	s.run(0, "leaderexec", "status", "job", "--succeeded-within=1h")
}

func TestAPeriodIsForgottenByItsDate(t *testing.T) {
	eachCase(t, map[string]string{"a date": "${LEADER_PERIOD_LOCAL%T*}", "a local time": "$LEADER_PERIOD_LOCAL"}, func(s *scene, name string) {
		line := []string{"leaderexec", "-q", "--lease=job", "--once-per=@yearly", "--timezone=Asia/Tokyo", "-c", `echo "` + name + `"`}
		printed := s.run(0, line...)
		s.wantIn(printed, "-01-01")
		s.run(0, "leaderexec", "forget", "job", printed)
		s.wantIn(s.run(0, line...), printed)
	})
}
