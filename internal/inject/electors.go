package inject

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"leaderexec/internal/documents"
)

// spareOwnLease keeps leaderexec from a Lease that the program elects with. The program would wait for it for ever, and look healthy.
func (in *injection) spareOwnLease(context.Context) error {
	const remedy = "so the program may elect a leader itself; give --lease a name that it does not use"
	if in.gave("lease") {
		return nil
	}
	electing := false
	for _, o := range slices.Concat(in.beside(rbacGroup, "Role"), in.beside(rbacGroup, "ClusterRole")) {
		role, _ := documents.Read[struct {
			Rules []struct{ Resources, ResourceNames []string }
		}](o.Root)
		for _, rule := range role.Rules {
			if !slices.Contains(rule.Resources, "leases") || annotation(o, madeAnnotation) != "" {
				continue
			} else if slices.Contains(rule.ResourceNames, in.Name()) {
				return fmt.Errorf("%s has rights to Lease %s, %s", o, in.Name(), remedy)
			}
			electing = electing || len(rule.ResourceNames) == 0
		}
	}
	words := strings.Join(slices.Concat(in.container.Command, in.container.Args), " ")
	if electing || regexp.MustCompile(`leader-elect(ion)?(=true| |$)`).MatchString(words) {
		in.warn("if the program elects a leader itself with Lease %s, it would wait for ever; give --lease another name then", in.Name())
	}
	return nil
}
