package testscripts

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"leaderexec/testscripts/rig"
)

// leaderexec as PID 1 of a container, and with children that it has not started.

func TestOtherChildrenAreLeftAlone(t *testing.T) {
	s := newScene(t)
	a := s.launch("a", s.command(append([]string{"sh", "-c", `LEADER_LEASE=helper witness . helper & exec "$@"`, "sh"}, s.witnessCommand("a", longLease, stubbornJob)...)...))
	a.awaitJob()
	s.await("the helper runs", func() bool { return len(s.Entries(rig.Start, "helper")) == 1 })
	s.check(syscall.Kill(rig.Guard(a.PID()), syscall.SIGKILL))
	a.awaitExit(75)
	if !s.Running("helper") || s.Running("job") {
		s.Fatal("the job should be dead, and the helper alive")
	}
	s.check(syscall.Kill(s.Entries(rig.Start, "helper")[0].PID, syscall.SIGKILL))
}

func TestAsPID1TheStatusSurvivesReaping(t *testing.T) {
	s := newScene(t)
	for range 10 {
		s.run(3, append(asInit, staticBinary.get(), "--lease=job", "sh", "-c",
			`for i in 1 2 3 4 5 6 7 8 9 10 11 12; do (exit 9 &) ; (sleep 0.001 &) ; done; exit 3`)...)
	}
	s.wantFree("job")
}

func TestAsPID1ItReapsOrphansAndObeysTerm(t *testing.T) {
	s := newScene(t)
	// A credential plugin runs for every request meanwhile: its status must not be stolen.
	via := s.pluginAccess("(sleep 0.01 &)", `,"expirationTimestamp":"2001-01-01T00:00:00Z"`)
	a := s.launch("a", s.command(append(asInit, s.witnessCommand("a", longLease+via, "-exit=6")...)...))
	a.awaitJob()
	init := rig.Children(a.PID())[0].PID
	a.stillLeads(5)
	s.await("no zombie is left", func() bool {
		return !slices.ContainsFunc(rig.Children(init), func(r rig.Row) bool { return r.State == 'Z' })
	})
	s.check(syscall.Kill(init, syscall.SIGTERM))
	a.awaitExit(6)
	if s.wantFree("job"); strings.Contains(a.log(), "warning") {
		s.Fatal("a request failed")
	}
}

func TestAnotherNamespacesProcIsRefused(t *testing.T) {
	s := newScene(t)
	s.wantIn(s.run(125, "unshare", "--map-root-user", "--pid", "--fork", "leaderexec", "--lease=job", "true"), "mount this PID namespace's /proc")
}

func TestARestartedContainerReleasesOnlyItsOwnDeadTerm(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a := s.container("a", "pod", longLease+store)
		a.awaitJob()
		// The same pod while it lives, then its twin, then the same pod but not as PID 1.
		s.container("beside", "pod", longLease+store+" --no-wait").awaitExit(123)
		s.check(syscall.Kill(rig.Children(a.PID())[0].PID, syscall.SIGKILL))
		a.Wait()
		s.container("twin", "twin", longLease+store+" --no-wait").awaitExit(123)
		s.run(123, slices.Concat(inNamespaces, []string{"sh", "-ec", `mount --bind pod /dev/shm; "$@"; exit`, "sh"}, s.witnessCommand("child", longLease+store+" --no-wait", ""))...)
		other := s.container("other", "pod", longLease+store+" --lease=other")
		other.awaitJob()

		b := s.container("b", "pod", longLease+store+" --no-wait")
		b.awaitJob()
		for _, c := range []*candidate{b, other} {
			s.check(syscall.Kill(rig.Children(c.PID())[0].PID, syscall.SIGTERM))
			c.awaitExit(0)
		}
		if left := must(os.ReadDir(s.path("pod"))); len(left) > 0 {
			s.Fatalf("%v is left in /dev/shm", left)
		}
	})
}
