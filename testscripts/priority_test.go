package testscripts

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"leaderexec/testscripts/rig"
)

func TestTheHighestWaiterGetsAFreeLease(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		const flags = longLease + " --preempt-after=never --priority="
		all := map[string]*candidate{"first": s.leader("first", flags+"1"+store, "")}
		all["none"] = s.standby("none", longLease+store, "")
		for _, version := range []string{"1.9", "v1.10.0", "1.10.0-rc.1"} {
			all[version] = s.standby(version, flags+version+store, "")
		}
		want := []string{"first", "v1.10.0", "1.10.0-rc.1", "1.9", "none"}
		for i, name := range want[:4] {
			s.awaitQueue(store, "job", strings.Join(want[i+1:], " "))
			all[name].Signal(syscall.SIGTERM)
			s.await("the next starts", func() bool { return len(s.Entries(rig.Start)) > i+1 })
		}
		if s.startOrder() != strings.Join(want, " ") {
			s.Fatalf("they led in the order %s", s.startOrder())
		}
	})
}

func TestPreemption(t *testing.T) {
	s := newScene(t)
	// Only watches can make this quick: the next renewal is far off.
	low := s.leader("low", "--lease-duration=900 --priority=1 --grace=0.5 --rejoin", stubbornJob, reportStop)
	high := s.leader("high", longLease+" --priority=2", "")
	low.awaitLog("held by high")
	high.stillLeads(3)
	s.wantIn(s.read("stopped"), "preempted 75 true\n")
	high.Signal(syscall.SIGTERM)
	low.awaitTerm(2)
}

func TestPreemptionWhilePolling(t *testing.T) {
	s := newScene(t)
	via := s.withToken(s.account("app", leaseRule("get create update")))
	low := s.leader("low", longLease+via+" --priority=1", "")
	s.standby("other", longLease, "")
	high := s.leader("high", longLease+via+" --priority=2 --preempt-after=1", "")
	low.awaitExit(75)
	if high.stillLeads(1); s.startOrder() != "low high" {
		s.Fatalf("they led in the order %s", s.startOrder())
	}
}

func TestWhoIsNotPreempted(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][2]string{
		"an equal":            {"--priority=1.10", "--priority=v1.10.0+build"},
		"no priority":         {"", "--priority=9"},
		"a once key":          {"--priority=1 --once=key", "--priority=9"},
		"never preempting":    {"--priority=1", "--priority=9 --preempt-after=never"},
		"not preempting, yet": {"--priority=1", "--priority=9 --preempt-after=1h"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			a := s.leader("a", longLease+" "+flags[0], "")
			s.standby("b", longLease+" "+flags[1], "")
			s.awaitAnnotation("queue", "priority")
			a.stillLeads(3)
		})
	}
}

func TestADeadBidderDoesNotCauseFlapping(t *testing.T) {
	s := newScene(t)
	low := s.leader("low", longLease+" --priority=1 --rejoin", "-drain=2s")
	high := s.standby("high", longLease+" --priority=2", "")
	low.awaitSignal(syscall.SIGTERM)
	high.Signal(syscall.SIGSTOP)
	low.awaitTerm(2)
	// Started again, as a crashed pod is, it may not repeat the trick immediately.
	s.standby("again", longLease+" --priority=2", "")
	if s.awaitRenewals("job", 5); s.startOrder() != "low low" || len(low.signals()) != 1 {
		s.Fatalf("they led in the order %s, with signals %v", s.startOrder(), low.signals())
	}
}

func TestACrashLoopDoesNotKeepStoppingTheOldVersion(t *testing.T) {
	t.Parallel()
	for name, crash := range map[string]func(*scene){
		"the job fails":         func(s *scene) { s.start("new", longLease+" --priority=2", "-for=0 -exit=1").awaitExit(1) },
		"the wrapper is killed": func(s *scene) { s.leader("new", longLease+" --priority=2", "").Signal(syscall.SIGKILL) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			old := s.leader("old", longLease+" --priority=1 --rejoin", "")
			crash(s)
			old.awaitTerm(2)
			s.standby("again", longLease+" --priority=2", "")
			if s.awaitRenewals("job", 4); s.startOrder() != "old new old" {
				s.Fatalf("they led in the order %s", s.startOrder())
			}
			s.leader("fixed", longLease+" --priority=3", "")
		})
	}
}

func TestRollingUpdateAndRollback(t *testing.T) {
	s := newScene(t)
	pod := func(version string, i int) *candidate {
		c := s.start(fmt.Sprint(version, "-", i), longLease+" --rejoin --listen=127.0.0.1:0 --priority="+version, "")
		c.awaitStatus("/readyz", 200)
		return c
	}
	// As a Deployment does: a new pod turns ready, and then an old one goes.
	roll := func(from []*candidate, version string, base int) (to []*candidate) {
		for i, old := range from {
			to = append(to, pod(version, base+i))
			if version == "v1.10.0" {
				to[0].awaitJob()
			}
			old.Signal(syscall.SIGTERM)
			s.await("the old pod exits", old.Exited)
		}
		return to
	}
	pods := []*candidate{pod("v1.9.0", 0)}
	pods[0].awaitJob()
	pods = roll(append(pods, pod("v1.9.0", 1), pod("v1.9.0", 2)), "v1.10.0", 0)
	if pods[0].stillLeads(1); s.startOrder() != "v1.9.0-0 v1.10.0-0" {
		s.Fatalf("the update should hand over once, but they led in the order %s", s.startOrder())
	}
	slices.Reverse(pods) // The leader goes last, and keeps the Lease until then.
	roll(pods, "v1.9.0", 3)
	s.await("the old version leads again", func() bool { return len(s.Entries(rig.Start)) == 3 })
	if s.awaitRenewals("job", 2); !strings.HasPrefix(s.startOrder(), "v1.9.0-0 v1.10.0-0 v1.9.0-") || len(s.Entries(rig.Start)) != 3 {
		s.Fatalf("the rollback should hand over once, but they led in the order %s", s.startOrder())
	}
}

func TestThePreemptorLeadsNextAfterAQuickRelease(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		flags := longLease + store + " --priority="
		s.leader("2", flags+"2", "")
		low := s.standby("1", flags+"1", "")
		for priority := 3; priority < 9; priority++ {
			s.await("1 has bid", func() bool { return strings.Contains(s.annotations(store), `"priority":"1"`) })
			s.leader(fmt.Sprint(priority), fmt.Sprint(flags, priority), "")
			low.neverStarted()
			s.wantNotIn(s.annotations(store), "failures")
		}
	})
}
