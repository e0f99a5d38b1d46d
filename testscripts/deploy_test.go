package testscripts

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	rbac "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"leaderexec/testscripts/rig"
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
			s.awaitRight("app", rules[len(rules)-1])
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
	s := newScene(t)
	s.pod("a", nil)
	rules := s.printedRules(everyFeature)
	for i, rule := range rules {
		for j, verb := range rule.Verbs {
			fewer := slices.Clone(rules)
			if fewer[i].Verbs = slices.Delete(slices.Clone(rule.Verbs), j, j+1); len(fewer[i].Verbs) == 0 {
				fewer = slices.Delete(fewer, i, i+1)
			}
			name := verb + "-" + rule.Resources[0]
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

func TestTheQuotedLineCuresAnAccessError(t *testing.T) {
	s := newScene(t)
	via := s.withToken(s.account("app", leaseRule("get create")))
	a := s.start("a", via, "")
	a.awaitExit(125)
	s.wantIn(a.log(), `cannot update Lease "`+s.namespace()+`/job": access denied`)
	s.run(0, "sh", "-c", regexp.MustCompile(`leaderexec rbac .* -f -`).FindString(a.log()))
	s.await("the same command works", func() bool { return s.start("b", via, "-for=0").Wait() == 0 })
}

func TestTheInstalledCopyInAnEmptyImage(t *testing.T) {
	s := newScene(t)
	// The root holds two static programs and the service account's files, and is read-only.
	const secrets = "root/var/run/secrets/kubernetes.io/serviceaccount/"
	s.run(0, "sh", "-c", `umask 077; "$0" install root/opt/tools`, staticBinary.get())
	for _, dir := range []string{secrets, "root/proc", "root/evidence"} {
		s.check(os.MkdirAll(s.path(dir), 0o755))
	}
	s.write("root/witness", string(must(os.ReadFile(witnessBinary.get()))))
	s.write(secrets+"token", s.account("app", s.printedRules("--lease=witness")...))
	s.write(secrets+"ca.crt", string(s.cluster().Config.CAData))
	s.write(secrets+"namespace", s.namespace())
	for _, path := range []string{"root/opt", "root/opt/tools", "root/opt/tools/leaderexec"} {
		if mode := must(os.Stat(s.path(path))).Mode().Perm(); mode != 0o755 {
			s.Fatalf("%s has mode %v, so not every user can run it", path, mode)
		}
	}

	host, port, err := net.SplitHostPort(s.cluster().Address())
	s.check(err)
	// Root drops to a real other user. Anyone else gets a user namespace in which they are not root.
	outer, become := asInit, "unshare --map-user=65532 --map-group=65532 --root=root"
	if os.Getuid() == 0 {
		outer, become = slices.Delete(slices.Clone(asInit), 1, 2), "chroot --userspec=65532:65532 root"
	}
	s.check(os.Chmod(s.dir, 0o777))
	cmd := s.command(append(outer, "sh", "-ec", `
		mount --bind root root; mount -o remount,bind,ro root; mount -t proc proc root/proc; mount --bind . root/evidence
		unset KUBECONFIG HOME; umask 0
		exec `+become+` /opt/tools/leaderexec --identity=a --lease-duration=300 --retry-period=0.5 --grace=0.2 /witness -daemon -exit=6 /evidence a`)...)
	cmd.Env = append(cmd.Env, "KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port)
	a := s.launch("a", cmd)
	a.awaitJob()
	init := rig.Children(a.PID())[0].PID
	status := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", init))))
	s.wantIn(status, "Name:\tleaderexec", "CapEff:\t0000000000000000", fmt.Sprintf("NSpid:\t%d\t1\n", init))
	if strings.Contains(status, "Uid:\t0\t") || s.holder("witness") != "a" {
		s.Fatalf("it should lead, and not as root:\n%s", status)
	}
	s.awaitRenewals("witness", 1)
	s.check(syscall.Kill(init, syscall.SIGTERM))
	a.awaitExit(6)
	if s.wantFree("witness"); s.Running("witness") || strings.Contains(a.log(), "denied") {
		s.Fatal("the daemon should be dead, and nothing refused")
	}
}
