package testscripts

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/testscripts/rig"
)

// ticks lists each run's LEADER_PERIOD.
func (s *scene) ticks(names ...string) []string {
	var keys []string
	for _, entry := range s.Entries(rig.Tick, names...) {
		keys = append(keys, entry.Detail)
	}
	return keys
}

func (s *scene) awaitTicks(count int, names ...string) []string {
	s.Helper()
	s.await(fmt.Sprintf("%d ticks have run", count), func() bool { return len(s.ticks(names...)) >= count })
	return s.ticks(names...)
}

// rareSchedule has had a tick two days ago, and has none for most of a year.
func rareSchedule() (fields string, tick time.Time) {
	tick = time.Now().UTC().AddDate(0, 0, -2).Truncate(24 * time.Hour)
	return fmt.Sprintf("0 0 %d %d *", tick.Day(), tick.Month()), tick
}

// setScheduleInUseSince makes the Lease as a candidate of long ago would have left it.
func (s *scene) setScheduleInUseSince(fields string, since time.Time) {
	s.setAnnotation("schedule", fmt.Sprintf(`{"v":1,"text":%q,"sum":%d,"since":%d}`, fields, must(calendar.Parse(fields)).Hash(since), since.Unix()))
}

const inUTC = " --timezone=UTC"

func TestEachTickRunsOnce(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		var all []*candidate
		for _, name := range []string{"a", "b", "c"} {
			all = append(all, s.start(name, longLease+store+" --schedule=1", "-for=0"))
		}
		ticks := s.awaitTicks(5)
		if !slices.IsSorted(ticks) || len(slices.Compact(slices.Clone(ticks))) != len(ticks) {
			s.Fatalf("the ticks: %q", ticks)
		}
		first, _, _ := strings.Cut(all[0].log(), "\n")
		s.wantIn(first, "standing by", "schedule=1s", "next=20")
		s.wantIn(s.run(0, strings.Fields("leaderexec status job --succeeded-within 1m"+store)...), "last succeeded")
	})
}

func TestAScheduleIsQuietAndReadyBetweenTicks(t *testing.T) {
	s := newScene(t)
	fields, tick := rareSchedule()
	s.setScheduleInUseSince(fields, tick.Add(-time.Hour))
	proxy, via := s.proxy()
	a := s.start("a", shortLease+via+listening+inUTC, "-for=0", "--schedule="+fields)
	a.awaitLog("succeeded")
	if ticks := s.ticks(); len(ticks) != 1 || ticks[0] != tick.Format(time.RFC3339) {
		s.Fatalf("caught up %q", ticks)
	}
	s.runLine(0, "trigger job") // That needs its watch, which it opens anew afterwards.
	a.awaitLog("the triggered run succeeded")
	requests := proxy.Requests()
	s.leader("clock", shortLease+" --lease=other", "")
	s.awaitRenewals("other", 10) // Longer than the Lease, and than a waiter stays silent.
	a.awaitStatus("/readyz", http.StatusOK)
	a.awaitStatus("/metrics", http.StatusOK, "\nleaderexec_last_success_timestamp_seconds 1.",
		fmt.Sprintf("\nleaderexec_last_tick_timestamp_seconds %g\n", float64(tick.Unix())),
		fmt.Sprintf("\nleaderexec_next_run_timestamp_seconds %g\n", float64(must(calendar.Parse(fields)).Next(tick).Unix())))
	if more := proxy.Requests() - requests; more > 1 || rig.Guard(a.PID()) != 0 {
		s.Fatalf("%d requests between ticks, and guard %d", more, rig.Guard(a.PID()))
	}
	a.Signal(syscall.SIGTERM)
	a.awaitExit(143)

	// The memory is that of --once-per.
	s.wantIn(s.run(0, s.witnessCommand("b", inUTC, "-for=0", "--once-per="+fields)...), "is settled: succeeded")
}

