package observe

import "leaderexec/supervisor"

// A service follows the events of a job, and says whether that job should receive traffic.
type service struct {
	// term is the TermBegan event of the current term. It is zero outside a term.
	term supervisor.Event

	works     bool
	stopping  bool
	unhealthy bool
	notReady  bool
	// wasHealthy is set once the job has worked and been healthy. A later failed health check does not
	// take traffic away, because repeated failures end the term instead.
	wasHealthy bool
}

// serviceEvents are the kinds of event that a service needs.
var serviceEvents = []supervisor.EventKind{
	supervisor.StandingBy, supervisor.TermBegan, supervisor.JobWorks,
	supervisor.ChecksChanged, supervisor.Stopping, supervisor.TermEnded,
}

func (s *service) update(event *supervisor.Event) {
	switch event.Kind { //nolint:exhaustive // The others change nothing.
	case supervisor.StandingBy:
		s.stopping = false
	case supervisor.TermBegan:
		s.term = *event
	case supervisor.JobWorks:
		s.works = true
	case supervisor.ChecksChanged:
		s.unhealthy = event.Unhealthy
		s.notReady = event.NotReady
	case supervisor.Stopping:
		s.stopping = true
	case supervisor.TermEnded:
		*s = service{}
	}
	if s.works && !s.unhealthy {
		s.wasHealthy = true
	}
}

// lease returns the name of the term's first Lease, or "" outside a term.
func (s *service) lease() string {
	if len(s.term.Held.Leases) == 0 {
		return ""
	}
	return s.term.Held.Leases[0].Name
}

// serving reports whether the job should receive traffic.
func (s *service) serving() bool { return s.wasHealthy && !s.notReady && !s.stopping }
