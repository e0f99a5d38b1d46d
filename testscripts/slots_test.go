package testscripts

import (
	"strings"
	"syscall"
	"testing"

	"leaderexec/testscripts/rig"
)

const threeSlots = " --slots=3"

func TestAPlainRunAndSlotsWaitInOneQueue(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a, b := s.leader("a", longLease+store+threeSlots, ""), s.leader("b", longLease+store+threeSlots, "")
		s.wantIn(s.runLine(0, "status job"+store), "job-0", "job-1", " shared ")
		s.wantIn(s.run(123, s.witnessCommand("hasty", "--no-wait"+store, "")...), `busy: Lease "job-`)
		deploy := s.start("deploy", longLease+store, "")
		s.await("the deploy has its place", func() bool { return strings.Contains(s.annotations(store), `"beat":`) })
		s.wantIn(s.run(123, s.witnessCommand("pushy", "--no-wait"+store+threeSlots, "")...), "deploy came first")
		c := s.start("c", longLease+store+threeSlots, "")
		s.await("c has its place", func() bool { return strings.Contains(s.annotations(store), `"who":"c"`) })

		a.Signal(syscall.SIGTERM)
		a.awaitExit(0)
		b.Signal(syscall.SIGKILL)
		deploy.awaitJob()
		s.wantIn(s.run(123, s.witnessCommand("late", "--no-wait"+store+threeSlots, "")...), "held by deploy")
		deploy.Signal(syscall.SIGTERM)
		if c.awaitJob(); s.startOrder() != "a b deploy c" {
			s.Fatalf("they ran in the order %s", s.startOrder())
		}
	})
}

func TestAHoldOrAPauseExcludesSlots(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		s.runLine(0, "--lease=job --identity=ci --hold=1h"+store)
		a := s.standby("a", longLease+store+threeSlots, "")
		a.neverStarted()
		s.runLine(0, "step-down job"+store)
		a.awaitJob()
		s.runLine(123, "--lease=job --identity=ci --hold=1h --no-wait"+store)

		s.wantIn(s.runLine(0, "pause job"+store), `still running: Lease "job-`)
		b := s.start("b", longLease+store+threeSlots, "")
		b.awaitLog("is paused since")
		s.runLine(0, "pause job --now"+store)
		a.awaitExit(75)
		b.neverStarted()
		s.wantNotIn(b.log(), "warning")
		s.runLine(0, "unpause job"+store)
		b.awaitJob()
	})
}

func TestAPlainRunWaitsOutACutSlot(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	s.leader("a", shortLease+via+threeSlots, stubbornJob)
	deploy := s.start("deploy", shortLease, "")
	s.awaitAnnotation("queue", `"beat":`)
	relay.Cut()
	deploy.awaitJob()
}

func TestSlotsPassAPlainWaiterThatHasDied(t *testing.T) {
	s := newScene(t)
	s.leader("a", shortLease+threeSlots, "")
	deploy := s.start("deploy", shortLease, "")
	s.awaitAnnotation("queue", `"beat":`)
	deploy.Signal(syscall.SIGKILL)
	s.leader("b", shortLease+threeSlots, "")
}

func TestNestingAndSlots(t *testing.T) {
	s := newScene(t)
	s.wantIn(s.runLine(0, "--lease=job leaderexec --lease=job --slots=2 --no-wait echo inside"), "inside")
	s.wantError(s.runLine(125, "--lease=job --slots=2 leaderexec --lease=job true"), "each would wait for the other")
}

func TestRolesThatLackAPartOfASharedLock(t *testing.T) {
	s := newScene(t)
	limited := func(account string, names ...string) string {
		named := leaseRule("get watch update")
		named.ResourceNames = names
		return s.withToken(s.account(account, named, leaseRule("create")))
	}
	slots, plain := limited("tests", "job-0", "job-1", "job-2"), limited("deploy", "job")
	s.runLine(0, "--lease=job"+plain+" true")
	said := s.runLine(0, "--lease=job"+threeSlots+slots+" true")
	s.wantError(said, "the slots continue alone", "leaderexec rbac", "--slots 3 --service-account tests")
	if count := strings.Count(said, "leaderexec rbac"); count != 1 {
		s.Fatalf("%d errors:\n%s", count, said)
	}

	s.runLine(0, "--lease=job"+threeSlots+" true")
	s.wantError(s.runLine(125, "--lease=job"+plain+" true"), "has slots", "leaderexec rbac", "--slots 3 --service-account deploy")
	s.wantFree("job")
	s.applyText(s.runLine(0, "rbac --lease=job --slots=3 --service-account=deploy -n "+s.namespace()))
	s.await("the rights are enough", func() bool {
		return s.command(strings.Fields("leaderexec --lease=job -q"+plain+" true")...).Run() == nil
	})
}

func TestAPlainRunPaysNothingForSlotsThatWereNeverUsed(t *testing.T) {
	s := newScene(t)
	proxy, via := s.proxy()
	s.await("a run takes a read and two writes", func() bool { // On a busy machine it lasts long enough to open a watch.
		before := proxy.Requests()
		s.runLine(0, "--lease=job"+via+" true")
		return proxy.Requests()-before == 3
	})
}

