package testscripts

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"leaderexec/testscripts/rig"
)

func TestAFailureReachesAHookAMonitorAndStatus(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		m := s.monitor(nil)
		const job = `env >env; seq 100000; printf 'disk \033[2Jfull\n' >&2; exit 3`
		cmd := s.command(append(strings.Fields("leaderexec --lease=job --keep-output"+store), failureHook, "-c", job)...)
		cmd.Env = append(cmd.Env, "LEADEREXEC_PING="+m.url+"/{lease}/?create=1")
		a := s.launch("a", cmd)
		a.awaitExit(3)
		s.wantIn(a.log(), "\n99999\n100000\ndisk \x1b[2Jfull\n")

		const end = "100000\ndisk \\u001b[2Jfull\n"
		s.wantFailures("exited 3 false\n")
		text := s.read("texts")
		if !strings.HasPrefix(text, "job failed on ") || !strings.HasSuffix(text, end) || len(text) < 8<<10 || len(text) > 9<<10 {
			s.Errorf("the hook got %d bytes: %.100q", len(text), text)
		}
		pings := m.all()
		query := regexp.MustCompile(`^create=1&rid=[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
		if m.events() != "start 3" || pings[1].Path != "/"+urlSecret+"/job/3" ||
			pings[0].RawQuery != pings[1].RawQuery || !query.MatchString(pings[0].RawQuery) {
			s.Fatalf("the pings are %v", pings)
		}
		s.wantIn(pings[1].body, "exited with status 3", end)

		s.runLine(0, "--lease=job --keep-output"+store+" echo a success")
		said := s.runLine(0, "status job"+store)
		s.wantIn(said, "  | 100000\n  | disk \\u001b[2Jfull\n")
		s.wantIn(s.runLine(0, "status job -o json"+store), `"output": "`, `100000\ndisk`)
		s.wantNotIn(a.log()+s.read("env")+s.annotations(store), urlSecret)
		s.wantNotIn(said, "a success", "\x1b")
	})
}

func TestOutputLeavesTheHostOnlyWhereAFlagSendsIt(t *testing.T) {
	s := newScene(t)
	pings, failures := s.monitor(nil), s.monitor(nil)
	s.runLine(1, "--lease=job --ping="+pings.url+" --on-failure="+failures.url, "-c", "echo private; false")
	s.wantIn(failures.await(1)[0].body, "exited with status 1\n\nprivate\n")
	s.wantNotIn(pings.await(2)[1].body+s.annotations(""), "private")
}

func TestWhichTermsAreReportedAsFailed(t *testing.T) {
	type term struct {
		args   []string
		status int
		want   string
	}
	eachCase(t, map[string]term{
		"a success":     {[]string{"true"}, 0, ""},
		"a limit":       {[]string{"--max-run=0.2", "sleep", "600"}, 124, "max-run 124 false\n"},
		"a hook":        {[]string{"--on-started=false", "true"}, 75, "hook-failed 75 false\n"},
		"a step-down":   {[]string{"-c", "leaderexec step-down job & exec sleep 600"}, 75, ""},
		"a failed key":  {[]string{"--once=v1", "false"}, 1, "exited 1 false\n"},
		"a hook, once":  {[]string{"--once=v1", "--on-started=false", "true"}, 75, "hook-failed 75 false\n"},
		"no other host": {[]string{"--once=v1", "--rerun-if=failed", "false"}, 1, "exited 1 false\n"},
	}, func(s *scene, tt term) {
		m := s.monitor(nil)
		s.runLine(tt.status, "--lease=job --ping="+m.url, append([]string{failureHook}, tt.args...)...)
		s.wantFailures(tt.want)
		if want := fmt.Sprint("start ", tt.status); m.events() != want {
			s.Errorf("the pings are %q, want %q", m.events(), want)
		}
	})
}

func TestACandidateThatSkipsARunSendsNothing(t *testing.T) {
	s := newScene(t)
	m := s.monitor(nil)
	s.runLine(1, "--lease=job --once-per=month --on-failure=true false")
	s.runLine(1, "--lease=job --once-per=month --ping="+m.url, failureHook, "false")
	s.leader("a", longLease, "")
	s.runLine(123, "--lease=job --no-wait --ping="+m.url, failureHook, "false")
	s.wantFailures("")
	if m.events() != "" {
		s.Errorf("the pings are %q", m.events())
	}
}

