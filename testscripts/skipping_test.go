package testscripts

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	coordination "k8s.io/api/coordination/v1"

	"leaderexec/testscripts/rig"
)

// A run that is skipped must not pass for work that was done, and work must not be done twice.

// halfCentury is a period that ends in 2069.
const halfCentury = " --once-per=438000h"

func (s *scene) setNote(name, text string) {
	s.foreignLease("job", "", 1, time.Now())
	s.edit(func(l *coordination.Lease) { l.Annotations = map[string]string{"leaderexec/" + name: text} })
}

func TestAPeriodThatFailedFailsOnEveryHost(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		for _, name := range []string{"a", "b", "c"} {
			if log := s.run(3, s.wrapping(name, "-q"+halfCentury+store, "sh", "-c", "echo >>runs; exit 3")...); log != "" {
				s.Fatalf("%s should be silent: %s", name, log)
			}
		}
		if s.read("runs") != "\n" {
			s.Fatal("it ran again")
		}
	})
}

func TestThoseWhoWaitedForAKeyShareItsFailure(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		migrate := func(name string) *candidate {
			return s.launch(name, s.command(s.wrapping(name, longLease+store+" --once=v3", "sh", "-c",
				"echo +10 >>balance; until [ -e fail ]; do sleep 0.05; done; exit 3")...))
		}
		a := migrate("a")
		s.awaitFile("balance", "+10")
		b, c := migrate("b"), migrate("c")
		b.awaitLog("held by a")
		c.awaitLog("held by a")
		s.write("fail", "")
		for _, replica := range []*candidate{a, b, c} {
			replica.awaitExit(3)
		}
		if s.wantError(b.log(), "settled: failed"); s.read("balance") != "+10\n" {
			s.Fatalf("the balance has %q", s.read("balance"))
		}
		if migrate("later").awaitExit(3); s.read("balance") != "+10\n+10\n" {
			s.Fatal("one that starts later should try again")
		}
	})
}

func TestAReplicaThatIsSlowToConnectSharesTheFailure(t *testing.T) {
	s := newScene(t)
	via := s.pluginAccess("touch started; until [ -e failed ]; do sleep 0.05; done", "")
	slow := s.start("slow", "--once=v3"+via, "")
	s.await("it has started", func() bool { return s.exists("started") })
	s.run(3, s.words("quick", "--once=v3", "-for=0 -exit=3")...)
	s.write("failed", "")
	slow.awaitExit(3)
	slow.neverStarted()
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
			s.wrapping(host, "-q"+halfCentury, words...))...)
	}
	onHost(0, "alpha", "true", "--password=hunter", "alpha-20261229.tar")
	if log := onHost(0, "beta", "true", "--password=hunter", "beta-20270101.tar") + onHost(0, "gamma", "true", "--password=hunter", "alpha-20270102.tar"); log != "" {
		s.Fatalf("it is the same command: %s", log)
	}
	s.wantError(onHost(125, "beta", "true", "vacuum"), "alpha ran a different command", "its own --lease")
	s.write("true", "#!/bin/sh\n")
	s.wantError(onHost(125, "beta", "./true", "--password=hunter", "beta-20270101.tar"), "alpha ran a different command")
	s.wantNotIn(s.notes(""), "hunter")

	s.launch("a", s.command("leaderexec", "--lease=ticks", "--schedule=1", "true", "backup"))
	s.launch("b", s.command("leaderexec", "-q", "--lease=ticks", "--schedule=1", "true", "vacuum"))
	s.await("one reports the other", func() bool { return strings.Contains(s.read("a.log")+s.read("b.log"), "ran a different command") })
	s.awaitCheckFails("ticks", "two different jobs")
}

func (s *scene) awaitCheckFails(arguments, want string) {
	s.Helper()
	s.await("--check says "+want, func() bool {
		said, err := s.command(strings.Fields("leaderexec status --check " + arguments)...).Output()
		return err != nil && strings.Contains(string(said), want)
	})
}

func TestCommandsThatDifferInANumberAreTwoJobs(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		line := "-q --lease=job" + halfCentury + store + " -- true backup "
		s.say(0, line+"db1")
		s.wantError(s.say(125, line+"db2"), "ran a different command", "its own --lease")
		s.say(0, line+"db1")
	})
}

func TestReleasesTellEachOthersCommandsApart(t *testing.T) {
	bothWays(t, func(s *scene, first, second binary) {
		line := "--lease=job" + halfCentury + " true "
		first.run(0, line+"backup 2026-12-31")
		second.run(0, line+"backup 2027-01-01")
		s.wantError(second.run(125, line+"vacuum"), "ran a different command")
	})
}

func TestCheckFailsAJobWhoseEveryTickIsInterrupted(t *testing.T) {
	s := newScene(t)
	s.start("a", longLease+" --schedule=1 --on-started=false", "")
	s.awaitCheckFails("job", "was interrupted on a")
}

