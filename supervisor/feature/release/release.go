// Package release finishes the releases that an attempt could not complete, usually because the
// server was unreachable. Otherwise everyone would wait for the Lease to expire, its history would
// say that the holder had died, and a run that has succeeded might be repeated.
//
// A [Finisher] retries such a release at four points, which are all in release.go:
//
//   - In the background, for as long as the process lives: [Finisher.Observer].
//   - Before the next attempt, if the outcome of a key or period is at stake: [Finisher.AfterAttempt].
//   - Before the process exits, if the Lease has the long duration of --ride-out: [Finisher.BeforeExit].
//   - When a killed container has restarted: [Finisher.AfterRestart]. Its proof is in marker.go.
//
// All of them rely on the job being dead, which is the condition for edit.Release.
package release

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/clock"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
	"leaderexec/supervisor/guard/protocol"
)

// Supervisor is the part of [supervisor.Supervisor] that a Finisher uses between attempts.
type Supervisor interface {
	Edit(name string, timeout time.Duration, change edit.Edit) (edit.Result, error)
	ReportUnfinishedRelease(supervisor.UnfinishedRelease)
}

// Options describe the job whose releases are to be finished.
type Options struct {
	Leases []string
	Timing lease.Timing
	// RecordsRuns is set if the job runs for a key or a period.
	RecordsRuns bool
	// Scheduled is set for --schedule and --crontab.
	Scheduled bool
	// IsPID1 enables AfterRestart. It is only safe in the first process of a PID namespace.
	IsPID1 bool
	// Location identifies the store and namespace of the Leases.
	Location string
	// Now reads the clock of [supervisor.UnfinishedRelease.HeldUntil].
	Now func() clock.Instant
	Log zerolog.Logger
}

// A Finisher owns the unfinished releases of one job.
type Finisher struct {
	options Options
	log     zerolog.Logger
	// markers is nil unless this process is PID 1.
	markers *markers
}

// New returns a Finisher. Add its PrepareGuard and its Observer to the job's plan.
func New(options Options) *Finisher {
	f := &Finisher{options: options, log: options.Log}
	if options.IsPID1 {
		f.markers = newMarkers(markerDirectory, options.Location, options.Leases)
	}
	return f
}

// Edit returns the edit that frees any one of the Leases.
func Edit(unfinished supervisor.UnfinishedRelease) edit.Edit {
	release := edit.Release(unfinished.Candidate, unfinished.Outcome)
	_, record := runs.RecordLate(unfinished.Acquired, lease.Record{}, unfinished.Outcome)
	result := unfinished.Outcome.Result
	if record == nil || result != lease.Succeeded && result != lease.Failed {
		return release
	}
	return func(v election.View) edit.Step {
		// If a waiter has closed the term as interrupted, it would repeat the run as soon as the
		// Lease is free. So the true outcome must be written first.
		if v.Term.Closed {
			if step := record(v); !step.Done {
				return step
			}
		}
		return release(v)
	}
}

// Observer retries each failed release for as long as the process lives, alongside later attempts.
func (f *Finisher) Observer() supervisor.Observer {
	return supervisor.Observer{Kinds: []supervisor.EventKind{supervisor.ReleaseFailed}, Run: f.retryInBackground}
}

func (f *Finisher) retryInBackground(ctx context.Context, s *supervisor.Supervisor, events <-chan *supervisor.Event) {
	ctx, cancel := context.WithCancel(ctx)
	var retries sync.WaitGroup
	for event := range events {
		for _, name := range event.Release.Leases {
			retries.Go(func() {
				result, err := s.EditInBackground(ctx, name, Edit(event.Release))
				if err == nil && result.Changed {
					f.log.Info().Msgf("the server is back, and Lease %q is released", name)
				}
			})
		}
	}
	cancel() // The retries must not delay the exit. BeforeExit does that where it is worthwhile.
	retries.Wait()
}

// PrepareGuard creates the marker file for an attempt, and has the guard lock it too.
func (f *Finisher) PrepareGuard(candidate string, setup *protocol.Setup) {
	if f.markers == nil {
		return
	}
	path, err := f.markers.create(candidate)
	if err != nil {
		f.log.Info().Msgf("if this container is killed, its Lease will have to expire: %v", err)
		return
	}
	setup.SharedLock = path
}

