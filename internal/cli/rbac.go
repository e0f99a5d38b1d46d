package cli

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func runRBAC(call *invocation) error {
	if call.has("local") {
		return fmt.Errorf("%s uses no cluster, so it needs no Role; leave it out", call.given["local"].name)
	}
	if len(call.Leases)+len(call.Words) == 0 {
		return errors.New(`the Role is limited to the Leases that it names; give --lease, or "-- COMMAND"`)
	}
	if err := call.NameLeases(); err != nil {
		return err
	}
	if call.has("label-pod") {
		call.log.Warn().Msg("--label-pod needs to list and patch every pod of the namespace, which lets it change their images too; " +
			"keep this service account in a namespace of its own")
	}
	return printOut(call.manifest())
}

// shapesRole lists the flags whose values go into the Role.
var shapesRole = []string{"lease", "slots", "namespace", "service-account"}

// roleName ends in a sum, since two Roles of one name would revoke each other.
func (call *invocation) roleName() string {
	subject := call.Account
	if subject.Namespace == call.Namespace {
		subject.Namespace = ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", call.Elector().Names(), subject))
	name := "leaderexec-" + strings.Join(slices.Sorted(slices.Values(call.Leases)), "-") + "-" + subject.Name
	return Mend(name, madeNameLength) + "-" + hex.EncodeToString(sum[:])[:sumLength]
}

// manifest quotes every name, since YAML would read "no" or "1.10" as something else.
func (call *invocation) manifest() string {
	name := call.roleName()
	metadata := "metadata:\n  name: " + strconv.Quote(name) + "\n"
	if call.Namespace != "" {
		metadata += "  namespace: " + strconv.Quote(call.Namespace) + "\n"
	}
	var leases []string
	for _, lease := range call.Elector().Names() {
		leases = append(leases, strconv.Quote(lease))
	}

	var out strings.Builder
	out.WriteString("apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\n" + metadata + "rules:\n")
	fmt.Fprintf(&out, "  - apiGroups: [coordination.k8s.io]\n    resources: [leases]\n    resourceNames: [%s]\n", strings.Join(leases, ", "))
	out.WriteString("    verbs: [get, watch, create, update]\n")
	if call.has("label-pod") {
		out.WriteString("  - apiGroups: [\"\"]\n    resources: [pods]\n    verbs: [list, patch]\n")
	}
	if call.Events {
		out.WriteString("  - apiGroups: [\"\"]\n    resources: [events]\n    verbs: [create]\n")
	}
	out.WriteString("---\napiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\n" + metadata)
	fmt.Fprintf(&out, "roleRef:\n  apiGroup: rbac.authorization.k8s.io\n  kind: Role\n  name: %q\n", name)
	fmt.Fprintf(&out, "subjects:\n  - kind: ServiceAccount\n    name: %q\n", call.Account.Name)
	if namespace := cmp.Or(call.Account.Namespace, call.Namespace); namespace != "" {
		fmt.Fprintf(&out, "    namespace: %q\n", namespace)
	}
	return out.String()
}

// remedy is the line that cures a refusal. Each word of it has been checked to
// be a Kubernetes name or label, so it is safe to paste into a shell.
func (call *invocation) remedy(namespace, serviceAccount string) string {
	if len(call.Leases) == 0 {
		return `ask for the verb "list" on leases, or name one Lease`
	}
	line := "leaderexec rbac --namespace " + namespace + " --lease " + strings.Join(call.Leases, ",")
	if call.Slots > 0 {
		line += " --slots " + strconv.Itoa(call.Slots)
	}
	if call.has("label-pod") {
		line += " --label-pod " + call.PodLabel.Key + "=" + call.PodLabel.Value
	}
	if call.Events {
		line += " --events"
	}
	if serviceAccount == "" {
		return "have this user bound to the Role that this prints: " + line
	}
	return "grant it with: " + line + " --service-account " + serviceAccount + " | kubectl apply -f -"
}
