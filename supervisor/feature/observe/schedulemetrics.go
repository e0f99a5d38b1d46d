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

// scheduleMetrics are the metrics of a job that runs on a schedule. They are registered only on the
// first Scheduled event, so that an alert can tell such candidates from others.
type scheduleMetrics struct {
	registry   prometheus.Registerer
	registered sync.Once

	mu       sync.Mutex
	schedule calendar.Schedule
	// since is when the schedule came into use.
	since time.Time
	// delay is how long after each tick the run starts.
	delay time.Duration
	lease lease.Record
}

func (m *scheduleMetrics) update(event *supervisor.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch event.Kind { //nolint:exhaustive // The others change nothing here.
	case supervisor.LeaseSeen:
		m.lease = event.Record
	case supervisor.Scheduled:
		m.schedule = event.Schedule
		m.since = event.Since
		m.delay = event.Delay
		m.registered.Do(m.register)
	}
}

func (m *scheduleMetrics) register() {
	m.registerTimestamp("leaderexec_last_success_timestamp_seconds",
		"When COMMAND last succeeded on any candidate, as last seen; 0 if never.",
		func() time.Time { return history.LastSuccess(m.lease) })
	m.registerTimestamp("leaderexec_next_run_timestamp_seconds",
		"When the next tick starts.",
		func() time.Time { return m.schedule.NextStart(time.Now(), m.delay) })
	m.registerTimestamp("leaderexec_last_tick_timestamp_seconds",
		"The latest tick; 0 if the schedule has had none, or a pause has skipped it.",
		func() time.Time { return m.lastTick(time.Now()) })
}

// registerTimestamp registers a gauge whose value is read under the mutex. The zero time gives 0.
func (m *scheduleMetrics) registerTimestamp(name, help string, value func() time.Time) {
	registerGauge(m.registry, name, help, func() float64 {
		m.mu.Lock()
		defer m.mu.Unlock()
		return float64(max(value().Unix(), 0))
	})
}

// lastTick returns the latest tick whose run should have started, or the zero time.
func (m *scheduleMetrics) lastTick(now time.Time) time.Time {
	tick := m.schedule.Latest(now.Add(-m.delay))
	if !tick.After(m.since) || pause.Of(m.lease).Skips(tick.Add(m.delay)) {
		return time.Time{}
	}
	return tick
}
