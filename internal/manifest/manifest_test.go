package manifest

import (
	"fmt"
	"strings"
	"testing"

	rbac "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"leaderexec/internal/config"
)

func parse(t *testing.T, line string) *config.Config {
	t.Helper()
	c, err := config.Parse(strings.Fields("leaderexec "+line), nil)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return c
}

// generate returns the objects that "leaderexec rbac" prints for the flags.
func generate(t *testing.T, flags string) (role rbac.Role, binding rbac.RoleBinding) {
	t.Helper()
	c := parse(t, "rbac "+flags)
	text, err := RBAC(c, c.Requirement().Uses())
	if err != nil {
		t.Fatal(err)
	}
	roleText, bindingText, _ := strings.Cut(text, "---\n")
	if err := yaml.UnmarshalStrict([]byte(roleText), &role); err != nil {
		t.Fatal(err)
	}
	if err := yaml.UnmarshalStrict([]byte(bindingText), &binding); err != nil {
		t.Fatal(err)
	}
	return role, binding
}

func TestPermissionsForEachFlag(t *testing.T) {
	const run = "[get watch create update]"
	for flags, want := range map[string]string{
		"--lease a":                      "leases[a] " + run,
		"--lease a,b":                    "leases[a b] " + run,
		"--lease a --slots 2":            "leases[a-0 a-1 a] " + run,
		"--lease a-1":                    "leases[a-1] " + run + "; leases[a] [get]",
		"--lease a --label-pod role=x":   "leases[a] " + run + "; pods[] [list]; pods/status[] [patch]",
		"--lease a --events":             "leases[a] " + run + "; events[] [create]",
		"--allow status":                 "leases[] [get watch]; leases[] [list]",
		"--allow status --lease a":       "leases[a] [get watch]",
		"--allow prune --lease a":        "leases[a] [delete get]; leases[] [list]",
		"--allow pause,unpause":          "leases[] [create get update]",
		"--allow trigger,forget":         "leases[] [get update]",
		"--allow step-down --events":     "leases[] [get update]",
		"--allow status,pause --lease a": "leases[a] [create get update watch]",
	} {
		role, _ := generate(t, flags)
		var rules []string
		for _, rule := range role.Rules {
			rules = append(rules, fmt.Sprintf("%s%v %v", rule.Resources[0], rule.ResourceNames, rule.Verbs))
		}
		if got := strings.Join(rules, "; "); got != want {
			t.Errorf("%s: got %s, want %s", flags, got, want)
		}
	}
}

func TestAllNamespacesGivesAClusterRole(t *testing.T) {
	role, binding := generate(t, "--allow status -A -n ops --service-account monitor")
	if role.Kind != "ClusterRole" || role.Namespace != "" {
		t.Errorf("got a %s in namespace %q", role.Kind, role.Namespace)
	}
	if binding.Kind != "ClusterRoleBinding" || binding.RoleRef.Name != role.Name {
		t.Errorf("got a %s for %q", binding.Kind, binding.RoleRef.Name)
	}
	if subject := binding.Subjects[0]; subject.Namespace != "ops" || subject.Name != "monitor" {
		t.Errorf("got the subject %+v", subject)
	}
}

func TestRoleNames(t *testing.T) {
	for _, tt := range []struct {
		first, second string
		same          bool
	}{
		{"--lease a,b", "--lease b,a", true},
		{"--lease a -n p --service-account p:app", "--lease a -n p --service-account app", true},
		{"--lease a -n p --service-account q:app", "--lease a -n p --service-account app", false},
		{"--lease a,b", "--lease a-b", false},
		{"--lease a", "--lease a --slots 2", false},
		{"--allow status", "--allow prune", false},
	} {
		first, _ := generate(t, tt.first)
		second, _ := generate(t, tt.second)
		if same := first.Name == second.Name; same != tt.same {
			t.Errorf("%s gives %s, and %s gives %s", tt.first, first.Name, tt.second, second.Name)
		}
	}
}

func TestRemedy(t *testing.T) {
	for _, tt := range []struct {
		line       string
		foundSlots int
		want       string
	}{
		{"--lease a,b x", 0, "--lease a,b"},
		{"--lease a x", 3, "--lease a --slots 3"},
		{"--lease a --slots 4 x", 3, "--lease a --slots 4"},
		{"--lease a --label-pod k=v --events x", 0, "--lease a --label-pod k=v --events"},
		{"--lease a --crontab /secret/path", 0, "--lease a --crontab FILE"},
		{"status -A", 0, "--allow status --all-namespaces"},
	} {
		got := Remedy(parse(t, tt.line), tt.foundSlots, "ns", "app")
		want := "grant it with: leaderexec rbac --namespace ns " + tt.want +
			" --service-account app | kubectl apply -f -"
		if got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", tt.line, got, want)
		}
	}
}
