package testscripts

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	coordination "k8s.io/api/coordination/v1"

	"leaderexec/testscripts/rig"
)

// A report is one object of "status -o json".
type report struct {
	Holder, State, Message string
	Until, LastSuccessTime time.Time
	Queue                  []struct {
		Identity, Priority, Message string
		Since                       time.Time
	}
	History []struct {
		Holder, Reason, User, Host, Message string
		Start, End                          time.Time
		ExitCode                            int
	}
}

func (s *scene) report(store, lease string) report {
	var reports []report
	s.check(json.Unmarshal([]byte(s.run(0, strings.Fields("leaderexec status -q -o json "+lease+store)...)), &reports))
	return reports[0]
}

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

// queued starts a candidate whose job ends at once, and waits until it has a place.
func (s *scene) queued(name, flags string) *candidate {
	s.Helper()
	c := s.start(name, flags, "-for=0")
	c.awaitLog(" in the queue")
	return c
}

func (s *scene) awaitOrder(want string) {
	s.Helper()
	s.await("as many have run as in "+want, func() bool { return len(s.Entries(rig.Start)) >= len(strings.Fields(want)) })
	if got := s.order(); got != want {
		s.Fatalf("it ran on %q, want %q", got, want)
	}
}

// These run alone: on a machine that is busy enough, a waiter is passed over for being slow.
func aloneOnEachStore(t *testing.T, test func(s *scene, store string)) {
	t.Run("kube", func(t *testing.T) { test(newSerialScene(t), "") })
	t.Run("local", func(t *testing.T) {
		s := newSerialScene(t)
		test(s, s.localStore())
	})
	t.Run("postgres", func(t *testing.T) {
		s := newSerialScene(t)
		test(s, s.postgresStore())
	})
}

func TestWaitersAreServedInOrder(t *testing.T) {
	aloneOnEachStore(t, func(s *scene, store string) {
		holder := s.leader("holder", longLease+store, "")
		var last *candidate
		for i := range 8 {
			last = s.queued(fmt.Sprint("w", i+1), longLease+store+" --message=deploy")
		}
		s.queued("hotfix", longLease+store+" --priority=1 --preempt-after=never")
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
	aloneOnEachStore(t, func(s *scene, store string) {
		flags := longLease + store + " --slots=2"
		s.leader("a", flags, "")
		b := s.leader("b", flags, "")
		for _, name := range []string{"w1", "w2", "w3", "w4"} {
			s.queued(name, flags)
		}
		b.Signal(syscall.SIGTERM) // The queue is on the other slot.
		s.awaitOrder("a b w1 w2 w3 w4")
		s.awaitQueue(store, "job-0", "")
	})
}

func TestAWaiterThatIsPassedOverKeepsItsPlace(t *testing.T) {
	s := newSerialScene(t)
	holder := s.leader("holder", longLease, "")
	slow := s.queued("slow", longLease)
	second := s.start("second", longLease, "")
	second.awaitLog("place 2")
	s.queued("third", longLease)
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
	aloneOnEachStore(t, func(s *scene, store string) {
		s.leader("holder", longLease+store, "")
		signalled, killed := s.queued("signalled", longLease+store), s.queued("killed", longLease+store)
		s.queued("stays", longLease+store)
		s.queued("impatient", longLease+store+" --wait=2").awaitExit(123)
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
		s.wantNotIn(s.notes(""), `"g0"`)
	})
}

func TestSuperseding(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		flags := longLease + store + " --supersede"
		running := s.leader("running", flags, "")
		old, frozen := s.queued("old", flags), s.queued("frozen", flags)
		old.awaitExit(123)
		s.wantIn(old.log(), "busy: superseded by frozen")
		plain := s.queued("plain", longLease+store)

		frozen.Signal(syscall.SIGSTOP)
		newest := s.queued("newest", flags)
		if len(running.signals()) > 0 {
			s.Fatal("the running job was stopped")
		}
		running.Signal(syscall.SIGTERM)
		newest.awaitExit(0)
		plain.awaitExit(0)
		frozen.Signal(syscall.SIGCONT)
		frozen.awaitExit(123)
		frozen.neverStarted()
	})
}

