package inject

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"leaderexec/internal/documents"
)

// Parts of several error messages.
const (
	claimPerPodProblem = "its volumeClaimTemplates give each standby other data than the leader's; " +
		"use one ReadWriteMany claim"
	orScaleYourself = "; or if you know that standbys can run, set the replicas yourself once every pod is wrapped"
)

// checkStandbysCanRun looks for anything that would prevent a second pod from starting, or from
// taking over the work.
func (in *injection) checkStandbysCanRun(ctx context.Context) error {
	autoscalerName := in.autoscalerInInput()
	if autoscalerName == "" {
		autoscalerName = in.fetchAutoscalerName(ctx)
	}
	if autoscalerName != "" {
		return fmt.Errorf("HorizontalPodAutoscaler/%s sets its replicas; remove that, or leave out --replicas",
			autoscalerName)
	}

	antiAffinity := in.podPath.To("affinity", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
	if in.get(antiAffinity) != nil {
		in.warn("if its required podAntiAffinity keeps its own pods apart, " +
			"each standby needs a node, and a rollout one more")
	}
	if in.hasClaimPerPod() {
		return errors.New(claimPerPodProblem + orScaleYourself)
	}
	if in.pod.HostNetwork {
		return errors.New("with hostNetwork, each standby and each rollout needs a spare node; remove it" +
			orScaleYourself)
	}
	if err := in.checkContainersForStandbys(); err != nil {
		return err
	}
	for _, v := range in.pod.Volumes {
		if name := v.PersistentVolumeClaim.ClaimName; name != "" {
			if err := in.checkClaimIsShareable(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *injection) hasClaimPerPod() bool {
	return documents.Len(in.target.Root, "spec", "volumeClaimTemplates") > 0
}

func (in *injection) checkContainersForStandbys() error {
	for _, c := range in.pod.allContainers() {
		if slices.ContainsFunc(c.Ports, func(p port) bool { return p.HostPort != 0 }) {
			return fmt.Errorf("with the hostPort of container %s, each standby and each rollout needs a spare node; "+
				"use a Service%s", c.Name, orScaleYourself)
		}
		if c.Name != in.container.Name {
			in.warn("container %s is not wrapped, so it runs in every replica; a standby is ready only if that "+
				"container is ready without the program", c.Name)
		}
	}
	return nil
}

// checkClaimIsShareable checks that pods on different nodes can mount a PersistentVolumeClaim.
func (in *injection) checkClaimIsShareable(ctx context.Context, name string) error {
	modes, err := in.findAccessModes(ctx, name)
	if err != nil {
		return err
	}
	if len(modes) == 0 {
		in.warn("claim %s is not in the input; unless it is ReadWriteMany, standbys on other nodes cannot start", name)
		return nil
	}
	if slices.Contains(modes, "ReadWriteMany") || slices.Contains(modes, "ReadOnlyMany") {
		return nil
	}
	return fmt.Errorf("its claim %s is %s, so standbys on other nodes cannot mount it; make it ReadWriteMany%s",
		name, modes[0], orScaleYourself)
}

// findAccessModes looks for a claim in the input, and then in the cluster. It returns nil if the
// modes are unknown.
func (in *injection) findAccessModes(ctx context.Context, name string) ([]string, error) {
	type claim struct {
		Spec struct{ AccessModes []string }
	}
	if o := in.findObject("", "PersistentVolumeClaim", name); o != nil {
		found, err := documents.Decode[claim](o.Root)
		return found.Spec.AccessModes, err
	}
	if in.request.AssumeWrapped {
		return nil, nil
	}
	live, err := fetch[claim](ctx, in, Query{Version: "v1", Resource: "persistentvolumeclaims", Name: name})
	if err != nil {
		return nil, cannotInspectError(err)
	}
	return live.Spec.AccessModes, nil
}

// autoscaler has the fields of a HorizontalPodAutoscaler that inject reads.
type autoscaler struct {
	Metadata named
	Spec     struct{ ScaleTargetRef struct{ Kind, Name string } }
}

func (a autoscaler) scales(o *documents.Object) bool {
	return a.Spec.ScaleTargetRef.Kind == o.Kind() && a.Spec.ScaleTargetRef.Name == o.Name()
}

// autoscalerInInput returns the name of the workload's autoscaler in the input, or "".
func (in *injection) autoscalerInInput() string {
	for _, o := range in.objectsOfKind("autoscaling", "HorizontalPodAutoscaler") {
		a, _ := documents.Decode[autoscaler](o.Root) // The server will refuse a malformed one.
		if a.scales(in.target) {
			return o.Name()
		}
	}
	return ""
}

// fetchAutoscalerName returns the name of the workload's autoscaler in the cluster, or "".
func (in *injection) fetchAutoscalerName(ctx context.Context) string {
	if in.request.AssumeWrapped {
		return ""
	}
	// An error is harmless: an autoscaler that goes unnoticed can only change the number of standbys.
	all, _ := fetchList[autoscaler](ctx, in, Query{Version: "autoscaling/v2", Resource: "horizontalpodautoscalers"})
	for _, a := range all {
		if a.scales(in.target) {
			return a.Metadata.Name
		}
	}
	return ""
}
