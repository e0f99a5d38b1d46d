package supervisor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/oklog/run"

	"leaderexec/internal/clock"
	"leaderexec/lock"
	"leaderexec/signals"
	"leaderexec/supervisor/guard"
)

// Try is the plain [Attempt]. Call it within [guard.Supervise].
func (p *Plan) Try(first ...lock.Policy) Result {
	config := p.Election
	config.ID, config.Seed = rand.Text()[:16], mathrand.Uint64()
	config.Policies = slices.Concat(first, config.Policies)
	heard := newListener(p)
	t := &Term{
		Log: p.Log, plan: p, candidate: config.ID, healthy: true,
		campaign: lock.NewCampaign(p.Store, config, heard, lock.Present),
		started:  make(chan struct{}), draining: make(chan struct{}),
		verdicts: make(chan Reason, 1), health: make(chan bool),
	}
	p.Observers.publish(Event{Kind: StandingBy})
	finished := make(chan error, 1)
	go func() { finished <- t.campaign.Run() }()

	result := t.serve()
	if t.deserted {
		return result // Only our exit ends the job, so the Lease must expire.
	}

	// The job is gone, so a rival may start.
	t.campaign.Leave(result.outcome())
	if err := <-finished; errors.Is(err, lock.ErrUnreleased) {
		p.Log.Warn().Msg(err.Error())
	} else if result.Reason == "" && result.DismissedBy == 0 && result.Err == nil {
		result.Err = err
	}
	result.began, result.last = heard.acquired, heard.last
	if t.guard != nil {
		// It had to outlive the release, to make it if we were killed first.
		<-t.guard.Dismiss()
	}
	return result
}

// serve is the whole sequence of a term. It returns when nothing of it is running.
func (t *Term) serve() Result {
	// The guard starts while the first request is on its way, not when the Lease comes free.
	if err := t.ensureGuard(); err != nil {
		return Result{Err: err}
	}
	for t.readLease(); t.status.Phase == lock.Waiting && t.dismissedBy == 0; {
		t.step(nil)
	}
	if t.takeSignals(); t.dismissedBy != 0 {
		t.Log.Info().Msgf("got %s; no longer waiting", signals.Name(t.dismissedBy))
		return Result{Exit: signals.ExitStatus(t.dismissedBy), DismissedBy: t.dismissedBy}
	}
	if t.status.Phase > lock.Lost {
		return Result{}
	}
	if err := t.ensureGuard(); err != nil {
		return Result{Err: err}
	}

	began := clock.Now()
	t.begin()
	endDuring := t.startDuring()
	for _, before := range t.plan.Before {
		if t.reason == "" {
			t.end(before(t))
		}
	}
	t.runJob()
	t.linger()
	t.announceStopping()
	t.clear()
	t.killAfter = nil
	endDuring()

	t.stage = finishing
	result := t.result()
	for _, after := range t.plan.After {
		if !t.deserted {
			after(t, &result)
		}
	}
	if result.deserted = t.deserted; t.deserted && result.Exit == 0 {
		result.Exit = ExitEnded
	}
	result.DismissedBy, result.Lasted = t.dismissedBy, clock.Now().Sub(began)
	t.Log.Info().Str("reason", string(result.Reason)).Int("exit", result.Exit).Msg("term ended")
	t.plan.Observers.publish(Event{Kind: TermEnded, Held: t.status.Held, Reason: result.Reason, Exit: result.Exit, Faulty: result.Faulty})
	return result
}

func (t *Term) ensureGuard() (err error) {
	if t.guard == nil {
		options := guard.Options{StopSignal: t.plan.StopSignal, Ignored: t.plan.Signals.Ignored, Will: t.plan.Will(t.candidate)}
		if t.plan.Renewer != nil {
			options.Renewer = t.plan.Renewer(t.candidate)
		}
		t.guard, err = guard.Start(options)
	}
	return err
}

