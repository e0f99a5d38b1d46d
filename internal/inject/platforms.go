package inject

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"leaderexec/internal/documents"
)

// This file is about other products that a wrapped pod has to work with.

// excludePeersFromMesh lets the replicas call each other's address under Istio, whose strict mTLS would
// refuse that. A namespace can turn Istio on, so the input cannot tell whether it is in use.
func (in *injection) excludePeersFromMesh(context.Context) error {
	if in.listenPort == 0 || in.finalConfig.Timing.RideOut == 0 {
		return nil
	}
	port := strconv.Itoa(in.listenPort)
	in.addToPodAnnotation("traffic.sidecar.istio.io/excludeInboundPorts", port)
	in.addToPodAnnotation("traffic.sidecar.istio.io/excludeOutboundPorts", port)
	return nil
}

// checkNoArgoRollout refuses a Deployment that only lends its template to a Rollout.
func (in *injection) checkNoArgoRollout(context.Context) error {
	for _, rollout := range in.objectsOfKind("argoproj.io", "Rollout") {
		kind := documents.Text(rollout.Root, "spec", "workloadRef", "kind")
		name := documents.Text(rollout.Root, "spec", "workloadRef", "name")
		if kind == in.target.Kind() && name == in.target.Name() {
			return fmt.Errorf("%s creates its pods through workloadRef, without the label that --revision needs, "+
				"so they would crash; remove the Rollout, since leaderexec tries out each release itself", rollout)
		}
	}
	return nil
}

// warnOfGKEHealthCheck is for a load balancer that takes its health check from the readiness probe.
func (in *injection) warnOfGKEHealthCheck(services []inputService) {
	if probe := in.container.ReadinessProbe; probe == nil || probe.HTTPGet == nil {
		return
	}
	for _, s := range services {
		hasBackendConfig := annotationOf(s.object, "cloud.google.com/backend-config") != "" ||
			annotationOf(s.object, "beta.cloud.google.com/backend-config") != ""
		if ingress := in.gkeIngressTo(s.object.Name()); ingress != nil && !hasBackendConfig {
			in.warn("on GKE, %s takes its health check from the readinessProbe, which now probes leaderexec, "+
				"so it would request / instead; give %s a BackendConfig with the program's healthCheck", ingress, s.object)
		}
	}
}

// gkeIngressTo returns an Ingress that leads to the Service, and that GKE would serve, or nil.
func (in *injection) gkeIngressTo(serviceName string) *documents.Object {
	type backend struct{ Service named }
	type ingressSpec struct {
		IngressClassName string
		DefaultBackend   backend
		Rules            []struct {
			HTTP struct{ Paths []struct{ Backend backend } }
		}
	}
	for _, ingress := range in.objectsOfKind(networkingGroup, "Ingress") {
		spec, _ := documents.Decode[ingressSpec](documents.Get(ingress.Root, "spec")) // The server refuses a malformed one.
		names := []string{spec.DefaultBackend.Service.Name}
		for _, rule := range spec.Rules {
			for _, path := range rule.HTTP.Paths {
				names = append(names, path.Backend.Service.Name)
			}
		}
		class := cmp.Or(annotationOf(ingress, "kubernetes.io/ingress.class"), spec.IngressClassName, "gce")
		if (class == "gce" || class == "gce-internal") && slices.Contains(names, serviceName) {
			return ingress
		}
	}
	return nil
}
