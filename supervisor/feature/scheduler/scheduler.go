package scheduler

import (
	"errors"
	"sync"

	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/feature/trigger"
	"leaderexec/supervisor"
)

// ErrRetired ends the Loop of a job that has been removed from its crontab or changed there.
var ErrRetired = errors.New("the job has been retired")

// Options apply to all jobs of a Scheduler.
type Options struct {
	// RetryRegistration makes a job keep trying if its schedule cannot be written to its Lease.
	// Otherwise that error ends the job. A crontab sets it, since its other jobs keep running.
	RetryRegistration bool
}

// A Scheduler has the scheduled jobs of one process.
//
// A process with a single job simply calls [Job.Run]. A process with several runs each in the
// background with [Scheduler.Go], and ends with [Scheduler.Shutdown].
type Scheduler struct {
	options Options
	permits permitPool

	finished chan struct{}
	mustExit chan supervisor.Result

	mu sync.Mutex
	// newest has the newest version of each job that Go has started, by name, until that has ended.
	newest map[string]*Job
	// running counts the goroutines of Go.
	running      int
	shuttingDown bool
}

// New returns a Scheduler with no jobs.
func New(options Options) *Scheduler {
	return &Scheduler{
		options:  options,
		permits:  newPermitPool(),
		finished: make(chan struct{}),
		mustExit: make(chan supervisor.Result, 1),
		newest:   map[string]*Job{},
	}
}

// A Job is one version of a scheduled job.
type Job struct {
	scheduler *Scheduler
	lease     string
	ticks     *schedule.Ticks
	requests  *trigger.Taker

	retireOnce sync.Once
	retired    chan struct{}
	// ended closes when the job's goroutine in Scheduler.Go has returned.
	ended chan struct{}
}

// NewJob returns a job that has not been started. The job's election must have requests as a
// feature, and requests.Ticks must be ticks.
func (s *Scheduler) NewJob(lease string, ticks *schedule.Ticks, requests *trigger.Taker) *Job {
	return &Job{
		scheduler: s,
		lease:     lease,
		ticks:     ticks,
		requests:  requests,
		retired:   make(chan struct{}),
		ended:     make(chan struct{}),
	}
}

// Run runs the job's Loop in real time, until a signal asks leaderexec to stop or the job is retired.
func (j *Job) Run(s *supervisor.Supervisor, attempter Attempter) supervisor.Result {
	timing := s.Plan().Election.Timing
	loop := Loop{
		Lease:             j.lease,
		LeaseDuration:     timing.Lease,
		Ticks:             j.ticks,
		Requests:          j.requests,
		RetryRegistration: j.scheduler.options.RetryRegistration,
		Attempter:         attempter,
		Editor:            s,
		Idler:             realIdler{job: j, supervisor: s},
		Publisher:         s,
		Log:               s.Log,
	}
	return loop.Run()
}

// Retire makes the job start no more runs. A run in progress is left to finish.
func (j *Job) Retire() { j.retireOnce.Do(func() { close(j.retired) }) }

// errIfRetired returns ErrRetired once Retire has been called.
func (j *Job) errIfRetired() error {
	if supervisor.IsClosed(j.retired) {
		return ErrRetired
	}
	return nil
}

// Go calls run, which must call job.Run, on a new goroutine. If an earlier version of the job,
// with the same name, is still running, Go retires it, and run starts only once that has ended.
// Go must not be called after Shutdown.
func (s *Scheduler) Go(name string, job *Job, run func() supervisor.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	previous := s.newest[name]
	s.newest[name] = job
	s.running++
	if previous != nil {
		previous.Retire()
	}
	go func() {
		if previous != nil {
			<-previous.ended
		}
		result := run()
		s.jobEnded(name, job, result)
	}()
}

func (s *Scheduler) jobEnded(name string, job *Job, result supervisor.Result) {
	if result.MustExit {
		select {
		case s.mustExit <- result:
		default: // Another job has already asked for the exit.
		}
		// The job's processes are alive, so it does not count as ended: no later version of it may
		// start, and the shutdown is not finished.
		return
	}
	close(job.ended)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.newest[name] == job {
		delete(s.newest, name)
	}
	s.running--
	s.closeIfFinished()
}

// Shutdown retires every job. It does not stop runs in progress: each job's supervisor receives the
// signal itself. Call it once, and then wait for Finished.
func (s *Scheduler) Shutdown() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, job := range s.newest {
		job.Retire()
	}
	s.shuttingDown = true
	s.closeIfFinished()
}

func (s *Scheduler) closeIfFinished() {
	if s.shuttingDown && s.running == 0 {
		close(s.finished)
	}
}

// Finished closes after Shutdown, once every goroutine of Go has ended.
func (s *Scheduler) Finished() <-chan struct{} { return s.finished }

// MustExit receives the result of a job whose processes could not be killed, as PID 1.
// They end only when this process exits.
func (s *Scheduler) MustExit() <-chan supervisor.Result { return s.mustExit }
