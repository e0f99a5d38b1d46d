package testscripts

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"leaderexec/internal/calendar"
)

func TestStatusChecksEveryLease(t *testing.T) {
	s := newScene(t)
	s.runLine(0, "status --check")
	s.wantError(s.runLine(125, "status --check -n nowhere"), "does not exist")
	s.wantIn(s.runLine(1, "status --check typo"), "typo does not exist")
	s.runLine(0, "--lease=fine --once-per=day true")
	s.runLine(3, "--lease=failed --once-per=day -c", "exit 3")
	s.runLine(3, "--lease=plain -c", "exit 3")
	s.runLine(3, "--lease=paused --once-per=day -c", "exit 3")
	s.runLine(0, "pause paused")
	s.foreignLease("dead", "ghost", 15, time.Now().Add(-time.Hour))
	fields, tick := rareSchedule()
	s.setAnnotation("schedule", fmt.Sprintf(`{"v":1,"text":"%s in UTC","sum":%d,"since":%d}`, fields, must(calendar.Parse(fields)).Hash(tick.Add(-time.Hour)), tick.Add(-time.Hour).Unix()))

	said := s.runLine(1, "status --check")
	s.wantIn(said, "dead is stale", "failed has failed", "with status 3", "job is overdue: the tick of "+tick.Format(time.RFC3339))
	s.wantIn(said, "paused is paused with no end")
	if strings.Count(said, "\n") != 4 {
		s.Fatalf("want four lines:\n%s", said)
	}
	s.runLine(0, "status --check fine")
	s.wantIn(s.runLine(1, "status --check -A"), s.namespace()+"/dead is stale")

	// A tick that has failed is made up for by a triggered run.
	a := s.launch("a", s.command("leaderexec", "--lease=job", "--schedule="+fields, "--timezone=UTC", "-c", "test -e mended"))
	a.awaitLog("failed with status 1")
	s.wantIn(s.runLine(1, "status --check job"), "job has failed")
	s.write("mended", "")
	s.runLine(0, "trigger job")
	s.runLine(0, "status --check job")

	s.runLine(3, "--lease=again --once-per=1 -c", "exit 3")
	s.await("the next period's run has started", func() bool {
		_ = s.command("leaderexec", "--lease=again", "--once-per=1", "-c", "leaderexec status --check again >checked").Run()
		return s.exists("checked")
	})
	s.wantIn(s.read("checked"), "again has failed")
}

func TestStatusNamesTheScheduleAndWhatWasTyped(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		s.runLine(0, "--lease=Feature/X --timezone=Asia/Tokyo"+store, "--once-per=H H L * *", "true")
		var leases []struct {
			Name, Namespace, GivenName, Schedule string
			NextRunTime                          time.Time
		}
		s.check(json.Unmarshal([]byte(s.runLine(0, "status -o json"+store)), &leases))
		l, tokyo := leases[0], must(time.LoadLocation("Asia/Tokyo"))
		if l.GivenName != "Feature/X" || l.Namespace == "" || l.Schedule != "h h l * * in Asia/Tokyo" || l.NextRunTime.In(tokyo).AddDate(0, 0, 1).Day() != 1 || l.NextRunTime.Before(time.Now()) {
			s.Fatalf("got %+v", l)
		}
		s.wantIn(s.runLine(0, "--dry-run --lease=Feature/X --timezone=Asia/Tokyo", "--schedule=H H L * *"), l.NextRunTime.In(tokyo).Format(time.RFC3339))
		s.wantIn(s.runLine(0, "status -o wide"+store), "SCHEDULE", "NEXT", l.Schedule)
		s.wantIn(s.runLine(0, "status -A"+store), "NAMESPACE", l.Namespace+" ", l.Name)
		if store == "" && s.lease(l.Name).Labels["app.kubernetes.io/managed-by"] != "leaderexec" {
			s.Fatalf("its labels: %v", s.lease(l.Name).Labels)
		}
	})
}

