// Package observe holds what only watches a candidate: HTTP, metrics, the pod
// label and Events. Nothing here can delay a renewal, a kill or a release.
package observe

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"leaderexec/internal/printable"
	"leaderexec/lock/election"
	"leaderexec/supervisor"
)

// maxConnections keeps clients from using up the descriptors that renewals need.
const maxConnections = 128

// A Server serves the routes of --listen, for one job or for those of a crontab.
type Server struct {
	Routes  *http.ServeMux
	Address net.Addr
	// CrontabRefused is set while the crontab's file is not the one in force.
	CrontabRefused atomic.Bool
	listener       net.Listener
	// several is set for a crontab, whose metrics and messages name their Lease.
	several  bool
	identity string

	mu   sync.Mutex
	jobs []*watched
	// expected counts a crontab's first jobs that have not been added yet.
	expected atomic.Int64
}

// A watched is one job that is being served.
type watched struct {
	plan     *supervisor.Plan
	state    *state
	registry *prometheus.Registry
}

// Listen binds the address now.
func Listen(address, identity string, several bool) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve --listen: %w; choose a free port, such as :8080", err)
	}
	s := &Server{Routes: http.NewServeMux(), Address: listener.Addr(), listener: listener, several: several, identity: identity}
	s.Routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	s.Routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { answerProbe(w, s.look().unready) })
	s.Routes.HandleFunc("GET /serving", func(w http.ResponseWriter, _ *http.Request) {
		now := s.look()
		if !now.serving {
			now.unready = cmp.Or(now.unready, "the job is not at work here")
		}
		answerProbe(w, now.unready)
	})
	s.Routes.HandleFunc("GET /leader", s.answerLeader)
	s.Routes.Handle("GET /metrics", s.metricsHandler())
	return s, nil
}

func (s *Server) watched() []*watched {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.jobs)
}

// Expect keeps a crontab from being ready until so many jobs are being served. Call it before any has started.
func (s *Server) Expect(jobs int) { s.expected.Store(int64(jobs)) }

// look has a crontab lead while any job does, and be ready while all are.
func (s *Server) look() (all snapshot) {
	if s.expected.Load() > 0 {
		all.unready = notRead
	}
	jobs := s.watched()
	if !s.several && len(jobs) == 0 { // Its events have ended.
		return snapshot{unready: notRead}
	} else if !s.several {
		return jobs[0].state.look()
	}
	for _, job := range jobs {
		one := job.state.look()
		if all.leading, all.serving = all.leading || one.leading, all.serving || one.serving; one.unready != "" {
			all.unready = job.state.leases[0] + ": " + one.unready
		}
	}
	return all
}

func (s *Server) answerLeader(w http.ResponseWriter, _ *http.Request) {
	now := s.look()
	w.Header().Set("Content-Type", "application/json")
	if !now.leading {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	body, _ := json.Marshal(struct {
		Leading  bool   `json:"leading"`
		Holder   string `json:"holder"`
		Identity string `json:"identity"`
	}{now.leading, now.holder, s.identity})
	_, _ = io.WriteString(w, printable.Escape(string(body))+"\n")
}

// Promise passes a holder's question to the job that has its Lease.
func (s *Server) Promise(ctx context.Context, q election.Question) error {
	for _, job := range s.watched() {
		if slices.Contains(job.state.leases, q.Lease) {
			return job.plan.Promise(ctx, q)
		}
	}
	return election.ErrStranger
}

// Start serves until stop is called.
func (s *Server) Start() (stop func()) {
	server := &http.Server{
		Handler: s.Routes, ConnState: new(connections).track, ErrorLog: stdlog.New(io.Discard, "", 0),
		ReadTimeout: 5 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: 90 * time.Second, MaxHeaderBytes: 16 << 10,
	}
	go func() { _ = server.Serve(s.listener) }()
	return func() { _ = server.Close() }
}

// Observer has a job served for as long as its events last. For a single job, it starts and stops the Server too.
func (s *Server) Observer(plan *supervisor.Plan) *supervisor.Observer {
	return supervisor.NewObserver(func(_ context.Context, events <-chan *supervisor.Event) {
		job := &watched{plan, &state{leases: plan.Election.Elector.Names(), identity: s.identity, warm: plan.Warm != nil, holders: map[string]holder{}}, prometheus.NewRegistry()}
		var registry prometheus.Registerer = job.registry
		if s.several {
			registry = prometheus.WrapRegistererWith(prometheus.Labels{"lease": job.state.leases[0]}, registry)
		}
		metrics, ticks := newMetrics(registry, job.state), &tickMetrics{registry: registry}
		s.mu.Lock()
		s.jobs = append(s.jobs, job)
		s.mu.Unlock()
		s.expected.Add(-1)
		if !s.several {
			defer s.Start()()
		}
		for event := range events {
			metrics.count(event)
			ticks.update(event)
			job.state.update(event)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.jobs = slices.DeleteFunc(s.jobs, func(other *watched) bool { return other == job })
	}, append(serviceEvents, supervisor.LeaseSeen, supervisor.DeadlineMoved, supervisor.Renewal, supervisor.TroubleChanged,
		supervisor.ProofIsLate, supervisor.Scheduled, supervisor.RideChanged)...)
}

func answerProbe(w http.ResponseWriter, whyNot string) {
	if whyNot != "" {
		http.Error(w, printable.Escape(whyNot), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// connections closes the oldest when there are too many. Refusing the newest
// would let slow clients fail the kubelet's probes.
type connections struct {
	mu   sync.Mutex
	open []net.Conn
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch state { //nolint:exhaustive // The others leave it open.
	case http.StateNew:
		c.open = append(c.open, conn)
		if len(c.open) > maxConnections {
			_ = c.open[0].Close()
			c.open = slices.Delete(c.open, 0, 1)
		}
	case http.StateClosed:
		c.open = slices.DeleteFunc(c.open, func(other net.Conn) bool { return other == conn })
	}
}
