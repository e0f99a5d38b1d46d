package schedule

import (
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
)

// Options describe one candidate for the ticks of a schedule.
type Options struct {
	Schedule calendar.Schedule
	runs.Runner
	// CatchUp is the greatest age at which a missed tick still runs.
	CatchUp time.Duration
	// Delay is how long after each tick its run starts; see [Delay].
	Delay time.Duration
	// Crontab is the --lease of the crontab that contains the job. It is empty for --schedule.
	Crontab string

	// LogError logs a different job on the same Lease, or the end of a run's retries. It must not block.
	LogError func(string)
}

// Ticks is one process's state for one scheduled job. It implements [election.Feature], and
// serves one Election at a time.
//
// Its time.Time fields are in schedule time, which is the wall time minus the Delay. In
// schedule time a run starts exactly at its tick, so the rules can ignore the Delay.
type Ticks struct {
	election.Base
	options   Options
	agreement agreement
	// hasRegistered is set once the schedule has been seen on the Lease.
	hasRegistered bool

	// startedAt is when the process started.
	startedAt time.Time
	// idleSince is when the process started, or when its last term ended.
	idleSince time.Time

	// doneThrough is the time up to which no tick needs another attempt by this candidate.
	doneThrough time.Time
	// reportedThrough is the time up to which every tick has had a run or a warning.
	reportedThrough time.Time

	// target is the tick of the current attempt. It is zero between attempts.
	target target
	// claimedTick is the tick of the last acquiring write, which may have lost its race.
	claimedTick time.Time
	// lastTermTick is the tick of the last term. Apart from retries, a process has one term for each tick.
	lastTermTick time.Time
	retry        retryState

	// lastRival is the latest run of a different job that this candidate has noticed.
	lastRival runs.Run
}

// New returns the Ticks for one process.
func New(options Options) *Ticks {
	s := &Ticks{options: options}
	s.startedAt = s.scheduleTime(options.Started)
	s.startOverAt(s.startedAt)
	s.agreement = agreement{
		schedule: options.Schedule,
		since:    s.startedAt,
		start:    startRule{Scheduled: true, DelayMillis: options.Delay.Milliseconds()},
		crontab:  options.Crontab,
		warn:     options.Warn,
	}
	return s
}

// startOverAt makes the ticks up to the given time need neither an attempt nor a warning.
func (s *Ticks) startOverAt(now time.Time) {
	s.idleSince = now
	s.doneThrough = now
	s.reportedThrough = now
}

// scheduleTime converts a wall time. It also removes the monotonic reading, which would hide a
// suspend or a change of the clock from comparisons.
func (s *Ticks) scheduleTime(wall time.Time) time.Time {
	return wall.Round(0).Add(-s.options.Delay)
}

// startOf returns the wall time at which a tick's run should start.
func (s *Ticks) startOf(tick time.Time) time.Time { return tick.Add(s.options.Delay) }

// Delay returns [Options.Delay].
func (s *Ticks) Delay() time.Duration { return s.options.Delay }

// Schedule returns [Options.Schedule].
func (s *Ticks) Schedule() calendar.Schedule { return s.options.Schedule }

// Since returns the earliest known time at which any candidate used this schedule on the Lease.
// Do not call it during an Election, which may change it.
func (s *Ticks) Since() time.Time { return s.agreement.since }

// Tick returns the tick of the last acquiring write. During a term, that is the term's tick.
func (s *Ticks) Tick() time.Time { return s.claimedTick }
