package inject

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/internal/config"
	"leaderexec/internal/documents"
)

// A Query names one object, or a list. An empty Namespace is the kubeconfig's.
type Query struct{ Version, Namespace, Resource, Name, Selector string }

// A Cluster answers with JSON. It is only ever read.
type Cluster func(context.Context, Query) ([]byte, error)

func get[T any](ctx context.Context, in *injection, query Query) (value T, err error) {
	query.Namespace = cmp.Or(in.target.Namespace(), in.Namespace)
	text, err := in.Cluster(ctx, query)
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	return value, err
}

type liveWorkload struct {
	Metadata meta.ObjectMeta
	Spec     struct {
		Replicas int
		Selector *meta.LabelSelector
		Template podTemplate
	}
}

func (in *injection) live(ctx context.Context) (liveWorkload, error) {
	return get[liveWorkload](ctx, in, Query{Version: kinds[in.kind].group + "/v1", Resource: in.kind.plural(), Name: in.Name()})
}

// helm4Annotation is on each object that Helm 4 gives to a post-renderer.
const helm4Annotation = "postrenderer.helm.sh/postrender-filename"

// needsNulls reports whether the workload may be from kubectl create, and would then keep its old probes and preStop.
// Otherwise they go by themselves, and a server-side apply would take a null for an empty probe.
func (in *injection) needsNulls(ctx context.Context) bool {
	switch {
	case isFromCluster(in.target):
		return true
	case in.Remove, annotation(in.target, helm4Annotation) != "":
		return false
	case in.AssumeWrapped:
		return true
	}
	live, err := in.live(ctx) // The first step needs no cluster.
	if apierrors.IsNotFound(err) {
		in.report("%s is not in the cluster; if it is installed elsewhere, give --namespace and --context, or a server-side apply may refuse it", in)
	}
	return live.Metadata.Annotations[appliedAnnotation] == "" &&
		!slices.ContainsFunc(live.Metadata.ManagedFields, func(f meta.ManagedFieldsEntry) bool { return f.Operation == meta.ManagedFieldsOperationApply })
}

// replicasAfterApply asks the cluster about a manifest that leaves them to someone else.
func (in *injection) replicasAfterApply(ctx context.Context) (int, error) {
	if !in.scales() || in.AssumeWrapped || documents.Get(in.Root, "spec", "replicas") != nil {
		return in.replicas, nil
	}
	live, err := in.live(ctx)
	if apierrors.IsNotFound(err) {
		return 0, fmt.Errorf("it states no replicas, so the cluster must say how many there are: %w; check --namespace and --context, or give --assume-wrapped to ask nobody", err)
	} else if err != nil {
		in.warn("it states no replicas, and the cluster cannot say how many there are: %v; each of them will run the program", err)
	}
	return live.Spec.Replicas, nil
}

func cannotAsk(err error) error {
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("--replicas needs to see that its pods are wrapped: %w; check --namespace and --context, or for a first installation give --assume-wrapped", err)
	case err != nil:
		return fmt.Errorf("--replicas needs to see that its pods are wrapped: %w; or if you know that they are, give --assume-wrapped", err)
	}
	return nil
}

// checkCluster guards --replicas. Kubernetes scales the old pods up before it replaces them,
// so those must already stand by, on the same Lease, and label their leader.
func (in *injection) checkCluster(ctx context.Context) error {
	if in.Replicas == 0 || in.AssumeWrapped {
		return nil
	}
	const remedy = "first apply what inject prints without --replicas, and wait for that rollout"
	live, err := in.live(ctx)
	if err != nil {
		return cannotAsk(err)
	}
	if why := in.differs(live.Spec.Template.Spec); why != "" {
		return fmt.Errorf("in the cluster it %s; %s", why, remedy)
	}
	selector, err := meta.LabelSelectorAsSelector(live.Spec.Selector)
	if err != nil {
		return cannotAsk(err)
	}
	pods, err := get[struct {
		Items []struct {
			podTemplate
			Status struct{ Phase string }
		}
	}](ctx, in, Query{Version: "v1", Resource: "pods", Selector: selector.String()})
	for _, pod := range pods.Items {
		ended := pod.Status.Phase == "Succeeded" || pod.Status.Phase == "Failed"
		if why := in.differs(pod.Spec); why != "" && !ended {
			return fmt.Errorf("its pod %s %s; %s", pod.Metadata.Name, why, remedy)
		}
	}
	return cmp.Or(cannotAsk(err), in.checkServices(ctx), in.dropUnwrappedRevisions(ctx, selector.String()))
}

// dropUnwrappedRevisions is needed because kubectl rollout undo restores a template and keeps the replicas.
func (in *injection) dropUnwrappedRevisions(ctx context.Context, selector string) error {
	if in.kind != deployment || in.Replicas == 1 {
		return nil
	}
	type replicaSet struct {
		Spec struct{ Template podTemplate }
	}
	sets, err := get[struct{ Items []replicaSet }](ctx, in, Query{Version: "apps/v1", Resource: "replicasets", Selector: selector})
	if slices.ContainsFunc(sets.Items, func(set replicaSet) bool { return in.differs(set.Spec.Template.Spec) != "" }) {
		in.set(documents.Path{"spec", "revisionHistoryLimit"}, documents.From(0))
		in.report("revisionHistoryLimit is 0 until the next run of inject, so that no rollback can bring back unwrapped pods")
	}
	return cannotAsk(err)
}

// differs says why a pod could not stand by beside the new ones, or nothing.
func (in *injection) differs(pod podSpec) string {
	for _, c := range slices.Concat(pod.Containers, pod.InitContainers) {
		end := slices.Index(c.Command, "--")
		if c.Name != in.container.Name || end < 1 || path.Base(c.Command[0]) != ownItem {
			continue
		}
		theirs, err := config.ParseForPod(c.Command[1:end], true)
		switch {
		case err != nil || theirs.Slots != in.final.Slots ||
			!slices.ContainsFunc(theirs.Leases, func(name string) bool { return slices.Contains(in.final.Leases, name) }):
			return "has another Lease than " + in.final.Leases[0]
		case in.routing == byLabel && theirs.PodLabel != in.label():
			return "does not label its leader as the Service would need"
		}
		return ""
	}
	return "is not wrapped"
}

func (in *injection) checkServices(ctx context.Context) error {
	services, err := get[struct{ Items []service }](ctx, in, Query{Version: "v1", Resource: "services"})
	for _, s := range services.Items {
		if s.balancesOver(in.labels) && !slices.Contains(in.record.Services, s.Metadata.Name) {
			return fmt.Errorf("the cluster has Service/%s, which would send clients to standbys; add it to the input of both steps", s.Metadata.Name)
		}
	}
	return cannotAsk(err)
}
