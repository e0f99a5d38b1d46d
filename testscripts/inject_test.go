package testscripts

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	authentication "k8s.io/api/authentication/v1"
	core "k8s.io/api/core/v1"
	rbac "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"
)

// offline spares the registry, for the chart and for plainWeb.
const (
	ownImage = "--image=127.0.0.1:1/leaderexec:v1"
	offline  = ` --container=web --entrypoint=["launch"] --stop-signal=QUIT`
)

func plainWeb(image string) string {
	return `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: ` + image + "\n"
}

func (s *scene) tryInject(input, flags string) (stdout, stderr string, err error) {
	var complaint bytes.Buffer
	cmd := s.command(append([]string{"leaderexec", "inject", ownImage}, strings.Fields(flags)...)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaint
	output, err := cmd.Output()
	return string(output), complaint.String(), err
}

func (s *scene) inject(input, flags string) string {
	s.Helper()
	output, complaint, err := s.tryInject(input, flags)
	if err != nil {
		s.Fatalf("inject %s: %s", flags, complaint)
	}
	return output
}

func (s *scene) wantRefusal(input, flags string, parts ...string) string {
	s.Helper()
	output, complaint, err := s.tryInject(input, flags)
	if err == nil || err.Error() != "exit status 125" || output != "" || strings.Count(complaint, "\n") != 1 {
		s.Fatalf("inject %s: %v, with %q and\n%s", flags, err, complaint, output)
	}
	s.wantError(complaint, parts...)
	return complaint
}

func (s *scene) applyText(manifests string) {
	s.Helper()
	s.write("applied.yaml", manifests)
	s.wantNotIn(s.run(0, "kubectl", "apply", "--validate=strict", "-f", "applied.yaml"), "deprecated")
}

func (s *scene) livePod(name string) core.PodSpec {
	return must(s.cluster().Client.AppsV1().Deployments(s.namespace()).Get(s.Context(), name, meta.GetOptions{})).Spec.Template.Spec
}

func chartPath() string { return must(filepath.Abs("testdata/chart")) }

func (s *scene) chart() string {
	return string(must(s.command(os.Getenv("LEADEREXEC_TEST_HELM3"), "template", "shop", chartPath()).Output()))
}

func TestStandbysAreRefusedUntilEveryPodIsWrapped(t *testing.T) {
	slow(t)
	s := newScene(t)
	const standbys = offline + " --replicas=3"
	plain := plainWeb("web:v1")
	s.wantRefusal(plain, standbys, "not found", s.namespace(), "--assume-wrapped")
	s.wantRefusal(plain, standbys+" --kubeconfig=/dev/null", "no Kubernetes configuration", "--assume-wrapped")
	s.wantRefusal(plain, standbys+s.withToken(must(s.cluster().NewAccount(s.namespace(), "nobody"))), "forbidden", "--assume-wrapped")
	s.applyText(plain)
	s.pod("old", map[string]string{"app": "web"})
	s.pod("unrelated", map[string]string{"app": "other"})
	s.wantRefusal(plain, standbys, "in the cluster it is not wrapped")
	s.applyText(s.inject(plain, offline+" --lease=mine"))
	s.wantRefusal(plain, standbys, "another Lease than web")
	s.wantRefusal(plain, standbys+" --lease=mine", "its pod old is not wrapped")
	s.run(0, "kubectl", "delete", "pod", "old")

	s.run(0, "kubectl", "expose", "deployment/web", "--port=80")
	s.wantRefusal(plain, standbys+" --lease=mine", "the cluster has Service/web, which would send clients to standbys")
	live := func() string { return s.run(0, "kubectl", "get", "deployment,service", "-o", "yaml") }
	s.wantRefusal(live(), "--replicas=3", "does not label its leader")
	s.applyText(s.inject(live(), ""))
	s.applyText(s.inject(live(), "--replicas=3"))
	s.wantIn(live(), "replicas: 3", "leaderexec/role: leader", "- --lease=mine")

	const service = "---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}}}\n"
	rerun, said, _ := s.tryInject(plain+service, offline) // The first step, run again.
	s.wantIn(rerun+said, "leaderexec/role: leader", "give --replicas to keep them")
	s.wantRefusal(rerun, "--remove", "all 3 replicas would run") // It states no replicas.
	s.wantRefusal(rerun, "--remove --namespace=default", "not found", "check --namespace")
	s.run(0, "kubectl", "autoscale", "deployment/web", "--max=5")
	s.wantRefusal(live(), "--replicas=3", "HorizontalPodAutoscaler/web")
	s.run(0, "kubectl", "delete", "hpa/web")

	s.wantRefusal(live(), "--remove", "all 3 replicas would run", "--replicas 1")
	s.wantRefusal(s.run(0, "kubectl", "get", "deployment", "-o", "yaml"), "--remove", "Service/web", "add that to the input")
	s.applyText(s.inject(live(), "--replicas=1"))
	s.applyText(s.inject(live(), "--remove"))
	s.wantNotIn(live(), "leaderexec")
}

// kubectl apply removes only what it has applied itself, or is told to.
func TestWhatKubectlHasNotAppliedIsWrappedAndUnwrapped(t *testing.T) {
	slow(t)
	eachCase(t, map[string]string{"YAML": "yaml", "JSON": "json"}, func(s *scene, format string) {
		s.write("plain.yaml", s.chart())
		s.run(0, "kubectl", "create", "-f", "plain.yaml")
		live := func() string {
			return s.run(0, "kubectl", "get", "deployment,service", "--show-managed-fields", "-o", format)
		}
		before := s.livePod("shop")
		s.applyText(s.inject(live(), offline))
		if web := s.livePod("shop").Containers[0]; web.Lifecycle != nil || web.ReadinessProbe.TCPSocket != nil || web.LivenessProbe.HTTPGet.Port.StrVal != "leaderexec" {
			s.Fatalf("%+v", web)
		}
		s.applyText(s.inject(live(), "--remove"))
		if after := s.livePod("shop"); !reflect.DeepEqual(before, after) {
			s.Fatalf("it was\n%+v\nand is\n%+v", before, after)
		}
	})
}

func TestAFileIsWrappedHoweverItWasInstalled(t *testing.T) {
	slow(t)
	const serverSide = "apply --server-side"
	eachCase(t, map[string][2]string{
		"created": {"create", "apply"}, "applied": {"apply", "apply"}, "on the server": {serverSide, serverSide},
	}, func(s *scene, verbs [2]string) {
		s.write("plain.yaml", s.chart())
		s.run(0, strings.Fields("kubectl "+verbs[0]+" -f plain.yaml")...)
		s.write("wrapped.yaml", s.inject(s.chart(), offline))
		s.run(0, strings.Fields("kubectl "+verbs[1]+" -f wrapped.yaml")...)
		if web := s.livePod("shop").Containers[0]; web.Lifecycle != nil || web.ReadinessProbe.TCPSocket != nil {
			s.Fatalf("%+v", web)
		}
	})
}

func TestTheDefaultAccountsPullSecretsAreCarriedOver(t *testing.T) {
	s := newScene(t)
	s.applyText("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, imagePullSecrets: [{name: company}]}")
	wrapped := s.inject(plainWeb("web:v1"), offline)
	s.wantIn(wrapped, "imagePullSecrets:\n  - name: company\n", "{kind: ServiceAccount, name: leaderexec-web}")
	if s.inject(wrapped, "--kubeconfig=/dev/null") != wrapped {
		t.Fatal("its own output has changed")
	}
}

const helmRecipe = "helm upgrade"

// recipe is the manual's shell block that has the text.
func recipe(text string) string {
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile("../docs/guides/kubernetes.md"))), -1) {
		if strings.Contains(block[1], text) {
			return block[1]
		}
	}
	panic("the manual has no recipe with " + text)
}

