package observe

import (
	"context"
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

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/supervisor"
)

// maxConnections keeps clients from using up the file descriptors that renewals need.
const maxConnections = 128

// ServerOptions configure a Server.
type ServerOptions struct {
	Address  string
	Identity string
	// ManyJobs is for a crontab. Metrics and messages then name each job's Lease, and the probes
	// combine all jobs. Without it, the Server reports on exactly one job.
	ManyJobs bool
}

// A Server serves the routes of --listen.
type Server struct {
	Routes *http.ServeMux
	// Address is the address that was bound.
	Address net.Addr
	// CrontabRefused is set while the crontab file is invalid, and an older version is in force.
	CrontabRefused atomic.Bool

	options  ServerOptions
	listener net.Listener
	// missingJobs counts the jobs that ExpectJobs has announced, and that have not been added yet.
	missingJobs atomic.Int64

	mu   sync.Mutex
	jobs []*servedJob
}

// A servedJob is one job that a Server reports on.
type servedJob struct {
	supervisor *supervisor.Supervisor
	state      *jobState
	registry   *prometheus.Registry
}

// Listen binds the address immediately. Requests are answered only after Start.
func Listen(options ServerOptions) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", options.Address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve --listen: %w; choose a free port, such as :8080", err)
	}
	s := &Server{Routes: http.NewServeMux(), Address: listener.Addr(), options: options, listener: listener}
	s.addRoutes()
	return s, nil
}

// Start serves requests until stop is called.
func (s *Server) Start() (stop func()) {
	server := &http.Server{
		Handler:        s.Routes,
		ConnState:      new(connectionLimiter).track,
		ErrorLog:       stdlog.New(io.Discard, "", 0),
		ReadTimeout:    5 * time.Second,
		WriteTimeout:   10 * time.Second,
		IdleTimeout:    90 * time.Second,
		MaxHeaderBytes: 16 << 10,
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(s.listener) })
	return func() {
		_ = server.Close()
		serving.Wait()
	}
}

// ExpectJobs keeps the process from being ready until that many jobs have been added.
// Call it before any job has started.
func (s *Server) ExpectJobs(count int) { s.missingJobs.Store(int64(count)) }

// serverEvents are the kinds of event that a job's state and metrics need.
var serverEvents = slices.Concat(serviceEvents, []supervisor.EventKind{
	supervisor.LeaseSeen, supervisor.DeadlineMoved, supervisor.Renewal, supervisor.RequestStatus,
	supervisor.ProofIsLate, supervisor.Scheduled, supervisor.RideChanged, supervisor.SilenceChanged,
})

// Observer adds a job to the Server for as long as that job's supervisor runs.
// Without ManyJobs, it also starts and stops the Server.
func (s *Server) Observer() supervisor.Observer {
	return supervisor.Observer{Kinds: serverEvents, Run: s.observe}
}

func (s *Server) observe(_ context.Context, source *supervisor.Supervisor, events <-chan *supervisor.Event) {
	job := &servedJob{supervisor: source, state: newJobState(source.Plan()), registry: prometheus.NewRegistry()}
	var registry prometheus.Registerer = job.registry
	if s.options.ManyJobs {
		job.state.ignoresSilence = true
		registry = prometheus.WrapRegistererWith(prometheus.Labels{"lease": job.state.leases[0]}, registry)
	}
	termMetrics := newTermMetrics(registry, job.state)
	scheduleMetrics := &scheduleMetrics{registry: registry}

	s.addJob(job)
	if !s.options.ManyJobs {
		stop := s.Start()
		defer stop()
	}
	defer s.removeJob(job)

	for event := range events {
		termMetrics.update(event)
		scheduleMetrics.update(event)
		job.state.update(event, clock.Now())
	}
}

func (s *Server) addJob(job *servedJob) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs = append(s.jobs, job)
	s.missingJobs.Add(-1)
}

func (s *Server) removeJob(job *servedJob) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs = slices.DeleteFunc(s.jobs, func(other *servedJob) bool { return other == job })
}

func (s *Server) currentJobs() []*servedJob {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.jobs)
}

// Promise passes a holder's request for a promise to the job that competes for that Lease.
func (s *Server) Promise(ctx context.Context, question election.Question) error {
	for _, job := range s.currentJobs() {
		if slices.Contains(job.state.leases, question.Lease) {
			return job.supervisor.Promise(ctx, question)
		}
	}
	return election.ErrOtherCandidate
}

// A connectionLimiter closes the oldest connection when there are too many. If it refused the newest
// instead, slow clients could make the kubelet's probes fail.
type connectionLimiter struct {
	mu   sync.Mutex
	open []net.Conn
}

func (c *connectionLimiter) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch state { //nolint:exhaustive // In the other states, the connection stays open.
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
