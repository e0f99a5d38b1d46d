package inject

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"leaderexec/internal/documents"
)

// checkOwnElection looks for signs that the program does its own leader election, with the Lease
// that leaderexec would use by default. The program would then wait forever for the Lease that its
// own wrapper holds, and yet look healthy.
func (in *injection) checkOwnElection(context.Context) error {
	if in.userGave("lease") {
		return nil
	}
	leaseName := in.target.Name()
	mayUseAnyLease := false
	roles := slices.Concat(in.objectsOfKind(rbacGroup, "Role"), in.objectsOfKind(rbacGroup, "ClusterRole"))
	for _, role := range roles {
		if annotationOf(role, madeForAnnotation) != "" {
			continue // This role is for the leaderexec of another workload.
		}
		for _, rule := range leaseRulesOf(role) {
			if slices.Contains(rule.ResourceNames, leaseName) {
				return fmt.Errorf("%s has permissions for Lease %s, so the program may elect a leader itself; "+
					"give --lease a name that it does not use", role, leaseName)
			}
			if len(rule.ResourceNames) == 0 {
				mayUseAnyLease = true
			}
		}
	}
	if mayUseAnyLease || hasLeaderElectFlag(in.container) {
		in.warn("if the program elects a leader itself with Lease %s, it would wait forever; "+
			"give --lease another name then", leaseName)
	}
	return nil
}

// A resourceRule is the part of an RBAC rule that says which objects it covers.
type resourceRule struct {
	Resources     []string
	ResourceNames []string
}

// leaseRulesOf returns a role's rules about Leases. It tolerates a malformed role, since the check
// is only a heuristic.
func leaseRulesOf(role *documents.Object) []resourceRule {
	decoded, _ := documents.Decode[struct{ Rules []resourceRule }](role.Root)
	return filter(decoded.Rules, func(rule resourceRule) bool { return slices.Contains(rule.Resources, "leases") })
}

// hasLeaderElectFlag recognises the flag with which controllers usually turn on leader election.
func hasLeaderElectFlag(c container) bool {
	commandLine := strings.Join(slices.Concat(c.Command, c.Args), " ")
	return regexp.MustCompile(`leader-elect(ion)?(=true| |$)`).MatchString(commandLine)
}