// followRecipe runs it on the chart, whose image is in a registry. No controller runs here, so no rollout would end.
func (s *scene) followRecipe(text, helm string) {
	address := s.registry()
	s.logIn(address, registryPassword)
	s.push(address+"/shop:nginx", map[string]v1.Config{"linux/amd64": {Entrypoint: []string{"launch"}, StopSignal: "SIGQUIT"}})
	s.check(os.CopyFS(s.path("chart"), os.DirFS(chartPath())))
	s.write("chart/values.yaml", strings.Replace(s.read("chart/values.yaml"), "127.0.0.1:5000", address, 1))
	s.check(os.MkdirAll(s.path("app"), 0o755))
	s.check(os.Symlink(helm, s.path("helm")))
	s.applyText("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: evidence}, spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}")
	script := regexp.MustCompile(`(?m)^kubectl rollout status.*$`).ReplaceAllString(recipe(text), "")
	if text == helmRecipe {
		s.run(0, helm, "install", "app", "./chart")
	}
	if helm == os.Getenv("LEADEREXEC_TEST_HELM4") {
		script = recipe("# Helm 4 only") + script
	}
	s.run(0, "bash", "-euo", "pipefail", "-c", `
		PATH=$PWD:$PATH
		export LEADEREXEC_CONTAINER=web
		IMAGE=127.0.0.1:1/leaderexec:v1 NAMESPACE=$1
		helm template app ./chart | tee app.yaml >app/all.yaml
		echo 'resources: [all.yaml]' >app/kustomization.yaml
		`+strings.ReplaceAll(script, "/usr/share/leaderexec/helm", `"$2"`), "bash", s.namespace(), must(filepath.Abs("../packaging/helm")))
}

