package testscripts

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/rig"
)

// What others have put in place, or in the way, must neither pick the lock nor cost the term.

func TestALockThatAStrangerMadeFirstIsRefused(t *testing.T) {
	eachCase(t, map[string]string{
		"a directory": "export LEADEREXEC_LOCAL=locks/app",
		"a link":      "user mkdir locks/.hers; chown root locks/.hers; chmod 777 locks/.hers; user ln -s .hers locks/app; export LEADEREXEC_LOCAL=locks/app",
		"a file":      ":",
	}, func(s *scene, setUp string) {
		log := s.asRootAndUser(125, "chmod 1777 locks; "+setUp+"; user leaderexec --once-per=day true; leaderexec --once-per=day true")
		s.wantError(log, "belongs to alice", "anyone may create")
	})
}

func TestAStrangersAnnouncementDoesNotCostTheTerm(t *testing.T) {
	prefix := fmt.Sprintf("locks/.%.8x", sha256.Sum256([]byte("job.lease")))
	eachCase(t, map[string]string{
		"a file":      fmt.Sprintf("user leaderexec true; gosu 4000 touch %s.x.ready; user leaderexec echo ran", prefix),
		"a directory": fmt.Sprintf("leaderexec true; user mkdir -p %s.x.ready/full; leaderexec echo ran", prefix),
	}, func(s *scene, script string) {
		s.wantIn(s.asRootAndUser(0, "chmod 1777 locks; "+script), "ran")
	})
}

func TestAReplacedLeaseIsWaitedOut(t *testing.T) {
	eachCase(t, map[string]string{"replaced": "", "deleted and made anew": "--force"}, func(s *scene, force string) {
		relay, via := s.relay()
		// The default duration leaves kubectl time to replace the Lease before it expires, on a busy machine too.
		s.leader("a", via, "-deaf")
		b := s.standby("b", "", "")
		s.awaitRenewals("job", 1)
		relay.Cut()
		s.write("lease.yaml", "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: job}, spec: {}}")
		s.run(0, strings.Fields("kubectl replace -f lease.yaml "+force)...)
		b.awaitJob()
		s.wantIn(b.log(), "was replaced")
	})
}

func TestAHoldersNameStaysText(t *testing.T) {
	s := newScene(t)
	const odd = "\u2028\u2029\u009b\u202e"
	s.foreignLease("job", "other"+odd, 300, time.Now())
	for _, format := range []string{"text", "json"} {
		a := s.standby(format, longLease+listening+" --log-format="+format, "")
		shown := a.log() + s.run(0, "leaderexec", "status") + s.run(0, "leaderexec", "status", "-o", "json")
		if format == "text" {
			a.awaitStatus("/leader", http.StatusServiceUnavailable, `other\u2028\u2029\u009b\u202e`)
		}
		if strings.ContainsAny(shown, odd) {
			s.Fatalf("it shows %q", shown)
		}
	}
}

func TestRolesNeverShareAName(t *testing.T) {
	s := newScene(t)
	lines := []string{
		"--lease=prod --service-account=team-a:ci", "--lease=prod --service-account=team-b:ci",
		"--lease=a-b --service-account=c", "--lease=a --service-account=b-c", "--lease=a,b --service-account=c",
		"--lease=a-b --slots=2 --service-account=c", "--lease=web --revision=$(REVISION) --service-account=c",
	}
	for i, line := range lines {
		s.write("role.yaml", s.run(0, strings.Fields("leaderexec rbac "+line)...))
		s.run(0, "kubectl", "apply", "-f", "role.yaml")
		if bindings := must(s.cluster().Client.RbacV1().RoleBindings(s.namespace()).List(s.Context(), meta.ListOptions{})); len(bindings.Items) != i+1 {
			s.Fatalf("%q has replaced another", line)
		}
	}
}

func TestAPluginThatIsDownIsNotRunInAHandshake(t *testing.T) {
	s := newScene(t)
	relay := must(cluster.NewRelay(s.cluster().Address()))
	s.Cleanup(relay.Close)
	// kube-apiserver asks every client for a certificate.
	via := s.pluginAccess("[ ! -e down ] || exit 1", expired)
	path := strings.TrimPrefix(via, " --kubeconfig=")
	s.check(os.WriteFile(path, bytes.ReplaceAll(must(os.ReadFile(path)), []byte(s.cluster().Address()), []byte(relay.Address())), 0o600))
	a := s.leader("a", brisk+via, "")
	s.write("down", "")
	a.awaitLog("the credential plugin")
	relay.Reset()
	a.stillLeads(4)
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

func TestBehindAProxyThatBuffersWatches(t *testing.T) {
	s := newSerialScene(t)
	via := s.bufferingProxy()
	holder := s.leader("holder", via, "")
	var waiters []*candidate
	for _, name := range []string{"w1", "w2", "w3"} {
		waiters = append(waiters, s.queued(name, via))
	}
	s.await("all three say that they poll", func() bool { return strings.Count(s.notes(""), "pollMillis") == 3 })
	holder.Signal(syscall.SIGTERM)
	s.awaitOrder("holder w1 w2 w3")
	for _, w := range waiters {
		if w.awaitExit(0); strings.Count(w.log(), "proxy_buffering off") != 1 {
			s.Fatalf("%s should warn once", w.name)
		}
	}
}
