package testscripts

import (
	"cmp"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	authentication "k8s.io/api/authentication/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func manifestPath(name string) string {
	return must(filepath.Abs("../docs/manifests/" + name + ".yaml"))
}

// A workload starts the leaderexec of an applied manifest as its pods would, with a witness for the job.
type workload func(pod, job string) *candidate

func (s *scene) apply(manifest, name string) workload {
	s.run(0, "kubectl", "apply", "--validate=strict", "-f", manifestPath(manifest))
	var spec core.PodSpec
	if manifest == "cronjob" {
		spec = must(s.cluster().Client.BatchV1().CronJobs(s.namespace()).Get(s.Context(), name, meta.GetOptions{})).Spec.JobTemplate.Spec.Template.Spec
	} else {
		spec = must(s.cluster().Client.AppsV1().Deployments(s.namespace()).Get(s.Context(), name, meta.GetOptions{})).Spec.Template.Spec
	}
	containers := slices.Concat(spec.InitContainers, spec.Containers)
	install, wrapped := containers[0].Command[1:], containers[1]
	s.run(0, staticBinary.get(), install[0], s.dir+install[1])

	// Nothing of the manifest's may listen or knock outside the test.
	healthy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	s.Cleanup(healthy.Close)
	replacements := []string{"=:29090", "=127.0.0.1:0", "http://$(LEADEREXEC_POD_IP):8080", healthy.URL}
	for _, variable := range wrapped.Env {
		replacements = append(replacements, "$("+variable.Name+")", cmp.Or(variable.Value, "from-a-label"))
	}
	// Crontab fields have spaces, so they are kept apart from the flags that are split.
	own := wrapped.Command[1:slices.Index(wrapped.Command, "--")]
	spaced := func(word string) bool { return strings.Contains(word, " ") }
	whole := slices.DeleteFunc(slices.Clone(own), func(word string) bool { return !spaced(word) })
	flags := strings.NewReplacer(replacements...).Replace(strings.Join(slices.DeleteFunc(slices.Clone(own), spaced), " "))

	rules := must(s.cluster().Client.RbacV1().Roles(s.namespace()).List(s.Context(), meta.ListOptions{})).Items[0].Rules
	if printed := s.printedRules(flags, whole...); !reflect.DeepEqual(rules, printed) {
		s.Fatalf("the Role has %+v, but rbac prints %+v", rules, printed)
	}
	s.awaitPermission(spec.ServiceAccountName, rules[0])
	via := s.withToken(must(s.cluster().Client.CoreV1().ServiceAccounts(s.namespace()).
		CreateToken(s.Context(), spec.ServiceAccountName, &authentication.TokenRequest{}, meta.CreateOptions{})).Status.Token)
	return func(pod, job string) *candidate {
		s.pod(pod, map[string]string{"app": name})
		c := s.launch(pod, s.command(append([]string{s.dir + wrapped.Command[0]}, s.witnessCommand(pod, flags+via+" --pod-name="+pod, job, whole...)[1:]...)...))
		for _, probe := range []*core.Probe{wrapped.LivenessProbe, wrapped.ReadinessProbe} {
			if probe != nil {
				c.awaitStatus(probe.HTTPGet.Path, http.StatusOK)
			}
		}
		return c
	}
}

var update = flag.Bool("update", false, "write the example manifests anew")

// The second line of each plain manifest has the command.
func TestTheExamplesAreWhatInjectPrints(t *testing.T) {
	s := newScene(t)
	plain := must(filepath.Glob("../docs/manifests/plain/*.yaml"))
	if len(plain) < 6 {
		t.Fatalf("found only %q", plain)
	}
	for _, path := range plain {
		example := manifestPath(strings.TrimSuffix(filepath.Base(path), ".yaml"))
		cmd := s.command("sh", "-c", strings.TrimPrefix(strings.Split(string(must(os.ReadFile(path))), "\n")[1], "#"))
		cmd.Dir = filepath.Dir(example)
		printed := must(cmd.Output())
		if *update {
			s.check(os.WriteFile(example, printed, 0o644))
		} else if string(printed) != string(must(os.ReadFile(example))) {
			t.Errorf("%s is out of date; run this test with -update", example)
		}
	}
}

