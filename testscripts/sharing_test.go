package testscripts

import (
	"strings"
	"syscall"
	"testing"
)

const threeSlots = " --slots=3"

func TestAPlainRunAndSlotsWaitInOneQueue(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a, b := s.leader("a", longLease+store+threeSlots, ""), s.leader("b", longLease+store+threeSlots, "")
		s.wantIn(s.say(0, "status job"+store), "job-0", "job-1", " shared ")
		s.wantIn(s.run(123, s.words("hasty", "--no-wait"+store, "")...), `busy: Lease "job-`)
		deploy := s.start("deploy", longLease+store, "")
		s.await("the deploy has its place", func() bool { return strings.Contains(s.notes(store), `"beat":`) })
		s.wantIn(s.run(123, s.words("pushy", "--no-wait"+store+threeSlots, "")...), "deploy came first")
		c := s.start("c", longLease+store+threeSlots, "")
		s.await("c has its place", func() bool { return strings.Contains(s.notes(store), `"who":"c"`) })

		a.Signal(syscall.SIGTERM)
		a.awaitExit(0)
		b.Signal(syscall.SIGKILL)
		deploy.awaitJob()
		s.wantIn(s.run(123, s.words("late", "--no-wait"+store+threeSlots, "")...), "held by deploy")
		deploy.Signal(syscall.SIGTERM)
		if c.awaitJob(); s.order() != "a b deploy c" {
			s.Fatalf("they ran in the order %s", s.order())
		}
	})
}

func TestAHoldOrAPauseExcludesSlots(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		s.say(0, "--lease=job --identity=ci --hold=1h"+store)
		a := s.standby("a", longLease+store+threeSlots, "")
		a.neverStarted()
		s.say(0, "step-down job"+store)
		a.awaitJob()
		s.say(123, "--lease=job --identity=ci --hold=1h --no-wait"+store)

		s.wantIn(s.say(0, "pause job"+store), `still running: Lease "job-`)
		b := s.start("b", longLease+store+threeSlots, "")
		b.awaitLog("is paused since")
		s.say(0, "pause job --now"+store)
		a.awaitExit(75)
		b.neverStarted()
		s.wantNotIn(b.log(), "warning")
		s.say(0, "unpause job"+store)
		b.awaitJob()
	})
}

func TestAPlainRunWaitsOutACutSlot(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	s.leader("a", shortLease+via+threeSlots, stubborn)
	deploy := s.start("deploy", shortLease, "")
	s.awaitNote("queue", `"beat":`)
	relay.Cut()
	deploy.awaitJob()
}

func TestSlotsPassAPlainWaiterThatHasDied(t *testing.T) {
	s := newScene(t)
	s.leader("a", shortLease+threeSlots, "")
	deploy := s.start("deploy", shortLease, "")
	s.awaitNote("queue", `"beat":`)
	deploy.Signal(syscall.SIGKILL)
	s.leader("b", shortLease+threeSlots, "")
}

func TestNestingAndSlots(t *testing.T) {
	s := newScene(t)
	s.wantIn(s.say(0, "--lease=job leaderexec --lease=job --slots=2 --no-wait echo inside"), "inside")
	s.wantError(s.say(125, "--lease=job --slots=2 leaderexec --lease=job true"), "each would wait for the other")
}

func TestRolesThatLackAPartOfASharedLock(t *testing.T) {
	s := newScene(t)
	limited := func(account string, names ...string) string {
		named := leaseRule("get watch update")
		named.ResourceNames = names
		return s.withToken(s.account(account, named, leaseRule("create")))
	}
	slots, plain := limited("tests", "job-0", "job-1", "job-2"), limited("deploy", "job")
	s.say(0, "--lease=job"+plain+" true")
	said := s.say(0, "--lease=job"+threeSlots+slots+" true")
	s.wantError(said, "the slots go on alone", "leaderexec rbac", "--slots 3 --service-account tests")
	if count := strings.Count(said, "leaderexec rbac"); count != 1 {
		s.Fatalf("%d errors:\n%s", count, said)
	}

	s.say(0, "--lease=job"+threeSlots+" true")
	s.wantError(s.say(125, "--lease=job"+plain+" true"), "has slots", "leaderexec rbac", "--slots 3 --service-account deploy")
	s.wantFree("job")
	s.applyText(s.say(0, "rbac --lease=job --slots=3 --service-account=deploy -n "+s.namespace()))
	s.await("the rights are enough", func() bool {
		return s.command(strings.Fields("leaderexec --lease=job -q"+plain+" true")...).Run() == nil
	})
}