func TestPruningALeaseWithSlots(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a := s.leader("a", longLease+store+threeSlots, "")
		s.wantIn(s.runLine(1, "prune job"+store), `"job" was not deleted`)
		s.runLine(123, "--lease=job --no-wait"+store+" true")
		a.Signal(syscall.SIGTERM)
		a.awaitExit(0)
		before := s.annotations(store)
		// With no write to the pool, there is no pause to be left over, and none that a slow clock could end early.
		s.wantIn(s.runLine(1, "prune job"+store), "has had slots")
		s.wantNotIn(s.runLine(0, "-q prune --older-than=30d"+store), "job")
		s.wantIn(s.runLine(0, "-q prune --older-than=1ms"+store), "job-0")
		if after := s.annotations(store); after != before || !strings.Contains(after, `"count":3`) {
			s.Fatalf("the pool had %s, and has %s", before, after)
		}
	})
}

func TestPruneKeepsAPoolWhoseSlotHasJustRun(t *testing.T) {
	s := newScene(t)
	s.runLine(0, "--lease=job"+threeSlots+" true")
	s.wantIn(s.runLine(0, "prune --older-than=30d"), "deleted 0 of")
}

func TestANumberedNameIsNotASlotUnlessDeclared(t *testing.T) {
	s := newScene(t)
	s.runLine(0, "--lease=pr-13 true")
	s.leader("a", longLease+" --lease=pr-12", "")
	s.leader("b", longLease+" --lease=pr", "")
	s.runLine(0, "--lease=pr-13 --no-wait true")
	s.runLine(0, "prune pr-13")
}

func TestAPlainRunOnASlotsNameIsRefused(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		s.runLine(0, "--lease=job"+threeSlots+store+" true")
		s.leader("a", longLease+store, "")
		for _, names := range []string{"job-0", "job-2", "other,job-1"} {
			s.wantError(s.runLine(125, "--lease="+names+store+" true"), `is a slot of "job"`, "--lease job --slots 3")
		}
		s.runLine(0, "--lease=job-3"+store+" true")
	})
}

func TestTheRoleOfANumberedNameCanSeeItsPool(t *testing.T) {
	s := newScene(t)
	own := leaseRule("get watch update")
	own.ResourceNames = []string{"job-0"}
	via := s.withToken(s.account("app", own, leaseRule("create")))
	if log := s.runLine(0, "-q --lease=job-0"+via+" true"); log != "" {
		s.Fatalf("an older Role should go on working: %s", log)
	}
	s.runLine(0, "--lease=job"+threeSlots+" true")
	s.applyText(s.runLine(0, "rbac --lease=job-0 --service-account=app -n "+s.namespace()))
	s.await("it is refused", func() bool {
		said, _ := s.command(strings.Fields("leaderexec --lease=job-0" + via + " true")...).CombinedOutput()
		return strings.Contains(string(said), "is a slot of")
	})
}

func TestAPoolSucceedsWhenASlotDoes(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		s.runLine(1, "--lease=job"+threeSlots+store+" false")
		s.wantIn(s.runLine(1, "status job --succeeded-within=1h"+store), "never succeeded")
		s.runLine(0, "--lease=job"+threeSlots+store+" true")
		s.wantIn(s.runLine(0, "status job --succeeded-within=1h"+store), "job last succeeded")
	})
}

func TestASetGetsItsTurnAmongSlots(t *testing.T) {
	eachCase(t, map[string]string{"first of the set": "job,other", "last of the set": "another,job"}, func(s *scene, names string) {
		a := s.leader("a", longLease+threeSlots, "")
		set := s.start("set", longLease+" --lease="+names, "")
		s.awaitAnnotation("queue", `"beat":`)
		later := s.start("later", longLease+threeSlots, "")
		s.awaitAnnotation("queue", `"who":"later"`)
		a.Signal(syscall.SIGTERM)
		set.awaitJob()
		set.Signal(syscall.SIGTERM)
		if later.awaitJob(); s.startOrder() != "a set later" {
			s.Fatalf("they ran in the order %s", s.startOrder())
		}
	})
}

func TestSlots(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		all := map[string]*candidate{}
		for _, name := range strings.Fields("a b c d e f") {
			all[name] = s.start(name, longLease+store+" --slots=3", "-daemon", "--grace=0.1", `--on-started=echo "$LEADER_LEASE=$LEADER_SLOT" >>slots`)
		}
		for i, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL, syscall.SIGTERM, 0} {
			s.await("no slot is idle", func() bool {
				return len(s.Entries(rig.Start)) == 3+i && s.Running("job-0") && s.Running("job-1") && s.Running("job-2")
			})
			if sig != 0 {
				all[s.Entries(rig.Start)[i].Name].Signal(sig)
			}
		}
		s.start("late", longLease+store+" --slots=3 --no-wait", "").awaitExit(123)
		s.wantIn(s.read("slots"), "job-0=0\n", "job-1=1\n", "job-2=2\n")
	})
}

func TestASlotSurvivesACutNetwork(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	s.leader("a", shortLease+via+" --slots=2", stubbornJob)
	s.leader("b", shortLease+" --slots=2", "")
	c := s.standby("c", shortLease+" --slots=2", "")
	relay.Cut()
	c.awaitJob()
}
