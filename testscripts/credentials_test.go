package testscripts

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"k8s.io/client-go/tools/clientcmd/api"

	"leaderexec/testscripts/cluster"
)

const expired = `,"expirationTimestamp":"2001-01-01T00:00:00Z"`

func TestARewrittenKubeconfigIsReadAgain(t *testing.T) {
	slow(t)
	s := newScene(t)
	a := s.leader("a", longLease, "")
	// Without a watch it keeps asking, and so is refused as soon as the token is.
	via := s.withToken(s.account("old", leaseRule("get create update")))
	b := s.standby("b", longLease+listening+via, "")
	b.awaitStatus("/readyz", 200)
	s.revoke("old")
	b.awaitStatus("/readyz", 503, "refused")

	path, user := strings.TrimPrefix(via, " --kubeconfig="), &api.AuthInfo{Token: s.account("new", leaseRule(allVerbs))}
	relay, _ := s.relay()
	s.check(s.cluster().WriteKubeconfig(path, cluster.Access{Namespace: s.namespace(), User: user, Address: relay.Address()}))
	b.awaitLog("names another server now")
	b.awaitStatus("/readyz", 503, "refused")

	s.check(s.cluster().WriteKubeconfig(path, cluster.Access{Namespace: "elsewhere", User: user}))
	b.awaitStatus("/readyz", 200)
	a.Signal(syscall.SIGTERM)
	if b.awaitJob(); s.holder("job") != "b" {
		s.Fatal("it should keep its namespace")
	}
}

func TestLoggingInDoesNotCountAsWaiting(t *testing.T) {
	slow(t)
	s := newScene(t)
	via := s.pluginAccess(`until [ -e approved ] || [ ! -e "$0" ]; do sleep 0.1; done`, "")
	a := s.start("a", shortLease+via+" --no-wait", "-for=0")
	b := s.start("b", via, "")
	a.awaitLog(`waiting for the credential plugin "sh"`)
	b.awaitLog("waiting for")
	b.Signal(syscall.SIGTERM)
	b.awaitExit(143)
	s.leader("clock", longLease+" --lease=clock", "")
	s.awaitRenewals("clock", 14) // Longer than it would give a silent server.
	s.write("approved", "")
	a.awaitExit(0)
}

func TestASlowRefreshDoesNotCostTheTerm(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", shortLease+s.pluginAccess(`while [ -e hang ] && [ -e "$0" ]; do sleep 0.1; done`, expired), "")
	s.write("hang", "")
	a.stillLeads(10)
}

func TestARefusedTokenIsReplacedByThePlugin(t *testing.T) {
	slow(t)
	s := newScene(t)
	a := s.leader("a", longLease+" --renew-deadline=5"+s.pluginAccess("echo >>runs", ""), "")
	s.write("credential", fmt.Sprintf(`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":%q}}`,
		s.account("second", leaseRule(allVerbs))))
	s.revoke("plugin")
	s.awaitFile("runs", "\n\n")
	a.stillLeads(2)
	s.wantNotIn(a.log(), "warning")
}

func TestAnExpiredOIDCLogin(t *testing.T) {
	eachCase(t, map[string]string{"with no refresh token": "", "with one that is refused": "stale-secret"}, func(s *scene, refresh string) {
		issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if w.Header().Set("Content-Type", "application/json"); r.Method == http.MethodPost {
				w.WriteHeader(http.StatusBadRequest)
			}
			fmt.Fprintf(w, `{"token_endpoint":"http://%s/token","error":"invalid_grant"}`, r.Host)
		}))
		defer issuer.Close()
		via := s.kubeconfigFlag(cluster.Access{User: &api.AuthInfo{AuthProvider: &api.AuthProviderConfig{Name: "oidc", Config: map[string]string{
			"idp-issuer-url": issuer.URL, "client-id": "test", "refresh-token": refresh,
			"id-token": "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":1}`)) + ".c2ln",
		}}}})
		log := s.run(125, s.witnessCommand("a", via, "")...)
		s.wantError(log, `the "oidc" login failed`, "log in again")
		s.wantNotIn(log, "stale-secret")
	})
}

func TestAPodsRevokedTokenIsNotBlamedOnAKubeconfig(t *testing.T) {
	s := newScene(t)
	s.write("token", s.account("app", leaseRule(allVerbs)))
	s.write("ca.crt", string(s.cluster().Config.CAData))
	s.revoke("app")
	s.check(os.Remove(s.path("kubeconfig")))
	host, port, err := net.SplitHostPort(s.cluster().Address())
	s.check(err)
	log := s.run(125, append(asInit, "sh", "-ec", `
		mount -t tmpfs tmpfs /var/run; dir=/var/run/secrets/kubernetes.io/serviceaccount; mkdir -p $dir; cp token ca.crt $dir
		KUBERNETES_SERVICE_HOST=$0 KUBERNETES_SERVICE_PORT=$1 exec leaderexec --lease=job true`, host, port)...)
	s.wantError(log, "this pod's token is revoked")
	s.wantNotIn(log, "kubeconfig")
}

func TestARotatedToken(t *testing.T) {
	slow(t)
	s := newScene(t)
	proxy, _ := s.proxy()
	var valid atomic.Value
	rotate := func(token string) {
		s.write("token.new", token)
		s.check(os.Rename(s.path("token.new"), s.path("token")))
		valid.Store("Bearer " + token)
	}
	rotate("first-secret")
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if r.Header.Get("Authorization") != valid.Load() {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		r.Header.Del("Authorization")
		upstream.ServeHTTP(w, r)
	})
	access := proxy.Access("")
	access.User = &api.AuthInfo{TokenFile: s.path("token")}
	a := s.leader("a", fastRetry+s.kubeconfigFlag(access)+" --log-level=debug", "")
	a.stillLeads(2) // Its watch is open by now, so it is a renewal that gets refused.
	rotate("second-secret")
	a.awaitLog("credentials were not accepted")
	a.stillLeads(renewalsPastDeadline)
	if strings.Contains(a.log(), "-secret") {
		s.Fatal("a token reached the log")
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
	a := s.leader("a", fastRetry+via, "")
	s.write("down", "")
	a.awaitLog("the credential plugin")
	relay.Reset()
	a.stillLeads(4)
}
