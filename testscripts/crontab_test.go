package testscripts

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"leaderexec/testscripts/rig"
)

// cronLine runs a witness under a name. Its Lease is cron-NAME.
func (s *scene) cronLine(name, spec, job string) string {
	return fmt.Sprintf("# name: %s\n%s witness %s %s %[1]s\n", name, spec, job, s.dir)
}

// replaceFile changes it as a ConfigMap or an editor does.
func (s *scene) replaceFile(name, text string) {
	s.write(name+".new", text)
	s.check(os.Rename(s.path(name+".new"), s.path(name)))
}

func (s *scene) crontab(name, flags string) *candidate {
	c := s.launch(name, s.command(strings.Fields("leaderexec --lease=cron --crontab=tab --identity="+name+" "+flags)...))
	c.awaitLog("the crontab is loaded")
	return c
}

func TestEachLineOfACrontabRunsOnce(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		s.write("tab", s.cronLine("one", "@every 1s", "-for=0")+s.cronLine("two", "@every 1s", "-for=0")+s.cronLine("rare", "0 0 29 2 *", "-for=0"))
		a, b := s.crontab("a", longLease+store+listening), s.crontab("b", longLease+store)
		for _, job := range []string{"one", "two"} {
			if ticks := s.awaitTicks(4, job); !slices.IsSorted(ticks) || len(slices.Compact(slices.Clone(ticks))) != len(ticks) {
				s.Fatalf("the ticks of %s: %q", job, ticks)
			}
		}
		s.runLine(0, "trigger cron-rare"+store)
		s.runLine(0, "pause cron-one"+store)
		s.wantError(s.runLine(125, "pause cron"+store), "cron-one or cron-rare or cron-two")
		a.awaitStatus("/metrics", http.StatusOK, `leaderexec_paused{lease="cron-one"} 1`, `leaderexec_paused{lease="cron-two"} 0`,
			`leaderexec_last_success_timestamp_seconds{lease="cron-rare"} 1.`, "\nprocess_resident_memory_bytes ")
		a.awaitStatus("/readyz", http.StatusOK)
		for _, c := range []*candidate{a, b} {
			c.Signal(syscall.SIGTERM)
			c.awaitExit(143)
		}
	})
}

func TestACrontabsJobsRunAsUnderCron(t *testing.T) {
	s := newScene(t)
	s.check(os.Mkdir(s.path("home"), 0o755))
	s.write("tab", strings.ReplaceAll(`MAILTO=ops;root
GREETING = " hello "
HOME=`+s.path("home")+`
# name: first
@yearly echo "[$GREETING] $SHELL $(pwd)"; cat; printf 'no end' >&2%line one%100\% two
GREETING=bye
SHELL=/bin/bash
CRON_TZ=Asia/Tokyo
LEADEREXEC_MAX_RUN=0.5
# name: second
@yearly echo "$GREETING ${BASH_VERSION:+bash} ${LEADER_PERIOD_LOCAL: -6} ${LEADEREXEC_MAX_RUN-unset}"; exec sleep 600
LEADEREXEC_MAX_RUN=
# name: third
@yearly sleep 1; head -c 10000 /dev/zero | tr '\0' x; leaderexec --lease cron-third -q echo nested
`, "\n", "\r\n"))
	cmd := s.command("leaderexec", "--lease=cron", "--crontab=tab", "--listen=127.0.0.1:0")
	out := must(os.Create(s.path("out")))
	defer out.Close()
	log := must(os.Create(s.path("a.log")))
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.Env = out, log, append(cmd.Env, "SHELL=/bin/false")
	a := s.launch("a", cmd)
	a.awaitStatus("/readyz", http.StatusOK)
	s.wantError(a.log(), "line 1", "no mail is sent")
	s.runLine(0, "trigger cron-first")
	s.runLine(124, "trigger cron-second")
	s.runLine(0, "trigger cron-third")
	s.awaitFile("out", "first: [ hello ] /bin/sh "+s.path("home")+"\nfirst: line one\nfirst: 100% two\n")
	s.awaitFile("out", "second: bye bash +09:00 unset\nthird: "+strings.Repeat("x", 10000)+"nested\n")
	a.awaitLog("first: no end\n")
	s.wantNotIn(a.log(), "GREETING", "sleep 600")
}

