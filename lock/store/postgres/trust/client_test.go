package trust

import (
	"context"
	"errors"
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/lock/store/storetest"
)

// A fakeLink acknowledges every write, and finds every row missing.
type fakeLink struct {
	memory Memory
	now    clock.Instant
	epoch  Epoch
}

func (l *fakeLink) Now() clock.Instant                           { return l.now }
func (l *fakeLink) Write(context.Context, Write) (uint64, error) { return 1, nil }
func (l *fakeLink) Stamp(Stamp)                                  {}

func (l *fakeLink) Read(context.Context, Key) (Row, error) {
	state := ServerState{Epoch: l.epoch, Stamp: Stamp{Epoch: l.epoch, Age: time.Hour}}
	return Row{Epoch: l.epoch}, l.memory.ObserveRead(l.now, state)
}

func TestAHolderDoubtsOtherRowsInAnotherEpoch(t *testing.T) {
	slot, pool := Key{Name: "s-0"}, Key{Name: "s"}
	for name, tt := range map[string]struct {
		read             Key
		later            time.Duration
		renews, releases bool
		want             error
	}{
		"its pool":                  {read: pool, want: errOtherEpoch},
		"its own Lease":             {read: slot},
		"after a renewal there":     {read: pool, renews: true},
		"after its release":         {read: pool, releases: true},
		"when its term has ended":   {read: pool, later: 15 * time.Second},
		"just before its term ends": {read: pool, later: 14 * time.Second, want: errOtherEpoch},
	} {
		link := &fakeLink{now: second(10_000), epoch: 3}
		client := NewClient(link, &link.memory, 15*time.Second)
		swap := func(next lease.Record) lease.Record {
			_, _ = client.Get(t.Context(), slot)
			stored, err := client.Swap(t.Context(), slot, next)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			return stored
		}
		held := swap(storetest.WithNewTerm(lease.Record{}, "a.1", 15))
		if tt.releases {
			swap(released(held))
		}
		link.epoch = 2
		link.now = link.now.Add(tt.later)
		if tt.renews {
			swap(held)
		}
		if _, err := client.Get(t.Context(), tt.read); !errors.Is(err, tt.want) {
			t.Errorf("%s: got %v, want %v", name, err, tt.want)
		}
	}
}
