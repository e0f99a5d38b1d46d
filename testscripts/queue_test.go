package testscripts

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	coordination "k8s.io/api/coordination/v1"

	"leaderexec/testscripts/rig"
)

func (s *scene) awaitQueue(store, lease, want string) {
	s.Helper()
	s.await("the queue is "+want, func() bool {
		var names []string
		for _, w := range s.report(store, lease).Queue {
			names = append(names, w.Identity)
		}
		return strings.Join(names, " ") == want
	})
}

// startQueued starts a candidate whose job ends immediately, and waits until it has a place.
func (s *scene) startQueued(name, flags string) *candidate {
	s.Helper()
	c := s.start(name, flags, "-for=0")
	c.awaitLog(" in the queue")
	return c
}

func (s *scene) awaitOrder(want string) {
	s.Helper()
	s.await("as many have run as in "+want, func() bool { return len(s.Entries(rig.Start)) >= len(strings.Fields(want)) })
	if got := s.startOrder(); got != want {
		s.Fatalf("it ran on %q, want %q", got, want)
	}
}

func TestWaitersAreServedInOrder(t *testing.T) {
	eachStoreSerially(t, func(s *scene, store string) {
		holder := s.leader("holder", longLease+store, "")
		var last *candidate
		for i := range 8 {
			last = s.startQueued(fmt.Sprint("w", i+1), longLease+store+" --message=deploy")
		}
		s.startQueued("hotfix", longLease+store+" --priority=1 --preempt-after=never")
		last.awaitLog("place 9 in the queue")
		if next := s.report(store, "job").Queue[1]; next.Identity != "w1" || next.Message != "deploy" || time.Since(next.Since) > time.Hour {
			s.Fatalf("the second in the queue is %+v", next)
		}
		holder.Signal(syscall.SIGTERM)
		s.awaitOrder("holder hotfix w1 w2 w3 w4 w5 w6 w7 w8")
		last.awaitExit(0)
		s.awaitQueue(store, "job", "")
	})
}

func TestSlotsAreGivenInOrder(t *testing.T) {
	slow(t)
	eachStoreSerially(t, func(s *scene, store string) {
		flags := longLease + store + " --slots=2"
		s.leader("a", flags, "")
		b := s.leader("b", flags, "")
		for _, name := range []string{"w1", "w2", "w3", "w4"} {
			s.startQueued(name, flags)
		}
		b.Signal(syscall.SIGTERM) // The queue is on the other slot.
		s.awaitOrder("a b w1 w2 w3 w4")
		s.awaitQueue(store, "job-0", "")
	})
}

func TestAWaiterThatIsPassedOverKeepsItsPlace(t *testing.T) {
	s := newSerialScene(t)
	holder := s.leader("holder", longLease, "")
	slow := s.startQueued("slow", longLease)
	second := s.start("second", longLease, "")
	second.awaitLog("place 2")
	s.startQueued("third", longLease)
	slow.Signal(syscall.SIGSTOP)
	holder.Signal(syscall.SIGTERM)
	second.awaitJob()
	s.awaitQueue("", "job", "third")
	slow.Signal(syscall.SIGCONT)
	s.awaitQueue("", "job", "slow third")
	second.Signal(syscall.SIGTERM)
	s.awaitOrder("holder second slow third")
}

func TestLeavingTheQueue(t *testing.T) {
	slow(t)
	eachStoreSerially(t, func(s *scene, store string) {
		s.leader("holder", longLease+store, "")
		signalled, killed := s.startQueued("signalled", longLease+store), s.startQueued("killed", longLease+store)
		s.startQueued("stays", longLease+store)
		s.startQueued("impatient", longLease+store+" --wait=2").awaitExit(123)
		s.awaitQueue(store, "job", "signalled killed stays")
		signalled.Signal(syscall.SIGTERM)
		s.awaitQueue(store, "job", "killed stays")
		killed.Signal(syscall.SIGKILL)
		s.awaitQueue(store, "job", "stays")
	})
}

func TestABadQueueCostsOnlyOrder(t *testing.T) {
	ghosts := func(count, size int) string {
		var entries []string
		for i := range count {
			entries = append(entries, fmt.Sprintf(`{"seen":1,"id":"g%d","who":"%s\u001b[2J"}`, i, strings.Repeat("g", size)))
		}
		return `{"v":1,"waiters":[` + strings.Join(entries, ",") + "]}"
	}
	eachCase(t, map[string]string{"garbage": `{"waiters":7`, "full of the dead": ghosts(40, 1), "oversized": ghosts(1, 255<<10)}, func(s *scene, note string) {
		holder := s.leader("holder", longLease, "")
		s.edit(func(lease *coordination.Lease) { lease.Annotations["leaderexec/queue"] = note })
		s.wantNotIn(s.run(0, "leaderexec", "status", "job", "-o", "wide"), "\x1b")
		holder.stillLeads(2)
		holder.Signal(syscall.SIGTERM)
		holder.awaitExit(0)
		s.run(0, "leaderexec", "--lease=job", "--no-wait", "true")
		s.wantNotIn(s.annotations(""), `"g0"`)
	})
}

func TestATickTakesAPlace(t *testing.T) {
	s := newSerialScene(t)
	holder := s.leader("holder", longLease, "")
	s.start("tick", longLease+" --schedule=1", "-for=0").awaitLog("place 1 in the queue")
	s.start("later", longLease, "").awaitLog("place 2 in the queue")
	holder.Signal(syscall.SIGTERM)
	s.awaitOrder("holder tick later")
}