func TestTheRecipesForWrapping(t *testing.T) {
	slow(t)
	helm3, helm4 := os.Getenv("LEADEREXEC_TEST_HELM3"), os.Getenv("LEADEREXEC_TEST_HELM4")
	type variant struct{ text, helm, replicas string }
	eachCase(t, map[string]variant{
		"plain files": {"# then add standbys", helm3, "3"}, "Helm 3": {helmRecipe, helm3, "3"}, "Helm 4": {helmRecipe, helm4, "3"}, "kustomize": {"-o kustomize", helm3, "1"},
	}, func(s *scene, v variant) {
		s.followRecipe(v.text, v.helm)
		s.wantIn(s.run(0, "kubectl", "get", "deployment/app", "service/app", "role/leaderexec-app", "-o", "yaml"),
			"replicas: "+v.replicas, "- --stop-signal=QUIT", "- launch", "leaderexec/role: leader")
		if v.text == helmRecipe {
			s.run(0, "kubectl", "scale", "deployment/app", "--replicas=1")
			s.wantRefusal(s.run(0, "kubectl", "get", "deployment,service", "-o", "yaml"), "--remove", "only in part")
			s.run(0, v.helm, "uninstall", "app")
			s.run(0, "kubectl", "get", "role/leaderexec-app", "rolebinding/leaderexec-app", "serviceaccount/leaderexec-app")
			s.run(0, "env", "LEADEREXEC_CONTAINER=web", v.helm, "install", "app", "./chart", "--post-renderer=leaderexec", "--post-renderer-args=inject", "--post-renderer-args="+ownImage)
		}
		if v.text == "# then add standbys" {
			s.run(0, "bash", "-euo", "pipefail", "-c", "export LEADEREXEC_CONTAINER=web; IMAGE=127.0.0.1:1/leaderexec:v1; kubectl create -f - <<<'"+
				"{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: app}}'\n"+regexp.MustCompile(`(?m)^kubectl rollout status.*$`).ReplaceAllString(recipe("--remove"), ""))
			s.wantNotIn(s.run(0, "kubectl", "get", "deployment,service,role,rolebinding,serviceaccount,pdb,lease", "-o", "yaml"), "leaderexec")
		}
	})
}

// objectsOf makes a stream comparable. A key that is null counts as absent.
func objectsOf(stream string) map[string]string {
	nullKey := regexp.MustCompile(`,"\w+":null|"\w+":null,`)
	objects := map[string]string{}
	for document := range strings.SplitSeq(stream, "---\n") {
		var head meta.PartialObjectMetadata
		text := must(yaml.YAMLToJSON([]byte(document)))
		if json.Unmarshal(text, &head) == nil && head.Kind != "" {
			objects[head.Kind+"/"+head.Name] = nullKey.ReplaceAllString(string(text), "")
		}
	}
	return objects
}

