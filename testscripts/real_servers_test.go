package testscripts

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"leaderexec/testscripts/rig"
)

// Real programs are stopped in every way that leaderexec has. They must react as they do to
// the stop signal of their own container runtime.

// A stopMethod makes leaderexec stop a job that works.
type stopMethod struct {
	flags string
	// stop is given the program's stop signal, and what cuts the network.
	stop func(s *scene, a *candidate, sig syscall.Signal, cut func())
}

var stopMethods = map[string]stopMethod{
	"a request":   {"", func(_ *scene, a *candidate, sig syscall.Signal, _ func()) { a.Signal(sig) }},
	"a wind-down": {" --on-stopping=true --stop-delay=0.2", func(_ *scene, a *candidate, sig syscall.Signal, _ func()) { a.Signal(sig) }},
	"step-down":   {"", func(s *scene, _ *candidate, _ syscall.Signal, _ func()) { s.run(0, "leaderexec", "step-down", "job") }},
	"a trial": {"", func(s *scene, _ *candidate, _ syscall.Signal, _ func()) {
		s.start("new", longLease+" --revision=new", "")
	}},
	"a priority": {" --priority=1", func(s *scene, _ *candidate, _ syscall.Signal, _ func()) {
		s.start("high", longLease+" --priority=2", "")
	}},
	"--max-run": {" --max-run=8", func(*scene, *candidate, syscall.Signal, func()) {}},
	"health": {" --health-cmd=./healthy --health-interval=2 --health-retries=2", func(s *scene, _ *candidate, _ syscall.Signal, _ func()) {
		s.check(os.Remove(s.path("healthy")))
	}},
	"a loss": {" --renew-deadline=6", func(_ *scene, _ *candidate, _ syscall.Signal, cut func()) { cut() }},
}

// A program is a real one, with work under way.
type program struct {
	stopSignal syscall.Signal
	words      []string
	// atWork returns once it has work, with what checks that work after the stop has begun.
	atWork func(a *candidate) (verify func())
}

func eachStopMethod(t *testing.T, prepare func(*scene) program) {
	eachCase(t, stopMethods, func(s *scene, way stopMethod) {
		s.write("healthy", "#!/bin/sh\nexec touch checked\n")
		relay, via := s.relay()
		p := prepare(s)
		flags := fmt.Sprintf("%s --stop-signal=%d --kill-after=120%s%s", longLease, p.stopSignal, way.flags, via)
		if strings.Contains(flags, "--max-run") || strings.Contains(flags, "--health") || strings.Contains(flags, "--renew") {
			flags += " --grace=120"
		}
		a := s.launch("a", s.command(s.wrapperCommand("a", flags, p.words...)...))
		verify := p.atWork(a)
		if strings.Contains(flags, "--health") {
			s.await("a check has passed", func() bool { return s.exists("checked") })
		}
		way.stop(s, a, p.stopSignal, relay.Cut)
		verify()
		a.awaitLog("term ended")
		s.wantNotIn(a.log(), "killing what is still running", "left behind")
	})
}

// asPostgres is for a program that refuses to run as root.
func asPostgres(words ...string) []string {
	return append([]string{"unshare", "--map-user=65534", "--map-group=65534", "--"}, words...)
}

var postgresTemplate struct {
	sync.Once
	dir string
}

// postgresData puts a database with pgbench's tables in the scene.
func (s *scene) postgresData() {
	postgresTemplate.Do(func() {
		dir := filepath.Join(tempRoot, "postgres")
		s.run(0, asPostgres("sh", "-ec", `initdb --no-sync -U test -D "$0"; pg_ctl -D "$0" -w -l init.log -o "-h '' -k $0 -F" start
			pgbench -h "$0" -U test -i -q postgres; pg_ctl -D "$0" -w stop`, dir)...)
		postgresTemplate.dir = dir
	})
	s.run(0, "cp", "-a", postgresTemplate.dir, "data")
}

