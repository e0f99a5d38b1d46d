package cli

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"time"

	"leaderexec/internal/config"
	"leaderexec/internal/crontab"
	"leaderexec/internal/wiring"
	"leaderexec/lock/lease"
	"leaderexec/signals"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/nest"
	"leaderexec/supervisor/feature/ticks"
	"leaderexec/supervisor/guard"
)

// A cron runs all the jobs of a crontab in this process. Each has a Plan of its own, and a guard while it is due.
type cron struct {
	*invocation
	where   wiring.Place
	shared  *wiring.Crontab
	starts  ticks.Starts
	signals *signals.Subscription
	// jobs has the latest of each name. One that is retired may still be finishing a run.
	jobs    map[string]*cronJob
	running sync.WaitGroup
	// deserted gets the Result of a job that only this process's exit can end.
	deserted chan supervisor.Result
}

// A cronJob is one version of a line.
type cronJob struct {
	*wiring.Job
	attempt supervisor.Attempt
	turns   *nest.Turns
	retire  func()
	retired bool
	ended   chan struct{}
}

func (call *invocation) runCrontab() error {
	file := &crontab.File{Path: call.Crontab}
	file.Look()
	lines, complaints, err := call.ReadCrontab()
	if err != nil {
		return err
	}
	c := &cron{
		invocation: call, starts: ticks.NewStarts(), jobs: map[string]*cronJob{},
		shared: &wiring.Crontab{Identity: wiring.Identity(call.Config)}, deserted: make(chan supervisor.Result, 1),
	}
	if c.where, err = call.open(); err != nil {
		return err
	}
	c.signals = call.subscribe()
	if err := c.unlessStopped(func() error { return c.connect(lines) }); err != nil {
		return err
	}
	if call.Listen != "" {
		if c.shared.Listener, err = wiring.Listen(call.Listen, c.shared.Identity, true); err != nil {
			return err
		}
		c.shared.Listener.Expect(len(lines))
	}
	debug.SetGCPercent(50)
	return guard.Supervise(func() error {
		if err := c.load(lines, complaints); err != nil {
			return err
		}
		if c.shared.Listener != nil {
			defer c.shared.Listener.Start()()
		}
		return c.serve(file)
	})
}

func (c *cron) asksToReload(sig syscall.Signal) bool {
	return sig == syscall.SIGHUP && c.StopSignal != sig
}

// unlessStopped drops a HUP: a change of the file is noticed anyway.
func (c *cron) unlessStopped(work func() error) error {
	finished := make(chan error, 1)
	go func() { finished <- work() }()
	for {
		select {
		case err := <-finished:
			return err
		case received := <-c.signals.C:
			if sig := received.(syscall.Signal); c.signals.EndsStandby(sig) && !c.asksToReload(sig) {
				return exitError{status: signals.ExitStatus(sig)}
			}
		}
	}
}

// connect opens the one connection before the jobs each dial their own, and fails for a set-up that cannot work.
func (c *cron) connect(lines []*config.Config) error {
	if err := c.where.LogIn(context.Background()); err != nil || len(lines) == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), c.Timing.Renew)
	defer cancel()
	if _, err := c.where.Store.Get(ctx, lines[0].Leases[0]); lease.Incurable(err) {
		return err
	}
	return nil
}

// serve returns once it has been asked to stop, and every run has ended.
func (c *cron) serve(file *crontab.File) error {
	var finished chan struct{}
	var exit exitError
	for looks := time.Tick(crontab.LookEvery); ; {
		select {
		case received := <-c.signals.C:
			sig := received.(syscall.Signal)
			switch {
			case finished != nil:
			case c.asksToReload(sig):
				c.reload(file)
			case c.signals.EndsStandby(sig):
				c.log.Info().Msgf("got %s; starting no more runs", signals.Name(sig))
				finished, looks, exit.status = make(chan struct{}), nil, signals.ExitStatus(sig)
				go c.finish(finished)
			}
		case <-looks:
			if file.HasSettledAnew() {
				c.reload(file)
			}
		case result := <-c.deserted:
			return exitError{status: result.Exit}
		case <-finished:
			return exit
		}
	}
}

// finish need not stop the runs: each job has had the signal itself.
func (c *cron) finish(finished chan<- struct{}) {
	for _, job := range c.jobs {
		job.retire()
	}
	c.running.Wait()
	c.shared.Outlet.Drain(observerPatience)
	close(finished)
}

