package observe

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"leaderexec/internal/calendar"
	"leaderexec/lock/feature/history"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// tickMetrics exist only with a schedule, so that an alert can tell its candidates from others.
type tickMetrics struct {
	registry   prometheus.Registerer
	registered sync.Once

	mu       sync.Mutex
	schedule calendar.Schedule
	since    time.Time
	delay    time.Duration
	lease    lease.Record
}

func (m *tickMetrics) update(event *supervisor.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if event.Kind == supervisor.LeaseSeen {
		m.lease = event.Record
	}
	if event.Kind == supervisor.Scheduled {
		m.schedule, m.since, m.delay = event.Schedule, event.Since, event.Delay
		m.registered.Do(m.register)
	}
}

func (m *tickMetrics) register() {
	m.registry.MustRegister(
		m.gauge("leaderexec_last_success_timestamp_seconds", "When COMMAND last succeeded on any candidate, as last seen; 0 if never.",
			func() time.Time { return history.LastSuccess(m.lease) }),
		m.gauge("leaderexec_next_run_timestamp_seconds", "When the next tick starts.", func() time.Time {
			return m.schedule.NextStart(time.Now(), m.delay)
		}),
		m.gauge("leaderexec_last_tick_timestamp_seconds", "The latest tick; 0 if the schedule has had none, or a pause has skipped it.", func() time.Time {
			latest, paused := m.schedule.Latest(time.Now().Add(-m.delay)), pause.Of(m.lease)
			if latest.After(m.since) && !paused.Skips(latest.Add(m.delay)) {
				return latest
			}
			return time.Time{}
		}),
	)
}

func (m *tickMetrics) gauge(name, help string, value func() time.Time) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 {
		m.mu.Lock()
		defer m.mu.Unlock()
		return float64(max(value().Unix(), 0))
	})
}
