package schedule

import (
	"fmt"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

// Two jobs that share a Lease take each other's ticks, and every tick still looks as if it had run.
// So a candidate that notices a different job, a rival, logs an error. It also writes an annotation,
// which makes "status --check" fail.
//
// Each of the three detect methods covers one way to notice a rival. It logs the error, and returns
// the Amendment that records the conflict, or nil if there is nothing to record.

var conflictAnnotation = lease.Annotation[Conflict]{Name: "conflict"}

// maxIdentityLength keeps the annotation short.
const maxIdentityLength = 80

const renameAdvice = "rename one of the jobs, or give its crontab another --lease"

// A Conflict is the latest sign that two different jobs use one Lease.
type Conflict struct {
	Format lease.Format `json:"v"`
	// Tick is the key of the period in which the conflict was noticed.
	Tick string `json:"tick"`
	// By is the identity of the candidate that noticed it.
	By string `json:"by"`
}

// ConflictOf returns the zero Conflict if there has been none.
func ConflictOf(r lease.Record) Conflict { return conflictAnnotation.Read(r.Annotations) }

// detectRivalForTarget checks the run that has settled the target. It finds a rival that has the
// same ticks as this job.
func (s *Ticks) detectRivalForTarget(v election.View, settled runs.Run) lease.Amendment {
	if settled.Key != s.target.key() || !s.isRival(settled) {
		return nil
	}
	s.logRivalOnce(settled)
	if ConflictOf(v.Record).Tick >= settled.Key {
		return nil
	}
	return s.recordConflict(s.target.tick)
}

// detectRivalInLastRun checks the Lease's latest run during an acquisition. It finds a rival that
// has other ticks, and so never settles one of this job's.
func (s *Ticks) detectRivalInLastRun(v election.View) lease.Amendment {
	periods := runs.Periods(v.Record)
	if len(periods) == 0 {
		return nil
	}
	last := periods[len(periods)-1]
	alreadyNoticed := last.Key <= s.lastRival.Key
	if alreadyNoticed || !s.isRival(last) {
		return nil
	}
	s.logRivalOnce(last)
	return s.recordConflict(s.target.tick)
}

// detectSharedLeaseName checks the stored schedule during the registration. It finds a rival in
// another crontab: job "b-c" of crontab "a" has the same Lease as job "c" of crontab "a-b".
func (s *Ticks) detectSharedLeaseName(v election.View) lease.Amendment {
	own, stored := s.options.Crontab, s.agreement.stored.Value.Crontab
	if own == "" || stored == "" || stored == own {
		return nil
	}
	s.options.LogError(fmt.Sprintf(
		"Lease %q also belongs to a job of the crontab with --lease %q, so each skips runs that the other has made; %s",
		v.Name, lease.Clip(stored, lease.MaxIdentityLength), renameAdvice))
	latestTick := s.options.Schedule.Latest(s.scheduleTime(v.Now.Wall))
	return s.recordConflict(latestTick)
}

// isRival reports whether a run belongs to a different job that is in use alongside this one.
// A run from before this process started does not count: the job may have been edited since.
func (s *Ticks) isRival(run runs.Run) bool {
	return run.Key > runs.PeriodKey(s.startedAt) && !s.options.Job.Same(run.Job)
}

// logRivalOnce logs an error, unless the last rival was the same job.
func (s *Ticks) logRivalOnce(run runs.Run) {
	alreadyLogged := s.lastRival.Key != "" && s.lastRival.Same(run.Job)
	s.lastRival = run
	if !alreadyLogged {
		s.options.LogError(s.describeRival(run))
	}
}

func (s *Ticks) describeRival(run runs.Run) string {
	if s.options.Crontab == "" {
		return runs.OtherJobError{Run: run}.Error()
	}
	if run.Hashes == "" {
		// Release 0.3.0 identifies a crontab's job by its command, so an edit looks like a rival.
		return fmt.Sprintf("%s ran a different command for %s on this job's Lease; if the job was only edited, "+
			"this error ends when that host is upgraded, and otherwise rename one of the jobs", run.By, run.Key)
	}
	return fmt.Sprintf("%s ran a different job for %s on this job's Lease, so each skips runs that the other has "+
		"made; %s",
		run.By, run.Key, renameAdvice)
}

func (s *Ticks) recordConflict(tick time.Time) lease.Amendment {
	conflict := Conflict{
		Tick: runs.PeriodKey(tick),
		By:   lease.Clip(s.options.Identity, maxIdentityLength),
	}
	return func(annotations lease.Annotations) { conflictAnnotation.Write(annotations, conflict) }
}
