package testscripts

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/rig"
)

// A passing fault of the API server or the network must not cost the leader its term.
// These tests use the default deadlines.

func cutFor(relay *cluster.Relay, lasts time.Duration) {
	relay.Cut()
	time.Sleep(lasts)
	relay.Restore()
}

func TestOneRenewalHangs(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, commits := range map[string]bool{"on its way": false, "after committing": true} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			proxy, via := s.proxy()
			a := s.leader("a", fastRetry+via, "")
			var hung atomic.Bool
			proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
				if r.Method != http.MethodPut || hung.Swap(true) {
					upstream.ServeHTTP(w, r)
					return
				}
				if request := detach(r); commits {
					upstream.ServeHTTP(discardResponse(), request)
				}
				<-r.Context().Done()
			})
			a.awaitLog("no answer about Lease")
			a.stillLeads(renewalsPastDeadline / 2)
		})
	}
}

func TestASilentConnection(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	a := s.leader("a", fastRetry+via, "")
	b := s.standby("b", fastRetry+via, "")
	relay.Strand()
	b.awaitLog("no answer about Lease")
	a.stillLeads(4)
	// Without a working watch it could not tell this release from an expiry.
	c := s.standby("c", longLease, "")
	b.Signal(syscall.SIGSTOP)
	a.Signal(syscall.SIGTERM)
	c.awaitJob()
	b.Signal(syscall.SIGCONT)
	b.awaitLog("held by c")
	c.Signal(syscall.SIGTERM)
	b.awaitJob()
}

func TestTooManyRequests(t *testing.T) {
	slow(t)
	s := newScene(t)
	proxy, via := s.proxy()
	a := s.leader("a", fastRetry+via, "")
	var refused atomic.Int32
	until := sync.OnceValue(func() time.Time { return time.Now().Add(3 * time.Second) })
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if r.Method != http.MethodPut || time.Now().After(until()) {
			upstream.ServeHTTP(w, r)
			return
		}
		refused.Add(1)
		w.Header().Set("Retry-After", "1")
		http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
	})
	a.stillLeads(renewalsPastDeadline)
	if n := refused.Load(); n < 1 || n > 4 {
		s.Fatalf("%d requests in three seconds do not honour Retry-After: 1", n)
	}
}

func TestServerRestart(t *testing.T) {
	long(t)
	// Not parallel: starting a server takes both cores from the tests with short deadlines.
	own := must(cluster.Start())
	t.Cleanup(own.Stop)
	s := newSerialScene(t)
	s.ownCluster = own
	a := s.leader("a", longLease, "")
	b := s.standby("b", longLease, "")
	s.check(own.Restart())
	a.awaitLog("renewals work again")
	a.stillLeads(2)
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
}

// bufferingProxy starts nginx in front of the server, with its default buffering.
func (s *scene) bufferingProxy() (via string) {
	address := "127.0.0.1:" + rig.FreePort()
	s.write("client.pem", string(s.cluster().Config.CertData)+string(s.cluster().Config.KeyData))
	s.write("config", fmt.Sprintf(`pid pid; error_log stderr; master_process off; daemon off; events {}
		http { access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
			server { listen %s; location / { proxy_pass https://%s; proxy_ssl_certificate client.pem; proxy_ssl_certificate_key client.pem; } } }`,
		address, s.cluster().Address()))
	s.launch("nginx", s.command(append(withLibraries("usr/sbin/nginx"), "-e", "stderr", "-p", s.dir, "-c", "config")...))
	s.check(s.download("http://" + address + "/version").Close())
	s.write("proxied", fmt.Sprintf(`{"apiVersion":"v1","kind":"Config","current-context":"c","clusters":[{"name":"c","cluster":{"server":"http://%s"}}],
		"contexts":[{"name":"c","context":{"cluster":"c","namespace":%q}}]}`, address, s.namespace()))
	return " --kubeconfig=proxied"
}

func TestAStandbyOutlastsARefusalAtTheHandover(t *testing.T) {
	slow(t)
	s := newScene(t)
	a := s.leader("a", longLease, "")
	proxy, via := s.proxy()
	// A set makes no bid, so its first write is the acquisition.
	b := s.standby("b", shortLease+via+" --lease=job,other", "")
	a.stillLeads(14) // Longer than b's lease duration.
	var refused atomic.Int32
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if r.Method == http.MethodPut && refused.Add(1) <= 8 {
			http.Error(w, "Forbidden", http.StatusForbidden)
		} else {
			upstream.ServeHTTP(w, r)
		}
	})
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
}

func TestAFiveSecondOutageWithDeadConnections(t *testing.T) {
	long(t)
	// From just after a renewal to just before the next.
	phases := map[string]time.Duration{"early": 0, "midway": 1200 * time.Millisecond, "late": 1800 * time.Millisecond}
	eachCase(t, phases, func(s *scene, phase time.Duration) {
		relay, via := s.relay()
		a := s.leader("a", via, "")
		s.awaitRenewals("job", 1)
		time.Sleep(phase)
		cutFor(relay, 5*time.Second)
		a.stillLeads(3)
	})
}

func TestBehindAProxyThatBuffersWatches(t *testing.T) {
	slow(t)
	s := newSerialScene(t)
	via := s.bufferingProxy()
	holder := s.leader("holder", via, "")
	var waiters []*candidate
	for _, name := range []string{"w1", "w2", "w3"} {
		waiters = append(waiters, s.startQueued(name, via))
	}
	s.await("all three say that they poll", func() bool { return strings.Count(s.annotations(""), "pollMillis") == 3 })
	holder.Signal(syscall.SIGTERM)
	s.awaitOrder("holder w1 w2 w3")
	for _, w := range waiters {
		if w.awaitExit(0); strings.Count(w.log(), "proxy_buffering off") != 1 {
			s.Fatalf("%s should warn once", w.name)
		}
	}
}