// loadPostgres returns once pgbench is at work, with what wants a clean shutdown.
func (s *scene) loadPostgres(a *candidate, port string) func() {
	a.awaitLog("ready to accept connections")
	bench := s.launch("pgbench", s.command("pgbench", "-h", "127.0.0.1", "-p", port, "-U", "test", "-n", "-c", "4", "-R", "50", "-P", "1", "-T", "300", "postgres"))
	s.await("pgbench is at work", func() bool { return strings.Contains(bench.log(), "progress: ") || bench.Exited() })
	return func() {
		a.awaitLog("database system is shut down")
		s.wantNotIn(a.log(), "PANIC", "abnormal")
		s.wantIn(a.log(), "checkpoint starting: shutdown")
		if state := s.run(0, "pg_controldata", "data"); !regexp.MustCompile(`cluster state: +shut down\n`).MatchString(state) {
			s.Fatalf("the next start would need crash recovery:\n%s", state)
		}
	}
}

func TestPostgreSQLShutsDownCleanly(t *testing.T) {
	slow(t)
	eachStopMethod(t, func(s *scene) program {
		s.wantIn(s.run(0, "postgres", "--version"), ") 18.")
		s.postgresData()
		port := rig.FreePort()
		return program{syscall.SIGINT, asPostgres("postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"),
			func(a *candidate) func() { return s.loadPostgres(a, port) }}
	})
}

func TestPostgreSQLShutsDownCleanlyWhenItIsNotTheCommand(t *testing.T) {
	eachCase(t, map[string]string{
		"as a daemon":    `pg_ctl -D data -o "-h 127.0.0.1 -p $0 -k '' -F" start`,
		"behind a shell": `trap 'exit 0' INT; postgres -D data -h 127.0.0.1 -p "$0" -k '' -F & wait`,
	}, func(s *scene, script string) {
		s.postgresData()
		port := rig.FreePort()
		a := s.launch("a", s.command(s.wrapperCommand("a", longLease+" --stop-signal=INT --linger=forever --grace=120", asPostgres("sh", "-c", script, port)...)...))
		verify := s.loadPostgres(a, port)
		s.run(0, "leaderexec", "step-down", "job")
		verify()
	})
}

// pool is a forking worker pool like Celery's: its main process finishes the tasks under way on TERM, and its workers die of it.
const pool = `
import multiprocessing, os, signal, time

def task():
    print("task begun", flush=True)
    while not os.path.exists("stopping"):
        time.sleep(0.05)
    time.sleep(0.5)
    return "task done"

def stop(*_):
    open("stopping", "w").close()

workers = multiprocessing.get_context("fork").Pool(2)
signal.signal(signal.SIGTERM, stop)
result = workers.apply_async(task)
print(result.get(timeout=100), flush=True)
workers.close()
workers.join()
`

func TestAForkingPoolFinishesItsTask(t *testing.T) {
	slow(t)
	eachStopMethod(t, func(*scene) program {
		return program{syscall.SIGTERM, []string{"python3", "-c", pool}, func(a *candidate) func() {
			a.awaitLog("task begun")
			return func() { a.awaitLog("task done") }
		}}
	})
}

func TestAShellsTrapFindsItsChildAlive(t *testing.T) {
	slow(t)
	eachStopMethod(t, func(*scene) program {
		const script = `sleep 600 & child=$!
			trap 'sleep 0.5; kill -USR1 $child; wait $child; echo "its child gave $?"; exit' TERM; echo waiting; wait`
		return program{syscall.SIGTERM, []string{"sh", "-c", script}, func(a *candidate) func() {
			a.awaitLog("waiting\n")
			return func() {
				a.awaitLog("its child gave")
				a.scene.wantIn(a.log(), "its child gave 138")
			}
		}}
	})
}

