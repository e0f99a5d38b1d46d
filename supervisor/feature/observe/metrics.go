package observe

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	model "github.com/prometheus/client_model/go"

	"leaderexec/supervisor"
)

type metrics struct {
	terms    *prometheus.CounterVec
	latency  prometheus.Histogram
	failures prometheus.Counter
}

func newMetrics(registry prometheus.Registerer, current *state) *metrics {
	m := &metrics{
		terms: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "leaderexec_terms_total", Help: "Terms of this process that have ended, by reason.",
		}, []string{"reason"}),
		latency: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "leaderexec_renewal_duration_seconds", Help: "Time from sending a renewal to its acknowledgement.",
		}),
		failures: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "leaderexec_renewal_failures_total", Help: "Renewals that failed or got no answer.",
		}),
	}
	for _, reason := range supervisor.Reasons {
		m.terms.WithLabelValues(string(reason)) // A series that starts at 1 shows no increase.
	}
	gauge := func(name, help string, value func(snapshot) float64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return value(current.look()) })
	}
	registry.MustRegister(m.terms, m.latency, m.failures,
		gauge("leaderexec_paused", "1 while a Lease is paused, as last seen; else 0.", func(s snapshot) float64 { return oneIf(s.paused) }),
		gauge("leaderexec_leading", "1 while this process leads, else 0.", func(s snapshot) float64 { return oneIf(s.leading) }),
		gauge("leaderexec_riding_out", "1 while the job runs on through an outage, else 0.", func(s snapshot) float64 { return oneIf(s.ridingOut) }),
		gauge("leaderexec_peers", "Standbys that may take over after the short duration; 0 outside a term.",
			func(s snapshot) float64 { return float64(s.peers) }),
		gauge("leaderexec_deadline_seconds", "Time left to the kill deadline; 0 outside a term.",
			func(s snapshot) float64 { return s.timeLeft.Seconds() }),
		gauge("leaderexec_lease_transitions", "How often the Leases have changed hands, as last seen.",
			func(s snapshot) float64 { return float64(s.transitions) }),
	)
	return m
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (s *Server) metricsHandler() http.Handler {
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if s.several {
		process.MustRegister(prometheus.NewGaugeFunc(
			prometheus.GaugeOpts{Name: "leaderexec_crontab_refused", Help: "1 while the crontab is bad or missing, and an older one is in force; else 0."},
			func() float64 { return oneIf(s.CrontabRefused.Load()) }))
	}
	return promhttp.HandlerFor(prometheus.GathererFunc(func() ([]*model.MetricFamily, error) {
		all := prometheus.Gatherers{process}
		for _, job := range s.watched() {
			all = append(all, job.registry)
		}
		return all.Gather()
	}), promhttp.HandlerOpts{MaxRequestsInFlight: 4, DisableCompression: true})
}

func (m *metrics) count(event *supervisor.Event) {
	switch {
	case event.Kind == supervisor.TermEnded:
		m.terms.WithLabelValues(string(event.Reason)).Inc()
	case event.Kind != supervisor.Renewal:
	case event.Err != nil:
		m.failures.Inc()
	default:
		m.latency.Observe(event.Took.Seconds())
	}
}
