package inject

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"leaderexec/internal/documents"
)

const networkingGroup = "networking.k8s.io"

// apiServerPorts are the ports on which API servers usually listen.
var apiServerPorts = []int{443, 6443, 8443, 16443}

// networkPolicySpec and the types that it contains have only the fields that inject reads.
type networkPolicySpec struct {
	PolicyTypes []string
	Egress      []egressRule
}

type egressRule struct {
	To    []destination
	Ports []portRange
}

type destination struct{ IPBlock *struct{ CIDR string } }

type portRange struct {
	Port    *intstr.IntOrString
	EndPort int
}

func (p networkPolicySpec) restrictsIngress() bool {
	return len(p.PolicyTypes) == 0 || slices.Contains(p.PolicyTypes, "Ingress")
}

func (p networkPolicySpec) restrictsEgress() bool {
	if len(p.PolicyTypes) == 0 {
		return len(p.Egress) > 0
	}
	return slices.Contains(p.PolicyTypes, "Egress")
}

// mayAllowAPIServer is a guess, because inject does not know the server's address. It assumes that
// the server is not a pod, and that it has one of the usual ports.
func (r egressRule) mayAllowAPIServer() bool {
	isIPBlock := func(to destination) bool { return to.IPBlock != nil }
	allowsAddress := len(r.To) == 0 || slices.ContainsFunc(r.To, isIPBlock)
	allowsPort := len(r.Ports) == 0 || slices.ContainsFunc(r.Ports, portRange.includesAPIServerPort)
	return allowsAddress && allowsPort
}

func (p portRange) includesAPIServerPort() bool {
	if p.Port == nil {
		return true
	}
	first := p.Port.IntValue()
	last := max(first, p.EndPort)
	return slices.ContainsFunc(apiServerPorts, func(port int) bool { return first <= port && port <= last })
}

// restrictions is the combined effect of the input's NetworkPolicies on the workload's pods.
type restrictions struct {
	ingress bool
	// egressPolicy is one of the policies that restrict egress, or nil if none does.
	egressPolicy *documents.Object
	// mayAllowAPIServer is set if one of those policies seems to allow egress to the API server.
	mayAllowAPIServer bool
}

func (in *injection) networkRestrictions() (restrictions, error) {
	var found restrictions
	for _, o := range in.objectsOfKind(networkingGroup, "NetworkPolicy") {
		policy, err := documents.Decode[networkPolicySpec](documents.Get(o.Root, "spec"))
		if err != nil {
			return restrictions{}, fmt.Errorf("%s: %w", o, wrongTypeError(err))
		}
		selector := documents.Get(o.Root, "spec", "podSelector")
		if selector != nil && !in.isSelectedBy(selector) {
			continue
		}
		if policy.restrictsIngress() {
			found.ingress = true
		}
		if !policy.restrictsEgress() {
			continue
		}
		found.egressPolicy = o
		if slices.ContainsFunc(policy.Egress, egressRule.mayAllowAPIServer) {
			found.mayAllowAPIServer = true
		}
	}
	return found, nil
}

// allowPeerTraffic refuses policies that block the API server. With --ride-out, it also adds a
// policy that lets the replicas reach each other's leaderexec.
func (in *injection) allowPeerTraffic(context.Context) error {
	restricted, err := in.networkRestrictions()
	if err != nil {
		return err
	}
	restrictsEgress := restricted.egressPolicy != nil
	if restrictsEgress && !restricted.mayAllowAPIServer {
		return fmt.Errorf("%s blocks its pods from reaching the API server, so none would lead; allow egress to "+
			"the server's address and port", restricted.egressPolicy)
	}
	if !restricted.ingress && !restrictsEgress {
		return nil
	}
	hasPeers := !in.runsToCompletion && in.finalConfig.Timing.RideOut != 0
	selector := in.get(selectorPath)
	if !hasPeers || selector == nil {
		return nil
	}
	in.report("NetworkPolicy/%s lets the replicas reach each other's leaderexec", in.ownObjectName())
	return in.addObject(networkingGroup+"/v1", "NetworkPolicy", peerPolicy(selector, restricted))
}

const (
	peerPolicyTemplate = `
spec:
  podSelector: PODS
`
	peerIngressTemplate = `
- from:
  - podSelector: PODS
  ports: [{port: leaderexec}]
`
	peerEgressTemplate = `
- to:
  - podSelector: PODS
  ports: [{port: leaderexec}]
`
)

// peerPolicy covers only the directions that are already restricted. A policy for an unrestricted
// direction would block all of the pods' other traffic in that direction.
func peerPolicy(selector *documents.Node, restricted restrictions) *documents.Node {
	pods := documents.Placeholders{"PODS": selector}
	body := documents.Template(peerPolicyTemplate, pods)
	var policyTypes []string
	if restricted.ingress {
		policyTypes = append(policyTypes, "Ingress")
		documents.Set(body, documents.Path{"spec", "ingress"}, documents.Template(peerIngressTemplate, pods))
	}
	if restricted.egressPolicy != nil {
		policyTypes = append(policyTypes, "Egress")
		documents.Set(body, documents.Path{"spec", "egress"}, documents.Template(peerEgressTemplate, pods))
	}
	documents.Set(body, documents.Path{"spec", "policyTypes"}, documents.Inline(documents.From(policyTypes)))
	return body
}
