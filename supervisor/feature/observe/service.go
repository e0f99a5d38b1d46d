package observe

import "leaderexec/supervisor"

// A service works out from the events whether the job should get traffic.
type service struct {
	// term is the TermBegan event. It is zero outside a term.
	term                                 supervisor.Event
	works, stopping, unhealthy, notReady bool
	// wasHealthy stays set, since a health check that goes on failing ends the term instead.
	wasHealthy bool
}

var serviceEvents = []supervisor.EventKind{
	supervisor.StandingBy, supervisor.TermBegan, supervisor.JobWorks, supervisor.ChecksChanged, supervisor.Stopping, supervisor.TermEnded,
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
		s.unhealthy, s.notReady = event.Unhealthy, event.NotReady
	case supervisor.Stopping:
		s.stopping = true
	case supervisor.TermEnded:
		*s = service{}
	}
	s.wasHealthy = s.wasHealthy || s.works && !s.unhealthy
}

// lease is the term's first, or empty outside a term.
func (s *service) lease() string {
	if len(s.term.Held.Leases) == 0 {
		return ""
	}
	return s.term.Held.Leases[0].Name
}

func (s *service) serving() bool { return s.wasHealthy && !s.notReady && !s.stopping }
