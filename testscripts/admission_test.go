package testscripts

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	admission "k8s.io/api/admission/v1"
	registration "k8s.io/api/admissionregistration/v1"
	coordination "k8s.io/api/coordination/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"leaderexec/testscripts/cluster"
)

// webhook has the real server ask decide about each write of a Lease or pod in the scene's namespace.
func (s *scene) webhook(resource string, decide func() admission.AdmissionResponse) {
	var probed atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admission.AdmissionReview
		_ = json.NewDecoder(r.Body).Decode(&review)
		response := admission.AdmissionResponse{Allowed: true}
		if review.Request.Name == "probe" {
			probed.Store(true)
		} else if review.Request.Resource.Resource == resource {
			response = decide()
		}
		response.UID, review.Response = review.Request.UID, &response
		_ = json.NewEncoder(w).Encode(review)
	}))
	s.Cleanup(server.Close)
	must(s.cluster().Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(s.Context(), &registration.MutatingWebhookConfiguration{
		ObjectMeta: meta.ObjectMeta{Name: s.namespace()},
		Webhooks: []registration.MutatingWebhook{{
			Name: "policy.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registration.SideEffectClassNone),
			NamespaceSelector: &meta.LabelSelector{MatchLabels: map[string]string{core.LabelMetadataName: s.namespace()}},
			ClientConfig: registration.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []registration.RuleWithOperations{{
				Operations: []registration.OperationType{registration.Create, registration.Update},
				Rule:       registration.Rule{APIGroups: []string{"*"}, APIVersions: []string{"v1"}, Resources: []string{"leases", "pods"}},
			}},
		}},
	}, meta.CreateOptions{}))
	s.await("the webhook is in use", func() bool {
		_, _ = s.leases().Create(s.Context(), &coordination.Lease{ObjectMeta: meta.ObjectMeta{Name: "probe"}}, meta.CreateOptions{DryRun: []string{"All"}})
		return probed.Load()
	})
}

func (s *scene) stripAnnotations() (writes *atomic.Int32) {
	writes = new(atomic.Int32)
	s.webhook("leases", func() admission.AdmissionResponse {
		writes.Add(1)
		return admission.AdmissionResponse{
			Allowed: true, PatchType: new(admission.PatchTypeJSONPatch), Patch: []byte(`[{"op":"add","path":"/metadata/annotations","value":{}}]`),
		}
	})
	return writes
}

func TestStrippedAnnotationsStartNothing(t *testing.T) {
	s := newScene(t)
	writes := s.stripAnnotations()
	a := s.start("a", "-q --once=v1", "-for=1s")
	a.awaitExit(125)
	s.wantError(a.log(), "strips the annotations", "admission webhook")
	a.neverStarted()
	if s.wantFree("job"); writes.Load() > 4 {
		s.Fatalf("%d writes", writes.Load())
	}
}

func TestAnnotationsStrippedDuringATerm(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" -q", "")
	writes, began := s.stripAnnotations(), time.Now()
	a.awaitLog("strips the annotations")
	a.stillLeads(4)
	if allowed := 2 + 2*time.Since(began)/time.Second; int64(writes.Load()) > int64(allowed)+2 || strings.Count(a.log(), "\n") != 1 {
		s.Fatalf("%d writes in %v, and it should say so once", writes.Load(), time.Since(began))
	}
}