func TestAPeriodFromAWrongClockIsNoSuccess(t *testing.T) {
	s := newScene(t)
	s.setNote("periods", `{"v":1,"runs":[{"key":"2999-01-01T00:00:00Z","result":"succeeded","at":32472144000}]}`)
	line := s.words("a", "-q --once-per=day", "-for=0")
	s.wantError(s.run(125, line...), "leaderexec forget job 2999-01-01T00:00:00Z")
	s.run(0, "leaderexec", "forget", "job", "2999-01-01T00:00:00Z")
	if s.run(0, line...); len(s.Entries(rig.Start)) != 1 {
		s.Fatal("it should run now")
	}
}

// thisHourIn returns fields that tick every minute of the present and the next hour of a zone.
func thisHourIn(zone *time.Location) string {
	hour := time.Now().In(zone).Hour()
	return fmt.Sprintf("* %d,%d * * *", hour, (hour+1)%24)
}

func TestFiveFieldsGoByCronsZone(t *testing.T) {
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
		// --check goes by the stored zone, as the time of the next run does.
		var status []struct{ NextRunTime time.Time }
		s.check(json.Unmarshal([]byte(s.say(0, "status job -o json")), &status))
		if next := status[0].NextRunTime; time.Until(next) > time.Minute {
			s.Fatalf("the Lease expects the next run at %v, so it has the wrong zone", next)
		}
	})
}

func TestASkipAtNoTickIsAnError(t *testing.T) {
	s := newScene(t)
	fields, _ := rareSchedule()
	s.run(0, "leaderexec", "-q", "--lease=job", "--once-per="+fields, "true")
	s.wantError(s.run(125, "leaderexec", "-q", "--lease=job", "--once-per="+fields, "true"), "no tick", "--timezone")
	s.run(0, "leaderexec", "-q", "--lease=job", "--once-per="+fields, "--timezone=local", "true")
}

func TestAPlainRunIsNoSuccessOfASchedule(t *testing.T) {
	s := newScene(t)
	fields, _ := rareSchedule()
	a := s.start("a", longLease+listening, "", "--schedule="+fields)
	s.awaitNote("schedule", fields)
	s.run(0, "leaderexec", "--lease=job", "true")
	s.wantIn(s.run(1, "leaderexec", "status", "job", "--succeeded-within=32d"), "never succeeded")
	a.neverStarted()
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

func TestAKeyStaysSettledAfterManyOthers(t *testing.T) {
	s := newScene(t)
	ours := binary{s, staticBinary.get(), s.localStore()}
	for i := range 34 {
		ours.run(0, fmt.Sprintf("--lease=job --once=v%d true", i))
	}
	s.wantIn(ours.run(0, "--lease=job --once=v0 false"), "settled: succeeded")
	binary{s, secondRelease.get(), ours.store}.run(0, "--lease=job --once=old true")
	ours.run(0, "--lease=job --once=v1 false")
	ours.run(0, "forget job v0")
	ours.run(1, "--lease=job --once=v0 false")
}

func TestATickThatKillsItsRunnerFailsAfterThreeTimes(t *testing.T) {
	s := newScene(t)
	fields, tick := rareSchedule()
	s.inUseSince(fields, tick.Add(-time.Hour))
	start := func(name string) *candidate { return s.start(name, longLease+inUTC+" -q", "", "--schedule="+fields) }
	for _, name := range []string{"a", "b", "c"} {
		runner := start(name)
		runner.awaitJob()
		runner.Signal(syscall.SIGKILL)
	}
	fourth := start("d")
	s.await("it has decided", func() bool { return fourth.log() != "" || len(fourth.starts()) > 0 })
	fourth.neverStarted()
	s.wantError(fourth.log(), "failed", "has died 3 times")
}

func TestASchedulerWithoutItsCommandLeavesTicksToOthers(t *testing.T) {
	s := newScene(t)
	start := func(name string) *candidate {
		s.check(os.Mkdir(s.path(name), 0o755))
		s.write(name+"/job", "#!/bin/sh\nexec witness -for=0 . "+name+"\n")
		c := s.launch(name, s.command(s.wrapping(name, longLease+" --schedule=2", name+"/job")...))
		c.awaitLog("standing by")
		return c
	}
	broken := start("broken")
	s.check(os.Remove(s.path("broken/job")))
	broken.awaitLog("cannot run")
	s.wantError(broken.log(), "the file is missing")
	s.wantNotIn(broken.log(), "CRLF")
	start("whole")
	s.awaitTicks(4, "whole")
	s.wantNotIn(s.notes(""), `"failed"`)
}

func TestZoneDataIsBlamedForSchedulesThatReadAlike(t *testing.T) {
	s := newScene(t)
	s.setNote("schedule", `{"v":1,"text":"day in Europe/Berlin","sum":1,"since":1700000000}`)
	s.wantError(s.run(0, "leaderexec", "--lease=job", "--once-per=day", "--timezone=Europe/Berlin", "true"), "time zone data differ", "may be older")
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

func TestStrippedAnnotationsDoNotHoldUpOnStopped(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --once=v1", "", reportStop)
	s.stripAnnotations()
	a.awaitLog("strips the annotations")
	s.check(syscall.Kill(a.awaitJob().PID, syscall.SIGTERM))
	a.awaitExit(0)
	s.wantIn(s.read("stopped"), "exited 0 true")
	s.wantFree("job")
}