func (t *Term) begin() {
	t.plan.Signals.Complete()
	t.stage = starting
	t.env = t.plan.environment(t.status.Held)
	t.Log.Info().Str("lease", leaseNames(t.status.Held)).Uint64("token", t.status.Held.Token).Msg("leading")
	t.plan.Observers.publish(Event{Kind: TermBegan, Held: t.status.Held, StopAt: t.status.StopAt, KillAt: t.status.KillAt})
	t.readLease()
}

// startDuring runs the Plan's During list until the first verdict, or the returned function.
func (t *Term) startDuring() (end func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var group run.Group
	group.Add(run.ContextHandler(ctx))
	for _, during := range t.plan.During {
		group.Add(func() error {
			if reason := during(ctx, t); reason != "" {
				return verdict(reason)
			}
			<-ctx.Done()
			return nil
		}, func(why error) {
			// Passed on here, because Run also waits for the others to wind down.
			if reason, ok := errors.AsType[verdict](why); ok && ctx.Err() == nil {
				t.verdicts <- Reason(reason)
			}
			cancel()
		})
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = group.Run()
	}()
	return func() {
		cancel()
		<-ended
	}
}

type verdict Reason

func (v verdict) Error() string { return string(v) }

func (t *Term) runJob() {
	if t.takeSignals(); t.reason != "" {
		return
	}
	t.stage = running
	t.job = t.run(t.plan.Job, nil, guard.JobStreams, Forever)
	t.stage = clearing
	errno, unrunnable := errors.AsType[syscall.Errno](t.job.refused)
	switch {
	case unrunnable:
		status, why := t.plan.Job.CannotRun(errno)
		t.Log.Error().Msg(why.Error())
		t.job.status, t.job.exited, t.reason = status, true, Exited
	case t.job.exited && !t.job.asked && t.dismissedBy == 0:
		// It ended by itself, whatever was about to be done to it.
		t.reason = Exited
		t.plan.Signals.Settle()
		if t.takeSignals(); t.dismissedBy != 0 {
			t.reason = Signalled
		}
	case t.job.exited && !t.job.asked, t.reason == "" && t.dismissedBy != 0:
		t.reason = Signalled
	case t.reason == "":
		t.reason = Lost // The guard acted on the deadline before we heard of it.
	}
}

// linger lets what COMMAND left behind finish by itself.
func (t *Term) linger() {
	if t.reason != Exited || !t.occupied || t.lost {
		return
	}
	timeout := time.NewTimer(t.plan.lingerAfter(t.job))
	defer timeout.Stop()
	t.stage, t.reason = lingering, ""
	for t.occupied && t.reason == "" && !t.step(timeout.C) {
	}
	t.stage, t.reason = clearing, cmp.Or(t.reason, Exited)
}

func (p *Plan) lingerAfter(job execution) time.Duration {
	switch {
	case p.Linger != nil:
		return *p.Linger
	case job.signalled:
		return 0
	case job.status == 0:
		return 5 * time.Second
	}
	return time.Second
}

func (t *Term) result() Result {
	result := Result{Reason: t.reason, Exit: t.job.status, Run: lock.Interrupted}
	switch t.reason {
	case Exited:
		switch {
		case result.Exit == 0:
			result.Run = lock.Succeeded
		case !slices.ContainsFunc(t.forwarded, func(sig syscall.Signal) bool { return signals.ExitStatus(sig) == result.Exit }):
			result.Run, result.Faulty = lock.Failed, true
		}
	case Signalled:
		if !t.job.exited {
			result.Exit = signals.ExitStatus(t.dismissedBy)
			if t.job.started {
				result.Exit = signals.ExitStatus(syscall.SIGKILL)
			}
		}
	case OutOfTime:
		result.Exit, result.Run, result.Faulty = ExitMaxRun, lock.Failed, true
	case Lost, Unhealthy, HookFailed:
		result.Exit, result.Faulty = ExitEnded, true
	case Preempted, StepDown:
		result.Exit = ExitEnded
	}
	if !t.ranSomething && t.reason != Exited && t.reason != HookFailed {
		result.Run = lock.NotRun
	}
	return result
}