func TestAdviceFitsARefusal(t *testing.T) {
	type refusal struct {
		arrange func(*scene) (flags string)
		advice  string
	}
	deny := func(code int32) func(*scene) string {
		return func(s *scene) string {
			s.webhook("leases", func() admission.AdmissionResponse {
				return admission.AdmissionResponse{Result: &meta.Status{Code: code, Message: "needs a team label"}}
			})
			return ""
		}
	}
	forbid := func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "blocked by policy", http.StatusForbidden) }
	eachCase(t, map[string]refusal{
		"a webhook's 403": {deny(http.StatusForbidden), "meet that admission rule"},
		"a webhook's 400": {deny(http.StatusBadRequest), "meet that admission rule"},
		"a quota": {func(s *scene) string {
			none := core.ResourceList{"count/leases.coordination.k8s.io": resource.MustParse("0")}
			quotas := s.cluster().Client.CoreV1().ResourceQuotas(s.namespace())
			quota := must(quotas.Create(s.Context(), &core.ResourceQuota{ObjectMeta: meta.ObjectMeta{Name: "few"}, Spec: core.ResourceQuotaSpec{Hard: none}}, meta.CreateOptions{}))
			quota.Status = core.ResourceQuotaStatus{Hard: none, Used: none} // As its controller would.
			must(quotas.UpdateStatus(s.Context(), quota, meta.UpdateOptions{}))
			s.await("the quota is in force", func() bool {
				_, err := s.leases().Create(s.Context(), &coordination.Lease{ObjectMeta: meta.ObjectMeta{Name: "probe"}}, meta.CreateOptions{DryRun: []string{"All"}})
				return err != nil
			})
			return ""
		}, "raise the ResourceQuota"},
		"a gateway": {func(s *scene) string {
			proxy, via := s.proxy()
			proxy.Tamper(func(w http.ResponseWriter, r *http.Request, _ http.Handler) { forbid(w, r) })
			return via
		}, "check the proxy or gateway"},
		"a proxy": {func(s *scene) string {
			proxy := httptest.NewServer(http.HandlerFunc(forbid))
			s.Cleanup(proxy.Close)
			via := s.kubeconfigFlag(cluster.Access{})
			path := strings.TrimPrefix(via, " --kubeconfig=")
			config := must(clientcmd.LoadFromFile(path))
			config.Clusters["test"].ProxyURL = strings.Replace(proxy.URL, "//", "//user:hunter2@", 1)
			s.check(clientcmd.WriteToFile(*config, path))
			return via
		}, "check HTTPS_PROXY"},
	}, func(s *scene, r refusal) {
		log := s.run(125, s.witnessCommand("a", r.arrange(s), "")...)
		s.wantError(log, r.advice)
		s.wantNotIn(log, "leaderexec rbac", "hunter2")
	})
}

func TestTheServersWarningsAreLoggedOnce(t *testing.T) {
	s := newScene(t)
	s.webhook("leases", func() admission.AdmissionResponse {
		return admission.AdmissionResponse{Allowed: true, Warnings: []string{"a team label will be required"}}
	})
	a := s.leader("a", longLease, "")
	if a.stillLeads(3); strings.Count(a.log(), "warning: the server warns: a team label will be required") != 1 {
		s.Fatal("want one warning")
	}
}

func TestTheLabelOutlastsASlowWebhook(t *testing.T) {
	s := newScene(t)
	s.pod("a", nil)
	s.webhook("pods", func() admission.AdmissionResponse {
		time.Sleep(3 * time.Second)
		return admission.AdmissionResponse{Allowed: true}
	})
	s.leader("a", longLease+" --label-pod=role=leader --pod-name=a", "")
	s.awaitLabelled("role=leader", "a")
}

func TestAnEventOutlastsAStartingServersRefusals(t *testing.T) {
	s := newScene(t)
	proxy, via := s.proxy()
	var refused atomic.Int32
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if r.Method == http.MethodPost && refused.Add(1) <= 3 {
			http.Error(w, "Forbidden", http.StatusForbidden)
		} else {
			upstream.ServeHTTP(w, r)
		}
	})
	s.leader("a", longLease+via+" --events", "")
	s.await("the Event is there", func() bool { return strings.Contains(s.events(), "TermStarted") })
}

func (s *scene) events() string {
	var lines []string
	for _, event := range must(s.cluster().Client.CoreV1().Events(s.namespace()).List(s.Context(), meta.ListOptions{
		FieldSelector: "involvedObject.uid=" + string(s.lease("job").UID),
	})).Items {
		lines = append(lines, event.Type+" "+event.Reason+" "+event.Message)
	}
	return strings.Join(lines, "\n")
}

func TestStrippedAnnotationsDoNotHoldUpOnStopped(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --once=v1", "", reportStop)
	s.stripAnnotations()
	a.awaitLog("strips the annotations")
	s.check(syscall.Kill(a.awaitJob().PID, syscall.SIGTERM))
	a.awaitExit(0)
	s.wantIn(s.read("stopped"), "exited 0 true")
	s.wantFree("job")
}