func TestLabelPolicyManifest(t *testing.T) {
	slow(t)
	s := newScene(t)
	if minor := must(strconv.Atoi(must(s.cluster().Client.ServerVersion()).Minor)); minor < 30 {
		s.wantIn(s.run(1, "kubectl", "apply", "-f", manifestPath("label-policy")), "no matches for kind")
		return
	}
	start := s.apply("active-passive", "gateway")
	s.write("policy.yaml", strings.ReplaceAll(string(must(os.ReadFile(manifestPath("label-policy")))), ":default:", ":"+s.namespace()+":"))
	s.run(0, "kubectl", "apply", "--validate=strict", "-f", "policy.yaml")
	s.pod("victim", map[string]string{"app": "bank"})
	patch := func(change string) string {
		output, _ := s.command("kubectl", "--as=system:serviceaccount:"+s.namespace()+":gateway", "--dry-run=server", "patch", "pod/victim", "--subresource=status", "-p", change).CombinedOutput()
		return string(output)
	}
	s.run(0, "kubectl", "create", "rolebinding", "kubectl-reads", "--clusterrole=system:aggregate-to-view", "--serviceaccount="+s.namespace()+":gateway")
	for _, change := range []string{
		`{"status": {"message": "forged"}}`, `{"metadata": {"labels": {"app": "gateway"}}}`, `{"metadata": {"labels": {"app": null}}}`,
		`{"metadata": {"annotations": {"a": "b"}}}`, `{"metadata": {"finalizers": ["example.com/stay"]}}`,
	} {
		s.await(change+" is denied", func() bool { return strings.Contains(patch(change), "leaderexec may change only") })
	}
	a := start("a", "")
	a.awaitJob()
	start("b", "")
	s.awaitLabelled("leaderexec/role=leader", "a")
	a.Signal(syscall.SIGTERM)
	s.awaitLabelled("leaderexec/role=leader", "b")
	s.wantNotIn(a.log(), "--label-pod failed")
}

func TestDeploymentManifest(t *testing.T) {
	s := newScene(t)
	start := s.apply("deployment", "scheduler")
	a := start("a", "")
	a.awaitJob()
	b := start("b", "")
	b.neverStarted()
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
}

func TestActivePassiveManifest(t *testing.T) {
	slow(t)
	s := newScene(t)
	start := s.apply("active-passive", "gateway")
	selector := meta.FormatLabelSelector(&meta.LabelSelector{
		MatchLabels: must(s.cluster().Client.CoreV1().Services(s.namespace()).Get(s.Context(), "gateway", meta.GetOptions{})).Spec.Selector,
	})
	a := start("a", "")
	a.awaitJob()
	start("b", "")
	s.awaitLabelled(selector, "a")
	a.Signal(syscall.SIGTERM)
	s.awaitLabelled(selector, "b")
}

func TestWarmManifest(t *testing.T) {
	slow(t)
	s := newScene(t)
	start := s.apply("warm", "search")
	a := start("a", "")
	a.awaitJob()
	b := start("b", "")
	b.awaitLoad(1)
	s.awaitLabelled("leaderexec/role=leader", "a")
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
	s.awaitLabelled("leaderexec/role=leader", "b")
}

func TestMigrationManifest(t *testing.T) {
	s := newScene(t)
	start := s.apply("migration", "shop")
	for _, c := range []*candidate{start("a", "-for=1s"), start("b", "-for=1s"), start("c", "-for=1s")} {
		c.awaitExit(0)
	}
	if len(s.startOrder()) != 1 {
		s.Fatalf("it ran on %q", s.startOrder())
	}
}

func TestCronJobManifest(t *testing.T) {
	slow(t)
	s := newScene(t)
	start := s.apply("cronjob", "backup")
	manual := s.leader("manual", longLease+" --lease=backup", "")
	start("skipped", "").awaitExit(0)
	manual.Signal(syscall.SIGTERM)
	manual.awaitExit(0)
	if start("next", "-for=0").awaitExit(0); s.startOrder() != "manual next" {
		s.Fatalf("it ran on %q", s.startOrder())
	}
}

func TestScheduleManifest(t *testing.T) {
	s := newScene(t)
	s.apply("schedule", "backup")("a", "").awaitLog("30 2 * * * in Europe/Berlin")
}