func TestACrontabIsReadAgain(t *testing.T) {
	s := newScene(t)
	steady := s.cronLine("steady", "@every 1s", "-for=0")
	s.write("tab", steady+s.cronLine("long", "@every 1s", "")+s.cronLine("gone", "@every 1s", ""))
	a := s.crontab("a", longLease+listening)
	s.awaitTicks(1, "long")
	s.awaitTicks(1, "gone")

	s.replaceFile("tab", steady+"61 * * * * true\n")
	a.awaitLog("line 3: ")
	s.wantError(a.log(), "line 3", "the previous crontab stays in effect")
	a.awaitStatus("/metrics", http.StatusOK, "\nleaderexec_crontab_refused 1\n")
	s.replaceFile("tab", "LEADEREXEC_ON_STARTED=[\"no-such-program\"]\n"+steady)
	a.awaitLog("not found")
	s.check(os.Remove(s.path("tab")))
	a.awaitLog("is missing")
	s.awaitTicks(len(s.ticks("steady"))+1, "steady")

	s.replaceFile("tab", "# Moved down.\n"+steady+s.cronLine("long", "@every 1s", "-for=0 -exit=9")+s.cronLine("added", "@every 1s", "-for=0"))
	a.Signal(syscall.SIGHUP)
	a.awaitLog("jobs=3 listen=" + a.address() + " namespace=" + s.namespace() + " new=2")
	s.awaitTicks(2, "added")
	a.awaitStatus("/metrics", http.StatusOK, "\nleaderexec_crontab_refused 0\n")
	s.wantIn(a.log(), "leaderexec prune cron-gone")
	if len(s.Entries(rig.Signal)) > 0 || len(s.ticks("long")) != 1 || !s.Running("cron-long") || !s.Running("cron-gone") {
		s.Fatalf("the running jobs were disturbed: %+v", s.Entries(rig.Signal))
	}
	for _, job := range []string{"long", "gone"} {
		s.check(syscall.Kill(s.Entries(rig.Start, job)[0].PID, syscall.SIGTERM))
	}
	a.awaitLog("failed with status 9")
	s.awaitTicks(len(s.ticks("added"))+2, "added")
	if _, metrics := a.get("/metrics"); len(s.ticks("gone")) != 1 || strings.Contains(metrics, "cron-gone") || !strings.Contains(metrics, "cron-long") {
		s.Fatalf("the job that was removed has the ticks %q, with\n%s", s.ticks("gone"), metrics)
	}
}

func TestAnEditedLineIsNotADifferentCommand(t *testing.T) {
	s := newScene(t)
	s.write("tab", "# name: one\n@every 3s touch "+s.path("first")+"\n")
	a := s.crontab("a", longLease)
	s.await("it has run", func() bool { return s.exists("first") })
	s.replaceFile("tab", "# name: one\n@every 3s touch "+s.path("second")+"\n")
	a.Signal(syscall.SIGHUP)
	s.await("the new command has run", func() bool { return s.exists("second") })
	s.wantNotIn(a.log(), "different command")
}

func TestCtrlCStopsACrontabsShellLines(t *testing.T) {
	s := newScene(t)
	s.write("tab", "LEADEREXEC_STOP_DELAY=0\n"+strings.Replace(s.cronLine("one", "@every 1s", ""), "witness", "true; witness", 1)+"\n")
	a := s.crontab("a", longLease)
	s.awaitTicks(1, "one")
	a.Signal(syscall.SIGINT)
	if a.awaitExit(130); len(s.Entries(rig.Signal)) != 1 || s.Entries(rig.Signal)[0].Detail != "15" {
		s.Fatalf("the job got %+v", s.Entries(rig.Signal))
	}
}

func TestFaultsOfACrontabsProcess(t *testing.T) {
	eachCase(t, map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP, "asked to stop": syscall.SIGTERM}, func(s *scene, sig syscall.Signal) {
		s.write("tab", "LEADEREXEC_STOP_DELAY=0\nLEADEREXEC_KILL_AFTER=1\n"+s.cronLine("one", "@every 2s", "-daemon")+s.cronLine("two", "@every 2s", "-deaf"))
		a := s.crontab("a", shortLease)
		s.awaitTicks(1, "one")
		s.awaitTicks(1, "two")
		s.crontab("b", shortLease).awaitLog("is held by a")
		a.Signal(sig)
		s.awaitTicks(2, "one")
		if s.awaitTicks(2, "two"); sig == syscall.SIGTERM {
			a.awaitExit(143)
		}
	})
}

