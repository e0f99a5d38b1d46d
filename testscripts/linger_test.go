package testscripts

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"leaderexec/testscripts/rig"
)

func TestAnArchiveInASubstitutedProcessIsWhole(t *testing.T) {
	s := newScene(t)
	xz := unpacked("usr/bin/xz")
	for range 5 {
		if log := s.run(0, s.wrapperCommand("a", "-q", "bash", "-c", `seq 100000 > >("$0" >out.xz)`, xz)...); log != "" {
			s.Fatalf("it should be silent: %s", log)
		}
		s.wantIn(s.run(0, "sh", "-c", `"$0" -dc out.xz | tail -n 1`, xz), "100000")
	}
}

func TestAServerThatDaemonises(t *testing.T) {
	slow(t)
	s := newScene(t)
	s.run(0, asPostgres("initdb", "--no-sync", "-D", "data")...)
	restart := []string{"pg_ctl", "-D", "data", "-s", "-l", "server.log", "-o", "-h '' -k " + s.dir + " -F", "restart"}

	s.wantError(s.run(0, asPostgres(s.wrapperCommand("a", "-q", restart...)...)...), "left behind: postgres (PID ", "--linger detach", "--linger forever")
	s.run(3, asPostgres("pg_ctl", "-D", "data", "status")...)

	b := s.launch("b", s.command(asPostgres(s.wrapperCommand("b", longLease+" -q --linger=forever", restart...)...)...))
	s.await("b leads", func() bool { return s.holder("job") == "b" })
	s.awaitRenewals("job", 14) // Longer than it would linger by default.
	s.run(0, asPostgres("pg_ctl", "-D", "data", "stop")...)
	b.awaitExit(0)
	s.wantFree("job")
	s.wantNotIn(b.log(), "leaderexec")
}

// leaveWitness is a command that leaves a witness behind, and then runs the given script.
func leaveWitness(name, script string) []string {
	return []string{"sh", "-c", `setsid -f witness . "$0"; until grep -qs start evidence; do sleep 0.05; done; ` + script, name}
}

func TestWhatEndsLingering(t *testing.T) {
	type ending struct {
		flags   string
		do      func(s *scene, a *candidate)
		status  int
		reason  string
		outcome string
	}
	eachCase(t, map[string]ending{
		"the leftover's exit": {"", func(s *scene, a *candidate) { s.check(syscall.Kill(a.awaitJob().PID, syscall.SIGTERM)) }, 0, "exited", "succeeded"},
		"a request to stop":   {"", func(_ *scene, a *candidate) { a.Signal(syscall.SIGTERM) }, 75, "signal", "interrupted"},
		"step-down":           {"", func(s *scene, _ *candidate) { s.run(0, "leaderexec", "step-down", "job") }, 75, "step-down", "interrupted"},
		"--max-run":           {" --max-run=4", func(*scene, *candidate) {}, 124, "max-run", "failed"},
		"health": {" --health-cmd=./healthy --health-interval=1 --health-start-period=0",
			func(s *scene, _ *candidate) { s.check(os.Remove(s.path("healthy"))) }, 75, "unhealthy", "interrupted"},
		"loss": {" --renew-deadline=3", func(_ *scene, a *candidate) {
			a.Signal(syscall.SIGSTOP)
			a.awaitSignal(syscall.SIGTERM)
			a.Signal(syscall.SIGCONT)
		}, 75, "lost", "interrupted"},
	}, func(s *scene, e ending) {
		s.write("healthy", "#!/bin/sh\n")
		a := s.launch("a", s.command(s.wrapperCommand("a", longLease+" --once=v1 --linger=forever"+e.flags, leaveWitness("a", "exit 0")...)...))
		a.awaitJob()
		s.await("COMMAND has exited", func() bool {
			return !slices.ContainsFunc(rig.Children(a.guard()), func(row rig.Row) bool { return row.Name == "sh" })
		})
		s.awaitRenewals("job", 1)
		e.do(s, a)
		a.awaitExit(e.status)
		a.awaitSignal(syscall.SIGTERM)
		s.wantIn(a.log(), "reason="+e.reason)
		s.wantIn(s.run(0, "leaderexec", "status", "job"), e.outcome)
	})
}

