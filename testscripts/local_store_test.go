package testscripts

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"leaderexec/testscripts/rig"
)

// --local: full disks, permissions, and files that other users have put in the way.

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
		`echo 0 >/proc/sys/user/max_inotify_instances; exec "$@"`, "sh"}, s.witnessCommand("b", flags, "-for=2s")...)...))
	b.awaitLog("warning: polling every")
	a.Signal(syscall.SIGTERM)
	if b.awaitExit(0); strings.Count(b.log(), "with inotify") != 1 {
		s.Fatal("want one warning")
	}
}

func TestALockThatAnotherUserCreatedIsRefused(t *testing.T) {
	eachCase(t, map[string]string{
		"a directory": "export LEADEREXEC_LOCAL=locks/app",
		"a link":      "user mkdir locks/.hers; chown root locks/.hers; chmod 777 locks/.hers; user ln -s .hers locks/app; export LEADEREXEC_LOCAL=locks/app",
		"a file":      ":",
	}, func(s *scene, setUp string) {
		log := s.asRootAndUser(125, "chmod 1777 locks; "+setUp+"; user leaderexec --once-per=day true; leaderexec --once-per=day true")
		s.wantError(log, "belongs to alice", "anyone may create")
	})
}

func TestAnotherUsersAnnouncementDoesNotCostTheTerm(t *testing.T) {
	prefix := fmt.Sprintf("locks/.%.8x", sha256.Sum256([]byte("job.lease")))
	eachCase(t, map[string]string{
		"a file":      fmt.Sprintf("user leaderexec true; gosu 4000 touch %s.x.ready; user leaderexec echo ran", prefix),
		"a directory": fmt.Sprintf("leaderexec true; user mkdir -p %s.x.ready/full; leaderexec echo ran", prefix),
	}, func(s *scene, script string) {
		s.wantIn(s.asRootAndUser(0, "chmod 1777 locks; "+script), "ran")
	})
}

func TestAnotherUsersPauseDoesNotSkipACrontabsTicks(t *testing.T) {
	s := newScene(t)
	log := s.asRootAndUser(125, `chmod 1777 locks; printf '# name: backup\n@every 1s true\n' >locks/tab
		user leaderexec pause cron-backup; timeout 20 leaderexec --lease=cron --crontab=locks/tab`)
	s.wantError(log, "belongs to alice", "anyone may create")
}

func TestAWriteWhoseSyncFailsIsReleased(t *testing.T) {
	s := newScene(t)
	s.run(0, "leaderexec", "--local=locks", "--lease=other", "true")
	a := s.launch("a", s.command(slices.Concat(withLibraries("usr/bin/strace"),
		[]string{"-f", "-o", "/dev/null", "-P", s.path("locks"), "-e", "trace=fsync", "-e", "inject=fsync:error=EIO"},
		s.witnessCommand("a", longLease+" --local="+s.path("locks"), ""))...))
	a.awaitExit(125)
	s.wantError(a.log(), "input/output error", "check the disk")
	if s.wantIn(s.run(0, "leaderexec", "status", "--local=locks", "job", "-o", "json"), `"state": "free"`, "acquireTime"); len(s.Entries(rig.Start)) > 0 {
		s.Fatal("the job started")
	}
}