func TestWhatIsNotCaughtUp(t *testing.T) {
	fields, tick := rareSchedule()
	eachCase(t, map[string]struct{ stored, flags, log string }{
		"a new schedule":     {},
		"a changed schedule": {stored: "1" + fields[1:], log: "so nothing is caught up"},
		"a changed zone":     {stored: fields, flags: " --timezone=Asia/Tokyo", log: "so nothing is caught up"},
		"an old tick":        {stored: fields, flags: " --catch-up=1d", log: tick.Format(time.RFC3339) + " was missed, and is skipped: --catch-up"},
	}, func(s *scene, c struct{ stored, flags, log string }) {
		if c.stored != "" {
			s.setScheduleInUseSince(c.stored, tick.Add(-24*time.Hour))
		}
		// The second finds the schedule as the first has left it.
		for _, name := range []string{"a", "b"} {
			candidate := s.start(name, longLease+listening+inUTC+c.flags, "-for=0", "--schedule="+fields)
			candidate.awaitStatus("/readyz", http.StatusOK)
			s.awaitAnnotation("schedule", fields)
			s.awaitFile("a.log", c.log)
			s.leader("clock-"+name, longLease+" --lease=other-"+name, "")
			s.awaitRenewals("other-"+name, 2)
			candidate.neverStarted()
		}
	})
}

func TestAnInterruptedRunIsTakenOver(t *testing.T) {
	fields, tick := rareSchedule()
	eachCase(t, map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP, "asked to stop": syscall.SIGTERM}, func(s *scene, sig syscall.Signal) {
		s.setScheduleInUseSince(fields, tick.Add(-time.Hour))
		a := s.leader("a", shortLease+inUTC, "", "--schedule="+fields)
		b := s.standby("b", shortLease+inUTC+" --catch-up=0", "-for=0", "--schedule="+fields)
		a.Signal(sig)
		b.awaitLog("succeeded")
		if ticks := s.ticks(); len(ticks) != 2 || ticks[0] != ticks[1] {
			s.Fatalf("the runs: %q", ticks)
		}
		if sig == syscall.SIGTERM {
			a.awaitExit(75)
		}
	})
}

func TestEachCandidateTriesATickOnce(t *testing.T) {
	s := newScene(t)
	fields, tick := rareSchedule()
	s.setScheduleInUseSince(fields, tick.Add(-time.Hour))
	var all []*candidate
	for _, name := range []string{"a", "b"} {
		all = append(all, s.start(name, longLease+inUTC+" -q --rerun-if=failed", "-for=0 -exit=3", "--schedule="+fields))
	}
	for _, c := range all {
		c.awaitLog("failed with status 3")
		s.wantError(c.log(), tick.Format(time.RFC3339))
	}
	s.leader("clock", longLease+" --lease=other", "")
	if s.awaitRenewals("other", 2); len(s.ticks()) != 2 || all[0].Exited() {
		s.Fatalf("the runs: %q", s.ticks())
	}
}

func TestTicksDuringARunAreMissed(t *testing.T) {
	s := newScene(t)
	a := s.start("a", longLease+" --schedule=1", "-for=2500ms -exit=1")
	ticks := s.awaitTicks(2)
	first := must(time.Parse(time.RFC3339, ticks[0]))
	a.awaitLog(first.Add(time.Second).Format(time.RFC3339))
	s.wantIn(a.log(), "skipped: a later run is due")
	s.wantError(a.log(), "the run of "+ticks[0]+" failed with status 1")
}

func TestADeadHolderIsOutlastedByShortTicks(t *testing.T) {
	s := newScene(t)
	s.foreignLease("job", "dead", 4, time.Now())
	s.start("a", shortLease+" --schedule=1 --catch-up=0", "-for=0").awaitJob()
}

func TestAScheduleOutlastsAnOutage(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	a := s.start("a", "--lease-duration=3 --schedule=1"+via, "-for=0")
	s.awaitTicks(1)
	relay.Cut()
	a.awaitLog("trying again")
	ran := len(s.ticks())
	relay.Restore()
	relay.Reset()
	s.awaitTicks(ran + 2)
}

func TestCandidatesThatDisagreeAreWarned(t *testing.T) {
	s := newScene(t)
	a := s.start("a", longLease+" --schedule=1", "-for=0")
	a.awaitJob()
	s.start("b", longLease+" --schedule=2", "-for=0").awaitLog(`changes from "1s" to "2s"`)
	a.awaitLog(`has the schedule "2s", and this candidate has "1s"`)

	oncePer := func(spec, zone string) string {
		return s.run(0, "leaderexec", "-q", "--lease=other", "--once-per="+spec, "--timezone="+zone, "true")
	}
	oncePer("month", "Europe/Berlin")
	s.wantNotIn(oncePer("0 0 1 * *", "europe/paris"), "has the schedule")
	s.wantIn(s.run(0, "leaderexec", "status", "other", "-o", "wide"), "SCHEDULE", " month in Europe/Berlin ")
	// Whether this one runs depends on the date: at the end of a month, Berlin is a period ahead.
	s.wantIn(oncePer("month", "UTC"), `has the schedule "month in Europe/Berlin", and this candidate has "month in UTC"`)
	s.wantError(s.run(125, "leaderexec", "-q", "--lease=third", "--once-per=1M", "true"), "minutes or months")
}

