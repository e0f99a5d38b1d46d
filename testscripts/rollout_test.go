package testscripts

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	coordination "k8s.io/api/coordination/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/internal/clock"
	"leaderexec/testscripts/rig"
)

// A revision is proven immediately, or never within a test.
const (
	quickProof = " --prove-after=0.2" + listening
	noProof    = " --prove-after=1h" + listening
)

func (s *scene) revisions(store string) string {
	status := s.run(0, strings.Fields("leaderexec status job -o json"+store)...)
	_, list, _ := strings.Cut(status, `"revisions"`)
	return strings.NewReplacer(`"`, "", "\n", "", " ", "").Replace(list)
}

func (s *scene) awaitRevision(store, text string) {
	s.Helper()
	s.await("the revisions have "+text, func() bool { return strings.Contains(s.revisions(store), text) })
}

// startProvenRevision starts a leader and a standby of the revision "old".
func (s *scene) startProvenRevision(flags, store string) (leader, standby *candidate) {
	leader = s.leader("old1", flags+store+" --revision=old"+quickProof, "")
	standby = s.standby("old2", flags+store+" --revision=old"+quickProof, "")
	standby.awaitStatus("/readyz", http.StatusOK)
	return leader, standby
}

func TestAGoodRevisionTakesOverOnce(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		old, _ := s.startProvenRevision(longLease, store)
		flags := longLease + store + " --revision=new --health-interval=0.5 --health-start-period=1h" + quickProof
		first := s.leader("new1", flags, "", "--health-cmd=test -e healthy")
		old.awaitLog("yielding for a trial of revision new")
		old.awaitLog("standing by again\n")
		second := s.standby("new2", flags, "")
		second.awaitStatus("/readyz", http.StatusServiceUnavailable, "revision new is not proven yet")
		first.awaitStatus("/readyz", http.StatusServiceUnavailable)
		s.awaitRevision(store, "revision:new,state:trial,leading:true")

		s.write("healthy", "")
		second.awaitStatus("/readyz", http.StatusOK)
		s.awaitRevision(store, "revision:new,state:proven,leading:true},{revision:old,state:proven")
		if old.awaitStatus("/readyz", http.StatusOK); s.startOrder() != "old1 new1" {
			s.Fatalf("it ran on %q", s.startOrder())
		}
	})
}

func TestAPodAsksOnlyOneOfAnotherTemplate(t *testing.T) {
	s, flags := newScene(t), longLease+quickProof
	s.leader("first", flags+" --revision=first --pod-template=one", "").awaitLog("no longer blocks")
	s.leader("second", flags+" --revision=second --pod-template=two", "").awaitLog("no longer blocks")
	back := s.leader("back", flags+" --revision=back --pod-template=one", "")
	back.awaitLog("no longer blocks")
	s.standby("twin", flags+" --revision=twin --pod-template=one", "").awaitLog("only if the holder has another")
	back.stillLeads(3)
	successor := s.leader("successor", flags+" --revision=three", "")
	successor.awaitLog("no longer blocks")
	s.standby("late", flags+" --revision=late --pod-template=one", "").awaitLog("only if the holder has another")
	if successor.stillLeads(3); s.startOrder() != "first second back successor" {
		s.Fatalf("it ran on %q", s.startOrder())
	}
}

func TestHowATrialEnds(t *testing.T) {
	type ending struct {
		end    func(*scene, *candidate)
		failed bool
	}
	eachCase(t, map[string]ending{
		"exit 0":    {func(s *scene, c *candidate) { s.check(syscall.Kill(c.awaitJob().PID, syscall.SIGTERM)) }, true},
		"killed":    {func(_ *scene, c *candidate) { c.Signal(syscall.SIGKILL) }, true},
		"unhealthy": {func(s *scene, _ *candidate) { s.write("sick", "") }, true},
		"TERM":      {func(_ *scene, c *candidate) { c.Signal(syscall.SIGTERM) }, false},
		"step-down": {func(s *scene, _ *candidate) { s.run(0, "leaderexec", "step-down", "job") }, false},
	}, func(s *scene, e ending) {
		s.startProvenRevision(longLease, "")
		trial := s.leader("new", longLease+" --revision=new --health-interval=1 --health-retries=3"+noProof, "", "--health-cmd=! test -e sick")
		trial.awaitStatus("/readyz", http.StatusOK)
		e.end(s, trial)
		s.await("the old release leads", func() bool { return strings.HasPrefix(s.startOrder(), "old1 new old") })
		if failed := strings.Contains(s.revisions(""), "revision:new,state:failed,failures:1"); failed != e.failed {
			s.Fatalf("the revisions are %s", s.revisions(""))
		}
	})
}

func TestAfterThreeFailuresARevisionAsksNoMore(t *testing.T) {
	s := newScene(t)
	s.startProvenRevision(longLease, "")
	s.edit(func(lease *coordination.Lease) {
		note := lease.Annotations["leaderexec/revisions"]
		lease.Annotations["leaderexec/revisions"] = `{"failed":[{"id":"bad","failures":2,"pause":300,"until":1}],` + note[1:]
	})
	s.start("third", longLease+" --revision=bad", "-for=0 -exit=1").awaitExit(1)
	fourth := s.standby("fourth", longLease+" --revision=bad"+noProof, "")
	fourth.awaitStatus("/readyz", http.StatusServiceUnavailable, "has failed 3 trials", "leaderexec forget job bad")
	s.awaitRenewals("job", 3)
	fourth.neverStarted()
	s.wantIn(s.run(125, "leaderexec", "forget", "job", "old"), "is proven and leads now")
	s.run(0, "leaderexec", "forget", "job", "bad")
	fourth.awaitJob()
}

