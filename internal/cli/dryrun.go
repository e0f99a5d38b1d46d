package cli

import (
	"fmt"
	"strconv"
	"time"

	"leaderexec/internal/config"
	"leaderexec/internal/status"
	"leaderexec/internal/wiring"
)

// ticksShown is the number of columns from NEXT on.
const ticksShown = 3

// showTicks is --dry-run. It prints when each job would run, but not the commands, which may contain
// passwords.
func (call *invocation) showTicks() error {
	jobs, err := call.scheduledJobs()
	if err != nil {
		return err
	}
	rows := [][]string{{"LINE", "JOB", "LEASE", "SCHEDULE", "NEXT", "THEN", "THEN"}}
	for _, job := range jobs {
		rows = append(rows, tickRow(job, time.Now()))
	}
	if err := writeStdout(status.Rows(rows)); err != nil {
		return err
	}
	return checkCronPrograms(jobs)
}

// scheduledJobs returns the jobs of --crontab, or else the job of the command line.
func (call *invocation) scheduledJobs() ([]*config.Job, error) {
	if call.Crontab == "" {
		return []*config.Job{&call.Job}, nil
	}
	jobs, warnings, err := call.CrontabJobs()
	if err != nil {
		return nil, err
	}
	call.logCrontabWarnings(warnings)
	return jobs, nil
}

func tickRow(job *config.Job, now time.Time) []string {
	var line, name string
	if job.Cron != nil {
		line = strconv.Itoa(job.Cron.Line)
		name = job.Cron.Name
	}
	row := []string{line, name, job.Leases[0], job.Schedule.String()}
	start := now
	for range ticksShown {
		start = job.Schedule.NextStart(start, job.Delay())
		row = append(row, job.Schedule.Format(start))
	}
	return row
}

// checkCronPrograms fails for the first line of a crontab that could not start on this host.
func checkCronPrograms(jobs []*config.Job) error {
	for _, job := range jobs {
		if job.Cron == nil {
			continue
		}
		if _, _, err := wiring.FindCronProgram(job.Cron); err != nil {
			return fmt.Errorf("this host would refuse the file: line %d: %w", job.Cron.Line, err)
		}
	}
	return nil
}
