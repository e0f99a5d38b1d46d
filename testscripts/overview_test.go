package testscripts

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"leaderexec/internal/calendar"
)

func TestStatusChecksEveryLease(t *testing.T) {
	s := newScene(t)
	s.say(0, "status --check")
	s.wantError(s.say(125, "status --check -n nowhere"), "does not exist")
	s.wantIn(s.say(1, "status --check typo"), "typo does not exist")
	s.say(0, "--lease=fine --once-per=day true")
	s.say(3, "--lease=failed --once-per=day -c", "exit 3")
	s.say(3, "--lease=plain -c", "exit 3")
	s.say(3, "--lease=paused --once-per=day -c", "exit 3")
	s.say(0, "pause paused")
	s.foreignLease("dead", "ghost", 15, time.Now().Add(-time.Hour))
	fields, tick := rareSchedule()
	s.setNote("schedule", fmt.Sprintf(`{"v":1,"text":"%s in UTC","sum":%d,"since":%d}`, fields, must(calendar.Parse(fields)).Sum(tick.Add(-time.Hour)), tick.Add(-time.Hour).Unix()))

	said := s.say(1, "status --check")
	s.wantIn(said, "dead is stale", "failed has failed", "with status 3", "job is overdue: the tick of "+tick.Format(time.RFC3339))
	if strings.Count(said, "\n") != 3 {
		s.Fatalf("want three lines:\n%s", said)
	}
	s.say(0, "status --check fine")
	s.wantIn(s.say(1, "status --check -A"), s.namespace()+"/dead is stale")

	// A tick that has failed is made up for by a triggered run.
	a := s.launch("a", s.command("leaderexec", "--lease=job", "--schedule="+fields, "--timezone=UTC", "-c", "test -e mended"))
	a.awaitLog("failed with status 1")
	s.wantIn(s.say(1, "status --check job"), "job has failed")
	s.write("mended", "")
	s.say(0, "trigger job")
	s.say(0, "status --check job")

	s.say(3, "--lease=again --once-per=1 -c", "exit 3")
	s.await("the next period's run has started", func() bool {
		_ = s.command("leaderexec", "--lease=again", "--once-per=1", "-c", "leaderexec status --check again >checked").Run()
		return s.exists("checked")
	})
	s.wantIn(s.read("checked"), "again has failed")
}

func TestStatusNamesTheScheduleAndWhatWasTyped(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		s.say(0, "--lease=Feature/X --timezone=Asia/Tokyo"+store, "--once-per=H H L * *", "true")
		var leases []struct {
			Name, Namespace, GivenName, Schedule string
			NextRunTime                          time.Time
		}
		s.check(json.Unmarshal([]byte(s.say(0, "status -o json"+store)), &leases))
		l, tokyo := leases[0], must(time.LoadLocation("Asia/Tokyo"))
		if l.GivenName != "Feature/X" || l.Namespace == "" || l.Schedule != "h h l * * in Asia/Tokyo" || l.NextRunTime.In(tokyo).AddDate(0, 0, 1).Day() != 1 || l.NextRunTime.Before(time.Now()) {
			s.Fatalf("got %+v", l)
		}
		s.wantIn(s.say(0, "--dry-run --lease=Feature/X --timezone=Asia/Tokyo", "--schedule=H H L * *"), l.NextRunTime.In(tokyo).Format(time.RFC3339))
		s.wantIn(s.say(0, "status -o wide"+store), "SCHEDULE", "NEXT", l.Schedule)
		s.wantIn(s.say(0, "status -A"+store), "NAMESPACE", l.Namespace+" ", l.Name)
		if store == "" && s.lease(l.Name).Labels["app.kubernetes.io/managed-by"] != "leaderexec" {
			s.Fatalf("its labels: %v", s.lease(l.Name).Labels)
		}
	})
}

