package cli

import (
	"errors"
	"fmt"
	"time"

	"leaderexec/internal/config"
	"leaderexec/internal/wiring"
	"leaderexec/signals"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/nest"
	"leaderexec/supervisor/feature/scheduler"
)

// A cronJob is one version of a crontab's line.
type cronJob struct {
	config  *config.Job
	started time.Time
	wired   *wiring.Job
	mutex   *nest.MutexServer
	signals *signals.Subscription
}

// close frees what newJob has opened.
func (job *cronJob) close() {
	job.mutex.Close()
	job.signals.Close()
}

// run returns when the job has been retired, or the process has been asked to stop.
func (job *cronJob) run() supervisor.Result {
	defer job.close()
	result := job.wired.Run()
	failed := result.Err != nil && !errors.Is(result.Err, scheduler.ErrRetired)
	if failed && !result.MustExit {
		job.wired.Log.Error().Msg(result.Err.Error())
	}
	return result
}

// reload reads the file again. If that fails, the old crontab stays in force.
func (d *cronDaemon) reload() {
	err := d.readAndLoad()
	if err != nil {
		d.log.Error().Msgf("%v; the previous crontab stays in effect", err)
	}
	if listener := d.shared.Listener; listener != nil {
		listener.CrontabRefused.Store(err != nil)
	}
}

func (d *cronDaemon) readAndLoad() error {
	isRegularFile := d.file.MarkAsRead()
	if !isRegularFile {
		return fmt.Errorf("crontab %s is missing, or is not a regular file that can be reloaded",
			config.Quoted(d.Crontab))
	}
	lines, warnings, err := d.CrontabJobs()
	if err != nil {
		return err
	}
	return d.load(lines, warnings)
}

// load puts a crontab in force: it keeps the jobs whose lines are unchanged, retires the others, and
// starts the new ones. It changes nothing unless every job can be built.
func (d *cronDaemon) load(lines []*config.Job, warnings []string) error {
	next := map[string]*cronJob{}
	var added []*cronJob
	for _, line := range lines {
		name := line.Cron.Name
		if old := d.jobs[name]; old != nil && old.config.Cron.Same(line.Cron) {
			next[name] = old
			continue
		}
		job, err := d.newJob(line)
		if err != nil {
			for _, unused := range added {
				unused.close()
			}
			return fmt.Errorf("crontab %s: line %d: %w", config.Quoted(d.Crontab), line.Cron.Line, err)
		}
		next[name] = job
		added = append(added, job)
	}

	d.logCrontabWarnings(warnings)
	d.logLoaded(len(lines), len(added))
	d.retireRemoved(next)
	for _, job := range added {
		d.shared.Scheduler.Go(job.config.Cron.Name, job.wired.Scheduled, job.run) // This retires an older version.
	}
	d.jobs = next
	return nil
}

// retireRemoved retires the jobs whose names are not in the next crontab.
func (d *cronDaemon) retireRemoved(next map[string]*cronJob) {
	for name, old := range d.jobs {
		if next[name] != nil {
			continue
		}
		d.log.Warn().Str("job", name).Msgf("the job was removed from the crontab; if that is permanent, use: "+
			"leaderexec prune %s", old.config.Leases[0])
		old.wired.Scheduled.Retire()
	}
}

func (d *cronDaemon) logLoaded(jobs, added int) {
	entry := d.log.Info()
	if jobs == 0 {
		entry = d.log.Warn()
	}
	d.shared.Describe(entry).Int("jobs", jobs).Int("new", added).Msg("the crontab is loaded")
}

// newJob builds the job for a line, without starting it.
func (d *cronDaemon) newJob(line *config.Job) (*cronJob, error) {
	lease := line.Leases[0]
	around := nest.Nest{Location: d.process.Backend.ID, Key: nest.ScheduleKey(line.Schedule)}
	started := d.startTimeFor(line)
	if _, inside := around.Inside(lease); inside {
		return nil, fmt.Errorf("cannot run a schedule on Lease %q inside a job that holds it; use another "+
			"--lease", lease)
	}

	job := &cronJob{config: line, started: started, mutex: nest.ServeMutex(), signals: d.signals.ForOneJob()}
	around.MutexName = job.mutex.Name
	inputs := wiring.JobInputs{Config: line, Signals: job.signals, Nest: around, Started: started}
	wired, err := d.shared.NewJob(inputs)
	if err != nil {
		job.close()
		return nil, err
	}
	job.wired = wired
	return job, nil
}

// startTimeFor lets a changed line keep its start time if its schedule is the same. Otherwise a tick
// that is due at this very moment would count as missed.
func (d *cronDaemon) startTimeFor(line *config.Job) time.Time {
	old := d.jobs[line.Cron.Name]
	if old != nil && old.config.Schedule.String() == line.Schedule.String() {
		return old.started
	}
	return time.Now()
}

func (call *invocation) logCrontabWarnings(warnings []string) {
	for _, warning := range warnings {
		call.log.Error().Msgf("crontab %s: %s", config.Quoted(call.Crontab), warning)
	}
}
