package schedule

import (
	"fmt"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
)

// Registration returns an Edit that stores the schedule on the Lease, and creates the Lease if
// necessary. If the Lease has this schedule already, ticks from before the process started can be
// caught up. A new or changed schedule catches nothing up.
func (s *Ticks) Registration() edit.Edit { return s.register }

func (s *Ticks) register(v election.View) edit.Step {
	if previous := s.agreement.refresh(v); previous != "" {
		s.warnOfReplacedSchedule(v.Name, previous)
	}
	if !v.Record.Exists() || !s.agreement.isStoredExactly() {
		conflict := s.detectSharedLeaseName(v)
		return edit.Step{Amend: conflict.And(s.agreement.write), Creates: true}
	}
	// A later registration follows a deletion, which has erased the record of the ticks that have run.
	if !s.hasRegistered {
		s.hasRegistered = true
		s.reopenMissedTicks()
	}
	return edit.Finish(nil)
}

// reopenMissedTicks lets the ticks between the schedule's first use and the process's start be caught up.
func (s *Ticks) reopenMissedTicks() {
	s.reportedThrough = s.Since()
	// Period counts the last moments before a tick as that tick's. Such a process waits for that
	// tick, instead of catching up the previous one a moment earlier.
	startedJustBeforeTick := s.options.Schedule.Period(s.startedAt).After(s.startedAt)
	if !startedJustBeforeTick {
		s.doneThrough = s.Since()
	}
}

func (s *Ticks) warnOfReplacedSchedule(leaseName, previous string) {
	if previous == s.agreement.text() {
		s.agreement.warnOfZoneData(leaseName)
		return
	}
	s.options.Warn(fmt.Sprintf("the schedule of Lease %q changes from %q to %q, so nothing is caught up; "+
		"candidates that still have the old one run its ticks too", leaseName, previous, s.options.Schedule))
}
