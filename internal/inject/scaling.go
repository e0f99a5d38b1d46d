package inject

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/internal/documents"
)

const wrapFirstRemedy = "first apply what inject prints without --replicas, and wait for that rollout"

// checkSafeToScale guards --replicas by inspecting the cluster. Kubernetes scales the old pod
// template up before it replaces the pods. So the old pods must already be wrapped, use the same
// Lease and label their leader.
func (in *injection) checkSafeToScale(ctx context.Context) error {
	if in.request.Replicas == 0 || in.request.AssumeWrapped {
		return nil
	}
	live, err := in.fetchWorkload(ctx)
	if err != nil {
		return cannotInspectError(err)
	}
	if problem := in.incompatibility(live.Spec.Template.Spec); problem != "" {
		return fmt.Errorf("in the cluster it %s; %s", problem, wrapFirstRemedy)
	}
	selector, err := meta.LabelSelectorAsSelector(live.Spec.Selector)
	if err != nil {
		return cannotInspectError(err)
	}
	if err := in.checkLivePods(ctx, selector.String()); err != nil {
		return err
	}
	if err := in.checkLiveServices(ctx); err != nil {
		return err
	}
	return in.preventUnsafeRollback(ctx, selector.String())
}

// cannotInspectError explains a failed query that --replicas depends on.
func cannotInspectError(err error) error {
	remedy := "or if you know that they are, give --assume-wrapped"
	if apierrors.IsNotFound(err) {
		remedy = "check --namespace and --context, or for a first installation give --assume-wrapped"
	}
	return fmt.Errorf("--replicas needs to see that its pods are wrapped: %w; %s", err, remedy)
}

// incompatibility says why a pod cannot safely run alongside the new ones, or returns "" if it can.
func (in *injection) incompatibility(pod podSpec) string {
	ownFlags, isWrapped := wrapperFlags(pod, in.container.Name)
	if !isWrapped {
		return "is not wrapped"
	}
	theirs, err := ownFlags.parsePartial()
	ours := in.finalConfig
	if err != nil || theirs.Slots != ours.Slots || !shareALease(theirs, ours) {
		return "has another Lease than " + ours.Leases[0]
	}
	if in.routing == routeByLabel && theirs.PodLabel != in.leaderLabel() {
		return "does not label its leader as the Service would need"
	}
	return ""
}

// wrapperFlags returns leaderexec's flags in the named container, if that is wrapped.
func wrapperFlags(pod podSpec, containerName string) (flags, bool) {
	for _, c := range pod.allContainers() {
		binary, ownFlags, _, ok := splitCommand(c.Command)
		if c.Name == containerName && ok && isLeaderexec(binary) {
			return ownFlags, true
		}
	}
	return nil, false
}

// fetchActivePods leaves out those that have finished.
func (in *injection) fetchActivePods(ctx context.Context, selector string) ([]podTemplate, error) {
	type livePod struct {
		podTemplate
		Status struct{ Phase string }
	}
	pods, err := fetchList[livePod](ctx, in, Query{Version: "v1", Resource: "pods", Selector: selector})
	var active []podTemplate
	for _, pod := range pods {
		if pod.Status.Phase != "Succeeded" && pod.Status.Phase != "Failed" {
			active = append(active, pod.podTemplate)
		}
	}
	return active, err
}

// checkLivePods detects a rollout that has not finished replacing incompatible pods.
func (in *injection) checkLivePods(ctx context.Context, selector string) error {
	pods, err := in.fetchActivePods(ctx, selector)
	if err != nil {
		return cannotInspectError(err)
	}
	// "kubectl rollout status" does not wait for old pods to terminate. Such a pod is not scaled up, and once
	// it has a successor, standbys add no overlap. Before that, they would undo the strategy Recreate.
	isTerminating := func(pod podTemplate) bool { return pod.Metadata.DeletionTimestamp != "" }
	if remaining := slices.DeleteFunc(slices.Clone(pods), isTerminating); len(remaining) > 0 {
		pods = remaining
	}
	for _, pod := range pods {
		if problem := in.incompatibility(pod.Spec); problem != "" {
			return fmt.Errorf("its pod %s %s; %s", pod.Metadata.Name, problem, wrapFirstRemedy)
		}
	}
	return nil
}

// checkLiveServices detects a Service that reaches the pods, but is missing from the input.
func (in *injection) checkLiveServices(ctx context.Context) error {
	services, err := fetchList[service](ctx, in, Query{Version: "v1", Resource: "services"})
	if err != nil {
		return cannotInspectError(err)
	}
	for _, s := range services {
		if s.balancesOver(in.podLabels) && !slices.Contains(in.record.Services, s.Metadata.Name) {
			return fmt.Errorf("the cluster has Service/%s, which would send clients to standbys; "+
				"add it to the input of both steps", s.Metadata.Name)
		}
	}
	return nil
}

// preventUnsafeRollback has a Deployment discard its old ReplicaSets, if any is incompatible.
// "kubectl rollout undo" would restore such a template, but keep the new number of replicas.
func (in *injection) preventUnsafeRollback(ctx context.Context, selector string) error {
	if in.kind != deployment || in.request.Replicas == 1 {
		return nil
	}
	type replicaSet struct {
		Spec struct{ Template podTemplate }
	}
	sets, err := fetchList[replicaSet](ctx, in, Query{Version: "apps/v1", Resource: "replicasets", Selector: selector})
	if err != nil {
		return cannotInspectError(err)
	}
	isIncompatible := func(set replicaSet) bool { return in.incompatibility(set.Spec.Template.Spec) != "" }
	if slices.ContainsFunc(sets, isIncompatible) {
		in.set(documents.Path{"spec", "revisionHistoryLimit"}, documents.From(0))
		in.report("revisionHistoryLimit is 0 until the next run of inject, " +
			"so that no rollback can bring back unwrapped pods")
	}
	return nil
}
