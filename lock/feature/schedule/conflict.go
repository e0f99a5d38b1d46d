package schedule

import (
	"fmt"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

// Two jobs that share a Lease take each other's ticks, and every tick still looks as if it had run.
// So a candidate that notices another job logs an error, and leaves a note for "status --check".

const conflictNote lease.NoteName = "conflict"

// A Conflict is the latest sign that a Lease has the schedules of two jobs.
type Conflict struct {
	Format int `json:"v"`
	// Tick is the key of the period in which it was noticed.
	Tick string `json:"tick"`
	// By is the identity of the candidate that noticed it.
	By string `json:"by"`
}

// ConflictOf returns the zero Conflict if there has been none.
func ConflictOf(r lease.Record) Conflict { return lease.ReadNote[Conflict](r.Notes, conflictNote) }

const identityLength = 80

func (s *Scheduler) noteConflict(tick time.Time) lease.Amendment {
	conflict := Conflict{Format: lease.NoteFormat, Tick: runs.PeriodKey(tick), By: lease.Clip(s.options.Identity, identityLength)}
	return func(notes lease.Notes) { lease.WriteNote(notes, conflictNote, conflict) }
}

// isRival reports whether a run belongs to another job that has been in use beside this one.
// A run for a tick before this candidate started may be one of the same job, before an edit.
func (s *Scheduler) isRival(run runs.Run) bool {
	return run.Key > runs.PeriodKey(s.options.Started) && !s.options.Job.Same(run.Job)
}

// conflictOverTick handles a tick that another run has settled. It returns what to write before giving the tick up, if anything.
func (s *Scheduler) conflictOverTick(v election.View, settled runs.Run) lease.Amendment {
	if settled.Key != runs.PeriodKey(s.sought.tick) || !s.isRival(settled) {
		return nil
	}
	s.reportRival(settled)
	if ConflictOf(v.Record).Tick >= settled.Key {
		return nil
	}
	return s.noteConflict(s.sought.tick)
}

// conflictOverLease is for an acquisition. It finds a rival whose ticks differ, so that it never settles one of these.
func (s *Scheduler) conflictOverLease(v election.View) lease.Amendment {
	periods := runs.Periods(v.Record)
	if len(periods) == 0 {
		return nil
	}
	last := periods[len(periods)-1]
	if !s.isRival(last) || last.Key <= s.rival.Key {
		return nil
	}
	s.reportRival(last)
	return s.noteConflict(s.sought.tick)
}

// reportRival logs one error for each rival job.
func (s *Scheduler) reportRival(run runs.Run) {
	isNew := s.rival.Key == "" || !s.rival.Same(run.Job)
	s.rival = run
	switch {
	case !isNew:
	case s.options.Crontab == "":
		s.options.Complain(runs.OtherJobError{Run: run}.Error())
	case run.Hashes == "":
		s.options.Complain(fmt.Sprintf("%s ran a different command for %s on this job's Lease; "+
			"if the job was only edited, this error ends when that host is upgraded, and otherwise rename one of the jobs", run.By, run.Key))
	default:
		s.options.Complain(fmt.Sprintf("%s ran a different job for %s on this job's Lease, so they take each other's ticks; %s", run.By, run.Key, renameAdvice))
	}
}

const renameAdvice = "rename one of the jobs, or give its crontab another --lease"

// conflictOverName is for a registration. Crontab "a" with the job "b-c" has the same Lease as crontab "a-b" with the job "c".
func (s *Scheduler) conflictOverName(v election.View, other string) lease.Amendment {
	if other == "" || s.options.Crontab == "" || other == s.options.Crontab {
		return nil
	}
	s.options.Complain(fmt.Sprintf("Lease %q also belongs to a job of the crontab with --lease %q, so they take each other's ticks; %s",
		v.Name, lease.Clip(other, lease.MaxIdentityLength), renameAdvice))
	return s.noteConflict(s.options.Schedule.Latest(s.options.behind(v.Now.Wall)))
}