func TestAPeriodInTheFutureIsReported(t *testing.T) {
	s := newScene(t)
	s.setAnnotation("periods", `{"v":1,"runs":[{"key":"2999-01-01T00:00:00Z","result":"succeeded"}]}`)
	a := s.start("a", longLease+" -q --schedule=1", "-for=0")
	a.awaitLog("check the clocks")
	s.run(0, "leaderexec", "forget", "job", "2999-01-01T00:00:00Z")
	a.awaitJob()
}

func TestTheLocalZone(t *testing.T) {
	eachCase(t, map[string]string{"a name": "Asia/Kolkata", "a rule": "IST-5:30"}, func(s *scene, zone string) {
		out := s.run(0, "env", "TZ="+zone, "leaderexec", "-q", "--lease=job", "--once-per=day", "printenv", "LEADER_PERIOD")
		s.wantIn(out, "T18:30:00Z\n")
		s.wantError(s.run(125, "env", "TZ=Asia/Kolkatta", "leaderexec", "--lease=job", "--once-per=day", "true"), "TZ=", "--timezone")
		s.wantError(s.run(127, strings.Fields("leaderexec --lease=job --schedule 30 2 * * * -- true")...), "in quotes")
	})
}

func TestARunThatNobodyTakesOverIsReported(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", shortLease+" --schedule=1", "")
	b := s.standby("b", shortLease+" --schedule=1", "-for=0")
	a.Signal(syscall.SIGSTOP)
	b.awaitLog("the run of " + s.ticks("a")[0] + " was interrupted on a, and is not taken over")
}

func TestCheckFailsAJobWhoseEveryTickIsInterrupted(t *testing.T) {
	s := newScene(t)
	s.start("a", longLease+" --schedule=1 --on-started=false", "")
	s.awaitCheckFails("job", "was interrupted on a")
}

func TestAPlainRunIsNotASuccessOfASchedule(t *testing.T) {
	s := newScene(t)
	fields, _ := rareSchedule()
	a := s.start("a", longLease+listening, "", "--schedule="+fields)
	s.awaitAnnotation("schedule", fields)
	s.run(0, "leaderexec", "--lease=job", "true")
	s.wantIn(s.run(1, "leaderexec", "status", "job", "--succeeded-within=32d"), "never succeeded")
	a.neverStarted()
}

func TestATickThatKillsItsRunnerFailsAfterThreeTimes(t *testing.T) {
	s := newScene(t)
	fields, tick := rareSchedule()
	s.setScheduleInUseSince(fields, tick.Add(-time.Hour))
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
		c := s.launch(name, s.command(s.wrapperCommand(name, longLease+" --schedule=2", name+"/job")...))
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
	s.wantNotIn(s.annotations(""), `"failed"`)
}

func TestZoneDataIsBlamedForSchedulesThatReadAlike(t *testing.T) {
	s := newScene(t)
	s.setAnnotation("schedule", `{"v":1,"text":"day in Europe/Berlin","sum":1,"since":1700000000}`)
	s.wantError(s.run(0, "leaderexec", "--lease=job", "--once-per=day", "--timezone=Europe/Berlin", "true"), "time zone data differ", "may be older")
}

func TestJitterDelaysEachTickAlike(t *testing.T) {
	s := newScene(t)
	const flags = " --schedule=1 --jitter=24h"
	s.wantIn(s.runLine(0, "--lease=job --dry-run"+flags), "job", "1s")
	s.start("a", longLease+flags, "-for=0")
	s.start("b", longLease+flags, "-for=0")
	ticks := s.awaitTicks(3)
	// The amount is stored format: all releases must agree on it.
	const delay = 29326044 * time.Millisecond
	if late := time.Since(must(time.Parse(time.RFC3339, ticks[2]))); late < delay || late > delay+2*waitTimeout || ticks[0] == ticks[1] || ticks[1] == ticks[2] {
		s.Fatalf("the ticks %q are %v late", ticks, late)
	}
	s.runLine(0, "status --check")
}
