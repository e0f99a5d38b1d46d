package supervisor

import (
	"leaderexec/lock/election"
	"leaderexec/supervisor/term"
)

// A termPublisher turns what a Term does into events for the observers. It only reads the Term.
type termPublisher struct {
	term *Term
	// stopping is set once the Stopping event has been published.
	stopping bool
	// ride is the last known state of riding out.
	ride election.RideOutStatus
}

func (p *termPublisher) publish(event Event) { p.term.Supervisor.Publish(event) }

// action is called after the Term has performed the action.
func (p *termPublisher) action(action term.Action) {
	if beginsToStop(action) && !p.stopping {
		p.stopping = true
		p.publish(Event{Kind: Stopping})
	}
	switch action.Kind { //nolint:exhaustive // The others have no event.
	case term.SetDeadlines:
		p.publish(Event{Kind: DeadlineMoved, StopAt: action.StopAt, KillAt: action.KillAt})
	case term.Entered:
		p.entered(action.State)
	}
}

func (p *termPublisher) entered(state term.State) {
	t := p.term
	switch state { //nolint:exhaustive // The others have no event.
	case term.Preparing:
		p.publish(Event{
			Kind:   TermBegan,
			Held:   t.status.Held,
			Env:    t.env,
			Leads:  t.withinDeadline,
			StopAt: t.status.StopAt,
			KillAt: t.status.KillAt,
		})
	case term.Over, term.Deserted:
		if t.hadTerm() {
			p.publish(Event{
				Kind:   TermEnded,
				Held:   t.status.Held,
				Reason: t.result.Reason,
				Exit:   t.result.Exit,
				Faulty: t.result.Faulty,
				Cause:  t.result.Cause,
			})
		}
	}
}

func (p *termPublisher) jobWorks() { p.publish(Event{Kind: JobWorks}) }

// statusChanged is called after the machine has received the election's new status.
func (p *termPublisher) statusChanged() {
	t := p.term
	ride := currentRide(t.status)
	if ride.Active != p.ride.Active || ride.Peers != p.ride.Peers {
		p.publish(Event{Kind: RideChanged, Ride: ride})
	}
	p.ride = ride

	if t.machine.State() == term.StandingBy {
		p.publish(Event{Kind: RequestStatus, Err: t.status.RequestErr})
	}
}

// beginsToStop reports whether the action shows that the job is on its way to stopping.
func beginsToStop(action term.Action) bool {
	if action.Kind == term.Entered {
		return action.State == term.Draining || action.State == term.Stopping || action.State == term.Finishing
	}
	return action.Kind == term.WindingDown
}

// currentRide returns the state of riding out, which is zero unless the candidate leads.
func currentRide(status election.Status) election.RideOutStatus {
	if status.Phase != election.Leading {
		return election.RideOutStatus{}
	}
	return status.RideOut
}