// AfterAttempt must be called after every attempt. It may block while it records the attempt's
// outcome, and returns the updated result.
func (f *Finisher) AfterAttempt(s Supervisor, result supervisor.Result) supervisor.Result {
	if result.MustExit {
		return result // The job is alive, so the marker must stay locked until this process exits.
	}
	if f.markers != nil {
		f.markers.attemptEnded(result.Unreleased)
	}
	if f.options.RecordsRuns && result.RanToCompletion() {
		return f.recordOutcome(s, result)
	}
	return result
}

// recordOutcome writes the outcome of a run if the term could not. Without that record, the run
// would count as interrupted and might be repeated.
func (f *Finisher) recordOutcome(s Supervisor, result supervisor.Result) supervisor.Result {
	key, record := runs.RecordLate(result.Acquired, result.LastSeen, result.Outcome())
	if record == nil {
		return result
	}
	if result.Unreleased != nil {
		record = edit.Each(Edit(*result.Unreleased), record)
	}

	timeout := recordTimeout(f.options.Timing)
	if f.options.Scheduled && result.StoppedBy != 0 {
		// The run has ended within the stop delay, and a service manager sends no second signal.
		timeout = f.options.Timing.Lease
	}
	f.log.Warn().Msgf("the outcome of %q is not on the Lease yet; trying for %v more", key, timeout)
	recorded, err := s.Edit(result.Acquired.Name, timeout, record)
	if err != nil {
		f.log.Error().Msgf("%q %s, but that could not be recorded, so it may run again: %v", key, result.Run, err)
		if result.StoppedBy == 0 {
			result.StoppedBy = supervisor.StoppedBy(err)
		}
		return result
	}
	f.log.Info().Msgf("%q is recorded as %s", key, result.Run)
	result.LastSeen = recorded.Record
	result.Unreleased = nil
	return result
}

// recordTimeout returns how long recordOutcome waits for an unreachable server. With the default
// timing, that covers an upgrade of a managed control plane.
func recordTimeout(timing lease.Timing) time.Duration {
	scaled := min(20*timing.Lease, 5*time.Minute)
	return max(scaled, time.Minute, timing.RideOut)
}

// BeforeExit takes the result of the last attempt. If a Lease would otherwise stay held for the long
// duration of --ride-out, it waits for the server and releases it. It returns the updated result.
func (f *Finisher) BeforeExit(s Supervisor, result supervisor.Result) supervisor.Result {
	unfinished := result.Unreleased
	if unfinished == nil || result.StoppedBy != 0 {
		return result
	}
	remaining := func() time.Duration { return unfinished.HeldUntil.Sub(f.options.Now()) }
	if remaining() <= 0 {
		return result
	}

	f.log.Warn().Msgf("waiting up to %v for the server, to release the Lease", remaining().Round(time.Second))
	for _, name := range unfinished.Leases {
		released, err := s.Edit(name, remaining(), Edit(*unfinished))
		if err != nil {
			result.StoppedBy = supervisor.StoppedBy(err)
			return result
		}
		result.LastSeen = released.Record
	}
	f.log.Info().Msg("the server is back, and this process holds no Lease any more")
	result.Unreleased = nil
	return result
}

// AfterRestart releases the Leases of each earlier PID 1 of this pod that is proven to be dead.
// It fails only if a signal asks leaderexec to stop.
//
// Call it only before the first attempt. A dying PID 1 closes its files just before the kernel kills
// the rest of its namespace, so a process that kept looking could see the proof too early.
func (f *Finisher) AfterRestart(s Supervisor) error {
	if f.markers == nil {
		return nil
	}
	for _, path := range f.markers.list() {
		marker, unfinished := f.markers.claimIfDead(path)
		if marker == nil {
			continue
		}
		f.log.Info().Msg("this container has restarted; releasing what it held before")
		if err := f.releaseOrDefer(s, unfinished); err != nil {
			return err // The marker stays, for the next restart.
		}
		removeMarker(marker)
	}
	return nil
}

// releaseOrDefer tries the release, and leaves it to the Observer if it fails.
// It returns an error only if a signal asks leaderexec to stop.
func (f *Finisher) releaseOrDefer(s Supervisor, unfinished supervisor.UnfinishedRelease) error {
	for _, name := range unfinished.Leases {
		_, err := s.Edit(name, 0, Edit(unfinished))
		if supervisor.StoppedBy(err) != 0 {
			return err
		}
		if err != nil {
			f.log.Warn().Msgf("Lease %q is not released yet: %v", name, err)
			s.ReportUnfinishedRelease(unfinished)
			return nil
		}
	}
	return nil
}
