package observe

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	model "github.com/prometheus/client_model/go"

	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// stateGauges are the metrics that are read from a job's snapshot.
var stateGauges = []struct {
	name  string
	help  string
	value func(snapshot) float64
}{
	{
		name:  "leaderexec_paused",
		help:  "1 while a Lease is paused, as last seen; else 0.",
		value: func(s snapshot) float64 { return oneIf(s.paused) },
	},
	{
		name:  "leaderexec_paused_without_end",
		help:  "1 while a Lease has a pause that only unpause ends, as last seen; else 0.",
		value: func(s snapshot) float64 { return oneIf(s.pausedWithoutEnd) },
	},
	{
		name:  "leaderexec_ready_overdue",
		help:  "1 while a Lease's holder has been unready for longer than its ready timeout, as last seen; else 0.",
		value: func(s snapshot) float64 { return oneIf(s.readyIsOverdue) },
	},
	{
		name:  "leaderexec_leading",
		help:  "1 while this process leads, else 0.",
		value: func(s snapshot) float64 { return oneIf(s.leading) },
	},
	{
		name:  "leaderexec_riding_out",
		help:  "1 while the job keeps running through an outage, else 0.",
		value: func(s snapshot) float64 { return oneIf(s.ridingOut) },
	},
	{
		name:  "leaderexec_peers",
		help:  "Standbys that may take over after the short duration; 0 outside a term.",
		value: func(s snapshot) float64 { return float64(s.peers) },
	},
	{
		name:  "leaderexec_deadline_seconds",
		help:  "Time left to the kill deadline; 0 outside a term.",
		value: func(s snapshot) float64 { return s.timeLeft.Seconds() },
	},
	{
		name:  "leaderexec_lease_transitions",
		help:  "How often the Leases have changed hands, as last seen.",
		value: func(s snapshot) float64 { return float64(s.transitions) },
	},
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// termMetrics are the metrics that count a job's events.
type termMetrics struct {
	terms           *prometheus.CounterVec
	renewalDuration prometheus.Histogram
	renewalFailures prometheus.Counter
}

// newTermMetrics registers the metrics that every job has, including the stateGauges.
func newTermMetrics(registry prometheus.Registerer, state *jobState) *termMetrics {
	m := &termMetrics{
		terms: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "leaderexec_terms_total",
			Help: "Terms of this process that have ended, by reason.",
		}, []string{"reason"}),
		renewalDuration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "leaderexec_renewal_duration_seconds",
			Help: "Time from sending a renewal to its acknowledgement.",
		}),
		renewalFailures: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "leaderexec_renewal_failures_total",
			Help: "Renewals that failed or got no answer.",
		}),
	}
	// Start each series at 0, because Prometheus sees no increase in a series that starts at 1.
	for _, reason := range supervisor.Reasons {
		m.terms.WithLabelValues(string(reason))
	}
	registry.MustRegister(m.terms, m.renewalDuration, m.renewalFailures)

	for _, gauge := range stateGauges {
		registerGauge(registry, gauge.name, gauge.help, func() float64 {
			return gauge.value(state.snapshot(lease.ReadClocks()))
		})
	}
	return m
}

func registerGauge(registry prometheus.Registerer, name, help string, value func() float64) {
	registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value))
}

func (m *termMetrics) update(event *supervisor.Event) {
	switch event.Kind { //nolint:exhaustive // The others are not counted.
	case supervisor.TermEnded:
		m.terms.WithLabelValues(string(event.Reason)).Inc()
	case supervisor.Renewal:
		if event.Err != nil {
			m.renewalFailures.Inc()
		} else {
			m.renewalDuration.Observe(event.Took.Seconds())
		}
	}
}

// metricsHandler serves the metrics of the process and of all current jobs.
func (s *Server) metricsHandler() http.Handler {
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if s.options.ManyJobs {
		registerGauge(process, "leaderexec_crontab_refused",
			"1 while the crontab is bad or missing, and an older one is in effect; else 0.",
			func() float64 { return oneIf(s.CrontabRefused.Load()) })
	}
	gather := func() ([]*model.MetricFamily, error) {
		all := prometheus.Gatherers{process}
		for _, job := range s.currentJobs() {
			all = append(all, job.registry)
		}
		return all.Gather()
	}
	options := promhttp.HandlerOpts{MaxRequestsInFlight: 4, DisableCompression: true}
	return promhttp.HandlerFor(prometheus.GathererFunc(gather), options)
}
