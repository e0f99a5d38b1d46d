package testscripts

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"leaderexec/testscripts/rig"
)

// Running commands in namespaces of their own, and as other users.

// asRootOfHost runs one of the scene's scripts in namespaces of its own.
func (s *scene) asRootOfHost(script string) *exec.Cmd {
	cmd := s.command(s.path(script))
	cmd.Env = append(cmd.Env, "PATH=/usr/bin:/bin")
	return rig.OnHost(cmd, hostBinary.get(), "-root")
}

// asRootAndUser runs a script as root on a host of its own, where "user" runs a command as alice.
func (s *scene) asRootAndUser(status int, script string) string {
	s.Helper()
	c := s.onHost("host", "-root", "sh", "-ec", `user() { gosu alice "$@"; }; mkdir locks; mount -t tmpfs -o size=64k tmpfs locks
		export LEADEREXEC_LOCAL=locks LEADEREXEC_LEASE=job LEADEREXEC_QUIET=true; umask 022; `+script)
	c.awaitExit(status)
	return c.log()
}

// shareWithHostUsers opens the scene's files, its kubeconfig included, to the users of a host.
func (s *scene) shareWithHostUsers() {
	s.writeKubeconfig()
	s.check(rig.Share(s.dir))
}

// onHost launches a command under ./cmd/host, with that program's flags. leaderexec there is built as it ships.
func (s *scene) onHost(name, flags string, words ...string) *candidate {
	long(s.T)
	s.shareWithHostUsers()
	cmd := s.command(words...)
	cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(staticBinary.get())+":"+os.Getenv("PATH"))
	return s.launch(name, rig.OnHost(cmd, hostBinary.get(), strings.Fields(flags)...))
}

var (
	inNamespaces = []string{"unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc"}
	asInit       = slices.Clip(slices.Concat(inNamespaces, []string{
		"sh", "-ec", `mount -t tmpfs tmpfs /dev/shm; exec "$@"`, "sh",
	}))
)

// startInPIDNamespace runs a candidate in a PID namespace of its own, under an init that outlives it.
func (s *scene) startInPIDNamespace(name string, words []string) (supervisor int) {
	init := s.launch(name, s.command(slices.Concat(
		asInit, []string{"sh", "-c", `"$@"; echo "status $?"; exec sleep 600`, "sh"}, words)...))
	init.awaitJob()
	return rig.Children(rig.Children(init.PID())[0].PID)[0].PID
}

// withLibraries returns the command line for an unpacked program, whose libraries may not be installed either.
func withLibraries(path string) []string {
	libraries := must(filepath.Glob(unpacked("usr/lib/*-linux-*")))
	return []string{"env", "LD_LIBRARY_PATH=" + strings.Join(libraries, ":"), unpacked(path)}
}
