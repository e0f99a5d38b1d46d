package simulation

import (
	"fmt"
	"time"

	"leaderexec/internal/wiring"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A stock rival follows client-go's elector: it polls, compares times in whole
// seconds and keeps annotations. Its job is better behaved than client-go can
// make it, and always stops by the renew deadline, so any overlap is ours.
//
// An old one is leaderexec 0.2.0, which knows nothing of peers: it also writes a term's note, and other notes while it waits.
type stock struct {
	*machine
	name       string
	observed   lease.Spec
	observedAt time.Duration
	leading    bool
	renewals   int
	retired    bool
	old        bool
}

const stockIdentity = "stock"

func (w *world) addStock(name string) *stock {
	s := &stock{machine: w.newMachine(time.Hour), name: name, retired: w.chance(0.5), old: w.chance(0.3)}
	s.retired = s.retired || w.database != nil // client-go has no elector for PostgreSQL.
	s.poll()
	return s
}

func (s *stock) poll() {
	if s.retired {
		return
	}
	s.after(s.timing.Retry/2+s.upTo(s.timing.Retry), s.poll)
	s.call(election.Read, func() (lease.Record, error) { return s.get(s.name), nil }, func(record lease.Record, err error) {
		if err == nil && !s.retired {
			s.consider(record)
		}
	})
}

func (s *stock) consider(record lease.Record) {
	now, spec := s.clocks(), record.Spec
	spec.Acquired, spec.Renewed = spec.Acquired/1e6, spec.Renewed/1e6
	if spec != s.observed {
		s.observed, s.observedAt = spec, time.Duration(now.Mono)
	}
	mine := spec.Holder == stockIdentity
	if !mine && spec.Holder != "" && time.Duration(now.Mono) < s.observedAt+spec.Duration() {
		if s.old && record.Annotations["bid"] != record.Spec.Holder {
			record = lease.Editable(record)
			record.Annotations["bid"] = record.Spec.Holder
			s.call(election.Write, func() (lease.Record, error) { return s.swap(record) }, func(lease.Record, error) {})
		}
		return
	}
	stamp := lease.StampOf(now.Wall)
	record.Spec.Holder, record.Spec.Seconds, record.Spec.Renewed = stockIdentity, int32(s.timing.Lease/time.Second), stamp
	if !mine {
		record.Spec.Acquired = stamp
		if record.Exists() {
			record.Spec.Transitions++
		}
		if s.old {
			record = lease.Editable(record)
			lease.Close(record, lease.Abandoned, now.Wall, wiring.Recorders.Closing)
			lease.TermAnnotation.Write(record.Annotations, lease.NewTermInfo(fmt.Sprint("old.", record.Version), record.Spec, lease.About{}))
		}
	}
	deadline := now.Mono.Add(s.timing.Renew)
	s.call(election.Write, func() (lease.Record, error) { return s.swap(record) }, func(stored lease.Record, err error) {
		if err != nil || s.retired || s.clocks().Mono >= deadline {
			return
		}
		if !s.leading {
			s.leading = true
			s.jobStarted(stockIdentity, s.name, max(stored.Version, s.tokens[s.name]+1))
		}
		s.renewals++
		renewal := s.renewals
		s.after(s.until(deadline), func() {
			if s.renewals == renewal {
				s.stopJob()
			}
		})
	})
}

func (s *stock) stopJob() {
	if s.leading {
		s.leading = false
		s.jobEnded(stockIdentity, s.name)
	}
}

// retire exits, releasing as client-go does: with an empty holder.
func (s *stock) retire() {
	s.retired = true
	s.stopJob()
	if record := s.get(s.name); record.Spec.Holder == stockIdentity {
		stamp := lease.StampOf(s.clocks().Wall)
		record.Spec = lease.Spec{Seconds: 1, Acquired: stamp, Renewed: stamp, Transitions: record.Spec.Transitions}
		if record = lease.Editable(record); s.old {
			lease.Close(record, lease.Outcome{}, s.clocks().Wall, wiring.Recorders.Closing)
			lease.TermAnnotation.Amend(record.Annotations, func(t *lease.TermInfo) { t.Released = true })
		}
		_, _ = s.swap(record)
	}
}
