package testscripts

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestPrune(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		for _, flags := range []string{"feature/a", "feature/b", "keys --once=v1", "periods --once-per=day", "numbered --sequence=3", "frozen --identity=ci --hold=1h", "pool-1", "paused"} {
			s.runLine(0, store+" --lease="+flags+" true")
		}
		s.runLine(0, "pause paused"+store)
		s.leader("a", longLease+store, "")
		s.leader("b", longLease+store+" --lease=pool --slots=2", "")
		if store == "" {
			s.foreignLease("theirs", "", 1, time.Now().Add(-time.Hour))
		}
		s.wantError(s.runLine(125, "prune"+store), "--older-than")
		s.wantError(s.runLine(125, "prune --older-than=30"+store), "unit")
		s.wantIn(s.runLine(0, "prune --older-than=1h"+store), "deleted 0 of")
		listed := s.runLine(0, "-q prune --older-than=1ms --dry-run"+store)
		if deleted := s.runLine(0, "-q prune --older-than=1ms"+store); deleted != listed || strings.Count(deleted, "feature-") != 2 || strings.Count(deleted, "\n") != 2 {
			s.Fatalf("it listed\n%sand deleted\n%s", listed, deleted)
		}
		said := s.runLine(1, "prune keys job frozen paused pool-1 missing"+store)
		s.wantIn(said, "keys\n", `"job" was not deleted, because it is held by a`, `"frozen" was not deleted`, `"paused" was not deleted`, "is a slot of pool, which is in use", `there is no Lease "missing"`)
		s.wantNotIn(s.runLine(0, "status"+store), "feature", "keys")
	})
}

func TestAScheduleInUseComesBackAfterPrune(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a := s.start("a", longLease+store+listening, "-for=0", "--schedule=0 0 29 2 *")
		stored := func() bool { return strings.Contains(s.runLine(0, "status job -o wide"+store), "29 2") }
		s.await("the schedule is stored", stored)
		s.runLine(0, "pause job"+store)
		a.awaitStatus("/metrics", http.StatusOK, "leaderexec_paused 1") // So its watch is open.
		s.runLine(0, "unpause job"+store)
		s.runLine(0, "prune job"+store)
		s.await("the schedule is back", stored)
		s.runLine(0, "trigger job"+store)
	})
}
