package inject

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"leaderexec/internal/documents"
)

type (
	networkPolicy struct {
		PolicyTypes []string
		Egress      []egressRule
	}
	egressRule struct {
		To    []destination
		Ports []portRange
	}
	destination struct{ IPBlock *struct{ CIDR string } }
	portRange   struct {
		Port    *intstr.IntOrString
		EndPort int
	}
)

// mayReachServer cannot know the server's address, but that is no pod, and it has one of the usual ports.
func (r egressRule) mayReachServer() bool {
	outside := len(r.To) == 0 || slices.ContainsFunc(r.To, func(to destination) bool { return to.IPBlock != nil })
	return outside && (len(r.Ports) == 0 || slices.ContainsFunc(r.Ports, func(p portRange) bool {
		return p.Port == nil || slices.ContainsFunc([]int{443, 6443, 8443, 16443}, func(port int) bool {
			return port >= p.Port.IntValue() && port <= max(p.Port.IntValue(), p.EndPort)
		})
	}))
}

// allowPeers opens leaderexec's port between the pods, in the directions that the input restricts.
// A policy for any other direction would cut the pods off.
func (in *injection) allowPeers(context.Context) error {
	var ingress, egress *documents.Object
	reaches := false
	for _, o := range in.beside("networking.k8s.io", "NetworkPolicy") {
		policy, err := documents.Read[networkPolicy](documents.Get(o.Root, "spec"))
		if err != nil {
			return fmt.Errorf("%s: %w", o, malformed(err))
		}
		if selector := documents.Get(o.Root, "spec", "podSelector"); selector != nil && !in.selects(selector) {
			continue
		}
		if len(policy.PolicyTypes) == 0 || slices.Contains(policy.PolicyTypes, "Ingress") {
			ingress = o
		}
		if len(policy.PolicyTypes) == 0 && len(policy.Egress) > 0 || slices.Contains(policy.PolicyTypes, "Egress") {
			egress, reaches = o, reaches || slices.ContainsFunc(policy.Egress, egressRule.mayReachServer)
		}
	}
	if egress != nil && !reaches {
		return fmt.Errorf("%s keeps its pods from the API server, so none would lead; allow egress to the server's address and port", egress)
	}
	pods := documents.Fill{"PODS": documents.Get(in.Root, "spec", "selector")}
	if ingress == nil && egress == nil || in.finite || in.final.Timing.RideOut == 0 || pods["PODS"] == nil {
		return nil
	}
	body := documents.Template("spec:\n  podSelector: PODS", pods)
	var types []string
	if ingress != nil {
		types = append(types, "Ingress")
		documents.Set(body, documents.Path{"spec", "ingress"}, documents.Template("- from:\n  - podSelector: PODS\n  ports: [{port: leaderexec}]", pods))
	}
	if egress != nil {
		types = append(types, "Egress")
		documents.Set(body, documents.Path{"spec", "egress"}, documents.Template("- to:\n  - podSelector: PODS\n  ports: [{port: leaderexec}]", pods))
	}
	documents.Set(body, documents.Path{"spec", "policyTypes"}, documents.Inline(documents.From(types)))
	in.report("NetworkPolicy/%s lets the replicas reach each other's leaderexec", in.ownName())
	return in.make("networking.k8s.io/v1", "NetworkPolicy", body)
}