func TestTheNextHolderReportsADeath(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		m := s.monitor(nil)
		flags := longLease + " --ping=" + m.url + store
		a := s.leader("a", flags, "", failureHook)
		m.await(1)
		b := s.standby("b", flags, "", failureHook)
		a.Signal(syscall.SIGKILL)
		b.awaitJob()
		pings := m.await(3)
		b.Signal(syscall.SIGTERM)
		b.awaitExit(0)
		s.runLine(0, "--lease=job"+store, failureHook, "true")

		s.wantFailures("died 75 false\n")
		s.wantIn(s.read("texts"), "job failed on a: leaderexec was killed")
		if m.events() != "start 75 start 0" || pings[0].RawQuery != pings[1].RawQuery || pings[1].RawQuery == pings[2].RawQuery {
			s.Errorf("the pings are %v", m.all())
		}
	})
}

func TestADeadRunnersKeyIsReportedOnlyIfNobodyTakesItOver(t *testing.T) {
	type takeover struct {
		rerun, failures string
		status          int
	}
	eachCase(t, map[string]takeover{
		"taken over": {"interrupted", "", 0},
		"final":      {"never", "died 75 false\n", 75},
	}, func(s *scene, tt takeover) {
		m := s.monitor(nil)
		flags := longLease + " --once=v1 --ping=" + m.url + " --rerun-if=" + tt.rerun
		a := s.leader("a", flags, "", failureHook)
		m.await(1)
		waiters := []*candidate{s.standby("b", flags, "-for=0", failureHook), s.standby("c", flags, "-for=0", failureHook)}
		a.Signal(syscall.SIGKILL)
		for _, waiter := range waiters {
			waiter.awaitExit(tt.status)
		}
		s.wantFailures(tt.failures)
		if pings := m.all(); m.events() != fmt.Sprint("start ", tt.status) || pings[0].RawQuery != pings[1].RawQuery {
			s.Errorf("the pings are %v", pings)
		}
	})
}

func TestARunThatIsLostInAnOutageIsReportedWithoutTheStore(t *testing.T) {
	slow(t)
	s := newScene(t)
	relay, via := s.relay()
	a := s.leader("a", shortLease+" --once=v1"+via, "", failureHook)
	relay.Cut()
	a.awaitExit(75)
	s.wantFailures("lost 75 false\n")
}

func TestAMonitorDelaysNothing(t *testing.T) {
	s := newScene(t)
	answer := make(chan struct{})
	m := s.monitor(func(r *http.Request) int {
		select {
		case <-answer:
			return http.StatusOK
		case <-r.Context().Done():
			return http.StatusGatewayTimeout
		}
	})
	a := s.leader("a", longLease+" --ping="+m.url+" --on-failure="+m.url, "-exit=3")
	b := s.standby("b", longLease, "")
	a.stillLeads(2)
	s.check(syscall.Kill(a.awaitJob().PID, syscall.SIGTERM))
	b.awaitJob()
	if a.Exited() {
		s.Fatal("it has not waited for its reports")
	}
	close(answer)
	a.awaitExit(3)
	s.wantIn(m.events(), "3", urlSecret)
}

func TestAURLThatRefusesIsTriedAgain(t *testing.T) {
	s := newScene(t)
	var requests atomic.Int32
	m := s.monitor(func(*http.Request) int {
		if requests.Add(1) <= 3 {
			return http.StatusServiceUnavailable
		}
		return http.StatusOK
	})
	if said := s.runLine(0, "-q --lease=job --ping="+m.url+" true"); said != "" || m.events() != "start 0" {
		s.Errorf("it said %q, and sent %q", said, m.events())
	}
}

func TestAReportFollowsARedirect(t *testing.T) {
	s := newScene(t)
	m := s.monitor(nil)
	moved := httptest.NewServer(http.RedirectHandler(m.url, http.StatusMovedPermanently))
	defer moved.Close()
	s.runLine(1, "--lease=job --on-failure="+moved.URL+" false")
	s.wantIn(m.await(1)[0].body, "exited with status 1")
}

func TestAReportThatCannotBeDeliveredIsAnError(t *testing.T) {
	slow(t)
	s := newScene(t)
	m := s.monitor(func(r *http.Request) int {
		if strings.HasSuffix(r.URL.Path, "/3") {
			return http.StatusOK
		}
		return http.StatusNotFound
	})
	closed := "http://127.0.0.1:" + rig.FreePort() + "/" + urlSecret
	said := s.runLine(3, "--lease=job --ping="+m.url+" --on-failure="+closed, "-c", "exit 3")
	s.wantError(said, "--ping failed", "HTTP status 404")
	s.wantError(said, "--on-failure failed", "connection refused")
	s.wantNotIn(said, urlSecret)
	if m.events() != "3" {
		s.Errorf("a start that fails has kept the result from the monitor: %q", m.events())
	}
	s.wantError(s.runLine(3, "--lease=job", "--on-failure=echo >>calls; exit 9", "-c", "exit 3"), "--on-failure failed", "exit status 9")
	if s.read("calls") != "\n" {
		s.Error("a command was tried again")
	}
}