func TestStatusWatches(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		s.runLine(0, "--lease=idle"+store+" true")
		table := s.launch("table", s.command(strings.Fields("leaderexec status --watch"+store)...))
		one := s.launch("one", s.command(strings.Fields("leaderexec status job -w -o json -q"+store)...))
		table.awaitLog("idle   free")
		a := s.leader("a", shortLease+store, "")
		one.awaitLog(`"holder":"a","state":"held"`)
		a.Signal(syscall.SIGSTOP)
		one.awaitLog(`"state":"stale"`)
		table.awaitLog("job    stale")
		s.runLine(0, "prune idle"+store)
		table.awaitLog("idle   deleted")
		if strings.Count(one.log(), `"state":"held"`) != 1 || strings.Count(table.log(), "NAME") != 1 {
			s.Fatalf("renewals or headings were repeated:\n%s%s", one.log(), table.log())
		}
	})
}

func TestAWatchOfStatusOutlivesItsConnection(t *testing.T) {
	slow(t)
	s := newScene(t)
	relay, via := s.relay()
	s.runLine(0, "--lease=old true")
	watcher := s.launch("watcher", s.command(strings.Fields("leaderexec status --watch"+via)...))
	watcher.awaitLog("old    free")
	relay.Cut()
	s.runLine(0, "prune old")
	s.runLine(0, "--lease=new true")
	relay.Restore()
	watcher.awaitLog("deleted")
	watcher.awaitLog("new ")
}

func TestStatusPagesThroughFiveThousandLeases(t *testing.T) {
	long(t)
	// Not parallel: the writes would starve the tests with short deadlines.
	s := newSerialScene(t)
	var writers sync.WaitGroup
	for first := range 20 {
		writers.Go(func() {
			for i := first; i < 5000; i += 20 {
				s.foreignLease(fmt.Sprintf("node-%04d", i), "kubelet", 3600, time.Now().Add(time.Duration(i%2)*-2*time.Hour))
			}
		})
	}
	writers.Wait()
	proxy, via := s.proxy()
	var leases []struct{ Name, Holder, State string }
	s.check(json.Unmarshal([]byte(s.run(0, "leaderexec", "status", "-ojson", strings.TrimSpace(via))), &leases))
	if len(leases) != 5000 || proxy.Requests() != 10 {
		s.Fatalf("%d Leases in %d requests", len(leases), proxy.Requests())
	}
	for i, lease := range leases {
		if lease.Name != fmt.Sprintf("node-%04d", i) || lease.Holder != "kubelet" || lease.State != []string{"held", "stale"}[i%2] {
			s.Fatalf("row %d is %+v", i, lease)
		}
	}
}

func TestTheSizeOfALeaseOnTheServer(t *testing.T) {
	slow(t)
	s := newScene(t)
	shipped := staticBinary.get()
	size := func(lease string) int {
		return len(must(s.cluster().Client.CoordinationV1().RESTClient().Get().Namespace(s.namespace()).Resource("leases").Name(lease).
			SetHeader("Accept", "application/json").DoRaw(s.Context())))
	}
	for range 10 {
		s.run(0, shipped, "--lease=ordinary", "--message=release 4.2", "true")
	}
	s.leader("holder", longLease+" --lease=ordinary", "")
	for _, name := range []string{"w1", "w2", "w3"} {
		s.startQueued(name, longLease+" --lease=ordinary")
	}

	identity, message := "--identity="+strings.Repeat("i", 253), "--message="+strings.Repeat("m", 256)
	for i := range 40 {
		s.run(1, shipped, "--lease=job", identity, message, fmt.Sprintf("--once=%0128d", i), fmt.Sprintf("--priority=%064d", i), "false")
	}
	s.leader("full", longLease, "", identity, message)
	for i := range 32 {
		s.launch(fmt.Sprint("waiter", i), s.command(shipped, "--lease=job", identity, message, fmt.Sprintf("--priority=%064d", 1), "true"))
	}
	s.await("the queue is full", func() bool { return len(s.report("", "job").Queue) == 32 })
	if s.Logf("%d and %d bytes", size("ordinary"), size("job")); size("ordinary") > 4<<10 || size("job") > 44<<10 { // Revisions may add 4 KiB.
		s.Fatal("too large")
	}
}

func TestHistory(t *testing.T) {
	slow(t)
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
