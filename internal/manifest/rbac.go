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
)

// roleNameLength leaves room for the sum.
const roleNameLength = 240

// roleName ends in a sum, since two Roles of one name would revoke each other.
func roleName(c *config.Config) string {
	subject := c.Account
	if subject.Namespace == c.Namespace {
		subject.Namespace = ""
	}
	name := "leaderexec-" + strings.Join(slices.Sorted(slices.Values(c.Leases)), "-") + "-" + subject.Name
	return config.NameWithSum(name, fmt.Sprintf("%q %q", c.Elector().Names(), subject), roleNameLength)
}

// Rules are the least rights for a run.
func Rules(c *config.Config) []rbac.PolicyRule {
	rules := []rbac.PolicyRule{{
		APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, ResourceNames: c.Elector().Names(),
		Verbs: []string{"get", "watch", "create", "update"},
	}}
	if c.PodLabel.Key != "" {
		rules = append(rules, rbac.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list", "patch"}})
	}
	if c.Events {
		rules = append(rules, rbac.PolicyRule{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"create"}})
	}
	return rules
}

// RBAC is the Role with those, and its RoleBinding, as YAML.
func RBAC(c *config.Config) (string, error) {
	metadata := meta.ObjectMeta{Name: roleName(c), Namespace: c.Namespace}
	kind := func(kind string) meta.TypeMeta {
		return meta.TypeMeta{APIVersion: rbac.SchemeGroupVersion.String(), Kind: kind}
	}
	role, roleErr := yaml.Marshal(rbac.Role{TypeMeta: kind("Role"), ObjectMeta: metadata, Rules: Rules(c)})
	binding, bindingErr := yaml.Marshal(rbac.RoleBinding{
		TypeMeta: kind("RoleBinding"), ObjectMeta: metadata, RoleRef: rbac.RoleRef{APIGroup: rbac.GroupName, Kind: "Role", Name: metadata.Name},
		Subjects: []rbac.Subject{{Kind: rbac.ServiceAccountKind, Name: c.Account.Name, Namespace: cmp.Or(c.Account.Namespace, c.Namespace)}},
	})
	return string(role) + "---\n" + string(binding), cmp.Or(roleErr, bindingErr)
}

// Remedy is the line that cures a refusal. Each word of it has been checked to
// be a Kubernetes name or label, so it is safe to paste into a shell.
func Remedy(c *config.Config, namespace, serviceAccount string) string {
	if len(c.Leases) == 0 {
		return `ask for the verb "list" on leases, or name one Lease`
	}
	line := "leaderexec rbac --namespace " + namespace + " --lease " + strings.Join(c.Leases, ",")
	if c.Slots > 0 {
		line += " --slots " + strconv.Itoa(c.Slots)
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