func TestOneJobsGuardDiesAlone(t *testing.T) {
	s := newScene(t)
	s.write("tab", s.cronLine("one", "@yearly", "-daemon")+s.cronLine("two", "@yearly", "-daemon"))
	a := s.crontab("a", longLease+listening)
	a.awaitStatus("/readyz", http.StatusOK)
	first := s.launch("first", s.command("leaderexec", "trigger", "cron-one"))
	s.awaitTicks(1, "one")
	guard := rig.Guard(a.PID())
	s.launch("second", s.command("leaderexec", "trigger", "cron-two"))
	s.awaitTicks(1, "two")
	s.check(syscall.Kill(guard, syscall.SIGKILL))
	first.awaitExit(75)
	if s.awaitRenewals("cron-two", 2); s.Running("cron-one") || syscall.Kill(s.Entries(rig.Start, "two")[0].PID, 0) != nil {
		s.Fatal("the wrong job was killed")
	}
}

func TestACrontabRidesOutAnOutageWithItsPeer(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	s.write("tab", s.cronLine("idle", "@yearly", "-for=0")+s.cronLine("job", "@every 2s", ""))
	a := s.crontab("a", shortLease+via+listening+" --ride-out=5m")
	s.awaitTicks(1, "job")
	s.crontab("b", shortLease+via+listening+" --ride-out=5m").awaitLog("is a peer of a")
	relay.Cut()
	a.awaitStatus("/metrics", http.StatusOK, `leaderexec_riding_out{lease="cron-job"} 1`)
	relay.Restore()
	a.awaitLog("renewals work again")
	if s.runLine(0, "trigger cron-idle"); len(s.Entries(rig.Signal)) > 0 {
		s.Fatalf("the job was stopped: %+v", s.Entries(rig.Signal))
	}
}

func TestAnIdleCrontabIsOneQuietProcess(t *testing.T) {
	s := newScene(t)
	var lines string
	for i := range 20 {
		lines += fmt.Sprintf("0 0 29 2 * echo %d\n", i)
	}
	s.write("tab", lines)
	proxy, via := s.proxy()
	a := s.crontab("a", shortLease+via)
	const wanted = 1 + 3*20 // A read, a write and a watch for each.
	s.await("each job watches", func() bool { return proxy.Requests() >= wanted })
	s.leader("clock", longLease+" --lease=other", "")
	// A busy machine makes it repeat requests that have timed out, which it logs.
	var requests int
	s.await("it has been quiet for longer than its Lease lasts", func() bool {
		requests = proxy.Requests()
		s.awaitRenewals("other", 14)
		return proxy.Requests() == requests
	})
	if requests != wanted && !strings.Contains(a.log(), "no answer") || rig.Guard(a.PID()) != 0 {
		s.Fatalf("%d requests, and guard %d", requests, rig.Guard(a.PID()))
	}
}

// At each exit of a job all threads are interrupted, so a thread for each job made hundreds of them lose their terms.
func TestARunningJobOfACrontabTakesNoThread(t *testing.T) {
	const jobs = 40
	s := newScene(t)
	var tab strings.Builder
	for i := range jobs {
		fmt.Fprintf(&tab, "# name: j%d\n@every 1s echo started; exec sleep 600\n", i)
	}
	s.write("tab", tab.String())
	a := s.launch("a", s.command(append([]string{staticBinary.get(), "--lease=cron", "--crontab=tab"}, strings.Fields(longLease)...)...))
	s.await("all have started", func() bool { return strings.Count(a.log(), "started\n") == jobs })
	if threads := rig.Stat(a.PID()).Threads; threads >= jobs {
		s.Fatalf("%d threads for %d jobs", threads, jobs)
	}
}

