package scheduler

import (
	"errors"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/feature/trigger"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// An Attempter makes one attempt at a term, with the given extra election features.
type Attempter interface {
	Attempt(extra ...election.Feature) supervisor.Result
}

// An Editor changes a Lease without acquiring it.
type Editor interface {
	Edit(name string, timeout time.Duration, change edit.Edit) (edit.Result, error)
}

// A Publisher passes events to the observers.
type Publisher interface {
	Publish(supervisor.Event)
}

// An Idler is a Loop's clock, and its way to wait between attempts.
type Idler interface {
	Now() lease.Now
	// Idle calls f and returns its error. A signal that asks leaderexec to stop interrupts f's waits,
	// and Idle then returns a supervisor.StopError.
	Idle(f func(Sleeper) error) error
}

// A Sleeper has the ways in which a Loop waits. Each fails with ErrRetired once the job is retired.
type Sleeper interface {
	Sleep(time.Duration) error
	// NextChange waits until the Lease changes, or for the timeout. The first call starts a watch,
	// which may begin by reporting the Lease as it is.
	NextChange(timeout time.Duration) (record lease.Record, changed bool, err error)
	// AwaitPermit waits until the job may send requests to acquire or register.
	AwaitPermit() (Permit, error)
}

// A Permit lets one job start, while the number of concurrent starts is limited.
// As an election feature it releases itself early; see startPermit.
type Permit interface {
	election.Feature
	// Release may be called more than once.
	Release()
}

// errLeaseDeleted means that the schedule must be registered again. Until then nobody could check or
// trigger the job.
var errLeaseDeleted = errors.New("the Lease has been deleted")

// A Loop makes an attempt for each tick of one job's schedule, and for each triggered run.
// It reaches the outside world only through its interfaces.
type Loop struct {
	Lease         string
	LeaseDuration time.Duration
	Ticks         *schedule.Ticks
	// Requests finds the runs that "leaderexec trigger" has asked for.
	Requests *trigger.Taker
	// RetryRegistration keeps trying if the schedule cannot be written to the Lease.
	RetryRegistration bool

	Attempter Attempter
	Editor    Editor
	Idler     Idler
	Publisher Publisher
	Log       zerolog.Logger

	// lastSeen is the last known state of the Lease.
	lastSeen lease.Record
	// attemptedVersion is the newest version of the Lease that was known when the last attempt ended.
	attemptedVersion uint64
	logger           runLogger
}

// Run returns when a signal asks leaderexec to stop, the job is retired, or registration fails.
func (l *Loop) Run() supervisor.Result {
	l.logger = runLogger{log: l.Log}
	if err := l.register(); err != nil {
		return supervisor.ResultOf(err)
	}
	var backoff time.Duration
	for {
		permit, err := l.awaitRun(backoff)
		if err != nil {
			return supervisor.ResultOf(err)
		}
		result := l.Attempter.Attempt(permit)
		permit.Release()
		l.attemptedVersion = max(l.lastSeen.Version, result.LastSeen.Version)
		l.lastSeen = result.LastSeen

		backoff = l.recordAttempt(result)
		if endsLoop(result) {
			return result
		}
	}
}

func endsLoop(result supervisor.Result) bool {
	return result.IsFinal() || errors.Is(result.Err, ErrRetired)
}

// register writes the schedule to the Lease.
func (l *Loop) register() error {
	l.publishSchedule()
	var backoff time.Duration
	for {
		permit, err := l.awaitPermit(func(sleeper Sleeper) error { return sleeper.Sleep(backoff) })
		if err != nil {
			return err
		}
		registered, err := l.Editor.Edit(l.Lease, supervisor.Forever, l.Ticks.Registration())
		permit.Release()
		if err == nil {
			l.sawLease(registered.View)
			l.publishSchedule() // The registration may have found that the schedule is older.
			return nil
		}
		if !l.RetryRegistration || supervisor.StoppedBy(err) != 0 {
			return err
		}
		l.Log.Error().Msgf("%v; trying again", err)
		backoff = l.LeaseDuration
	}
}

// awaitPermit idles until wait has returned, and then until it gets a permit.
func (l *Loop) awaitPermit(wait func(Sleeper) error) (Permit, error) {
	var permit Permit
	err := l.Idler.Idle(func(sleeper Sleeper) error {
		err := wait(sleeper)
		if err != nil {
			return err
		}
		permit, err = sleeper.AwaitPermit()
		return err
	})
	return permit, err
}

// awaitRun waits for the back-off, then until there is something to run, and then for a permit.
// If the Lease is deleted meanwhile, it registers the schedule again.
func (l *Loop) awaitRun(backoff time.Duration) (Permit, error) {
	for {
		permit, err := l.awaitPermit(func(sleeper Sleeper) error {
			if err := sleeper.Sleep(backoff); err != nil {
				return err
			}
			return l.awaitTickOrRequest(sleeper)
		})
		if !errors.Is(err, errLeaseDeleted) {
			return permit, err
		}
		l.Log.Warn().Msgf("%v while this candidate runs its schedule; creating it again", err)
		if err := l.register(); err != nil {
			return nil, err
		}
	}
}

// awaitTickOrRequest returns when a tick is due, a run has been triggered, or there is a holder to follow.
// Meanwhile it follows the Lease, for requests and pauses.
func (l *Loop) awaitTickOrRequest(sleeper Sleeper) error {
	var observation election.Observation
	var due, previousNow time.Time
	for first := true; ; first = false {
		now := l.wallTime()
		clockWentBack := now.Before(previousNow)
		previousNow = now
		if !now.Before(due) || clockWentBack {
			due = l.Ticks.Due(now)
		}
		// Look for a request even if a tick is due. Otherwise a job that is always due would starve them.
		requested := l.Requests.ChooseRequest(l.lastSeen, now)
		if requested || !due.After(now) || l.hasHolderToFollow() {
			return nil
		}
		if first {
			// Clear the last attempt's store error, which would keep this candidate unready.
			l.Publisher.Publish(supervisor.Event{Kind: supervisor.RequestStatus})
		}

		// The timeout is limited, so that a step of the wall clock is noticed.
		record, changed, err := sleeper.NextChange(min(due.Sub(now), schedule.ClockCheckInterval))
		if err != nil {
			return err
		}
		if !changed {
			continue
		}
		if l.needsRegistration(record) {
			return errLeaseDeleted
		}
		seenAt := l.Idler.Now()
		observation.Update(seenAt.Mono, record, l.LeaseDuration)
		l.sawLease(election.View{Now: seenAt, Name: record.Name, Observation: &observation})
	}
}

// hasHolderToFollow ignores what an attempt has seen already, so that attempts cannot repeat in a tight loop.
func (l *Loop) hasHolderToFollow() bool {
	return l.lastSeen.Version > l.attemptedVersion && schedule.ShouldFollow(l.lastSeen)
}

// needsRegistration reports whether a free Lease has been deleted.
// If the Lease was held, its holder creates it again.
func (l *Loop) needsRegistration(record lease.Record) bool {
	wasFree := l.lastSeen.Exists() && l.lastSeen.Spec.Holder == ""
	return wasFree && !record.Exists()
}

// recordAttempt tells the schedule how an attempt ended, and logs that.
// It returns how long to wait before the next attempt.
func (l *Loop) recordAttempt(result supervisor.Result) (backoff time.Duration) {
	if _, wasTriggered := l.Requests.CurrentRequest(); wasTriggered {
		l.logger.triggeredRun(result)
		return 0
	}
	if endsLoop(result) && !result.RanToCompletion() {
		return 0
	}

	now := l.wallTime()
	if runs.IsRetried(result.Acquired, result.Outcome()) {
		l.Ticks.EndedForRetry(now)
		return 0
	}
	tick, stillDue := l.Ticks.Ended(now, result.Outcome(), result.Err)
	if errors.Is(result.Err, schedule.ErrRetryNotDue) {
		return 0
	}
	ticks := l.Ticks.Schedule()
	l.logger.tick(result, tickSummary{
		tick:     tick,
		stillDue: stillDue,
		now:      now,
		next:     l.Ticks.Due(now).UTC().Format(time.RFC3339), // The message gives the tick in UTC too.
	})
	if stillDue && result.Err != nil {
		untilNextTick := ticks.Next(now).Sub(now)
		return min(l.LeaseDuration, untilNextTick)
	}
	return 0
}

// wallTime has no monotonic reading, so that comparisons see a step of the wall clock.
func (l *Loop) wallTime() time.Time { return l.Idler.Now().Wall.Round(0) }

func (l *Loop) sawLease(v election.View) {
	l.lastSeen = v.Record
	l.Publisher.Publish(supervisor.Event{
		Kind:      supervisor.LeaseSeen,
		Lease:     v.Name,
		Record:    v.Record,
		LiveUntil: v.LiveUntil(),
	})
}

func (l *Loop) publishSchedule() {
	l.Publisher.Publish(supervisor.Event{
		Kind:     supervisor.Scheduled,
		Schedule: l.Ticks.Schedule(),
		Since:    l.Ticks.Since(),
		Delay:    l.Ticks.Delay(),
	})
}