func TestStatusWatches(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		s.say(0, "--lease=idle"+store+" true")
		table := s.launch("table", s.command(strings.Fields("leaderexec status --watch"+store)...))
		one := s.launch("one", s.command(strings.Fields("leaderexec status job -w -o json -q"+store)...))
		table.awaitLog("idle   free")
		a := s.leader("a", shortLease+store, "")
		one.awaitLog(`"holder":"a","state":"held"`)
		a.Signal(syscall.SIGSTOP)
		one.awaitLog(`"state":"stale"`)
		table.awaitLog("job    stale")
		s.say(0, "prune idle"+store)
		table.awaitLog("idle   deleted")
		if strings.Count(one.log(), `"state":"held"`) != 1 || strings.Count(table.log(), "NAME") != 1 {
			s.Fatalf("renewals or headings were repeated:\n%s%s", one.log(), table.log())
		}
	})
}

func TestAWatchOfStatusOutlivesItsConnection(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	s.say(0, "--lease=old true")
	watcher := s.launch("watcher", s.command(strings.Fields("leaderexec status --watch"+via)...))
	watcher.awaitLog("old    free")
	relay.Cut()
	s.say(0, "prune old")
	s.say(0, "--lease=new true")
	relay.Mend()
	watcher.awaitLog("deleted")
	watcher.awaitLog("new ")
}

func TestPrune(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		for _, flags := range []string{"feature/a", "feature/b", "keys --once=v1", "periods --once-per=day", "numbered --sequence=3", "frozen --identity=ci --hold=1h", "pool-1", "paused"} {
			s.say(0, store+" --lease="+flags+" true")
		}
		s.say(0, "pause paused"+store)
		s.leader("a", longLease+store, "")
		s.leader("b", longLease+store+" --lease=pool --slots=2", "")
		if store == "" {
			s.foreignLease("theirs", "", 1, time.Now().Add(-time.Hour))
		}
		s.wantError(s.say(125, "prune"+store), "--older-than")
		s.wantError(s.say(125, "prune --older-than=30"+store), "unit")
		s.wantIn(s.say(0, "prune --older-than=1h"+store), "deleted 0 of")
		listed := s.say(0, "-q prune --older-than=1ms --dry-run"+store)
		if deleted := s.say(0, "-q prune --older-than=1ms"+store); deleted != listed || strings.Count(deleted, "feature-") != 2 || strings.Count(deleted, "\n") != 2 {
			s.Fatalf("it listed\n%sand deleted\n%s", listed, deleted)
		}
		said := s.say(1, "prune keys job frozen paused pool-1 missing"+store)
		s.wantIn(said, "keys\n", `"job" stays, because it is held by a`, `"frozen" stays`, `"paused" stays`, "is a slot of pool, which is in use", `there is no Lease "missing"`)
		s.wantNotIn(s.say(0, "status"+store), "feature", "keys")
	})
}

func TestAScheduleInUseComesBackAfterPrune(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a := s.start("a", longLease+store+listening, "-for=0", "--schedule=0 0 29 2 *")
		stored := func() bool { return strings.Contains(s.say(0, "status job -o wide"+store), "29 2") }
		s.await("the schedule is stored", stored)
		s.say(0, "pause job"+store)
		a.awaitStatus("/metrics", http.StatusOK, "leaderexec_paused 1") // So its watch is open.
		s.say(0, "unpause job"+store)
		s.say(0, "prune job"+store)
		s.await("the schedule is back", stored)
		s.say(0, "trigger job"+store)
	})
}

func TestRBACCoversEachSubcommand(t *testing.T) {
	s := newScene(t)
	s.idleScheduler("a", longLease, "-for=0")
	s.say(0, "--lease=old true")
	for i, c := range [][2]string{
		{"status", "status --check"}, {"status --lease=job", "status job"}, {"status -A", "status -A"}, {"trigger --lease=job", "trigger job"},
		{"pause", "pause fresh"}, {"unpause", "unpause fresh"}, {"prune --lease=old", "prune old"}, {"step-down,forget", "step-down job"},
	} {
		account := fmt.Sprint("operator", i)
		via := s.withToken(must(s.cluster().NewAccount(s.namespace(), account)))
		s.wantError(s.say(125, c[1]+via), "leaderexec rbac")
		s.applyText(s.say(0, "rbac -n "+s.namespace()+" --service-account="+account+" --allow="+c[0]))
		s.await("the rights are enough for "+c[1], func() bool { return s.command(strings.Fields("leaderexec "+c[1]+via)...).Run() == nil })
	}
	s.wantError(s.say(125, "rbac --allow=prune -A"), "for status alone")
}