func TestAPlainRunPaysNothingForSlotsThatWereNeverUsed(t *testing.T) {
	s := newScene(t)
	proxy, via := s.proxy()
	s.await("a run takes a read and two writes", func() bool { // On a busy machine it lasts long enough to open a watch.
		before := proxy.Requests()
		s.say(0, "--lease=job"+via+" true")
		return proxy.Requests()-before == 3
	})
}

func TestPruningALeaseWithSlots(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a := s.leader("a", longLease+store+threeSlots, "")
		s.wantIn(s.say(1, "prune job"+store), `"job" stays`)
		s.say(123, "--lease=job --no-wait"+store+" true")
		a.Signal(syscall.SIGTERM)
		a.awaitExit(0)
		before := s.notes(store)
		// With no write to the pool, there is no pause to be left over, and none that a slow clock could end early.
		s.wantIn(s.say(1, "prune job"+store), "declares slots")
		s.wantNotIn(s.say(0, "-q prune --older-than=30d"+store), "job")
		s.wantIn(s.say(0, "-q prune --older-than=1ms"+store), "job-0")
		if after := s.notes(store); after != before || !strings.Contains(after, `"count":3`) {
			s.Fatalf("the pool had %s, and has %s", before, after)
		}
	})
}

func TestPruneKeepsAPoolWhoseSlotHasJustRun(t *testing.T) {
	s := newScene(t)
	s.say(0, "--lease=job"+threeSlots+" true")
	s.wantIn(s.say(0, "prune --older-than=30d"), "deleted 0 of")
}

func TestANumberedNameIsNoSlotUnlessDeclared(t *testing.T) {
	s := newScene(t)
	s.say(0, "--lease=pr-13 true")
	s.leader("a", longLease+" --lease=pr-12", "")
	s.leader("b", longLease+" --lease=pr", "")
	s.say(0, "--lease=pr-13 --no-wait true")
	s.say(0, "prune pr-13")
}

func TestAPlainRunOnASlotsNameIsRefused(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		s.say(0, "--lease=job"+threeSlots+store+" true")
		s.leader("a", longLease+store, "")
		for _, names := range []string{"job-0", "job-2", "other,job-1"} {
			s.wantError(s.say(125, "--lease="+names+store+" true"), `is a slot of "job"`, "--lease job --slots 3")
		}
		s.say(0, "--lease=job-3"+store+" true")
	})
}

func TestTheRoleOfANumberedNameCanSeeItsPool(t *testing.T) {
	s := newScene(t)
	own := leaseRule("get watch update")
	own.ResourceNames = []string{"job-0"}
	via := s.withToken(s.account("app", own, leaseRule("create")))
	if log := s.say(0, "-q --lease=job-0"+via+" true"); log != "" {
		s.Fatalf("an older Role should go on working: %s", log)
	}
	s.say(0, "--lease=job"+threeSlots+" true")
	s.applyText(s.say(0, "rbac --lease=job-0 --service-account=app -n "+s.namespace()))
	s.await("it is refused", func() bool {
		said, _ := s.command(strings.Fields("leaderexec --lease=job-0" + via + " true")...).CombinedOutput()
		return strings.Contains(string(said), "is a slot of")
	})
}

func TestAPoolSucceedsWhenASlotDoes(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		s.say(1, "--lease=job"+threeSlots+store+" false")
		s.wantIn(s.say(1, "status job --succeeded-within=1h"+store), "never succeeded")
		s.say(0, "--lease=job"+threeSlots+store+" true")
		s.wantIn(s.say(0, "status job --succeeded-within=1h"+store), "job last succeeded")
	})
}

func TestASetGetsItsTurnAmongSlots(t *testing.T) {
	eachCase(t, map[string]string{"first of the set": "job,other", "last of the set": "another,job"}, func(s *scene, names string) {
		a := s.leader("a", longLease+threeSlots, "")
		set := s.start("set", longLease+" --lease="+names, "")
		s.awaitNote("queue", `"beat":`)
		later := s.start("later", longLease+threeSlots, "")
		s.awaitNote("queue", `"who":"later"`)
		a.Signal(syscall.SIGTERM)
		set.awaitJob()
		set.Signal(syscall.SIGTERM)
		if later.awaitJob(); s.order() != "a set later" {
			s.Fatalf("they ran in the order %s", s.order())
		}
	})
}
