package testscripts

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	coordination "k8s.io/api/coordination/v1"
)

func TestASetHoldsNothingWhileItWaits(t *testing.T) {
	s := newScene(t)
	old := s.leader("old", longLease+" --lease=b", "")
	both := s.standby("both", longLease+" --lease=b --lease=a,c", "")
	s.awaitRenewals("b", 2)
	s.wantFree("a", "c")
	old.Signal(syscall.SIGTERM)
	if start := both.awaitJob(); start.Detail != "a,b,c" {
		s.Fatalf("LEADER_LEASE is %q", start.Detail)
	}
	both.Signal(syscall.SIGTERM)
	both.awaitExit(0)
	s.wantFree("a", "b", "c")
}

func TestASetIsLostWithAnyLease(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --lease=job,other", stubbornJob)
	s.edit(func(l *coordination.Lease) { l.Spec.HolderIdentity = new("intruder") })
	a.awaitExit(75)
	s.wantFree("other")
}

func TestSetsInAnyOrderDoNotDeadlock(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		var all []*candidate
		for i, leases := range slices.Repeat([]string{"a,b", "b,a", "b,c", "c,a"}, 2) {
			all = append(all, s.start(fmt.Sprint("n", i), longLease+store+" --lease="+leases, "-for=50ms"))
		}
		for _, c := range all {
			c.awaitExit(0)
		}
	})
}

func TestAKilledSupervisorReleasesItsWholeSet(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --lease=job,other", stubbornJob)
	b := s.standby("b", longLease+" --lease=other,job", "")
	a.Signal(syscall.SIGKILL)
	b.awaitJob()
}