func TestAComponentMakesTheSameChangeOrFails(t *testing.T) {
	slow(t)
	s := newScene(t)
	const flags = offline + " --replicas=3 --assume-wrapped"
	plain := s.chart()
	s.write("kustomization.yaml", "resources: [base.yaml]\ncomponents: [wrap]\n")
	s.write("base.yaml", plain)
	for range 2 {
		s.inject(plain, flags+" -o kustomize --to=wrap")
	}
	if built, printed := objectsOf(s.run(0, "kubectl", "kustomize")), objectsOf(s.inject(plain, flags)); !reflect.DeepEqual(built, printed) || len(built) != 6 {
		t.Fatalf("kustomize built\n%v\nand inject printed\n%v", built, printed)
	}
	for old, edited := range map[string]string{
		"shop:nginx": "shop:other", "periodSeconds: 3": "periodSeconds: 4", "name: shop\nspec:\n  replicas": "name: renamed\nspec:\n  replicas",
		"          args:": "          command: [other]\n          args:",
	} {
		s.write("base.yaml", strings.Replace(plain, old, edited, 1))
		s.run(1, "kubectl", "kustomize")
	}
	s.write("base.yaml", strings.Replace(plain, "- /config", "- /other", 1))
	s.wantIn(s.run(0, "kubectl", "kustomize"), "- /other")
	s.wantRefusal(plain, flags+" -o kustomize --to=.", "files that inject did not make")
	s.wantIn(s.read("kustomization.yaml"), "base.yaml")
}

func TestInjectReadsFilesAndRefusesMistakes(t *testing.T) {
	slow(t)
	s := newScene(t)
	s.check(os.Mkdir(s.path("dir"), 0o755))
	s.write("dir/a.yml", plainWeb("web:v1"))
	s.write("dir/README.md", "no manifest")
	s.write("b.json", `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}`)
	s.applyText(s.inject("", offline+" -f b.json -f dir"))
	s.run(0, "kubectl", "get", "configmap/b", "deployment/web")
	for flags, want := range map[string]string{
		"-f missing.yaml": "no such file", "-f dir/README.md": "not a Kubernetes object", "app.yaml": "only flags", "--local=locks": "a lock of its own",
		"-o kustomize": "--to DIR", "--replicas=0": "--replicas", "--remove --replicas=1": "one step", "--no-wait --rejoin": "contradict",
		"--image=Not/An:Image!": "--image",
	} {
		s.wantRefusal(plainWeb("web:v1"), offline+" "+flags, want)
	}
	s.wantRefusal(strings.Repeat("# padding\n", 4<<20), "", "larger than 32 MiB")
	s.wantNotIn(s.wantRefusal(plainWeb(`"web\e[2J"`), ""), "\x1b")
}

func TestKubectlFindsThePlugin(t *testing.T) {
	s := newScene(t)
	kubectl := func(args ...string) string {
		return s.run(0, append([]string{"env", fmt.Sprintf("PATH=%s:%s", must(filepath.Abs("../packaging/kubectl")), os.Getenv("PATH")), "kubectl"}, args...)...)
	}
	s.write("app.yaml", plainWeb("web:v1"))
	s.wantIn(kubectl(strings.Fields("leaderexec inject -f app.yaml "+ownImage+offline)...), "- --lease=web")
	s.wantIn(kubectl("__complete", "leaderexec", "inject", "-o", ""), "yaml\nkustomize\n")
}

// Once a template is in use, the linker keeps every exported method, and each run pays for their pages.
func TestTheBinaryHasNoTemplates(t *testing.T) {
	if strings.Contains(string(must(os.ReadFile(staticBinary.get()))), "text/template.(*state)") {
		t.Fatal(`text/template is linked; "go build -ldflags=-dumpdep" shows what reaches it`)
	}
}

// asAccount runs kubectl as the account that inject has made for plainWeb, and returns what it printed.
func (s *scene) asAccount(args ...string) string {
	account := "--as=system:serviceaccount:" + s.namespace() + ":leaderexec-web"
	output, _ := s.command(append([]string{"kubectl", account}, args...)...).CombinedOutput()
	return string(output)
}

const webService = "---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}\n"

