package inject

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"leaderexec/internal/documents"
)

// chooseTerm has a program that runs for good ride out outages, and each release prove itself.
func (in *injection) chooseTerm(context.Context) error {
	if in.finite {
		return nil
	}
	in.choose("ride-out", "5m")
	if in.asked.Excludes("revision") {
		in.choose("rejoin", "")
		return nil
	}
	switch {
	case in.routing == byReadiness:
		// A pod is ready only once it leads, so each must ask for a trial: that of a rollback too.
		in.choose("revision", in.variable(podName))
		in.choose("pod-template", in.variable(templateHash))
	case in.gave("revision"):
	case in.kind == deployment:
		in.choose("revision", in.variable(templateHash))
	default:
		in.choose("revision", in.variable(controllerSum))
	}
	if in.recreates && !in.record.Standbys {
		return nil // No old pod waits for the new one.
	}
	// A pod on trial is ready. It must not count as available before its proof, or before a failing probe would show.
	needed := wholeSeconds(in.asked.ProveAfter) + 10
	if now, _ := strconv.Atoi(documents.Text(in.Root, "spec", "minReadySeconds")); now < needed {
		in.set(documents.Path{"spec", "minReadySeconds"}, documents.From(needed))
		in.report("minReadySeconds is %d, so that old pods stay until a new release is proven", needed)
	}
	if limit, err := strconv.Atoi(documents.Text(in.Root, "spec", "progressDeadlineSeconds")); err == nil && limit <= needed {
		in.set(documents.Path{"spec", "progressDeadlineSeconds"}, documents.From(limit+needed))
	}
	if in.earlier.Version == 0 && !in.record.Standbys && in.kind == deployment {
		in.warn("if unwrapped pods are running, this one rollout still runs two copies at once, since those take no Lease; the strategy Recreate would avoid that")
	}
	return nil
}

const spread = `
- maxSkew: 1
  topologyKey: kubernetes.io/hostname
  whenUnsatisfiable: ScheduleAnyway
  labelSelector: SELECTOR
`

// Without AlwaysAllow, a release that has failed its trial would block a drain.
const budget = `
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: SELECTOR
`

func (in *injection) addStandbys(ctx context.Context) error {
	if !in.record.Standbys && in.scales() && !in.finite && in.replicas > 1 {
		in.warn("only one of its %d replicas will work, and the others stand by", in.replicas)
		if in.earlier.Version == 0 && in.claimsPerPod() {
			return errors.New(otherData + ", or wrap one replica")
		}
	}
	if !in.record.Standbys {
		if name := in.autoscalerInInput(); name != "" && !in.finite {
			in.warn("only one replica will work, so HorizontalPodAutoscaler/%s can only add standbys", name)
		}
		return nil
	}
	selector := documents.Fill{"SELECTOR": documents.Get(in.Root, "spec", "selector")}
	switch {
	case !in.scales():
		return fmt.Errorf("a %s has no replicas; leave out --replicas", in.kind)
	case selector["SELECTOR"] == nil:
		return errors.New("it has no selector; give the whole manifest, not a patch")
	case in.finite:
		return errors.New("only an init container is wrapped, so every replica would run the program; leave out --replicas")
	}
	if in.Replicas > 0 {
		if err := in.refuseStandbys(ctx); err != nil {
			return err
		}
		documents.Set(in.Root, documents.Path{"spec", "replicas"}, documents.From(in.Replicas))
		in.report("replicas: %d", in.Replicas)
	}
	if in.kind == deployment {
		in.set(documents.Path{"spec", "strategy"}, documents.Template("type: RollingUpdate\nrollingUpdate: {maxSurge: 1, maxUnavailable: 0}", nil))
		in.report("a rollout starts one new pod before it ends an old one")
	}
	if path := in.podPath.To("topologySpreadConstraints"); len(cmp.Or(documents.Get(in.Root, path...), new(documents.Node)).Content) == 0 {
		in.set(path, documents.Template(spread, selector))
		in.report("its pods are spread over nodes")
	}
	// A pod with two budgets cannot be evicted at all.
	if slices.ContainsFunc(in.beside("policy", "PodDisruptionBudget"), func(o *documents.Object) bool { return in.selects(documents.Get(o.Root, "spec", "selector")) }) {
		return nil
	}
	in.report("PodDisruptionBudget/%s lets one pod be evicted at a time", in.ownName())
	return in.make("policy/v1", "PodDisruptionBudget", documents.Template(budget, selector))
}

