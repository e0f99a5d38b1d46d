package cli

import (
	"context"
	"runtime/debug"
	"syscall"
	"time"

	"leaderexec/internal/config"
	"leaderexec/internal/crontab"
	"leaderexec/internal/wiring"
	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/signals"
	"leaderexec/supervisor/guard"
)

// A cronDaemon runs all jobs of a crontab in this process. Each job has a supervisor of its own, and
// a guard while it is due. This file has the process's main loop, and crontab_load.go its jobs.
type cronDaemon struct {
	*invocation
	file    *crontab.File
	process wiring.Process
	shared  *wiring.Crontab
	signals *signals.Subscription
	// jobs has the jobs of the crontab that is in force, by name.
	jobs map[string]*cronJob
}

// runCrontab is the main command with --crontab.
func (call *invocation) runCrontab() error {
	d := &cronDaemon{invocation: call, file: &crontab.File{Path: call.Crontab}}
	d.file.MarkAsRead()
	lines, warnings, err := call.CrontabJobs()
	if err != nil {
		return err
	}
	d.process, err = call.openProcess()
	if err != nil {
		return err
	}
	d.signals = call.subscribeToSignals()
	if err := d.connectUnlessStopped(lines); err != nil {
		return err
	}
	d.shared, err = d.process.NewCrontab()
	if err != nil {
		return err
	}
	debug.SetGCPercent(50)

	return guard.Supervise(func() error {
		listener := d.shared.Listener
		if listener != nil {
			listener.ExpectJobs(len(lines))
		}
		if err := d.load(lines, warnings); err != nil {
			return err
		}
		if listener != nil {
			stop := listener.Start()
			defer stop()
		}
		return d.serve()
	})
}

func (d *cronDaemon) asksToReload(sig syscall.Signal) bool {
	return sig == syscall.SIGHUP && d.StopSignal != syscall.SIGHUP
}

func (d *cronDaemon) asksToStop(sig syscall.Signal) bool {
	return d.signals.EndsStandby(sig) && !d.asksToReload(sig)
}

// connectUnlessStopped runs connect, and cancels it on a request to stop.
// It ignores a request to reload, since a change of the file is noticed later anyway.
func (d *cronDaemon) connectUnlessStopped(lines []*config.Job) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	finished := make(chan error, 1)
	go func() { finished <- d.connect(ctx, lines) }()
	for {
		select {
		case err := <-finished:
			return err
		case received := <-d.signals.C:
			if sig := received.(syscall.Signal); d.asksToStop(sig) {
				cancel()
				<-finished
				return exitError{status: signals.ExitStatus(sig)}
			}
		}
	}
}

// connect logs in and reads one Lease. That opens the shared connection before every job would dial
// its own. It fails only for a setup that cannot work.
func (d *cronDaemon) connect(ctx context.Context, lines []*config.Job) error {
	if err := d.process.Backend.LogIn(ctx); err != nil {
		return err
	}
	if len(lines) == 0 {
		return nil
	}
	read := election.Request{Op: election.Read, Record: lease.Record{Name: lines[0].Leases[0]}, Timeout: d.Timing.Renew}
	_, err := lock.Link{Store: d.process.Backend.Store}.Send(ctx, read)
	if lease.Incurable(err) {
		return err
	}
	return nil
}

// serve reloads the crontab when it changes, and returns the process's exit status.
func (d *cronDaemon) serve() error {
	poll := time.NewTicker(crontab.PollInterval)
	defer poll.Stop()
	for {
		select {
		case received := <-d.signals.C:
			sig := received.(syscall.Signal)
			if d.asksToStop(sig) {
				return d.shutDown(sig)
			}
			if d.asksToReload(sig) {
				d.reload()
			}
		case <-poll.C:
			if d.file.PollForStableChange() {
				d.reload()
			}
		case result := <-d.shared.Scheduler.MustExit():
			return exitError{status: result.Exit}
		}
	}
}

// shutDown starts no more runs, and waits for those in progress.
func (d *cronDaemon) shutDown(sig syscall.Signal) error {
	d.log.Info().Msgf("got %s; starting no more runs", signals.Name(sig))
	jobs := d.shared.Scheduler
	jobs.Shutdown()
	for {
		select {
		case <-d.signals.C: // Each job handles further signals itself.
		case result := <-jobs.MustExit():
			return exitError{status: result.Exit}
		case <-jobs.Finished():
			d.process.Finish(d.signals, true)
			return exitError{status: signals.ExitStatus(sig)}
		}
	}
}
