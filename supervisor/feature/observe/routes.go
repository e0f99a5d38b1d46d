package observe

import (
	"encoding/json"
	"io"
	"net/http"

	"leaderexec/internal/printable"
	"leaderexec/lock/lease"
)

func (s *Server) addRoutes() {
	s.Routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { answerProbe(w, "") })
	s.Routes.HandleFunc("GET /readyz", s.answerReady)
	s.Routes.HandleFunc("GET /serving", s.answerServing)
	s.Routes.HandleFunc("GET /leader", s.answerLeader)
	s.Routes.Handle("GET /metrics", s.metricsHandler())
}

// snapshot returns the state of the whole process.
func (s *Server) snapshot() snapshot {
	if s.options.ManyJobs {
		return s.combinedSnapshot()
	}
	jobs := s.currentJobs()
	if len(jobs) == 0 { // The job has ended, and the Server is about to stop.
		return snapshot{notReadyReason: leaseNotRead}
	}
	return jobs[0].state.snapshot(lease.ReadClocks())
}

// combinedSnapshot says that the process leads or serves if any job does, and is ready if all are.
func (s *Server) combinedSnapshot() snapshot {
	var all snapshot
	if s.missingJobs.Load() > 0 {
		all.notReadyReason = leaseNotRead
	}
	for _, job := range s.currentJobs() {
		one := job.state.snapshot(lease.ReadClocks())
		all.leading = all.leading || one.leading
		all.serving = all.serving || one.serving
		if one.notReadyReason != "" {
			all.notReadyReason = job.state.leases[0] + ": " + one.notReadyReason
		}
	}
	return all
}

func (s *Server) answerReady(w http.ResponseWriter, _ *http.Request) {
	answerProbe(w, s.snapshot().notReadyReason)
}

func (s *Server) answerServing(w http.ResponseWriter, _ *http.Request) {
	now := s.snapshot()
	failure := now.notReadyReason
	if failure == "" && !now.serving {
		failure = "the job is not serving here"
	}
	answerProbe(w, failure)
}

// answerProbe answers 200 if failure is empty, and otherwise 503 with that text.
func answerProbe(w http.ResponseWriter, failure string) {
	if failure != "" {
		http.Error(w, printable.Escape(failure), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// leaderAnswer is the body of /leader.
type leaderAnswer struct {
	Leading  bool   `json:"leading"`
	Holder   string `json:"holder"`
	Identity string `json:"identity"`
}

func (s *Server) answerLeader(w http.ResponseWriter, _ *http.Request) {
	now := s.snapshot()
	w.Header().Set("Content-Type", "application/json")
	if !now.leading {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	body, _ := json.Marshal(leaderAnswer{Leading: now.leading, Holder: now.holder, Identity: s.options.Identity})
	_, _ = io.WriteString(w, printable.Escape(string(body))+"\n")
}