const otherData = "its volumeClaimTemplates give each standby other data than the leader's; use one ReadWriteMany claim"

func (w *workload) claimsPerPod() bool {
	claims := documents.Get(w.Root, "spec", "volumeClaimTemplates")
	return claims != nil && len(claims.Content) > 0
}

type autoscaler struct {
	Metadata named
	Spec     struct{ ScaleTargetRef struct{ Kind, Name string } }
}

func (in *injection) scaledBy(a autoscaler) bool {
	return a.Spec.ScaleTargetRef.Kind+"/"+a.Spec.ScaleTargetRef.Name == in.String()
}

// autoscalerInInput returns its name, if there is one.
func (in *injection) autoscalerInInput() string {
	for _, o := range in.beside("autoscaling", "HorizontalPodAutoscaler") {
		if a, _ := documents.Read[autoscaler](o.Root); in.scaledBy(a) {
			return o.Name()
		}
	}
	return ""
}

func (in *injection) autoscalerInCluster(ctx context.Context) string {
	if in.AssumeWrapped {
		return ""
	}
	// One that cannot be seen can only change the number of standbys.
	all, _ := get[struct{ Items []autoscaler }](ctx, in, Query{Version: "autoscaling/v2", Resource: "horizontalpodautoscalers"})
	if i := slices.IndexFunc(all.Items, in.scaledBy); i >= 0 {
		return all.Items[i].Metadata.Name
	}
	return ""
}

// refuseStandbys looks for what would keep a second pod from starting, or from taking over the work.
func (in *injection) refuseStandbys(ctx context.Context) error {
	const otherwise = "; or if you know that standbys can run, set the replicas yourself once every pod is wrapped"
	if name := cmp.Or(in.autoscalerInInput(), in.autoscalerInCluster(ctx)); name != "" {
		return fmt.Errorf("HorizontalPodAutoscaler/%s sets its replicas; remove that, or leave out --replicas", name)
	}
	if documents.Get(in.Root, in.podPath.To("affinity", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution")...) != nil {
		in.warn("if its required podAntiAffinity keeps its own pods apart, each standby needs a node, and a rollout one more")
	}
	if in.claimsPerPod() {
		return errors.New(otherData + otherwise)
	}
	if in.pod.HostNetwork {
		return errors.New("with hostNetwork, each standby and each rollout needs a spare node; remove it" + otherwise)
	}
	for _, c := range slices.Concat(in.pod.Containers, in.pod.InitContainers) {
		if slices.ContainsFunc(c.Ports, func(p port) bool { return p.HostPort != 0 }) {
			return fmt.Errorf("with the hostPort of container %s, each standby and each rollout needs a spare node; use a Service%s", c.Name, otherwise)
		}
		if c.Name != in.container.Name {
			in.warn("container %s is not wrapped, so it runs in every replica; a standby is ready only if that does well without the program", c.Name)
		}
	}
	for _, v := range in.pod.Volumes {
		name := v.PersistentVolumeClaim.ClaimName
		if name == "" {
			continue
		}
		modes, err := in.accessModes(ctx, name)
		switch {
		case err != nil:
			return err
		case modes == nil:
			in.warn("claim %s is not in the input; unless it is ReadWriteMany, standbys on other nodes cannot start", name)
		case !slices.Contains(modes, "ReadWriteMany") && !slices.Contains(modes, "ReadOnlyMany"):
			return fmt.Errorf("its claim %s is %s, so standbys on other nodes cannot mount it; make it ReadWriteMany%s", name, modes[0], otherwise)
		}
	}
	return nil
}

// accessModes returns nil if the claim is unknown.
func (in *injection) accessModes(ctx context.Context, name string) ([]string, error) {
	type claim struct {
		Spec struct{ AccessModes []string }
	}
	for _, o := range in.beside("", "PersistentVolumeClaim") {
		if o.Name() == name {
			found, err := documents.Read[claim](o.Root)
			return found.Spec.AccessModes, err
		}
	}
	if in.AssumeWrapped {
		return nil, nil
	}
	found, err := get[claim](ctx, in, Query{Version: "v1", Resource: "persistentvolumeclaims", Name: name})
	return found.Spec.AccessModes, cannotAsk(err)
}
