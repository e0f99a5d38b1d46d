package manifest

import (
	"slices"

	rbac "k8s.io/api/rbac/v1"

	"leaderexec/internal/config"
	"leaderexec/lock/lease"
)

// Rules returns the minimal permissions for a run that uses the given Leases.
func Rules(c *config.Config, leases []string) []rbac.PolicyRule {
	rules := []rbac.PolicyRule{leaseRule(leases, "get", "watch", "create", "update")}
	// A run on NAME-3 reads NAME, to check that it is not taking one of that Lease's slots.
	if pools := lease.PossiblePools(leases); pools != nil {
		rules = append(rules, leaseRule(pools, "get"))
	}
	if c.PodLabel.Key != "" {
		rules = append(rules, coreRule("pods", "list"), coreRule("pods/status", "patch"))
	}
	if c.Events {
		rules = append(rules, coreRule("events", "create"))
	}
	return rules
}

// operatorRules returns the minimal permissions for some subcommands on the given Leases, or on all
// Leases if none is given.
func operatorRules(subcommands []config.Name, leases []string) []rbac.PolicyRule {
	var verbs []string
	for _, subcommand := range subcommands {
		verbs = append(verbs, verbsOf(subcommand)...)
	}
	slices.Sort(verbs)
	rules := []rbac.PolicyRule{leaseRule(leases, slices.Compact(verbs)...)}

	showsAllLeases := slices.Contains(subcommands, config.Status) && len(leases) == 0
	if showsAllLeases || slices.Contains(subcommands, config.Prune) {
		rules = append(rules, leaseRule(nil, "list"))
	}
	return rules
}

// verbsOf returns what a subcommand does to the Lease that it is given.
func verbsOf(subcommand config.Name) []string {
	switch subcommand {
	case config.Status:
		return []string{"get", "watch"}
	case config.Prune:
		return []string{"get", "delete"}
	case config.Pause:
		return []string{"get", "create", "update"}
	default:
		return []string{"get", "update"}
	}
}

// leaseRule allows the verbs on the named Leases, or on all Leases if there are no names.
func leaseRule(names []string, verbs ...string) rbac.PolicyRule {
	return rbac.PolicyRule{
		APIGroups:     []string{"coordination.k8s.io"},
		Resources:     []string{"leases"},
		ResourceNames: names,
		Verbs:         verbs,
	}
}

// coreRule allows the verbs on a resource of the core API group.
func coreRule(resource string, verbs ...string) rbac.PolicyRule {
	return rbac.PolicyRule{APIGroups: []string{""}, Resources: []string{resource}, Verbs: verbs}
}
