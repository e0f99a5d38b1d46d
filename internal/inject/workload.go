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
	"k8s.io/apimachinery/pkg/util/intstr"

	"leaderexec/internal/config"
	"leaderexec/internal/documents"
)

// A kind is one of workload.
type kind string

const (
	deployment  kind = "Deployment"
	statefulSet kind = "StatefulSet"
	daemonSet   kind = "DaemonSet"
	job         kind = "Job"
	cronJob     kind = "CronJob"
)

// kinds has each one's API group, and kubectl's short name for it.
var kinds = map[kind]struct{ group, short string }{
	deployment: {"apps", "deploy"}, statefulSet: {"apps", "sts"}, daemonSet: {"apps", "ds"}, job: {"batch", "job"}, cronJob: {"batch", "cj"},
}

func (k kind) plural() string { return strings.ToLower(string(k)) + "s" }

func templatePath(o *documents.Object) documents.Path {
	if kind(o.Kind()) == cronJob {
		return documents.Path{"spec", "jobTemplate", "spec", "template"}
	}
	return documents.Path{"spec", "template"}
}

// These have only the fields that inject reads. The real types would add megabytes to every run.
type (
	podTemplate struct {
		Metadata struct {
			Name                string
			Labels, Annotations map[string]string
		}
		Spec podSpec
	}
	podSpec struct {
		Containers, InitContainers                  []container
		Volumes                                     []volume
		ServiceAccountName, ServiceAccount          string
		AutomountServiceAccountToken                *bool
		ImagePullSecrets                            []named
		TerminationGracePeriodSeconds               *int
		HostNetwork, HostPID, ShareProcessNamespace bool
		SecurityContext                             struct{ RunAsUser *int64 }
		NodeSelector                                map[string]string
		OS                                          named
	}
	named  struct{ Name string }
	volume struct {
		Name                  string
		PersistentVolumeClaim struct{ ClaimName string }
	}
	container struct {
		Name, Image, RestartPolicy                  string
		Command, Args                               []string
		Env                                         []named
		Ports                                       []port
		VolumeMounts                                []mount
		LivenessProbe, ReadinessProbe, StartupProbe *probe
		Lifecycle                                   struct {
			PostStart, PreStop *handler
			StopSignal         string
		}
	}
	port struct {
		Name                    string
		ContainerPort, HostPort int
	}
	mount   struct{ MountPath string }
	handler struct {
		Exec               *struct{ Command []string }
		HTTPGet, TCPSocket *endpoint
		Sleep              *struct{ Seconds int }
	}
	endpoint struct {
		Scheme, Host, Path string
		Port               intstr.IntOrString
		HTTPHeaders        []named
	}
	probe struct {
		handler
		InitialDelaySeconds, PeriodSeconds, TimeoutSeconds, FailureThreshold int
	}
)

// A workload is what its manifest said before this injection.
type workload struct {
	*documents.Object
	kind     kind
	replicas int
	// recreates is set if a rollout ends the old pod before it starts a new one.
	recreates bool
	labels    labels.Set
	pod       podSpec
	container container
	// finite is set for a program that is meant to end. It has no standbys, probes or trials.
	finite                           bool
	template, podPath, containerPath documents.Path
}

func (w *workload) scales() bool { return w.kind == deployment || w.kind == statefulSet }

func readWorkload(o *documents.Object, containerName string) (*workload, error) {
	w := &workload{Object: o, kind: kind(o.Kind()), template: templatePath(o)}
	spec, specErr := documents.Read[struct {
		Replicas *int
		Strategy struct{ Type string }
	}](documents.Get(o.Root, "spec"))
	template, templateErr := documents.Read[podTemplate](documents.Get(o.Root, w.template...))
	if err := cmp.Or(specErr, templateErr); err != nil {
		return nil, malformed(err)
	}
	w.replicas, w.labels, w.pod = *cmp.Or(spec.Replicas, new(1)), template.Metadata.Labels, template.Spec
	w.recreates = spec.Strategy.Type == "Recreate" || w.kind == statefulSet && w.replicas <= 1
	if containerName == "" && len(w.pod.Containers) == 1 {
		containerName = w.pod.Containers[0].Name
	}
	var names []string
	for i, c := range slices.Concat(w.pod.Containers, w.pod.InitContainers) {
		names = append(names, c.Name)
		if c.Name != containerName || c.Name == "" {
			continue
		}
		list := "containers"
		if i >= len(w.pod.Containers) {
			list = "initContainers"
		}
		w.container, w.podPath, w.containerPath = c, w.template.To("spec"), w.template.To("spec", list, c.Name)
		w.finite = w.kind == job || w.kind == cronJob || list == "initContainers" && c.RestartPolicy != "Always"
		return w, nil
	}
	if names == nil {
		return nil, errors.New("it has no containers; give the whole manifest, not a patch")
	}
	return nil, fmt.Errorf("say which container to wrap, with --container and one of: %s", strings.Join(names, ", "))
}

