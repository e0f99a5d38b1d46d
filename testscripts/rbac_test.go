package testscripts

import (
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	rbac "k8s.io/api/rbac/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const everyFeature = "--lease=job --events --label-pod=role=leader"

func (s *scene) printedRules(flags string, whole ...string) []rbac.PolicyRule {
	document, _, _ := strings.Cut(s.run(0, append(strings.Fields("leaderexec rbac -q "+flags), whole...)...), "\n---\n")
	var role rbac.Role
	s.check(yaml.UnmarshalStrict([]byte(document), &role))
	return role.Rules
}

func TestThePrintedRoleIsEnough(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{everyFeature, "--lease=job,other", "--lease=job --slots=2", "--lease=job --priority=1 --once=key"} {
		t.Run(flags, func(t *testing.T) {
			s := newScene(t)
			s.pod("a", nil)
			via := s.withToken(must(s.cluster().NewAccount(s.namespace(), "app")))
			s.run(0, append([]string{"sh", "-c", `leaderexec rbac --service-account=app "$@" | kubectl apply -f -`, "sh"}, strings.Fields(flags)...)...)
			rules := s.printedRules(flags)
			s.awaitPermission("app", rules[len(rules)-1])
			a := s.leader("a", longLease+via+" --pod-name=a "+flags, "")
			lease, _, _ := strings.Cut(a.awaitJob().Detail, ",")
			s.awaitRenewals(lease, 2)
			s.run(0, "leaderexec", "status", lease, strings.TrimSpace(via))
			s.run(0, "leaderexec", "step-down", lease, strings.TrimSpace(via))
			if a.awaitExit(75); strings.Contains(a.log(), "warning") {
				s.Fatal("something was refused")
			}
			s.wantIn(s.run(125, "leaderexec", "--lease=anothers", strings.TrimSpace(via), "true"), "access denied")
		})
	}
}

func TestEachPrintedVerbIsNeeded(t *testing.T) {
	slow(t)
	s := newScene(t)
	s.pod("a", nil)
	rules := s.printedRules(everyFeature)
	for i, rule := range rules {
		for j, verb := range rule.Verbs {
			fewer := slices.Clone(rules)
			if fewer[i].Verbs = slices.Delete(slices.Clone(rule.Verbs), j, j+1); len(fewer[i].Verbs) == 0 {
				fewer = slices.Delete(fewer, i, i+1)
			}
			name := verb + "-" + strings.ReplaceAll(rule.Resources[0], "/", "-")
			c := s.start(name, longLease+s.withToken(s.account(name, fewer...))+" --pod-name=a "+everyFeature, "")
			cure := "leaderexec rbac --namespace " + s.namespace() + " --lease job --label-pod role=leader --events"
			c.awaitLog(cure)
			// Older servers refuse to create by PUT without naming the verb or the user.
			if !strings.Contains(c.log(), "is forbidden: )") {
				s.wantIn(c.log(), fmt.Sprintf(`cannot %s resource "%s"`, verb, rule.Resources[0]), cure+" --service-account "+name)
			}
			c.Signal(syscall.SIGTERM)
			c.Wait()
			s.run(0, "kubectl", "delete", "lease", "job", "--ignore-not-found")
		}
	}
}

func TestTheSuggestedCommandFixesAnAccessError(t *testing.T) {
	s := newScene(t)
	via := s.withToken(s.account("app", leaseRule("get create")))
	a := s.start("a", via, "")
	a.awaitExit(125)
	s.wantIn(a.log(), `cannot update Lease "`+s.namespace()+`/job": access denied`)
	s.run(0, "sh", "-c", regexp.MustCompile(`leaderexec rbac .* -f -`).FindString(a.log()))
	s.await("the same command works", func() bool { return s.start("b", via, "-for=0").Wait() == 0 })
}

func TestASetWhoseRoleLacksALease(t *testing.T) {
	eachCase(t, map[string]string{"altogether": "watch", "for writing": "get watch"}, func(s *scene, verbs string) {
		first := leaseRule(allVerbs)
		first.ResourceNames = []string{"first"}
		a := s.start("a", "--lease=first,second"+s.withToken(s.account("app", first, leaseRule(verbs))), "")
		a.awaitExit(125)
		s.wantError(a.log(), "/second", "leaderexec rbac")
		s.wantFree("first")
	})
}

func TestHoldsNeedNoMorePermissionsThanTheLastRelease(t *testing.T) {
	s := newScene(t)
	old, now := s.run(0, lastRelease.get(), "rbac", "--lease=job"), s.run(0, strings.Fields("leaderexec rbac "+pipeline+"--hold=1h --supersede")...)
	rules := func(manifest string) []rbac.PolicyRule {
		var role rbac.Role
		s.check(yaml.Unmarshal([]byte(manifest), &role))
		return role.Rules
	}
	if len(rules(old)) == 0 || !reflect.DeepEqual(rules(now), rules(old)) {
		s.Fatalf("it was:\n%s\nand is:\n%s", old, now)
	}
}

func TestRBACCoversEachSubcommand(t *testing.T) {
	slow(t)
	s := newScene(t)
	s.idleScheduler("a", longLease, "-for=0")
	s.runLine(0, "--lease=old true")
	for i, c := range [][2]string{
		{"status", "status --check"}, {"status --lease=job", "status job"}, {"status -A", "status -A"}, {"trigger --lease=job", "trigger job"},
		{"pause", "pause fresh"}, {"unpause", "unpause fresh"}, {"prune --lease=old", "prune old"}, {"step-down,forget", "step-down job"},
	} {
		account := fmt.Sprint("operator", i)
		via := s.withToken(must(s.cluster().NewAccount(s.namespace(), account)))
		s.wantError(s.runLine(125, c[1]+via), "leaderexec rbac")
		s.applyText(s.runLine(0, "rbac -n "+s.namespace()+" --service-account="+account+" --allow="+c[0]))
		s.await("the rights are enough for "+c[1], func() bool { return s.command(strings.Fields("leaderexec "+c[1]+via)...).Run() == nil })
	}
	s.wantError(s.runLine(125, "rbac --allow=prune -A"), "for status alone")
}

func TestARoleWithoutWatchPolls(t *testing.T) {
	s := newScene(t)
	via := s.withToken(s.account("app", leaseRule("get create update")))
	a := s.leader("a", longLease+via, "")
	b := s.standby("b", longLease+via, "")
	b.awaitLog("polling every")
	a.stillLeads(3)
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
	b.stillLeads(2)
	if warnings := strings.Count(b.log(), "warning"); warnings != 1 {
		s.Fatalf("%d warnings, want one", warnings)
	}
}

func TestARevokedPermissionIsRetried(t *testing.T) {
	s := newScene(t)
	proxy, via := s.proxy()
	a := s.leader("a", longLease+via, "")
	var refused atomic.Int32
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if refused.Add(1) <= 3 {
			http.Error(w, "Forbidden", http.StatusForbidden)
		} else {
			upstream.ServeHTTP(w, r)
		}
	})
	a.awaitLog("access denied")
	a.stillLeads(2)
}

func TestRolesNeverShareAName(t *testing.T) {
	s := newScene(t)
	lines := []string{
		"--lease=prod --service-account=team-a:ci", "--lease=prod --service-account=team-b:ci",
		"--lease=a-b --service-account=c", "--lease=a --service-account=b-c", "--lease=a,b --service-account=c",
		"--lease=a-b --slots=2 --service-account=c", "--lease=web --revision=$(REVISION) --service-account=c",
	}
	for i, line := range lines {
		s.write("role.yaml", s.run(0, strings.Fields("leaderexec rbac "+line)...))
		s.run(0, "kubectl", "apply", "-f", "role.yaml")
		if bindings := must(s.cluster().Client.RbacV1().RoleBindings(s.namespace()).List(s.Context(), meta.ListOptions{})); len(bindings.Items) != i+1 {
			s.Fatalf("%q has replaced another", line)
		}
	}
}