func TestSupersedingGoesByTheStartOfEachProcess(t *testing.T) {
	eachCase(t, map[string]bool{"the newer has landed": false, "the newer is waiting": true}, func(s *scene, held bool) {
		var holder *candidate
		if held {
			holder = s.leader("holder", longLease, "")
		}
		via := s.pluginAccess("touch started; until [ -e logged-in ]; do sleep 0.05; done", "")
		old := s.start("old", longLease+" --supersede"+via, "-for=0")
		s.await("the old one has started", func() bool { return s.exists("started") })
		newer := s.start("new", longLease+" --supersede", "-for=0")
		newer.awaitLog(map[bool]string{false: "term ended", true: "place 1"}[held])
		s.write("logged-in", "")
		old.awaitExit(123)
		if old.neverStarted(); held {
			holder.Signal(syscall.SIGTERM)
		}
		newer.awaitExit(0)
	})
}

func TestSequences(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		s.createTableAsTheLastRelease(store)
		ours := binary{s, "leaderexec", store}
		holder := s.leader("five", longLease+store+" --sequence=5", "")
		s.wantIn(ours.run(123, "--lease=job --sequence=4 true"), "superseded by five, which has the higher sequence 5")
		seven, nine := s.queued("seven", longLease+store+" --sequence=7"), s.queued("nine", longLease+store+" --sequence=9")
		seven.awaitExit(123)
		ours.run(123, "--lease=job --sequence=8 true") // It came later, and is older.
		holder.Signal(syscall.SIGTERM)
		nine.awaitExit(0)

		ours.run(0, "--lease=job --sequence=9 true")
		binary{s, lastRelease.get(), store}.run(0, "--lease=job true")
		ours.run(123, "--lease=job --sequence=1 true")
		ours.run(0, "forget job sequence")
		ours.run(0, "--lease=job --sequence=1 true")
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

func TestHistory(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		ours := binary{s, "leaderexec", store}
		s.wantIn(ours.run(1, "status job --succeeded-within=1h"), "job has never succeeded")
		ours.run(3, "--lease=job --identity=first witness -for=0 -exit=3 . first")
		s.wantIn(ours.run(1, "status job --succeeded-within=1h"), "never succeeded; its last term ended", "exited (3)")

		lost := s.leader("lost", shortLease+store+" --message=doomed", "")
		lost.Signal(syscall.SIGSTOP)
		ours.run(0, "--lease=job --identity=next true")
		r := s.report(store, "job")
		if got := fmt.Sprint(len(r.History), r.History[0].Holder, r.History[1].Holder, r.History[1].Reason, r.History[1].Message, r.History[2].ExitCode); got != "3nextlostdieddoomed3" ||
			r.History[0].Host == "" || r.History[0].End.Before(r.History[0].Start) || r.LastSuccessTime.IsZero() {
			s.Fatalf("%s: %+v", got, r)
		}
		s.wantIn(ours.run(0, "status job -o wide"), "ENDED", "died", "doomed")
		s.wantNotIn(ours.run(0, "status job"), "ENDED", "WAITERS")
		s.wantIn(ours.run(0, "status -o wide"), "WAITERS", "exited (0)")

		for range 10 {
			ours.run(1, "--lease=job false")
		}
		if s.wantIn(ours.run(0, "status job --succeeded-within=1h"), "job last succeeded"); len(s.report(store, "job").History) != 10 {
			s.Fatal("it should remember ten terms")
		}
		s.await("the success is too old", func() bool { return time.Since(r.LastSuccessTime) > 2*time.Second })
		s.wantIn(ours.run(1, "status job --succeeded-within=1"), "not within 1s")
	})
}

func TestASequenceBindsTheStepsOfAHold(t *testing.T) {
	s := newScene(t)
	step := func(want int, flags string) string {
		return s.run(want, strings.Fields("leaderexec --lease=job "+flags)...)
	}
	step(0, "--identity=new --hold=1h")
	step(0, "--identity=new --resume --sequence=20 true")
	s.wantIn(s.run(0, "leaderexec", "status", "job", "-owide"), "SEQUENCE", "20  ")
	step(123, "--sequence=19 true")

	step(0, "--identity=old --hold=1h")
	s.wantIn(step(123, "--identity=old --sequence=5 --hold=1h true"), "superseded by new")
	s.wantIn(step(123, "--identity=old --sequence=5 --resume true"), "superseded by new")
	step(0, "--identity=old --sequence=5 --resume")
	s.wantFree("job")
}
