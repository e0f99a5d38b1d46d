package config

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// An Operation holds the flags of status, step-down, pause, prune and rbac.
type Operation struct {
	// Watch and Check are modes of status.
	Watch, Check bool
	// AllNamespaces is for status and rbac.
	AllNamespaces bool
	// Force is the holder whose job step-down is to treat as dead, or "".
	Force string
	// For is the length of a pause, or 0 if it lasts until unpause.
	For time.Duration
	// Now makes pause stop what is already running.
	Now bool
	// OlderThan limits prune to Leases that have not been used for this long.
	OlderThan time.Duration
	// Allow makes rbac print the permissions for these subcommands, instead of those for a run.
	Allow []Name
}

// AllowsOnlyStatus reports whether rbac was asked for read-only permissions.
func (o Operation) AllowsOnlyStatus() bool { return slices.Equal(o.Allow, []Name{Status}) }

// parseAllowed parses --allow into a sorted list without duplicates.
func parseAllowed(text string) ([]Name, error) {
	var known []string
	for _, command := range operatorCommands() {
		known = append(known, string(command.Name))
	}
	parseName := oneOf[Name](known)
	var allowed []Name
	for word := range strings.SplitSeq(text, ",") {
		name, err := parseName(word)
		if err != nil {
			return nil, err
		}
		allowed = append(allowed, name)
	}
	slices.Sort(allowed)
	return slices.Compact(allowed), nil
}

// An Account is a Kubernetes service account. An empty Namespace means that of the Role.
type Account struct{ Namespace, Name string }

// parseAccount parses NAME or NAMESPACE:NAME.
func parseAccount(text string) (account Account, err error) {
	namespace, name, hasNamespace := strings.Cut(text, ":")
	if !hasNamespace {
		account.Name, err = ObjectName(text)
		return account, err
	}
	account.Namespace, err = NamespaceName(namespace)
	if err != nil {
		return account, err
	}
	account.Name, err = ObjectName(name)
	return account, err
}

// checkOperation rejects a subcommand's flags and operands that do not go together.
func (c *Config) checkOperation() error {
	if c.Command.Name == Prune && len(c.Words) == 0 && c.Operation.OlderThan == 0 {
		return fmt.Errorf("say which Leases to delete; name them, or give --older-than, as in %q",
			"leaderexec prune --older-than 30d --dry-run")
	}
	if c.Operation.AllNamespaces {
		return c.checkAllNamespaces()
	}
	return nil
}

func (c *Config) checkAllNamespaces() error {
	option := c.given["all-namespaces"]
	if c.Command.Name == Status && len(c.Words) > 0 {
		return option.errorf("lists every Lease; leave out the name, or give its namespace with -n")
	}
	if c.Command.Name != RBAC {
		return nil
	}
	// A ClusterRoleBinding has no namespace of its own for the account to default to.
	accountHasNamespace := c.Namespace != "" || c.Account.Namespace != ""
	if !c.Operation.AllowsOnlyStatus() || c.has("lease") || !accountHasNamespace {
		return option.errorf("is for status alone; " +
			"give it with --allow status, no --lease, and the account as NAMESPACE:NAME")
	}
	return nil
}