func TestNginxFinishesADownload(t *testing.T) {
	slow(t)
	eachStopMethod(t, func(s *scene) program {
		nginx := webServers["nginx"]
		nginx.config = strings.Replace(nginx.config, "error_log stderr", "error_log stderr notice", 1)
		address := nginx.configure(s)
		return program{nginx.stopSignal, nginx.words(s), func(a *candidate) func() {
			body := s.download(address)
			var size int64
			done := make(chan struct{})
			go func() { // step-down waits for the download.
				defer close(done)
				defer body.Close()
				rig.Await(waitTimeout, func() bool { return strings.Contains(a.log(), "gracefully shutting down") })
				size, _ = io.Copy(io.Discard, body)
			}()
			return func() {
				// A worker logs each signal that it gets.
				if <-done; size != bigFile || strings.Count(a.log(), "(SIGQUIT) received") != 1 {
					s.Fatalf("the download had %d bytes, or nginx got QUIT more than once", size)
				}
			}
		}}
	})
}

// A webServer is a real one, which finishes its requests on its image's stop signal.
type webServer struct {
	stopSignal syscall.Signal
	config     string
	words      func(s *scene) []string
}

var webServers = map[string]webServer{
	"nginx": {syscall.SIGQUIT, `pid pid; error_log stderr; events {}
		http { access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
			server { listen ADDRESS; root .; } }`,
		func(s *scene) []string {
			return append(withLibraries("usr/sbin/nginx"), "-e", "stderr", "-p", s.dir, "-c", "config", "-g", "daemon off;")
		}},
	"httpd": {syscall.SIGWINCH, strings.Join([]string{
		"LoadModule mpm_event_module MODULES/mod_mpm_event.so", "LoadModule authz_core_module MODULES/mod_authz_core.so",
		"ServerName localhost", "Listen ADDRESS", "PidFile pid", "ErrorLog errors", "DocumentRoot .", "User nobody", "Group nogroup", "",
	}, "\n"), func(s *scene) []string {
		return append(withLibraries("usr/sbin/apache2"), "-d", s.dir, "-f", "config", "-DFOREGROUND")
	}},
}

// bigFile is more than the kernel's buffers hold, so that a download stays under way.
const bigFile = 64 << 20

// configure returns the address of a big file on the server.
func (w webServer) configure(s *scene) string {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	s.check(free.Close())
	s.write("config", strings.NewReplacer("ADDRESS", free.Addr().String(), "MODULES", unpacked("usr/lib/apache2/modules")).Replace(w.config))
	s.write("big", "")
	s.check(os.Truncate(s.path("big"), bigFile))
	s.check(os.Chmod(filepath.Dir(s.dir), 0o755))
	return "http://" + free.Addr().String() + "/big"
}

func (s *scene) download(address string) io.ReadCloser {
	s.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	var body io.ReadCloser
	s.await("the server answers", func() bool {
		response, err := client.Get(address) //nolint:bodyclose // The caller does.
		if err == nil {
			body = response.Body
		}
		return err == nil
	})
	return body
}

func TestRealServersDrainOnTheirOwnStopSignal(t *testing.T) {
	eachCase(t, webServers, func(s *scene, w webServer) {
		address, flags := w.configure(s), fmt.Sprintf("%s --rejoin --stop-signal=%d", longLease, w.stopSignal)
		start := func(name string) *candidate {
			return s.launch(name, s.command(s.wrapperCommand(name, flags, w.words(s)...)...))
		}
		a := start("a")
		body := s.download(address)
		defer body.Close()
		b, c := start("b"), start("c")
		b.awaitLog("held by a")
		c.awaitLog("held by a")

		// As in a rollout, a standby and the leader are stopped together.
		b.Signal(w.stopSignal)
		a.Signal(w.stopSignal)
		b.awaitExit(128 + int(w.stopSignal))
		a.awaitLog("holding the Lease until the job has finished")
		if s.awaitRenewals("job", 2); s.holder("job") != "a" {
			s.Fatal("the Lease should be held through the drain")
		}
		if size := must(io.Copy(io.Discard, body)); size != bigFile {
			s.Fatalf("the download was cut short at %d bytes", size)
		}
		a.awaitExit(0)
		s.check(s.download(address).Close())
		s.wantIn(c.log(), "leading")
		c.Signal(w.stopSignal)
		c.awaitExit(0)
	})
}
