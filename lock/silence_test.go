package lock

import (
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A waiter reads one Lease, at times that are given in seconds.
type waiter struct {
	election.View
	stored  lease.Record
	tracker silenceTracker
	silence Silence
}

// newWaiter finds a holder with a short duration of 15s, which states the given one.
func newWaiter(stated int32) *waiter {
	spec := lease.Spec{Holder: "alice", Seconds: stated}
	term := lease.NewTermInfo("A.1", spec, lease.About{})
	term.Short = 15
	w := &waiter{
		View:   election.View{Candidate: "ME", Timing: lease.TimingFor(15 * time.Second), Observation: &election.Observation{}},
		stored: lease.Record{Version: 1, Spec: spec, Annotations: lease.Annotations{}},
	}
	lease.TermAnnotation.Write(w.stored.Annotations, term)
	return w.read(0)
}

func at(seconds time.Duration) clock.Instant { return clock.Instant(time.Hour + seconds*time.Second) }

func (w *waiter) read(seconds time.Duration) *waiter {
	w.Update(at(seconds), w.stored, w.Timing.Lease)
	w.ConfirmedAt = at(seconds)
	return w.idle(seconds)
}

// idle lets time pass with no answer from the server.
func (w *waiter) idle(seconds time.Duration) *waiter {
	w.Now.Mono = at(seconds)
	w.silence, _ = w.tracker.update(w.View)
	return w
}

func (w *waiter) renewal(seconds time.Duration) *waiter {
	w.stored.Spec.Renewed++
	return w.read(seconds)
}

func (w *waiter) deletion(seconds time.Duration) *waiter {
	w.stored = lease.Record{}
	return w.read(seconds)
}

func (w *waiter) recovery(seconds time.Duration) *waiter {
	w.RecoveredAt = at(seconds)
	return w.read(seconds)
}

func TestSilence(t *testing.T) {
	for _, tt := range []struct {
		name   string
		waiter *waiter
		want   Silence
	}{
		{"at first sight", newWaiter(342), NoRenewalYet},
		{"just before the short duration", newWaiter(342).read(14), NoRenewalYet},
		{"after the short duration", newWaiter(342).read(15), LongSilence},
		{"shortly before the expiry", newWaiter(342).read(341), LongSilence},
		{"after the expiry", newWaiter(342).read(15).idle(342), NoSilence},
		{"a renewal", newWaiter(342).renewal(2), NoSilence},
		{"silence after a renewal", newWaiter(342).renewal(2).read(17), LongSilence},
		{"a renewal after silence", newWaiter(342).read(15).renewal(16), NoSilence},
		{"only one further duration", newWaiter(30).read(15), NoSilence},
		{"a little more than that", newWaiter(31).read(15), LongSilence},
		{"an outage", newWaiter(342).renewal(2).idle(100), NoSilence},
		{"the end of an outage", newWaiter(342).renewal(2).recovery(100).read(114), NoSilence},
		{"silence after an outage", newWaiter(342).renewal(2).recovery(100).read(115), LongSilence},
		{"an outage after silence", newWaiter(342).read(15).recovery(100), LongSilence},
		{"a deletion after silence", newWaiter(342).read(15).deletion(16), LongSilence},
		{"a deletion under a live holder", newWaiter(342).renewal(2).deletion(3), NoSilence},
		{"nobody puts it back", newWaiter(342).renewal(2).deletion(3).read(18), LongSilence},
	} {
		if got := tt.waiter.silence; got != tt.want {
			t.Errorf("%s: got %d, want %d", tt.name, got, tt.want)
		}
	}
}
