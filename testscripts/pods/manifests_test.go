//go:build pods

package pods

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apps "k8s.io/api/apps/v1"
	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"leaderexec/testscripts/rig"
)

// A change is what a user would edit in a manifest. It gets the container that runs leaderexec.
type change func(pod *core.PodSpec, wrapped *core.Container)

// job sets the witness's flags. Any new value makes a new revision.
func job(flags string) change { return variable("JOB", flags) }

func variable(name, value string) change {
	return func(_ *core.PodSpec, c *core.Container) { c.Env = append(c.Env, core.EnvVar{Name: name, Value: value}) }
}

// longLease outlasts waitTimeout, so that whatever happens is no expiry.
func longLease(pod *core.PodSpec, c *core.Container) {
	variable("LEADEREXEC_LEASE_DURATION", "600")(pod, c)
	variable("LEADEREXEC_RETRY_PERIOD", "2")(pod, c)
}

// fullyGrown makes a new leader state what one would after five minutes, which outlasts waitTimeout.
// Its short duration is 4 s.
func fullyGrown(pod *core.PodSpec, c *core.Container) {
	flag("--ride-out", "--ride-out=5m")(pod, c)
	variable("LEADEREXEC_LEASE_DURATION", "4")(pod, c)
}

// flag replaces the flag that starts with the given text.
func flag(start string, with ...string) change {
	return func(_ *core.PodSpec, c *core.Container) {
		i := slices.IndexFunc(c.Command, func(word string) bool { return strings.HasPrefix(word, start) })
		c.Command = slices.Replace(c.Command, i, i+1, with...)
	}
}

// A workload is a manifest, and how a test varies it.
type workload struct {
	*site
	manifest string
	// replicas, if set, replaces the manifest's.
	replicas int32
	stateful bool
	// recreates replaces the rolling update by the strategy Recreate.
	recreates bool
	// crontab replaces the one in the manifest's ConfigMap.
	crontab string
	// always comes before the changes of each release.
	always []change
}

// apply adds only the volume for evidence, besides the changes.
func (w workload) apply(changes ...change) {
	w.Helper()
	var out strings.Builder
	for document := range strings.SplitSeq(string(rig.Must(os.ReadFile(filepath.Join(node, "manifests", w.manifest+".yaml")))), "\n---\n") {
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte(document), nil, nil)
		rig.Must(0, err)
		switch typed := object.(type) {
		case *core.ConfigMap:
			typed.Data["crontab"] = w.crontab
		case *batch.CronJob:
			typed.Spec.Suspend = new(true) // The tests start its Jobs, whatever the time of day.
			w.vary(&typed.Spec.JobTemplate.Spec.Template.Spec, changes)
		case *apps.Deployment:
			if w.vary(&typed.Spec.Template.Spec, changes); w.replicas > 0 {
				typed.Spec.Replicas = &w.replicas
			}
			if w.recreates {
				typed.Spec.Strategy = apps.DeploymentStrategy{Type: apps.RecreateDeploymentStrategyType}
			}
			if w.stateful {
				object = asStatefulSet(typed)
			}
		}
		out.Write(rig.Must(json.Marshal(object)))
	}
	w.feed(out.String(), "apply", "-f", "-")
}

func (w workload) vary(pod *core.PodSpec, changes []change) {
	wrapped := &pod.Containers[0]
	if len(pod.InitContainers) > 1 {
		wrapped = &pod.InitContainers[1]
	}
	pod.Volumes = append(pod.Volumes, core.Volume{Name: "evidence", VolumeSource: core.VolumeSource{
		PersistentVolumeClaim: &core.PersistentVolumeClaimVolumeSource{ClaimName: "evidence"},
	}})
	wrapped.VolumeMounts = append(wrapped.VolumeMounts, core.VolumeMount{Name: "evidence", MountPath: "/evidence"})
	for _, apply := range slices.Concat(w.always, changes) {
		apply(pod, wrapped)
	}
}

// asStatefulSet changes the label that has the revision, as inject would.
func asStatefulSet(d *apps.Deployment) *apps.StatefulSet {
	d.Spec.Template.Spec.Containers[0].Env[0].ValueFrom.FieldRef.FieldPath = "metadata.labels['controller-revision-hash']"
	return &apps.StatefulSet{
		TypeMeta: meta.TypeMeta{APIVersion: "apps/v1", Kind: "StatefulSet"}, ObjectMeta: d.ObjectMeta,
		Spec: apps.StatefulSetSpec{
			Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template, MinReadySeconds: d.Spec.MinReadySeconds,
		},
	}
}

// awaitRollout returns once kubectl calls it successful, and the old pods are gone.
func (w workload) awaitRollout() {
	w.Helper()
	kind := map[bool]string{false: "deployment/", true: "statefulset/"}[w.stateful]
	w.kubectl("rollout", "status", kind+w.name, "--timeout="+waitTimeout.String())
	w.awaitReady(int(w.replicas))
}

// up applies the first release, and waits until all of it is ready.
func (w workload) up(changes ...change) workload {
	w.Helper()
	w.apply(changes...)
	w.awaitReady(int(w.replicas))
	w.wantStarts(1)
	return w
}