func TestTheWrappedAccountCanLabelAPodButNotChangeItsImage(t *testing.T) {
	s := newScene(t)
	s.applyText(s.inject(plainWeb("web:v1")+webService, offline))
	s.pod("a", nil)
	s.pod("victim", nil)
	s.await("the Role takes effect", func() bool { return strings.Contains(s.asAccount("get", "pods"), "victim") })
	token := must(s.cluster().Client.CoreV1().ServiceAccounts(s.namespace()).
		CreateToken(s.Context(), "leaderexec-web", &authentication.TokenRequest{}, meta.CreateOptions{})).Status.Token
	s.leader("a", longLease+" --lease=web --label-pod=leaderexec/role=leader --pod-name=a"+s.withToken(token), "")
	s.awaitLabelled("leaderexec/role=leader", "a")

	config := must(clientcmd.BuildConfigFromFlags("", strings.TrimPrefix(s.withToken(token), " --kubeconfig=")))
	pods := kubernetes.NewForConfigOrDie(config).CoreV1().Pods(s.namespace())
	change := []byte(`{"spec": {"containers": [{"name": "app", "image": "evil"}]}}`)
	_, err := pods.Patch(s.Context(), "victim", types.StrategicMergePatchType, change, meta.PatchOptions{})
	if !apierrors.IsForbidden(err) {
		t.Errorf("patching a pod gave %v", err)
	}
	victim := must(pods.Patch(s.Context(), "victim", types.StrategicMergePatchType, change, meta.PatchOptions{}, "status"))
	if image := victim.Spec.Containers[0].Image; image != "app" {
		t.Errorf("through its status, the image became %q", image)
	}
}

func TestWhatTheLastReleaseWrappedIsUpgradedAndUnwrapped(t *testing.T) {
	slow(t)
	s := newScene(t)
	plain := plainWeb("web:v1") + "          readinessProbe: {tcpSocket: {port: 80}}\n" + webService
	s.applyText(plain)
	before := s.livePod("web")
	old := s.command(append([]string{lastRelease.get(), "inject", "--image=127.0.0.1:1/leaderexec:0.3.0"}, strings.Fields(offline)...)...)
	old.Stdin = strings.NewReader(plain)
	s.applyText(string(must(old.Output())))
	live := func() string { return s.run(0, "kubectl", "get", "deployment,service", "-o", "yaml") }
	const keeps = "release 0.3.0 labels its pod that way"
	hasOldPermission := func() bool {
		rules := must(s.cluster().Client.RbacV1().Roles(s.namespace()).Get(s.Context(), "leaderexec-web", meta.GetOptions{})).Rules
		return slices.ContainsFunc(rules, func(r rbac.PolicyRule) bool { return r.Resources[0] == "pods" && r.Verbs[0] == "patch" })
	}

	// With the same image, the pods get no flag that 0.3.0 would refuse.
	s.write("live.yaml", live())
	s.wantNotIn(s.runLine(0, "inject -f live.yaml"), "--ready-interval", "--ride-out=auto")

	oldPod := s.livePod("web")
	must(s.cluster().Client.CoreV1().Pods(s.namespace()).Create(s.Context(), &core.Pod{
		ObjectMeta: meta.ObjectMeta{Name: "old", Labels: map[string]string{"app": "web"}}, Spec: oldPod,
	}, meta.CreateOptions{}))
	for _, input := range []func() string{live, func() string { return plain }} {
		upgraded, said, err := s.tryInject(input(), offline)
		s.check(err)
		s.applyText(upgraded)
		s.wantIn(said+upgraded, keeps, "--ready-interval=10s", "--ride-out=auto")
		if !hasOldPermission() {
			t.Fatal("the pod of 0.3.0 can no longer label itself")
		}
	}

	s.run(0, "kubectl", "delete", "pod", "old")
	s.applyText(s.inject(live(), ""))
	if hasOldPermission() {
		t.Error("the account can still patch pods")
	}
	s.applyText(s.inject(live(), "--remove"))
	if after := s.livePod("web"); !reflect.DeepEqual(before, after) {
		t.Errorf("it was\n%+v\nand is\n%+v", before, after)
	}
}

func TestATypedListStaysValid(t *testing.T) {
	s := newScene(t)
	list := "apiVersion: apps/v1\nkind: DeploymentList\nitems:\n- " + strings.ReplaceAll(plainWeb("web:v1"), "\n", "\n  ")
	s.applyText(s.inject(list, offline))
	s.run(0, "kubectl", "get", "deployment/web", "role/leaderexec-web")
}
