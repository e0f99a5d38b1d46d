package observe

import (
	"strings"
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

func second(n int) clock.Instant { return clock.Instant(0).Add(time.Duration(n) * time.Second) }

func TestSnapshot(t *testing.T) {
	type events = []supervisor.Event
	var (
		other   = lease.Record{Spec: lease.Spec{Holder: "other"}}
		seen    = supervisor.Event{Kind: supervisor.LeaseSeen, Lease: "a", Record: other, LiveUntil: second(8)}
		onTrial = supervisor.Event{Kind: supervisor.LeaseSeen, Lease: "a", NotReadyReason: "unproven"}
		held    = election.Holding{Leases: []election.HeldLease{{Name: "a"}}}
		began   = supervisor.Event{Kind: supervisor.TermBegan, Held: held, StopAt: second(10), KillAt: second(13)}

		works     = supervisor.Event{Kind: supervisor.JobWorks}
		unhealthy = supervisor.Event{Kind: supervisor.ChecksChanged, Unhealthy: true}
		notReady  = supervisor.Event{Kind: supervisor.ChecksChanged, NotReady: true}
		stopping  = supervisor.Event{Kind: supervisor.Stopping}
		late      = supervisor.Event{Kind: supervisor.ProofIsLate}
		refused   = supervisor.Event{Kind: supervisor.RequestStatus, Err: lease.ErrRefused}

		noRenewal = supervisor.Event{Kind: supervisor.SilenceChanged, Silence: lock.NoRenewalYet, NotReadyReason: "yet"}
		silent    = supervisor.Event{Kind: supervisor.SilenceChanged, Silence: lock.LongSilence, NotReadyReason: "dead"}
		renewed   = supervisor.Event{Kind: supervisor.SilenceChanged}
	)
	for _, tt := range []struct {
		name string
		warm bool
		// The events arrive at second 1, and the snapshot is taken at this one.
		events events
		at     int

		leading, serving bool
		holder           string
		// notReady is part of the reason, or empty if the candidate is ready.
		notReady string
	}{
		{name: "at the start", notReady: "not been read"},
		{name: "standby", events: events{seen}, at: 2, holder: "other"},
		{name: "dead holder", events: events{seen}, at: 8},
		{name: "no renewal yet", events: events{noRenewal, seen}, at: 8, notReady: "yet"},
		{name: "the first renewal", events: events{noRenewal, seen, renewed}, at: 8},
		{name: "no renewal yet in a later attempt", events: events{seen, noRenewal, seen}, at: 8},
		{name: "silent holder", events: events{seen, silent}, at: 8, notReady: "dead"},
		{name: "it renews again", events: events{seen, silent, renewed}, at: 8},
		{name: "briefly refused", events: events{seen, refused}, at: 2, holder: "other"},
		{name: "refused", events: events{seen, refused}, at: 5, holder: "other", notReady: "refused"},
		{name: "warm and loading", warm: true, events: events{seen, unhealthy}, at: 8, notReady: "warm"},
		{name: "before the job", events: events{seen, began}, leading: true, holder: "me"},
		{name: "serving", events: events{seen, began, works}, leading: true, serving: true, holder: "me"},
		{name: "past the deadline", events: events{seen, began, works}, at: 10},
		{name: "stopping", events: events{seen, began, works, stopping}, leading: true, holder: "me"},
		{
			name: "never healthy", events: events{seen, unhealthy, began, works},
			leading: true, holder: "me", notReady: "health",
		},
		{
			name: "no longer healthy", events: events{seen, began, works, unhealthy},
			leading: true, serving: true, holder: "me", notReady: "health",
		},
		{
			name: "not ready", events: events{seen, began, works, notReady},
			leading: true, holder: "me", notReady: "ready check",
		},
		{name: "waiting for a trial", events: events{onTrial}, notReady: "unproven"},
		{name: "on trial", events: events{onTrial, began, works}, leading: true, serving: true, holder: "me"},
		{
			name: "late proof", events: events{onTrial, began, works, late},
			leading: true, serving: true, holder: "me", notReady: "unproven",
		},
	} {
		state := &jobState{leases: []string{"a"}, identity: "me", warm: tt.warm, seen: map[string]leaseState{}}
		for _, event := range tt.events {
			state.update(&event, second(1))
		}
		got := state.snapshot(lease.Now{Mono: second(tt.at)})
		if got.leading != tt.leading || got.serving != tt.serving || got.holder != tt.holder {
			t.Errorf("%s: got %+v", tt.name, got)
		}
		if (got.notReadyReason == "") != (tt.notReady == "") || !strings.Contains(got.notReadyReason, tt.notReady) {
			t.Errorf("%s: not ready because %q, want %q", tt.name, got.notReadyReason, tt.notReady)
		}
	}
}

func TestRetryDelay(t *testing.T) {
	for failures, want := range map[int]time.Duration{
		1:    100 * time.Millisecond,
		3:    400 * time.Millisecond,
		1000: 10 * time.Second,
	} {
		if got := retryDelay(failures); got != want {
			t.Errorf("retryDelay(%d) = %v, want %v", failures, got, want)
		}
	}
}

func TestALongLeaseNameGivesAValidEventName(t *testing.T) {
	prefix := strings.Repeat("a", maxEventPrefix-1)
	if got := eventName(prefix+"-rest", time.Unix(0, 255)); got != prefix+".ff" {
		t.Errorf("got %q", got)
	}
}
