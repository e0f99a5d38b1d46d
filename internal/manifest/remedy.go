package manifest

import (
	"slices"
	"strconv"
	"strings"

	"leaderexec/internal/config"
)

// Remedy returns the advice for an "access denied" error: the "leaderexec rbac" command that grants
// what c needs. Every word of it has been validated as a Kubernetes name or label, so it is safe to
// paste into a shell.
//
// foundSlots is the number of slots that the Lease was seen to have, which matters for a run without
// --slots. serviceAccount is empty if the user is not a service account.
func Remedy(c *config.Config, foundSlots int, namespace, serviceAccount string) string {
	command := rbacCommand(c, max(foundSlots, c.Slots), namespace)
	if serviceAccount == "" {
		return "have this user bound to the Role that this prints: " + command
	}
	return "grant it with: " + command + " --service-account " + serviceAccount + " | kubectl apply -f -"
}

// operatorOnly lists the subcommands for which the remedy is an operator's Role. For the others, when
// they name a Lease, it is the Role of a run on that Lease.
var operatorOnly = []config.Name{config.Pause, config.Unpause, config.Trigger}

func rbacCommand(c *config.Config, slots int, namespace string) string {
	line := "leaderexec rbac --namespace " + namespace
	if len(c.Leases) > 0 {
		line += " --lease " + strings.Join(c.Leases, ",")
	}
	if len(c.Leases) == 0 || slices.Contains(operatorOnly, c.Command.Name) {
		line += " --allow " + string(c.Command.Name)
	}
	if c.Operation.AllNamespaces {
		line += " --all-namespaces"
	}
	if c.Crontab != "" {
		line += " --crontab FILE"
	}
	if slots > 0 {
		line += " --slots " + strconv.Itoa(slots)
	}
	if c.PodLabel.Key != "" {
		line += " --label-pod " + c.PodLabel.Key + "=" + c.PodLabel.Value
	}
	if c.Events {
		line += " --events"
	}
	return line
}
