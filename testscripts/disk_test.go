package testscripts

import (
	"strings"
	"syscall"
	"testing"
)

// asRootAndUser runs a script as root on a host of its own, where "user" runs a command as alice.
func (s *scene) asRootAndUser(status int, script string) string {
	s.Helper()
	c := s.onHost("host", "-root", "sh", "-ec", `user() { gosu alice "$@"; }; mkdir locks; mount -t tmpfs -o size=64k tmpfs locks
		export LEADEREXEC_LOCAL=locks LEADEREXEC_LEASE=job LEADEREXEC_QUIET=true; umask 022; `+script)
	c.awaitExit(status)
	return c.log()
}

func TestRootsRunDoesNotLockAUserOut(t *testing.T) {
	eachCase(t, map[string]string{
		"in a sticky directory": "chmod 1777 locks",
		"with a tight umask":    "chown alice locks; chmod 755 . locks; umask 027",
	}, func(s *scene, setUp string) {
		log := s.asRootAndUser(0, setUp+`; user leaderexec true; chmod 600 locks/job.lease; leaderexec true
			stat -c '%U %a' locks/job.lease; user leaderexec echo ran`)
		s.wantIn(log, "alice 600\nran")
	})
}

func TestAFileOfRootsIsNamedAsTheCause(t *testing.T) {
	eachCase(t, map[string][2]string{
		"in a sticky directory": {"chmod 1777 locks", "in a sticky directory only its owner may replace it"},
		"with a tight umask":    {"chown alice locks; chmod 755 . locks; umask 027", "with mode 0640; chown it"},
	}, func(s *scene, c [2]string) {
		s.wantError(s.asRootAndUser(125, c[0]+"; leaderexec true; user leaderexec true"), "job.lease belongs to root", c[1])
	})
}

func TestADirectoryOfRootsIsNamedAsTheCause(t *testing.T) {
	s := newScene(t)
	s.wantError(s.asRootAndUser(125, "chmod 777 locks; leaderexec -n team true; user leaderexec -n team true"), "locks/team belongs to root, with mode 0755")
}

func TestAFullDiskIsNamedAsTheCause(t *testing.T) {
	s := newScene(t)
	s.wantError(s.asRootAndUser(125, "cat /dev/zero >locks/filler 2>/dev/null || leaderexec true"), "the disk or this user's quota is full")
}

func TestADiskThatFillsDuringATermIsNamedAsTheCause(t *testing.T) {
	s := newScene(t)
	log := s.asRootAndUser(75, "leaderexec --lease-duration=3 sh -c 'while :; do cat /dev/zero >>locks/filler; sleep 0.01; done 2>/dev/null'")
	s.wantError(log, "leadership lost", "quota is full")
}

func TestWithoutInotifyItWarnsOnceAndPolls(t *testing.T) {
	s := newScene(t)
	const flags = longLease + " --local=locks"
	a := s.leader("a", flags, "")
	// This limit is the new user namespace's own.
	b := s.launch("b", s.command(append([]string{"unshare", "--map-root-user", "sh", "-ec",
		`echo 0 >/proc/sys/user/max_inotify_instances; exec "$@"`, "sh"}, s.words("b", flags, "-for=2s")...)...))
	b.awaitLog("warning: polling every")
	a.Signal(syscall.SIGTERM)
	if b.awaitExit(0); strings.Count(b.log(), "with inotify") != 1 {
		s.Fatal("want one warning")
	}
}
