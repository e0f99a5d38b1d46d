package testscripts

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	coordination "k8s.io/api/coordination/v1"

	"leaderexec/testscripts/rig"
)

func (s *scene) order() string {
	var names []string
	for _, start := range s.Entries(rig.Start) {
		names = append(names, start.Name)
	}
	return strings.Join(names, " ")
}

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
	a := s.leader("a", longLease+" --lease=job,other", stubborn)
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
	a := s.leader("a", longLease+" --lease=job,other", stubborn)
	b := s.standby("b", longLease+" --lease=other,job", "")
	a.Signal(syscall.SIGKILL)
	b.awaitJob()
}

func TestStepDownAndRejoin(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		stepDown := append(strings.Fields("leaderexec step-down job"), strings.Fields(store)...)
		a := s.leader("a", shortLease+store+" --rejoin", "-drain=300ms", reportStop)
		b := s.standby("b", shortLease+store, "")
		if s.run(0, stepDown...); len(s.Entries(rig.End, "a")) != 1 {
			s.Fatal("step-down returned before the term was over")
		}
		b.awaitJob()
		s.run(0, stepDown...)
		b.awaitExit(75)
		// It had to let others go first for a lease duration.
		if pause := a.awaitTerm(2).At.Sub(s.Entries(rig.End, "a")[0].At); pause.Seconds() < 6 {
			s.Fatalf("it came back after %v", pause)
		}
		a.Signal(syscall.SIGTERM)
		if a.awaitExit(0); s.read("stopped") != "step-down 75 true\nsignal 0 true\n" {
			s.Fatalf("the hook got %q", s.read("stopped"))
		}
	})
}

func TestStepDownGivesUpAsBusy(t *testing.T) {
	s := newScene(t)
	s.leader("a", longLease+" --grace=300", "-deaf")
	s.wantIn(s.run(123, "leaderexec", "step-down", "job", "--wait=1"), "held by a")
}

func TestRejoinAfterALostTerm(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	a := s.leader("a", shortLease+via+" --rejoin", stubborn)
	relay.Cut()
	a.awaitLog("standing by again")
	relay.Mend()
	a.awaitTerm(2)
}

func TestRejoinBacksOffWhenFailuresRepeat(t *testing.T) {
	s := newScene(t)
	a := s.start("a", "--lease-duration=3 --rejoin --on-started=false", "")
	a.awaitLog("others go first for 3s")
	a.awaitLog("others go first for 6s")
	a.Signal(syscall.SIGTERM)
	a.awaitExit(143)
}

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
		if s.order() != strings.Join(want, " ") {
			s.Fatalf("they led in the order %s", s.order())
		}
	})
}

func TestPreemption(t *testing.T) {
	s := newScene(t)
	// Only watches can make this quick: the next renewal is far off.
	low := s.leader("low", "--lease-duration=900 --priority=1 --grace=0.5 --rejoin", stubborn, reportStop)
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
	if high.stillLeads(1); s.order() != "low high" {
		s.Fatalf("they led in the order %s", s.order())
	}
}

func TestWhoIsLeftAlone(t *testing.T) {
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
			s.awaitNote("queue", "priority")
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
	// Started again, as a crashed pod is, it may not repeat the trick at once.
	s.standby("again", longLease+" --priority=2", "")
	if s.awaitRenewals("job", 5); s.order() != "low low" || len(low.signals()) != 1 {
		s.Fatalf("they led in the order %s, with signals %v", s.order(), low.signals())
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
			if s.awaitRenewals("job", 4); s.order() != "old new old" {
				s.Fatalf("they led in the order %s", s.order())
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
	if pods[0].stillLeads(1); s.order() != "v1.9.0-0 v1.10.0-0" {
		s.Fatalf("the update should hand over once, but they led in the order %s", s.order())
	}
	slices.Reverse(pods) // The leader goes last, and keeps the Lease until then.
	roll(pods, "v1.9.0", 3)
	s.await("the old version leads again", func() bool { return len(s.Entries(rig.Start)) == 3 })
	if s.awaitRenewals("job", 2); !strings.HasPrefix(s.order(), "v1.9.0-0 v1.10.0-0 v1.9.0-") || len(s.Entries(rig.Start)) != 3 {
		s.Fatalf("the rollback should hand over once, but they led in the order %s", s.order())
	}
}

// Supervisor and guard race to kill, and the reason must not depend on who wins.
func TestAKillWithoutGraceKeepsItsReason(t *testing.T) {
	s := newScene(t)
	for range 20 {
		s.run(124, staticBinary.get(), "--lease=job", "--grace=0", "--max-run=0.15", "sleep", "600")
	}
}

func TestHoldingBackDoesNotHideASettledKey(t *testing.T) {
	s := newScene(t)
	a := s.start("a", longLease+" --once=key --rejoin --on-started=false", "")
	a.awaitLog("others go first for 5m")
	s.start("b", "--once=key", "-for=0").awaitExit(0)
	a.awaitExit(0)
}
