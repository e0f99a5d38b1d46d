package election_test

import (
	"testing"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

// A rollbackHistory has the Lease before the term, and as the term's first write left it.
type rollbackHistory struct{ free, acquired lease.Record }

// amended returns a Record as it is after someone has written to it since the rollback.
func amended(r lease.Record, change func(*lease.Record)) lease.Record {
	r = lease.Editable(r)
	r.Version = 1_000_000
	change(&r)
	return r
}

func addAnnotation(r *lease.Record) { r.Annotations["other"] = "{}" }

func TestAHolderPutsBackALeaseThatWasRolledBack(t *testing.T) {
	for name, tt := range map[string]struct {
		restore  func(rollbackHistory) lease.Record
		cannot   bool
		survives bool
	}{
		"a lost renewal":     {restore: func(h rollbackHistory) lease.Record { return h.acquired }, survives: true},
		"a lost acquisition": {restore: func(h rollbackHistory) lease.Record { return h.free }, survives: true},
		"a lost renewal, amended since": {
			restore:  func(h rollbackHistory) lease.Record { return amended(h.acquired, addAnnotation) },
			survives: true,
		},
		"a lost acquisition, amended since": {
			restore:  func(h rollbackHistory) lease.Record { return amended(h.free, addAnnotation) },
			survives: true,
		},
		"acquired since": {restore: func(h rollbackHistory) lease.Record {
			return amended(h.free, func(r *lease.Record) { r.Spec = heldBy("rival", 15).Spec })
		}},
		"given slots since": {restore: func(h rollbackHistory) lease.Record {
			return amended(h.free, func(r *lease.Record) { lease.DeclareSlots(2)(r.Annotations) })
		}},
		"on another store": {restore: func(h rollbackHistory) lease.Record { return h.acquired }, cannot: true},
	} {
		t.Run(name, func(t *testing.T) {
			config := defaultConfig(runs.Once("v1", runs.Runner{Identity: "me", Started: epoch}))
			config.PutsBack = !tt.cannot
			tb := newTableWith(t, heldBy("", 1), config)
			history := rollbackHistory{free: tb.stored}
			tb.serve(election.Read, election.Write)
			history.acquired = tb.stored
			tb.renewUntil(2 * time.Second)

			restored := tt.restore(history)
			tb.stored = restored
			tb.at(4 * time.Second)
			tb.serve(election.Write, election.Read)
			if !tt.survives {
				tb.want(election.Lost, 4*time.Second)
				return
			}
			tb.want(election.Leading, 15*time.Second)
			tb.serve(election.Write)
			tb.want(election.Leading, 17*time.Second)
			if term, isCurrent := tb.stored.Term(); !isCurrent || !term.BelongsTo("ME") {
				t.Errorf("the Lease is not back: %+v", tb.stored)
			}
			got := tb.stored.Annotations
			if got["keys"] == "" || got["keys"] != history.acquired.Annotations["keys"] {
				t.Errorf("the key's mark is not back: %v", got)
			}
			if got["other"] != restored.Annotations["other"] {
				t.Errorf("a later change was lost: %v", got)
			}
		})
	}
}
