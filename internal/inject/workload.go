package inject

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"leaderexec/internal/documents"
)

// A workloadKind is a kind of object that inject can wrap.
type workloadKind string

const (
	deployment  workloadKind = "Deployment"
	statefulSet workloadKind = "StatefulSet"
	daemonSet   workloadKind = "DaemonSet"
	job         workloadKind = "Job"
	cronJob     workloadKind = "CronJob"
)

// workloadKinds has each kind's API group, and kubectl's short name for it.
var workloadKinds = map[workloadKind]struct{ group, shortName string }{
	deployment:  {group: "apps", shortName: "deploy"},
	statefulSet: {group: "apps", shortName: "sts"},
	daemonSet:   {group: "apps", shortName: "ds"},
	job:         {group: "batch", shortName: "job"},
	cronJob:     {group: "batch", shortName: "cj"},
}

func kindOf(o *documents.Object) workloadKind { return workloadKind(o.Kind()) }

func (k workloadKind) group() string    { return workloadKinds[k].group }
func (k workloadKind) singular() string { return strings.ToLower(string(k)) }
func (k workloadKind) plural() string   { return k.singular() + "s" }

// hasReplicas reports whether the kind has the field spec.replicas.
func (k workloadKind) hasReplicas() bool { return k == deployment || k == statefulSet }

// templatePath returns the path of the pod template.
func (k workloadKind) templatePath() documents.Path {
	if k == cronJob {
		return documents.Path{"spec", "jobTemplate", "spec", "template"}
	}
	return documents.Path{"spec", "template"}
}

// A workload is a snapshot of what a manifest says. Edits of the manifest do not affect it.
type workload struct {
	kind     workloadKind
	replicas int
	// recreates is set if a rollout ends the old pod before it starts a new one.
	recreates bool
	podLabels labels.Set
	pod       podSpec
	// container is the one to wrap.
	container container
	// runsToCompletion is set for a program that is meant to end: that of a Job, a CronJob or an init
	// container. It gets no standbys, no probes by the kubelet and no trials.
	runsToCompletion bool

	podPath       documents.Path
	containerPath documents.Path
}

// loadWorkload reads the target, from which any earlier injection has been removed.
func (in *injection) loadWorkload(context.Context) error {
	name := cmp.Or(in.request.Container, in.earlier.Container)
	w, err := readWorkload(in.target, name)
	if err != nil {
		return err
	}
	// A key is usually meant for a migration, and would keep the main program from ever starting again.
	given := flags(in.request.Flags)
	runsOnce := given.index("once") >= 0 || given.index("once-per") >= 0
	if name == "" && runsOnce && !w.runsToCompletion && len(w.pod.InitContainers) > 0 {
		return whichContainerError(w.pod)
	}
	in.workload = w
	return nil
}

// readWorkload reads a manifest. containerName may be empty if the pod has only one container.
func readWorkload(o *documents.Object, containerName string) (*workload, error) {
	type workloadSpec struct {
		Replicas *int
		Strategy struct{ Type string }
	}
	kind := kindOf(o)
	spec, err := documents.Decode[workloadSpec](documents.Get(o.Root, "spec"))
	if err != nil {
		return nil, wrongTypeError(err)
	}
	template, err := documents.Decode[podTemplate](documents.Get(o.Root, kind.templatePath()...))
	if err != nil {
		return nil, wrongTypeError(err)
	}
	c, isInit, err := findContainer(template.Spec, containerName)
	if err != nil {
		return nil, err
	}

	replicas := 1
	if spec.Replicas != nil {
		replicas = *spec.Replicas
	}
	list := "containers"
	if isInit {
		list = "initContainers"
	}
	isSidecar := isInit && c.RestartPolicy == "Always"
	isSingleStatefulPod := kind == statefulSet && replicas <= 1
	podPath := kind.templatePath().To("spec")
	return &workload{
		kind:             kind,
		replicas:         replicas,
		recreates:        spec.Strategy.Type == "Recreate" || isSingleStatefulPod,
		podLabels:        template.Metadata.Labels,
		pod:              template.Spec,
		container:        c,
		runsToCompletion: kind == job || kind == cronJob || (isInit && !isSidecar),
		podPath:          podPath,
		containerPath:    podPath.To(list, c.Name),
	}, nil
}

// findContainer returns the container with the given name. The default is the only ordinary one.
func findContainer(pod podSpec, name string) (found container, isInit bool, err error) {
	if name == "" && len(pod.Containers) == 1 {
		name = pod.Containers[0].Name
	}
	for i, c := range pod.allContainers() {
		if name != "" && c.Name == name {
			return c, i >= len(pod.Containers), nil
		}
	}
	return container{}, false, whichContainerError(pod)
}

func whichContainerError(pod podSpec) error {
	var names []string
	for _, c := range pod.allContainers() {
		names = append(names, c.Name)
	}
	if len(names) == 0 {
		return errors.New("it has no containers; give the whole manifest, not a patch")
	}
	return fmt.Errorf("say which container to wrap, with --container and one of: %s", strings.Join(names, ", "))
}

// isSelectedBy reports whether a label selector in a manifest matches the workload's pods. An
// invalid selector matches nothing.
func (w *workload) isSelectedBy(node *documents.Node) bool {
	decoded, err := documents.Decode[*meta.LabelSelector](node)
	return err == nil && w.matches(decoded)
}

func (w *workload) matches(labelSelector *meta.LabelSelector) bool {
	selector, err := meta.LabelSelectorAsSelector(labelSelector)
	return err == nil && selector.Matches(w.podLabels)
}

// checkWrappable refuses a workload in which leaderexec cannot run, or already runs.
func (in *injection) checkWrappable(context.Context) error {
	if in.pod.OS.Name == "windows" || in.pod.NodeSelector["kubernetes.io/os"] == "windows" {
		return errors.New("its pods run on Windows, and leaderexec only on Linux; it cannot be wrapped")
	}
	if slices.ContainsFunc(in.container.Command, isLeaderexec) {
		return errors.New("it has been wrapped by hand; " +
			"give its manifests without leaderexec, and with the same --lease")
	}
	if in.container.Image == "" {
		return fmt.Errorf("container %s has no image; give the whole manifest, not a patch", in.container.Name)
	}
	if in.pod.ShareProcessNamespace || in.pod.HostPID {
		in.warn("with shareProcessNamespace or hostPID, a container that is killed cannot release the Lease " +
			"when it restarts, and so waits for it to expire")
	}
	return nil
}

// isLeaderexec reports whether a word of a command is a path to the leaderexec binary.
func isLeaderexec(word string) bool { return path.Base(word) == "leaderexec" }
