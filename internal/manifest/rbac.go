// Package manifest makes Kubernetes objects for users to apply.
package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	rbac "k8s.io/api/rbac/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"leaderexec/internal/config"
	"leaderexec/lock/lease"
)

// roleNameLength leaves room for the sum.
const roleNameLength = 240

// roleName ends in a sum, since two Roles of one name would revoke each other.
func roleName(c *config.Config) string {
	if allow := c.Operation.Allow; allow != nil {
		key := fmt.Sprintf("%q %q %q %q", allow, c.Elector().Names(), c.Account, c.Namespace)
		return config.NameWithHash("leaderexec-operator-"+c.Account.Name, key, roleNameLength)
	}
	subject := c.Account
	if subject.Namespace == c.Namespace {
		subject.Namespace = ""
	}
	name := "leaderexec-" + strings.Join(slices.Sorted(slices.Values(c.Leases)), "-") + "-" + subject.Name
	return config.NameWithHash(name, fmt.Sprintf("%q %q", c.Elector().Names(), subject), roleNameLength)
}

func leaseRule(names []string, verbs ...string) rbac.PolicyRule {
	return rbac.PolicyRule{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, ResourceNames: names, Verbs: verbs}
}

// operatorRules are the least rights for some subcommands: on the named Leases, or else on all.
func operatorRules(allow []config.Name, names []string) []rbac.PolicyRule {
	var verbs []string
	for _, command := range allow {
		switch command {
		case config.Status:
			verbs = append(verbs, "get", "watch")
		case config.Prune:
			verbs = append(verbs, "get", "delete")
		case config.Pause:
			verbs = append(verbs, "get", "create", "update")
		default:
			verbs = append(verbs, "get", "update")
		}
	}
	rules := []rbac.PolicyRule{leaseRule(names, slices.Compact(slices.Sorted(slices.Values(verbs)))...)}
	if slices.Contains(allow, config.Prune) || slices.Contains(allow, config.Status) && len(names) == 0 {
		rules = append(rules, leaseRule(nil, "list"))
	}
	return rules
}

// Rules are the least rights for a run.
func Rules(c *config.Config, leases []string) []rbac.PolicyRule {
	rules := []rbac.PolicyRule{leaseRule(leases, "get", "watch", "create", "update")}
	if pools := lease.PossiblePools(leases); pools != nil {
		rules = append(rules, leaseRule(pools, "get"))
	}
	if c.PodLabel.Key != "" {
		rules = append(rules, rbac.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list", "patch"}})
	}
	if c.Events {
		rules = append(rules, rbac.PolicyRule{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"create"}})
	}
	return rules
}

// RBAC is the Role for the given Leases, and its RoleBinding, as YAML.
func RBAC(c *config.Config, leases []string) (string, error) {
	metadata, role, rules := meta.ObjectMeta{Name: roleName(c), Namespace: c.Namespace}, "Role", Rules(c, leases)
	if c.Operation.Allow != nil {
		rules = operatorRules(c.Operation.Allow, leases)
	}
	if c.Operation.AllNamespaces {
		metadata.Namespace, role = "", "ClusterRole"
	}
	kind := func(kind string) meta.TypeMeta {
		return meta.TypeMeta{APIVersion: rbac.SchemeGroupVersion.String(), Kind: kind}
	}
	granted, roleErr := yaml.Marshal(rbac.Role{TypeMeta: kind(role), ObjectMeta: metadata, Rules: rules})
	binding, bindingErr := yaml.Marshal(rbac.RoleBinding{
		TypeMeta: kind(role + "Binding"), ObjectMeta: metadata, RoleRef: rbac.RoleRef{APIGroup: rbac.GroupName, Kind: role, Name: metadata.Name},
		Subjects: []rbac.Subject{{Kind: rbac.ServiceAccountKind, Name: c.Account.Name, Namespace: cmp.Or(c.Account.Namespace, c.Namespace)}},
	})
	return string(granted) + "---\n" + string(binding), cmp.Or(roleErr, bindingErr)
}

// Remedy is the line that cures a refusal. Each word of it has been checked to
// be a Kubernetes name or label, so it is safe to paste into a shell.
// Slots is how many a plain run has found that its Lease has.
func Remedy(c *config.Config, slots int, namespace, serviceAccount string) string {
	line := "leaderexec rbac --namespace " + namespace
	if len(c.Leases) > 0 {
		line += " --lease " + strings.Join(c.Leases, ",")
	}
	if len(c.Leases) == 0 || slices.Contains([]config.Name{config.Pause, config.Unpause, config.Trigger}, c.Command.Name) {
		line += " --allow " + string(c.Command.Name)
	}
	if c.Operation.AllNamespaces {
		line += " --all-namespaces"
	}
	if c.Crontab != "" {
		line += " --crontab FILE"
	}
	if slots = max(slots, c.Slots); slots > 0 {
		line += " --slots " + strconv.Itoa(slots)
	}
	if c.PodLabel.Key != "" {
		line += " --label-pod " + c.PodLabel.Key + "=" + c.PodLabel.Value
	}
	if c.Events {
		line += " --events"
	}
	if serviceAccount == "" {
		return "have this user bound to the Role that this prints: " + line
	}
	return "grant it with: " + line + " --service-account " + serviceAccount + " | kubectl apply -f -"
}