func TestStoppingLeftoversIsAnErrorUnlessAskedFor(t *testing.T) {
	type run struct {
		flags, script string
		status        int
	}
	eachCase(t, map[string]run{
		"after success": {"", "exit 0", 0}, "after failure": {"", "exit 3", 3}, "after a signal": {"", "kill -KILL $$", 137},
		"with the flag": {" --linger=0.1", "exit 0", 0},
	}, func(s *scene, r run) {
		log := s.run(r.status, s.wrapperCommand("a", "-q"+r.flags, leaveWitness("a", r.script)...)...)
		if r.flags == "" {
			s.wantError(log, "left behind: witness (PID ")
		} else if log != "" {
			s.Fatalf("it should be silent: %s", log)
		}
		if s.Running("job") || strings.Contains(log, " . a") {
			s.Fatal("the leftover should be dead, and its arguments unsaid")
		}
	})
}

func TestKillingIsVisibleUnderQuiet(t *testing.T) {
	s := newScene(t)
	s.wantError(s.run(0, s.witnessCommand("a", "-q --linger=0 --grace=0.1", "-daemon -for=0")...), "killing what is still running: witness (PID ")
}

func TestADaemonsCrashIsVisibleUnderQuiet(t *testing.T) {
	s := newScene(t)
	s.wantError(s.run(0, s.wrapperCommand("a", "-q --linger=forever", "sh", "-c", `(while kill -0 $$ 2>/dev/null; do :; done; exit 9) &`)...), "ended with status 9")
}

func TestBusyLeftoversFinish(t *testing.T) {
	slow(t)
	eachCase(t, map[string]string{
		"on the processor":    `end=$((SECONDS + 8)); while ((SECONDS < end)); do for ((i = 0; i < 20000; i++)); do :; done; sleep 0.2; done`,
		"with little but I/O": `for i in 1 2 3 4 5 6 7 8; do head -c 100000 /dev/zero >/dev/null; sleep 1; done`,
	}, func(s *scene, work string) {
		if log := s.run(0, s.wrapperCommand("a", "-q", "bash", "-c", `seq 1000 > >(`+work+`; "$0" >out.xz)`, unpacked("usr/bin/xz"))...); log != "" {
			s.Fatalf("it should be silent: %s", log)
		}
		s.wantIn(s.run(0, unpacked("usr/bin/xz"), "-dc", "out.xz"), "\n1000\n")
	})
}

func TestIdleLeftoversFailTheRun(t *testing.T) {
	s := newScene(t)
	start := func(name string) *candidate {
		return s.launch(name, s.command(s.wrapperCommand(name, longLease+" --once-per=438000h --rejoin", "bash", "-c",
			`echo >>runs; until [ -e go ]; do sleep 0.05; done; seq 1000 > >(sleep 300; cat >out)`)...))
	}
	a := start("a")
	s.awaitFile("runs", "\n")
	b := start("b")
	b.awaitLog("held by a")
	s.write("go", "")
	a.awaitExit(75)
	b.awaitExit(75)
	if s.wantError(a.log(), "left behind: bash (PID ", "the run has failed", "--linger"); s.read("runs") != "\n" {
		s.Fatal("it ran again")
	}
	s.wantIn(s.run(0, "leaderexec", "status", "job"), "failed")
}

func TestWhatAHookLeftIsNotTheCommandsWork(t *testing.T) {
	s := newScene(t)
	s.run(0, s.witnessCommand("a", "", "-for=0", "--on-started=sleep 300 &")...)
}

