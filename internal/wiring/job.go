package wiring

import (
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/config"
	"leaderexec/signals"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/nest"
	"leaderexec/supervisor/feature/scheduler"
)

// JobInputs are what the caller provides for each job.
type JobInputs struct {
	Config  *config.Job
	Signals *signals.Subscription
	Nest    nest.Nest
	// Started is when the job counts as having started to wait.
	Started time.Time
}

// A jobSpec is all that is needed to build a Job. The fields after JobInputs are the differences
// between the job of a command line (Process.NewJob) and that of a crontab's line (Crontab.NewJob).
type jobSpec struct {
	JobInputs

	identity string
	log      zerolog.Logger
	program  supervisor.Program
	// env is added to the inherited environment.
	env []string
	// scheduler is used only if the job has a schedule.
	scheduler *scheduler.Scheduler
	// listen returns the listener. It is called only with --listen.
	listen func() (*Listener, error)
	// startsProcess makes the job log in to the store, and log the process's settings.
	startsProcess bool
	// ownsProcessGroup makes the job find out whether a signal went to the whole process group.
	ownsProcessGroup bool
}

// NewJob builds the only job of a process, which runs the program.
func (p Process) NewJob(inputs JobInputs, program supervisor.Program) (*Job, error) {
	identity := identityFor(p.Config)
	return p.buildJob(jobSpec{
		JobInputs:        inputs,
		identity:         identity,
		log:              p.Log.Logger,
		program:          program,
		scheduler:        scheduler.New(scheduler.Options{}),
		listen:           func() (*Listener, error) { return listenForOneJob(p.Config.Listen, identity) },
		startsProcess:    true,
		ownsProcessGroup: true,
	})
}