func TestWhichHoldersARevisionDoesNotAskToYield(t *testing.T) {
	type holder struct {
		flags string
		ready int
	}
	eachCase(t, map[string]holder{
		"a trial": {" --revision=other" + noProof, http.StatusServiceUnavailable},
		"a key":   {" --once=v1", http.StatusOK},
	}, func(s *scene, c holder) {
		holder := s.leader("holder", longLease+c.flags, "")
		asker := s.standby("asker", longLease+" --revision=new"+noProof, "")
		holder.stillLeads(3)
		asker.awaitStatus("/readyz", c.ready)
	})
}

func TestARevisionIsReadyBehindAnotherElector(t *testing.T) {
	s := newScene(t)
	s.foreignLease("job", "stranger", 300, time.Now())
	s.standby("a", longLease+" --revision=new"+noProof, "").awaitStatus("/readyz", http.StatusOK)
}

func TestReleasesGiveEachOtherTrials(t *testing.T) {
	t.Run("old then new", func(t *testing.T) { trialBetween(newSerialScene(t), lastRelease.get(), "leaderexec") })
	t.Run("new then old", func(t *testing.T) { trialBetween(newSerialScene(t), "leaderexec", lastRelease.get()) })
}

func trialBetween(s *scene, proven, unproven string) {
	first, second := binary{s, proven, ""}, binary{s, unproven, ""}
	first.leader("a", longLease+" --revision=one"+quickProof, "")
	s.awaitRevision("", "revision:one,state:proven")
	first.standby("b", longLease+" --revision=one"+quickProof, "").awaitLog("place 1")
	second.start("trial", longLease+" --revision=two"+quickProof, "")
	s.awaitOrder("a trial")
	s.awaitRevision("", "revision:two,state:proven")
}

func TestAUsersDeletionCostIsKept(t *testing.T) {
	s := newScene(t)
	const cost = "controller.kubernetes.io/pod-deletion-cost"
	costOf := func(name string) string {
		return must(s.cluster().Client.CoreV1().Pods(s.namespace()).Get(s.Context(), name, meta.GetOptions{})).Annotations[cost]
	}
	s.pod("a", nil)
	s.pod("b", nil)
	s.pod("c", nil)
	s.run(0, "kubectl", "annotate", "pod", "b", cost+"=-5")
	const flags = longLease + " --label-pod=role=leader --pod-name="
	a := s.leader("a", flags+"a", "")
	s.await("a has a cost", func() bool { return costOf("a") != "" })
	b := s.standby("b", flags+"b", "")
	a.Signal(syscall.SIGKILL)
	s.awaitLabelled("role=leader", "b")
	s.standby("c", flags+"c", "")
	b.Signal(syscall.SIGTERM)
	b.awaitExit(0)
	if s.await("c has a cost", func() bool { return costOf("c") != "" }); costOf("a") != "" || costOf("b") != "-5" {
		s.Fatalf("the costs are %q and %q", costOf("a"), costOf("b"))
	}
}

func TestProofIsRevoked(t *testing.T) {
	slow(t)
	eachStore(t, func(s *scene, store string) {
		s.startProvenRevision(shortLease, store)
		flags := shortLease + store + " --revision=new" + quickProof
		first := s.leader("new1", flags, "-exit=1")
		s.awaitRevision(store, "revision:new,state:proven")
		second := s.standby("new2", flags, "")
		s.await("all three wait", func() bool { return len(s.report(store, "job").Queue) == 3 })
		second.awaitStatus("/readyz", http.StatusOK)

		s.check(syscall.Kill(first.awaitJob().PID, syscall.SIGTERM))
		s.await("the old release leads", func() bool { return strings.HasPrefix(s.startOrder(), "old1 new1 old") })
		second.awaitStatus("/readyz", http.StatusServiceUnavailable, "has failed 1 of 3 trials")

		retrial := second.awaitJob()
		s.awaitRevision(store, "revision:new,state:proven")
		lasted := s.Entries(rig.End, "new1")[0].At.Sub(first.awaitJob().At)
		if took := clock.Now().Sub(retrial.At); took < 2*lasted {
			s.Fatalf("the term lasted %v, and the next trial only %v", lasted, took)
		}
	})
}

func TestProofStaysIfNoOtherRevisionIsProven(t *testing.T) {
	s := newScene(t)
	old := s.leader("old", longLease+" --revision=old"+quickProof, "")
	s.awaitRevision("", "revision:old,state:proven")
	first := s.leader("new1", longLease+" --revision=new"+quickProof, "-exit=1")
	s.awaitRevision("", "revision:new,state:proven")
	old.Signal(syscall.SIGTERM)
	old.awaitExit(143)
	second := s.standby("new2", longLease+" --revision=new"+quickProof, "")
	s.awaitQueue("", "job", "new2")
	s.check(syscall.Kill(first.awaitJob().PID, syscall.SIGTERM))
	second.awaitJob()
	s.wantIn(s.revisions(""), "revision:new,state:proven")
}