func (c *cron) reload(file *crontab.File) {
	err := c.readAgain(file)
	if err != nil {
		c.log.Error().Msgf("%v; the old one stays in force", err)
	}
	if listener := c.shared.Listener; listener != nil {
		listener.CrontabRefused.Store(err != nil)
	}
}

func (c *cron) readAgain(file *crontab.File) error {
	if !file.Look() {
		return fmt.Errorf("crontab %s is missing, or is no regular file that can be read again", config.Quoted(c.Crontab))
	}
	lines, complaints, err := c.ReadCrontab()
	if err != nil {
		return err
	}
	return c.load(lines, complaints)
}

// load changes nothing unless every job can be wired.
func (c *cron) load(lines []*config.Config, complaints []string) error {
	var fresh []*cronJob
	kept := map[string]bool{}
	for _, line := range lines {
		if old := c.jobs[line.Cron.Name]; old != nil && !old.retired && old.Cron.Same(line.Cron) {
			kept[line.Cron.Name] = true
			continue
		}
		job, err := c.wire(line)
		if err != nil {
			for _, unused := range fresh {
				unused.close()
			}
			return fmt.Errorf("crontab %s: line %d: %w", config.Quoted(c.Crontab), line.Cron.Line, err)
		}
		fresh = append(fresh, job)
	}
	c.complainOfCrontab(complaints)
	event := c.log.Info()
	if len(lines) == 0 {
		event = c.log.Warn()
	}
	if listener := c.shared.Listener; listener != nil {
		event = event.Stringer("listen", listener.Address)
	}
	event.Str("server", c.where.Server).Str("namespace", c.where.Namespace).Str("identity", c.shared.Identity).
		Int("jobs", len(lines)).Int("new", len(fresh)).Msg("the crontab is in force")
	for name, old := range c.jobs {
		if !kept[name] {
			if !old.retired && !slices.ContainsFunc(fresh, func(job *cronJob) bool { return job.Cron.Name == name }) {
				c.log.Warn().Str("job", name).Msgf("the job has left the crontab; if that is for good, use: leaderexec prune %s", old.Leases[0])
			}
			old.retired = true
			if old.retire(); supervisor.IsClosed(old.ended) {
				delete(c.jobs, name)
			}
		}
	}
	for _, job := range fresh {
		before := c.jobs[job.Cron.Name]
		c.jobs[job.Cron.Name] = job
		c.running.Go(func() { c.run(job, before) })
	}
	return nil
}

func (c *cron) wire(line *config.Config) (*cronJob, error) {
	started := time.Now()
	if old := c.jobs[line.Cron.Name]; old != nil && !old.retired && old.Schedule.String() == line.Schedule.String() {
		started = old.Started // So a tick that is due this moment does not count as missed.
	}
	around := nest.Nest{Place: c.where.ID, Key: periodKey(line)}
	if _, inside := around.Inside(line.Leases[0]); inside {
		return nil, fmt.Errorf("cannot keep a schedule on Lease %q inside a job that holds it; use another --lease", line.Leases[0])
	}
	retired := make(chan struct{})
	job := &cronJob{turns: nest.ServeTurns(), retire: sync.OnceFunc(func() { close(retired) }), ended: make(chan struct{})}
	around.Turns = job.turns.Name
	job.Job = &wiring.Job{
		Config: line, Log: c.log, Place: c.where, Nest: around, Started: started, Plan: &supervisor.Plan{Signals: c.signals.ForOneOfMany()},
		Part: &wiring.CronPart{Crontab: c.shared, Shared: ticks.Shared{Starts: c.starts, Retired: retired}},
	}
	var err error
	if job.attempt, err = job.Wire(); err != nil {
		job.close()
	}
	return job, err
}

func (job *cronJob) close() {
	job.turns.Close()
	job.Plan.Signals.Close()
}

// run waits for the line's earlier version, which may be in a run.
func (c *cron) run(job, before *cronJob) {
	defer close(job.ended)
	defer job.close()
	if before != nil {
		<-before.ended
	}
	switch result := runActors(job.Plan, job.attempt); {
	case result.MustExit():
		select {
		case c.deserted <- result:
		default:
		}
	case result.Err != nil && !errors.Is(result.Err, ticks.ErrRetired):
		job.Plan.Log.Error().Msg(result.Err.Error())
	}
}
