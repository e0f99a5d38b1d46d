package wiring

import (
	"github.com/rs/zerolog"

	"leaderexec/supervisor/feature/observe"
	"leaderexec/supervisor/feature/scheduler"
)

// A Crontab is what the jobs of a crontab share.
type Crontab struct {
	Scheduler *scheduler.Scheduler
	// Listener is nil without --listen. The caller starts it.
	Listener *Listener

	process  Process
	identity string
}

// NewCrontab prepares the process for running a crontab. With --listen, it binds the address.
func (p Process) NewCrontab() (*Crontab, error) {
	c := &Crontab{
		Scheduler: scheduler.New(scheduler.Options{RetryRegistration: true}),
		process:   p,
		identity:  identityFor(p.Config),
	}
	if p.Config.Listen == "" {
		return c, nil
	}
	var err error
	c.Listener, err = listen(observe.ServerOptions{Address: p.Config.Listen, Identity: c.identity, ManyJobs: true})
	return c, err
}

// NewJob builds the job for one line of the crontab.
func (c *Crontab) NewJob(inputs JobInputs) (*Job, error) {
	line := inputs.Config.Cron
	program, env, err := FindCronProgram(line)
	if err != nil {
		return nil, err
	}
	return c.process.buildJob(jobSpec{
		JobInputs: inputs,
		identity:  c.identity,
		log:       c.process.Log.With().Str("job", line.Name).Logger(),
		program:   program,
		env:       env,
		scheduler: c.Scheduler,
		listen:    func() (*Listener, error) { return c.Listener, nil },
	})
}

// Describe adds the process's settings to a log entry, since a crontab's jobs do not log them.
func (c *Crontab) Describe(entry *zerolog.Event) *zerolog.Event {
	if c.Listener != nil {
		entry = entry.Stringer("listen", c.Listener.Address)
	}
	return c.process.describe(entry, c.identity)
}
