//go:build pods

package pods

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	batch "k8s.io/api/batch/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/testscripts/rig"
)

const (
	// chartName is also that of the lock which a witness takes when it has no Lease. So plain and wrapped pods share it.
	chartName = "job"
	ownImage  = "--image=127.0.0.1:5000/leaderexec:v1"
)

// A release is the chart in one site.
type release struct{ *site }

// output is what a program prints for the input, or else its error output.
func (s *site) output(input, program string, args ...string) (string, error) {
	var complaint strings.Builder
	cmd := exec.Command(program, append(args, "--namespace="+s.namespace)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaint
	text, err := cmd.Output()
	if err != nil {
		return complaint.String(), err
	}
	return string(text), nil
}

func (s *site) mustOutput(input, program string, args ...string) string {
	s.Helper()
	text, err := s.output(input, program, args...)
	if err != nil {
		s.Fatalf("%s %q: %s", program, args, text)
	}
	return text
}

func (s *site) inject(manifests string, flags ...string) {
	s.Helper()
	s.feed(s.mustOutput(manifests, "leaderexec", append([]string{"inject", ownImage}, flags...)...), "apply", "-f", "-")
}

func (r release) render(values string) string {
	rig.Must(0, os.WriteFile(filepath.Join(string(r.Evidence), "healthz"), []byte("ok"), 0o644))
	return r.mustOutput(values, "helm", "template", chartName, filepath.Join(node, "chart"), "--values=-")
}

func (r release) deploy(values string, flags ...string) {
	r.Helper()
	r.inject(r.render(values), append(flags, "--container=web")...)
}

func (s *site) awaitRolledOut(kind string, ready int) {
	s.Helper()
	s.kubectl("rollout", "status", kind+"/"+s.name, "--timeout="+waitTimeout.String())
	s.awaitReady(ready)
}

func (r release) wantTooEarly() {
	r.Helper()
	if said, err := r.output(r.render(""), "leaderexec", "inject", ownImage, "--container=web", "--replicas=3"); err == nil || !strings.Contains(said, "is not wrapped") {
		r.Fatalf("standbys beside an unwrapped pod: %s", said)
	}
}

func TestAChartIsWrappedRolledAndUnwrapped(t *testing.T) {
	r := release{newSite(t, chartName)}
	r.feed(r.render(""), "apply", "-f", "-")
	r.awaitRolledOut("deployment", 1)
	customer := r.startCustomer()
	r.feed(r.render("release: second"), "apply", "-f", "-")
	r.awaitStart(2)
	r.awaitRolledOut("deployment", 1)
	customer.after("a plain rollout")

	r.wantTooEarly()
	r.deploy("")
	r.awaitStart(3)
	r.awaitRolledOut("deployment", 1)
	customer.after("wrapping")
	r.deploy("", "--replicas=3")
	r.awaitRolledOut("deployment", 3)
	customer.after("adding standbys")
	r.await("no unwrapped revision is left to roll back to", func() bool { return strings.Count(r.kubectl("get", "replicasets", "-o", "name"), "replicaset") == 1 })

	starts, old, finish := len(r.starts()), r.leader(), r.bigDownload()
	r.deploy("release: good", "--replicas=3")
	r.await("preStop has run", func() bool {
		drained, _ := os.ReadFile(filepath.Join(string(r.Evidence), "drained"))
		return strings.Contains(string(drained), old+"\n")
	})
	finish()
	r.awaitRolledOut("deployment", 3)
	r.wantStarts(starts + 1)
	customer.after("a good release")

	good := r.podNames()
	for i, bad := range [][2]string{{"crashes", `args: [/bin/sh, -c, "sleep 1; exit 1"]`}, {"hangs", `args: [/bin/sleep, "3600"]`}} {
		r.deploy(bad[1], "--replicas=3")
		r.awaitFailures(i+1, 1, good)
		r.wantPods(good)
		customer.after("a release that " + bad[0])
	}

	r.deploy("release: good", "--replicas=1")
	r.awaitRolledOut("deployment", 1)
	customer.after("going back to one replica")
	starts = len(r.starts())
	r.inject(r.kubectl("get", "deployment,service", "-o", "yaml"), "--remove")
	if r.awaitStart(starts+1).Token != 0 {
		t.Fatal("it still runs under a Lease")
	}
	r.awaitRolledOut("deployment", 1)
	r.kubectl("delete", "serviceaccount,role,rolebinding,pdb", "leaderexec-"+chartName)
	customer.after("unwrapping")
}

func TestAClientIsServedThroughAReleaseARollbackAndAnEviction(t *testing.T) {
	r := release{newSite(t, chartName)}
	r.deploy("", "--replicas=2", "--assume-wrapped")
	r.awaitRolledOut("deployment", 2)
	customer := r.startCustomer()

	r.deploy("release: good", "--replicas=2")
	r.awaitStart(2)
	r.awaitRolledOut("deployment", 2)
	customer.after("a good release, with two replicas")

	r.kubectl("rollout", "undo", "deployment/"+chartName)
	r.awaitStart(3)
	r.awaitRolledOut("deployment", 2)
	customer.after("a rollback, with two replicas")

	starts := len(r.starts())
	eviction := &policy.Eviction{ObjectMeta: meta.ObjectMeta{Name: r.leader(), Namespace: r.namespace}}
	r.await("the budget allows the eviction", func() bool { return client.PolicyV1().Evictions(r.namespace).Evict(t.Context(), eviction) == nil })
	r.awaitStart(starts + 1)
	r.awaitReady(2)
	customer.after("an eviction")
}

// The release is live, since it answers the liveness probe. But it does not listen on the port of its readiness probe.
func TestAReleaseThatIsNeverReadyCostsOneOutage(t *testing.T) {
	const rolling = "strategy: RollingUpdate\n"
	r := release{newSite(t, chartName)}
	r.deploy(rolling, "--replicas=2", "--assume-wrapped")
	r.awaitRolledOut("deployment", 2)
	customer, good := r.startCustomer(), r.podNames()

	r.deploy(rolling+"readinessPort: 9", "--replicas=2")
	r.awaitFailures(1, 1, good)
	customer.after("a release that is never ready")
	r.await("the new pod has given up", func() bool {
		status, _ := r.try("", "leaderexec", "status", chartName, "-o", "wide")
		return strings.Contains(status, "never passed its checks")
	})
	r.wantPods(good)
	r.wantStarts(3)
	if output, err := r.try("", "kubectl", "rollout", "status", "deployment/"+chartName, "--timeout=1s"); err == nil {
		t.Fatal(output)
	}
}

// bigDownload is interrupted unless nginx gets its image's stop signal.
func (s *site) bigDownload() (finish func()) {
	rig.Must(0, os.WriteFile(filepath.Join(string(s.Evidence), "big"), make([]byte, bigFile), 0o644))
	return s.download()
}

// Before --replicas, the Service of a rolling update keeps its selector. The old leader is then a standby for a while.
func TestOneReplicaWithARollingUpdate(t *testing.T) {
	const rolling = "strategy: RollingUpdate\n"
	r := release{newSite(t, chartName)}
	r.deploy(rolling)
	r.awaitReady(1)
	customer := r.startCustomer()
	r.deploy(rolling + "release: good")
	r.awaitStart(2)
	r.awaitRolledOut("deployment", 1)
	customer.after("a good release, with one replica")
	r.kubectl("rollout", "undo", "deployment/"+chartName)
	r.awaitStart(3)
	r.awaitRolledOut("deployment", 1)
	customer.after("a rollback, with one replica")
	r.deploy(rolling+"release: good", "--replicas=2")
	r.awaitRolledOut("deployment", 2)
	r.wantStarts(4) // Kubernetes also scales the old ReplicaSet up, and that pod gets no turn.
	customer.after("adding standbys to a rolling update")
}

// The pod has no token, and a kubeconfig that is not leaderexec's.
const plainPod = `{metadata: {labels: {app: job}}, spec: {RESTART
  automountServiceAccountToken: false, terminationGracePeriodSeconds: 5,
  securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}},
  volumes: [{name: data, persistentVolumeClaim: {claimName: evidence}}],
  containers: [{name: web, image: "127.0.0.1:5000/shop:nginx", args: [/bin/sh, -c, 'trap exit QUIT; sleep SECONDS & wait'],
    env: [{name: KUBECONFIG, value: /config}], volumeMounts: [{name: data, mountPath: /evidence}],
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}}`

func plainService(kind string) string {
	pod := strings.NewReplacer("RESTART", "", "SECONDS", "3600").Replace(plainPod)
	return "apiVersion: apps/v1\nkind: " + kind + "\nmetadata: {name: job}\nspec: {selector: {matchLabels: {app: job}}, template: " + pod + "}\n"
}

func TestOtherKindsAreWrapped(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"StatefulSet", "DaemonSet"} {
		t.Run(kind, func(t *testing.T) {
			s := newSite(t, chartName)
			s.feed(plainService(kind), "apply", "-f", "-")
			s.awaitStart(1)
			s.inject(plainService(kind))
			if s.awaitStart(2).Token == 0 {
				t.Fatal("it runs without a Lease")
			}
			s.awaitReady(1)
			if kind == "StatefulSet" {
				s.inject(plainService(kind), "--replicas=2")
				s.awaitRolledOut(kind, 2)
				leader, starts := s.leader(), len(s.starts())
				s.kubectl("delete", "pod", leader, "--wait=false")
				if s.awaitStart(starts+1).Name == leader {
					t.Fatal("the standby did not take over")
				}
				return
			}
			// The plain manifest undoes it too, and needs nothing that inject has made.
			s.kubectl("delete", "serviceaccount", "leaderexec-job-daemonset")
			s.feed(plainService(kind), "apply", "-f", "-")
			s.await("it runs without a Lease", func() bool {
				return slices.ContainsFunc(s.starts()[2:], func(e rig.Entry) bool { return e.Token == 0 })
			})
		})
	}
	t.Run("CronJob", func(t *testing.T) {
		s := newSite(t, chartName)
		pod := strings.NewReplacer("RESTART", "restartPolicy: Never,", "SECONDS", "4").Replace(plainPod)
		s.inject("apiVersion: batch/v1\nkind: CronJob\nmetadata: {name: job}\nspec: {schedule: 0 3 * * *, suspend: true, jobTemplate: {spec: {template: " + pod + "}}}\n")
		for _, name := range []string{"nightly", "manual"} {
			s.kubectl("create", "job", name, "--from=cronjob/job")
		}
		s.awaitJob("nightly", batch.JobComplete)
		s.awaitJob("manual", batch.JobComplete)
		s.wantStarts(2)
	})
}
