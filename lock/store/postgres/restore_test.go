package postgres

import (
	"errors"
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/lock/store/postgres/trust"
	"leaderexec/lock/store/storetest"
)

func TestWhenAMissingTableIsLeftToARestore(t *testing.T) {
	complete := layout{epoch: 1, schema: ownSchema, hasSequence: true}
	empty := layout{epoch: 1}
	for name, tt := range map[string]struct {
		layouts []layout // Six seconds apart.
		want    bool
	}{
		"a new database":             {[]layout{empty}, false},
		"the sequence has gone":      {[]layout{complete, {epoch: 1, schema: ownSchema}}, true},
		"everything has gone":        {[]layout{complete, empty, empty}, true},
		"nothing has come back":      {[]layout{complete, empty, empty, empty}, false},
		"a second restore":           {[]layout{complete, empty, empty, complete, empty}, true},
		"only the table was dropped": {[]layout{complete, {epoch: 1, hasSequence: true}}, false},
		"a failover has lost it":     {[]layout{complete, {epoch: 2}}, false},
	} {
		var tracker restoreTracker
		var now clock.Instant
		for _, l := range tt.layouts {
			now = now.Add(6 * time.Second)
			tracker.observeLayout(now, l)
		}
		if got := tracker.mayBeRecreating(now); got != tt.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestWhoMayWriteAroundARestore(t *testing.T) {
	renewedAgo := func(age time.Duration) lease.Record {
		r := storetest.WithNewTerm(lease.Record{Version: 1}, "a.1", 15)
		r.Spec.Renewed = lease.StampOf(time.Now().Add(-age))
		return trust.AsRead(r)
	}
	renewal := func(r lease.Record) trust.Write {
		r.Spec.Renewed++
		return trust.Write{Record: r}
	}
	old := renewedAgo(time.Hour)
	for name, tt := range map[string]struct {
		write      trust.Write
		wantErr    error
		wantUrgent bool
	}{
		"a renewal":      {write: renewal(renewedAgo(0))},
		"a late renewal": {write: renewal(old), wantUrgent: true},
		"a confirmation": {write: trust.Write{Kind: trust.Confirm, Record: old}},
		"an annotation":  {write: trust.Write{Record: old}, wantErr: errRestoring},
		"a new Lease":    {wantErr: errRestoring},
		"an acquisition": {write: trust.Write{Record: storetest.WithNewTerm(old, "b.1", 15)}, wantErr: errRestoring},
	} {
		store := NewStore(nil, "n", nil).ForCandidate(lease.TimingFor(10 * time.Minute))
		if _, err := store.requestFor(tt.write); err != nil {
			t.Errorf("%s, with no restore: %v", name, err)
		}
		store.session.restore.notice(clock.Now())
		got, err := store.requestFor(tt.write)
		if !errors.Is(err, tt.wantErr) || got.Urgent != tt.wantUrgent {
			t.Errorf("%s: got %v, and urgent is %t", name, err, got.Urgent)
		}
	}
}
