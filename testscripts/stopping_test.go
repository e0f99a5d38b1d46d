package testscripts

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// An image's own stop signal means what TERM does.

func TestTheStopSignalInterruptsARun(t *testing.T) {
	s := newScene(t)
	a := s.launch("a", s.command(s.wrapping("a", "--stop-signal=QUIT --once=v1", "sh", "-c", `trap 'exit 0' QUIT; echo ready; while :; do sleep 0.1; done`)...))
	a.awaitLog("ready")
	a.Signal(syscall.SIGQUIT)
	a.awaitExit(75)
	s.wantIn(s.run(0, "leaderexec", "status", "job"), "interrupted")
}

func TestTheStopSignalEndsAStandby(t *testing.T) {
	eachCase(t, map[string]syscall.Signal{"WINCH": syscall.SIGWINCH, "USR1": syscall.SIGUSR1, "37": 37}, func(s *scene, sig syscall.Signal) {
		a := s.leader("a", longLease, "")
		b := s.standby("b", fmt.Sprintf("%s --stop-signal=%d", longLease, sig), "")
		b.Signal(sig)
		a.Signal(syscall.SIGTERM)
		b.awaitExit(128 + int(sig))
		b.neverStarted()
	})
}

func TestTheStopSignalStartsADrain(t *testing.T) {
	s := newScene(t)
	s.write("healthy", "")
	a := s.leader("a", longLease+" --stop-signal=QUIT --kill-after=3 --grace=300 --rejoin --health-interval=0.5 --health-retries=2 --health-start-period=0",
		"-deaf", "--health-cmd=test -e healthy")
	a.Signal(syscall.SIGQUIT)
	a.awaitSignal(syscall.SIGQUIT)
	s.check(os.Remove(s.path("healthy")))
	a.awaitExit(137)
	if s.wantNotIn(a.log(), "so the term ends", "standing by again"); !slices.Equal(a.signals(), []string{"3"}) {
		s.Fatalf("the job got %v, want one QUIT", a.signals())
	}
}

func TestAsPID1AStandbyWarnsOfADroppedSignal(t *testing.T) {
	s := newScene(t)
	s.leader("a", longLease, "")
	b := s.launch("b", s.command(append(asInit, s.words("b", longLease, "")...)...))
	b.awaitLog("held by a")
	for _, sig := range []syscall.Signal{syscall.SIGWINCH, syscall.SIGUSR1} {
		s.check(syscall.Kill(b.supervisor(), sig))
		b.awaitLog("give --stop-signal SIGWINCH")
	}
	s.check(syscall.Kill(b.supervisor(), syscall.SIGTERM))
	if b.awaitExit(143); strings.Count(b.log(), "warning") != 1 {
		s.Fatal("want one warning")
	}
}

func TestSignalsThatGoCannotCatchDoNotKill(t *testing.T) {
	s := newScene(t)
	a := s.launch("a", s.command(slices.Concat([]string{staticBinary.get()}, s.words("a", longLease, "")[1:])...))
	a.awaitJob()
	for _, sig := range []syscall.Signal{32, 33, 34} {
		s.check(syscall.Kill(a.guard(), sig))
		a.Signal(sig)
		a.stillLeads(1)
	}
	s.wantIn(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", a.awaitJob().PID)))), "SigIgn:\t00000000000")
}

// A webServer is a real one, which finishes its requests on its image's stop signal.
type webServer struct {
	stopSignal syscall.Signal
	config     string
	words      func(s *scene) []string
}

// withLibraries is how to run an unpacked program, whose libraries may not be installed either.
func withLibraries(path string) []string {
	return []string{"env", "LD_LIBRARY_PATH=" + strings.Join(must(filepath.Glob(unpacked("usr/lib/*-linux-*"))), ":"), unpacked(path)}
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
			return s.launch(name, s.command(s.wrapping(name, flags, w.words(s)...)...))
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