func malformed(err error) error {
	_, problem, _ := strings.Cut(err.Error(), "json: ")
	return fmt.Errorf(`a field has the wrong type (%s); check it with "kubectl apply --dry-run=server"`, cmp.Or(problem, err.Error()))
}

func chooseWorkload(stream *documents.Stream, request Request) (*documents.Object, error) {
	all := slices.DeleteFunc(stream.Objects(), func(o *documents.Object) bool {
		known, isKnown := kinds[kind(o.Kind())]
		return !isKnown || o.Group() != known.group
	})
	if len(all) == 0 {
		return nil, errors.New("the input has no Deployment, StatefulSet, DaemonSet, Job or CronJob; give the workload's manifests with -f or on stdin")
	}
	found := slices.DeleteFunc(slices.Clone(all), func(o *documents.Object) bool {
		return request.Workload != "" && !isCalled(o, request.Workload) || !sameNamespace(o.Namespace(), request.Namespace)
	})
	// Of several, the likely one is already wrapped, or else is no hook of a chart.
	for _, unlikely := range []func(*documents.Object) bool{
		func(o *documents.Object) bool { return annotation(o, recordAnnotation) == "" },
		func(o *documents.Object) bool { return annotation(o, "helm.sh/hook") != "" },
	} {
		if likely := slices.DeleteFunc(slices.Clone(found), unlikely); len(likely) > 0 && request.Workload == "" {
			found = likely
		}
	}
	if len(found) == 1 {
		_, err := config.ObjectName(found[0].Name())
		if err != nil {
			err = fmt.Errorf("the Lease is named after the %s, and %w", found[0].Kind(), err)
		}
		return found[0], err
	}
	var names []string
	for _, o := range all[:min(len(all), 20)] {
		names = append(names, strings.TrimSuffix(o.String()+" in "+o.Namespace(), " in "))
	}
	return nil, fmt.Errorf("%d workloads match; name one with --workload KIND/NAME, and check --namespace. The input has: %s", len(found), strings.Join(names, ", "))
}

// isCalled accepts the forms that kubectl does, and a bare name.
func isCalled(o *documents.Object, text string) bool {
	given, name := path.Split(strings.ToLower(text))
	given, _, _ = strings.Cut(strings.Trim(given, "/ "), ".")
	k := kind(o.Kind())
	return strings.TrimSpace(name) == o.Name() && slices.Contains([]string{"", strings.ToLower(o.Kind()), k.plural(), kinds[k].short}, given)
}

// sameNamespace takes an empty one for the one that everything is applied to.
func sameNamespace(a, b string) bool { return a == b || a == "" || b == "" }

func annotation(o *documents.Object, key string) string {
	return documents.Text(o.Root, "metadata", "annotations", key)
}

// beside lists the objects of one kind in the workload's namespace.
func (in *injection) beside(group, kind string) []*documents.Object {
	return slices.DeleteFunc(in.stream.Objects(), func(o *documents.Object) bool {
		return o.Removed || o.Kind() != kind || o.Group() != group || !sameNamespace(o.Namespace(), in.target.Namespace())
	})
}

// selects reports whether a selector in a manifest matches the pods.
func (w *workload) selects(node *documents.Node) bool {
	written, err := documents.Read[*meta.LabelSelector](node)
	if err != nil {
		return false
	}
	selector, err := meta.LabelSelectorAsSelector(written)
	return err == nil && selector.Matches(w.labels)
}

func (in *injection) refuseUnfit(context.Context) error {
	switch {
	case in.pod.OS.Name == "windows" || in.pod.NodeSelector["kubernetes.io/os"] == "windows":
		return errors.New("its pods run on Windows, and leaderexec only on Linux; it cannot be wrapped")
	case slices.ContainsFunc(in.container.Command, func(word string) bool { return path.Base(word) == "leaderexec" }):
		return errors.New("it has been wrapped by hand; give its manifests without leaderexec, and with the same --lease")
	case in.container.Image == "":
		return fmt.Errorf("container %s has no image; give the whole manifest, not a patch", in.container.Name)
	case in.pod.ShareProcessNamespace || in.pod.HostPID:
		in.warn("with shareProcessNamespace or hostPID, a container that is killed cannot release the Lease when it restarts, and so waits for it to expire")
	}
	return nil
}