func TestACrontabsPermissions(t *testing.T) {
	slow(t)
	s := newScene(t)
	one := s.cronLine("one", "@every 1s", "-for=0")
	s.write("tab", one)
	via := s.withToken(must(s.cluster().NewAccount(s.namespace(), "app")))
	s.wantError(s.runLine(125, "--lease=cron --crontab=tab"+via), "leaderexec rbac", "--lease cron --crontab FILE --service-account app")
	grant := func(name string) {
		s.applyText(s.runLine(0, "rbac --lease=cron --crontab=tab --service-account=app -n "+s.namespace()))
		s.await("the right is there", func() bool { return s.command(strings.Fields("leaderexec status "+name+via)...).Run() == nil })
	}
	grant("cron-one")
	a := s.crontab("a", shortLease+via+listening)
	s.replaceFile("tab", one+s.cronLine("two", "@every 1s", "-for=0"))
	a.awaitStatus("/readyz", http.StatusServiceUnavailable, "cron-two")
	a.awaitLog("leaderexec rbac")
	s.awaitTicks(len(s.ticks("one"))+1, "one")
	grant("cron-two")
	s.awaitTicks(1, "two")
}

func TestCrontabsThatAreRefused(t *testing.T) {
	s := newScene(t)
	for text, parts := range map[string][]string{
		"\n@reboot secret\n":                            {"line 2", "@reboot"},
		"0 1 * * * root /bin/secret\n":                  {"line 1", "user"},
		"LEADEREXEC_MAX_RUN=soon\n\n@daily secret\n":    {"line 1: LEADEREXEC_MAX_RUN", "not a duration"},
		"LEADEREXEC_MAXRUN=1h\n@daily secret\n":         {"line 1", "LEADEREXEC_MAX_RUN?"},
		"LEADEREXEC_LOCAL=/var/locks\n@daily secret\n":  {"line 1", "cannot differ from job to job"},
		"LEADEREXEC_SLOTS=2\n@daily secret\n":           {"line 2", "contradict"},
		"CRON_TZ=Mars/Olympus\n@daily secret\n":         {"line 1: CRON_TZ", "not a known time zone"},
		"SHELL=/bin/nothing\n@daily secret\n":           {"line 2", "SHELL"},
		"HOME=/nowhere\n@daily secret\n":                {"line 2", "HOME"},
		strings.Repeat("# A long comment.\n", 1<<20/10): {"larger than"},
	} {
		s.write("tab", text)
		said := s.runLine(125, "--lease=cron --crontab=tab")
		s.wantError(said, parts...)
		s.wantNotIn(said, "secret")
	}
	s.write("tab", "HOME=/nowhere\n@daily true\n")
	s.wantError(s.runLine(125, "--lease=cron --crontab=tab --dry-run"), "this host would refuse the file: line 2")
	s.write("tab", "CRON_TZ=Asia/Tokyo\n# name: Nightly_Backup\n30 2 * * * secret\n")
	for line, part := range map[string]string{
		"--crontab=tab": "--lease NAME", "--lease=cron --crontab=tab true": "takes its commands from the file", "--lease=cron --crontab=tab --schedule=1": "contradict",
		"--lease=cron --crontab=tab --once=k": "--crontab and --once", "--lease=cron --crontab=missing": "missing", "--jitter=1 true": "--schedule or --crontab",
	} {
		s.wantError(s.runLine(125, line), part)
	}
	plan := s.runLine(0, "--lease=cron --crontab=tab --dry-run --kubeconfig=/dev/null")
	if s.wantNotIn(plan, "secret"); strings.Count(plan, "T02:30:00+09:00") != 3 || !strings.Contains(plan, "cron-nightly-backup") {
		s.Fatal(plan)
	}
}

func TestSignalsWhileACrontabConnects(t *testing.T) {
	s := newScene(t)
	s.write("tab", s.cronLine("one", "@every 1s", "-for=0"))
	proxy, via := s.proxy()
	answer := make(chan struct{})
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		<-answer
		upstream.ServeHTTP(w, r)
	})
	words := strings.Fields("leaderexec --lease=cron --crontab=tab " + longLease + via)
	reloaded, stopped := s.launch("a", s.command(words...)), s.launch("b", s.command(words...))
	s.await("both have asked", func() bool { return proxy.Requests() == 2 })
	reloaded.Signal(syscall.SIGHUP)
	stopped.Signal(syscall.SIGTERM)
	stopped.awaitExit(143)
	close(answer)
	s.awaitTicks(1)
}
