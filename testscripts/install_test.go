package testscripts

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"leaderexec/testscripts/rig"
)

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