func TestARequestToStopEndsTheWaitForReports(t *testing.T) {
	s := newScene(t)
	a := s.start("a", longLease+" --hook-timeout=1h", "-for=0 -exit=3", "--on-failure=echo $$ >hook; exec sleep 600")
	s.awaitFile("hook", "\n")
	a.Signal(syscall.SIGTERM)
	a.awaitExit(3)
	s.wantError(a.log(), "--on-failure failed", "leaderexec is exiting")
	var hook int
	must(fmt.Sscan(s.read("hook"), &hook))
	s.awaitGone(hook)
}

func TestCapturedOutputArrivesUnchanged(t *testing.T) {
	s := newScene(t)
	line := "leaderexec -q --lease=job --keep-output" + s.localStore()
	s.run(0, "sh", "-ec", `head -c 5000000 /dev/urandom >data
		`+line+` -c 'cat data; cat data >&2' >out 2>err; cmp data out; cmp data err
		`+line+` cat <data | (sleep 1; cat >slow); cmp data slow`)
	if got := s.run(0, "sh", "-c", "("+line+" yes; echo $? >status) | head -n 1; cat status"); got != "y\n141\n" {
		s.Errorf("behind a reader that has gone: %q", got)
	}
	s.wantError(s.run(141, "sh", "-c", line+" yes >/dev/full"), "output is incomplete", "no space left")
}

func TestCapturingTakesBoundedMemory(t *testing.T) {
	s := newScene(t)
	cmd := s.command(append(strings.Fields(staticBinary.get()+" --lease=job --keep-output"+s.localStore()),
		"-c", "head -c 300000000 /dev/zero; echo >printed; exec sleep 600")...)
	null := must(os.OpenFile(os.DevNull, os.O_WRONLY, 0))
	defer null.Close()
	cmd.Stdout, cmd.Stderr = null, null
	a := s.launch("a", cmd)
	s.awaitFile("printed", "\n")
	if kib := rig.Memory(a.supervisor(), "Anonymous"); kib == 0 || kib > 30<<10 {
		s.Errorf("it uses %d KiB", kib)
	}
}

// inPod returns a command line that runs in a mount namespace of its own, with the file "termination" as the pod's.
func (s *scene) inPod(words ...string) []string {
	s.write("termination", "")
	const setUp = `mkdir -p dev; mount --rbind /dev dev; mount -t tmpfs tmpfs /dev; touch /dev/null /dev/termination-log
		mount --bind dev/null /dev/null; mount --bind termination /dev/termination-log; exec "$@"`
	return slices.Concat([]string{"unshare", "--map-root-user", "--mount", "sh", "-ec", setUp, "sh"}, words)
}

func TestTheCauseGoesToTheTerminationLog(t *testing.T) {
	s := newScene(t)
	line := strings.Fields("leaderexec --lease=job" + s.localStore() + " -c")
	for _, tt := range []struct {
		job    string
		status int
		want   string
	}{
		{"kill -SEGV $$", 139, "leaderexec: exited: the command was killed by SIGSEGV\n"},
		{"echo its own >/dev/termination-log; exit 1", 1, "its own\n"},
		{"true", 0, ""},
	} {
		s.run(tt.status, s.inPod(append(line, tt.job)...)...)
		if got := s.read("termination"); got != tt.want {
			s.Errorf("%s: got %q", tt.job, got)
		}
	}
}

// Tests may not change cgroups, so the job itself raises the count, in a mount namespace of its own.
func TestAnOutOfMemoryKillIsToldFromAnother(t *testing.T) {
	s := newScene(t)
	store := s.localStore()
	const setUp = `mount -t tmpfs tmpfs /sys/fs/cgroup
		v1=$(sed -n 's/.*:memory://p' /proc/self/cgroup)
		export COUNT=/sys/fs/cgroup/$(sed -n 's/^0:://p' /proc/self/cgroup)/memory.events
		[ -z "$v1" ] || COUNT=/sys/fs/cgroup/memory/$v1/memory.oom_control
		mkdir -p "${COUNT%/*}"; printf 'oom 1\noom_kill 1\n' >"$COUNT"; exec "$@"`
	for job, want := range map[string]string{
		`kill -KILL $$`: "has not killed it for its memory",
		`printf 'oom 2\noom_kill 2\n' >"$COUNT"; kill -KILL $$`: "ran out of memory during the term, so raise the memory limit",
	} {
		s.run(137, slices.Concat([]string{"unshare", "--map-root-user", "--mount", "sh", "-ec", setUp, "sh"},
			strings.Fields("leaderexec --lease=job"+store), []string{"-c", job})...)
		s.wantIn(s.runLine(0, "status job"+store), want)
	}
}
