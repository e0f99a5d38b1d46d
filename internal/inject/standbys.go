package inject

import (
	"context"
	"errors"
	"fmt"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/internal/documents"
)

const strategyTemplate = `
type: RollingUpdate
rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
`

// Any constraint turns off the scheduler's default ones, so these cover zones too.
const topologySpreadTemplate = `
- maxSkew: 1
  topologyKey: kubernetes.io/hostname
  whenUnsatisfiable: ScheduleAnyway
  labelSelector: SELECTOR
- maxSkew: 1
  topologyKey: topology.kubernetes.io/zone
  whenUnsatisfiable: ScheduleAnyway
  labelSelector: SELECTOR
`

// The scheduler applies neither of those constraints to nodes without a zone.
const antiAffinityTemplate = `
preferredDuringSchedulingIgnoredDuringExecution:
  - weight: 100
    podAffinityTerm:
      topologyKey: kubernetes.io/hostname
      labelSelector: SELECTOR
`

// Without AlwaysAllow, a revision that has failed its trial would block the draining of a node.
const disruptionBudgetTemplate = `
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: SELECTOR
`

// addStandbys implements --replicas, and keeps its settings in later runs without that flag.
func (in *injection) addStandbys(ctx context.Context) error {
	if !in.record.HasStandbys {
		return in.checkExistingReplicas()
	}
	selector := in.get(selectorPath)
	switch {
	case !in.kind.hasReplicas():
		return fmt.Errorf("a %s has no replicas; leave out --replicas", in.kind)
	case selector == nil:
		return errors.New("it has no selector; give the whole manifest, not a patch")
	case in.runsToCompletion:
		return errors.New("only an init container is wrapped, so every replica would run the program; " +
			"leave out --replicas")
	}

	if replicas := in.request.Replicas; replicas > 0 {
		if err := in.checkStandbysCanRun(ctx); err != nil {
			return err
		}
		// This change is not recorded, so that a later run without --replicas keeps the number.
		documents.Set(in.target.Root, replicasPath, documents.From(replicas))
		in.report("replicas: %d", replicas)
	}
	if in.kind == deployment {
		in.set(strategyPath, documents.Template(strategyTemplate, nil))
		in.report("a rollout starts one new pod before it stops an old one")
	}
	in.spreadOverNodes(selector)
	return in.addDisruptionBudget(ctx, selector)
}

// checkExistingReplicas deals with replicas that do not come from --replicas. Once they are wrapped,
// all but one become standbys.
func (in *injection) checkExistingReplicas() error {
	if in.runsToCompletion {
		return nil
	}
	if in.kind.hasReplicas() && in.replicas > 1 {
		in.warn("only one of its %d replicas will work, and the others stand by", in.replicas)
		if !in.earlier.exists() && in.hasClaimPerPod() {
			return errors.New(claimPerPodProblem + ", or wrap one replica")
		}
	}
	if name := in.autoscalerInInput(); name != "" {
		in.warn("only one replica will work, so HorizontalPodAutoscaler/%s can only add standbys", name)
	}
	return nil
}

// spreadOverNodes adds topology spread constraints, unless the pod has its own.
func (in *injection) spreadOverNodes(selector *documents.Node) {
	path := in.podPath.To("topologySpreadConstraints")
	if documents.Len(in.target.Root, path...) > 0 {
		return
	}
	pods := documents.Placeholders{"SELECTOR": selector}
	in.set(path, documents.Template(topologySpreadTemplate, pods))
	if antiAffinity := in.podPath.To("affinity", "podAntiAffinity"); in.get(antiAffinity) == nil {
		in.set(antiAffinity, documents.Template(antiAffinityTemplate, pods))
	}
	in.report("its pods are spread over nodes and zones")
}

// addDisruptionBudget adds a PodDisruptionBudget, unless one already covers the pods. A pod with two
// budgets cannot be evicted at all.
func (in *injection) addDisruptionBudget(ctx context.Context, selector *documents.Node) error {
	for _, budget := range in.objectsOfKind("policy", "PodDisruptionBudget") {
		if in.isSelectedBy(documents.Get(budget.Root, selectorPath...)) {
			return nil
		}
	}
	if name := in.fetchBudgetName(ctx); name != "" {
		in.report("the cluster has PodDisruptionBudget/%s for its pods, so none is added", name)
		return nil
	}
	in.report("PodDisruptionBudget/%s lets one pod be evicted at a time", in.ownObjectName())
	body := documents.Template(disruptionBudgetTemplate, documents.Placeholders{"SELECTOR": selector})
	return in.addObject("policy/v1", "PodDisruptionBudget", body)
}

// fetchBudgetName returns the name of a budget in the cluster that covers the pods and is not inject's, or "".
func (in *injection) fetchBudgetName(ctx context.Context) string {
	if in.request.AssumeWrapped {
		return ""
	}
	type budget struct {
		Metadata named
		Spec     struct{ Selector *meta.LabelSelector }
	}
	all, err := fetchList[budget](ctx, in, Query{Version: "policy/v1", Resource: "poddisruptionbudgets"})
	if err != nil {
		in.warn("the cluster cannot say whether a PodDisruptionBudget covers its pods: %v; "+
			"if one does, add it to the input, since a second would block every eviction", err)
	}
	for _, b := range all {
		// The input's version of a budget replaces the cluster's.
		isInInput := in.findObject("policy", "PodDisruptionBudget", b.Metadata.Name) != nil
		if b.Metadata.Name != in.ownObjectName() && !isInInput && in.matches(b.Spec.Selector) {
			return b.Metadata.Name
		}
	}
	return ""
}
