package testscripts

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	authorization "k8s.io/api/authorization/v1"
	rbac "k8s.io/api/rbac/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd/api"

	"leaderexec/testscripts/cluster"
)

// Other ways to reach the API server: service accounts, credential plugins, relays and proxies.

func leaseRule(verbs string) rbac.PolicyRule {
	return rbac.PolicyRule{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: strings.Fields(verbs)}
}

const allVerbs = "get watch create update"

// account creates a service account with the given rules, and returns its token.
func (s *scene) account(name string, rules ...rbac.PolicyRule) string {
	token := must(s.cluster().NewAccount(s.namespace(), name))
	object := meta.ObjectMeta{Name: name}
	client := s.cluster().Client.RbacV1()
	role := &rbac.Role{ObjectMeta: object, Rules: rules}
	must(client.Roles(s.namespace()).Create(s.Context(), role, meta.CreateOptions{}))
	must(client.RoleBindings(s.namespace()).Create(s.Context(), &rbac.RoleBinding{
		ObjectMeta: object,
		RoleRef:    rbac.RoleRef{Kind: "Role", Name: name},
		Subjects:   []rbac.Subject{{Kind: "ServiceAccount", Name: name}},
	}, meta.CreateOptions{}))
	if len(rules) > 0 {
		s.awaitPermission(name, rules[0])
	}
	return token
}

// awaitPermission waits for the server's authorizer to catch up with a rule.
func (s *scene) awaitPermission(account string, rule rbac.PolicyRule) {
	s.await("RBAC takes effect", func() bool {
		reviews := s.cluster().Client.AuthorizationV1().SubjectAccessReviews()
		return must(reviews.Create(s.Context(), &authorization.SubjectAccessReview{
			Spec: authorization.SubjectAccessReviewSpec{
				User: "system:serviceaccount:" + s.namespace() + ":" + account,
				ResourceAttributes: &authorization.ResourceAttributes{
					Namespace: s.namespace(), Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0],
					Name: cmp.Or(rule.ResourceNames...),
				},
			},
		}, meta.CreateOptions{})).Status.Allowed
	})
}

// revoke deletes a service account. Its tokens stop working once the server's cache expires.
func (s *scene) revoke(account string) {
	accounts := s.cluster().Client.CoreV1().ServiceAccounts(s.namespace())
	s.check(accounts.Delete(s.Context(), account, meta.DeleteOptions{}))
}

func (s *scene) withToken(token string) string {
	return s.kubeconfigFlag(cluster.Access{User: &api.AuthInfo{Token: token}})
}

// pluginAccess gets its token from a credential plugin that first runs the given script.
func (s *scene) pluginAccess(script, moreStatus string) string {
	const version = "client.authentication.k8s.io/v1"
	s.write("credential", `{"apiVersion":"`+version+`","kind":"ExecCredential","status":{"token":"`+
		s.account("plugin", leaseRule(allVerbs))+`"`+moreStatus+`}}`)
	s.write("plugin", script+"\ncat credential\n")
	return s.kubeconfigFlag(cluster.Access{User: &api.AuthInfo{Exec: &api.ExecConfig{
		APIVersion: version, Command: "sh", Args: []string{s.path("plugin")}, InteractiveMode: api.NeverExecInteractiveMode,
	}}})
}

// detach copies a request so that it can be delivered after its sender has given up.
func detach(r *http.Request) *http.Request {
	body, _ := io.ReadAll(r.Body)
	detached := r.Clone(context.Background())
	detached.Body = io.NopCloser(bytes.NewReader(body))
	return detached
}

func discardResponse() http.ResponseWriter { return httptest.NewRecorder() }

// kubeconfigFlag returns the flag for a kubeconfig with other access.
func (s *scene) kubeconfigFlag(access cluster.Access) string {
	s.files++
	path := s.path(fmt.Sprint("kubeconfig", s.files))
	access.Namespace = s.namespace()
	s.check(s.cluster().WriteKubeconfig(path, access))
	return " --kubeconfig=" + path
}

func (s *scene) relay() (*cluster.Relay, string) {
	relay := must(cluster.NewRelay(s.cluster().Address()))
	s.Cleanup(relay.Close)
	return relay, s.kubeconfigFlag(cluster.Access{Address: relay.Address()})
}

func (s *scene) proxy() (*cluster.Proxy, string) {
	proxy := must(s.cluster().NewProxy())
	s.Cleanup(proxy.Close)
	return proxy, s.kubeconfigFlag(proxy.Access(s.namespace()))
}