func TestBusyWorkThatHasLeftTheSessionFinishes(t *testing.T) {
	s := newScene(t)
	const work = `for i in 1 2 3 4 5 6 7 8; do head -c 100000 /dev/zero >/dev/null; sleep 1; done; echo whole >out`
	if log := s.run(0, s.wrapperCommand("a", "-q", "setsid", "-f", "sh", "-c", work)...); log != "" || s.read("out") != "whole\n" {
		s.Fatalf("it wrote %q, and logged: %s", s.read("out"), log)
	}
}

func TestAStraySleepIsStoppedSilently(t *testing.T) {
	type script struct {
		text   string
		status int
	}
	eachCase(t, map[string]script{
		"of a keep-alive loop": {`while sleep 600; do :; done & K=$!; sleep 0.2; kill $K`, 0},
		"that starts late":     {`(sleep 0.3; exec sleep 600) &`, 0},
		"that ignores signals": {`trap "" TERM; setsid sleep 600 &`, 0},
		"after a failure":      {`sleep 600 & exit 3`, 3},
		"after a fatal signal": {`sleep 600 & until grep -qx sleep /proc/$!/comm; do :; done; kill -KILL $$`, 137},
	}, func(s *scene, c script) {
		if log := s.run(c.status, s.wrapperCommand("a", "-q --grace=1h", "sh", "-c", c.text)...); log != "" {
			s.Fatalf("it should be silent: %s", log)
		}
	})
}

func TestASleepThatSomethingWaitsForIsLeftAlone(t *testing.T) {
	s := newScene(t)
	s.run(0, s.wrapperCommand("a", "-q", "sh", "-c", `(sleep 1 && echo slept >out) &`)...)
	s.wantIn(s.read("out"), "slept")
}

func TestDetachLeavesAServerRunning(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		s.run(0, s.wrapperCommand("a", longLease+store+" --linger=detach --once=v1", leaveWitness("a", "exit 0")...)...)
		server := s.Entries(rig.Start)[0].PID
		s.wantIn(s.runLine(0, "--lease=job --once=v1 --no-wait"+store+" false"), "settled: succeeded")
		s.runLine(0, "--lease=job --no-wait"+store+" true")
		if !s.Running("job") {
			s.Fatal("the server was stopped")
		}
		s.check(syscall.Kill(server, syscall.SIGTERM))
	})
}

func TestOnStoppedRunsUnderTheLeaseAfterDetaching(t *testing.T) {
	s := newScene(t)
	log := s.run(0, slices.Concat([]string{"leaderexec", "-q", "--lease=job", "--linger=detach", reportStop, "--"}, leaveWitness("a", "exit 0"))...)
	s.wantIn(s.read("stopped"), "exited 0 true")
	if log != "" || !s.Running("job") {
		s.Fatalf("the server should run, and nothing be logged: %s", log)
	}
	s.check(syscall.Kill(s.Entries(rig.Start)[0].PID, syscall.SIGTERM))
}

func TestDetachAppliesOnlyAfterSuccess(t *testing.T) {
	s := newScene(t)
	s.wantError(s.run(3, s.wrapperCommand("a", "--linger=detach", leaveWitness("a", "exit 3")...)...), "left behind: witness", "only when the command exits 0")
	if s.Running("job") {
		s.Fatal("the leftover should be dead")
	}
}

func TestDetachIsRefusedWhereItCannotWork(t *testing.T) {
	s := newScene(t)
	s.write("tab", "@daily true\n")
	for flag, rest := range map[string]string{"--schedule": "=day true", "--warm": " true", "--revision": "=v1 true", "--crontab": "=tab"} {
		s.wantError(s.runLine(125, "--lease=job --linger=detach "+flag+rest), "detach", "cannot be combined with "+flag)
	}
	s.wantError(s.run(125, slices.Concat(inNamespaces, s.wrapperCommand("a", "--linger=detach", "true"))...), "detach", "PID 1")
}
