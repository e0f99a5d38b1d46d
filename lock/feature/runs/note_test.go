package runs

import (
	"fmt"
	"testing"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

func record(r lease.Record, key string, result lease.RunResult) {
	term := lease.TermNote{Nonce: "n"}
	start(r.Notes, keysNote, listedKeys, &term, Run{Key: key})
	Recorder{}.Closing(lease.Closing{Term: term, Outcome: lease.Outcome{Result: result}, At: time.Unix(1_800_000_000, 0)}, r.Notes)
}

func settled(r lease.Record, key string) bool {
	return Once(key, Runner{Rerun: RerunNever}).Waiting(election.View{Observation: &election.Observation{Known: true, Record: r}}).GiveUp != nil
}

func TestAThousandKeysStaySettled(t *testing.T) {
	r := lease.Record{Notes: lease.Notes{}}
	const keys = listedKeys + rememberedSuccesses + 1
	for i := range keys {
		record(r, fmt.Sprint("v", i), lease.Succeeded)
	}
	for key, want := range map[string]bool{"v0": false, "v1": true, "v500": true, fmt.Sprint("v", keys-1): true, "new": false} {
		if got := settled(r, key); got != want {
			t.Errorf("%s is settled: %v", key, got)
		}
	}
	if size := len(r.Notes[keysNote]); size > 11<<10 {
		t.Errorf("the note takes %d bytes", size)
	}
}

func TestAFailedKeyOutlastsNewerSuccesses(t *testing.T) {
	r := lease.Record{Notes: lease.Notes{}}
	record(r, "broken", lease.Failed)
	for i := range 3 * listedKeys {
		record(r, fmt.Sprint("v", i), lease.Succeeded)
	}
	if keys := Keys(r); len(keys) != listedKeys || keys[0].Key != "broken" || !settled(r, "v0") {
		t.Errorf("the list is %v", keys)
	}
}