// The pod tests replace its crontab, so this runs the one that it has.
func TestCrontabManifest(t *testing.T) {
	s := newScene(t)
	s.run(0, "kubectl", "apply", "--validate=strict", "-f", manifestPath("crontab"))
	spec := must(s.cluster().Client.AppsV1().Deployments(s.namespace()).Get(s.Context(), "cron", meta.GetOptions{})).Spec.Template.Spec
	s.write("crontab", must(s.cluster().Client.CoreV1().ConfigMaps(s.namespace()).Get(s.Context(), "cron", meta.GetOptions{})).Data["crontab"])
	wrapped := spec.Containers[0]
	flags := strings.NewReplacer("=:29090", "=127.0.0.1:0", "/etc/leaderexec", s.dir).Replace(strings.Join(wrapped.Command[1:], " "))

	rules, printed := must(s.cluster().Client.RbacV1().Roles(s.namespace()).List(s.Context(), meta.ListOptions{})).Items[0].Rules, s.printedRules(flags)
	if printed[0].ResourceNames = nil; !reflect.DeepEqual(rules, printed) {
		s.Fatalf("the Role has %+v, but rbac prints, less the names, %+v", rules, printed)
	}
	s.awaitPermission(spec.ServiceAccountName, rules[0])
	via := s.withToken(must(s.cluster().Client.CoreV1().ServiceAccounts(s.namespace()).
		CreateToken(s.Context(), spec.ServiceAccountName, &authentication.TokenRequest{}, meta.CreateOptions{})).Status.Token)
	a := s.launch("a", s.command(strings.Fields("leaderexec "+flags+via)...))
	a.awaitStatus(wrapped.LivenessProbe.HTTPGet.Path, http.StatusOK)
	a.awaitStatus(wrapped.ReadinessProbe.HTTPGet.Path, http.StatusOK)
	a.awaitLog("30 2 * * * in Europe/Berlin")
	s.wantNotIn(a.log(), "warning", "error")
}

// No node here enforces it, so this checks that it names what the Deployment has.
func TestNetworkPolicyManifest(t *testing.T) {
	s := newScene(t)
	s.run(0, "kubectl", "apply", "--validate=strict", "-f", manifestPath("deployment"), "-f", manifestPath("networkpolicy"))
	pod := must(s.cluster().Client.AppsV1().Deployments(s.namespace()).Get(s.Context(), "scheduler", meta.GetOptions{})).Spec.Template
	policy := must(s.cluster().Client.NetworkingV1().NetworkPolicies(s.namespace()).Get(s.Context(), "leaderexec-scheduler", meta.GetOptions{})).Spec
	for _, selector := range []*meta.LabelSelector{&policy.PodSelector, policy.Ingress[0].From[0].PodSelector, policy.Egress[0].To[0].PodSelector} {
		if !reflect.DeepEqual(selector.MatchLabels, pod.Labels) {
			s.Errorf("%v does not select the pods", selector)
		}
	}
	if port := pod.Spec.Containers[0].Ports[0].Name; policy.Ingress[0].Ports[0].Port.StrVal != port || policy.Egress[0].Ports[0].Port.StrVal != port {
		s.Errorf("the policy does not name the port %q", port)
	}
}

func TestFlowSchemaManifest(t *testing.T) {
	s := newScene(t)
	apply := []string{"kubectl", "apply", "--validate=strict", "--dry-run=server", "-f", manifestPath("flowschema")}
	if minor := must(strconv.Atoi(must(s.cluster().Client.ServerVersion()).Minor)); minor < 29 {
		s.wantIn(s.run(1, apply...), `no matches for kind "FlowSchema"`)
		return
	}
	s.run(0, apply...)
	s.run(0, "kubectl", "get", "prioritylevelconfiguration", "leader-election")
}

func TestAlertRulesNameRealMetrics(t *testing.T) {
	s := newScene(t)
	s.write("tab", s.cronLine("one", "@every 1s", ""))
	a := s.crontab("a", longLease+listening)
	for _, metric := range regexp.MustCompile(`leaderexec_\w+`).FindAllString(string(must(os.ReadFile("../docs/alerts.yaml"))), -1) {
		a.awaitStatus("/metrics", http.StatusOK, "\n# TYPE "+metric+" ")
	}
}

func (s *scene) awaitLabelled(selector, want string) {
	s.Helper()
	s.await(selector+" selects "+want, func() bool {
		var names []string
		for _, pod := range must(s.cluster().Client.CoreV1().Pods(s.namespace()).List(s.Context(), meta.ListOptions{LabelSelector: selector})).Items {
			names = append(names, pod.Name)
		}
		return strings.Join(names, " ") == want
	})
}
