// Package manifest works out the Kubernetes permissions that a command line needs, and prints them
// as a Role and a RoleBinding. Read rules.go first.
package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	rbac "k8s.io/api/rbac/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"leaderexec/internal/config"
)

// RBAC returns the YAML that "leaderexec rbac" prints: a Role for the given Leases and its
// RoleBinding, or with --all-namespaces a ClusterRole and a ClusterRoleBinding.
func RBAC(c *config.Config, leases []string) (string, error) {
	rules := Rules(c, leases)
	if c.Operation.Allow != nil {
		rules = operatorRules(c.Operation.Allow, leases)
	}
	kind := "Role"
	metadata := meta.ObjectMeta{Name: roleName(c), Namespace: c.Namespace}
	if c.Operation.AllNamespaces {
		kind = "ClusterRole"
		metadata.Namespace = ""
	}

	role, err := yaml.Marshal(rbac.Role{TypeMeta: typeMeta(kind), ObjectMeta: metadata, Rules: rules})
	if err != nil {
		return "", err
	}
	binding, err := yaml.Marshal(rbac.RoleBinding{
		TypeMeta:   typeMeta(kind + "Binding"),
		ObjectMeta: metadata,
		RoleRef:    rbac.RoleRef{APIGroup: rbac.GroupName, Kind: kind, Name: metadata.Name},
		Subjects: []rbac.Subject{{
			Kind:      rbac.ServiceAccountKind,
			Name:      c.Account.Name,
			Namespace: cmp.Or(c.Account.Namespace, c.Namespace),
		}},
	})
	if err != nil {
		return "", err
	}
	return string(role) + "---\n" + string(binding), nil
}

func typeMeta(kind string) meta.TypeMeta {
	return meta.TypeMeta{APIVersion: rbac.SchemeGroupVersion.String(), Kind: kind}
}

// roleNameLength leaves room for the hash.
const roleNameLength = 240

// roleName ends in a hash of the Leases and the account. If two different Roles had the same name,
// applying the second would revoke the first.
func roleName(c *config.Config) string {
	leases := c.Requirement().Names()
	account := c.Account
	if allow := c.Operation.Allow; allow != nil {
		key := fmt.Sprintf("%q %q %q %q", allow, leases, account, c.Namespace)
		return config.NameWithHash("leaderexec-operator-"+account.Name, key, roleNameLength)
	}
	if account.Namespace == c.Namespace {
		account.Namespace = "" // Both spellings of the account should give the same Role.
	}
	sortedLeases := slices.Sorted(slices.Values(c.Leases))
	name := "leaderexec-" + strings.Join(sortedLeases, "-") + "-" + account.Name
	key := fmt.Sprintf("%q %q", leases, account)
	return config.NameWithHash(name, key, roleNameLength)
}
