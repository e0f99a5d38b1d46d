package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"leaderexec/internal/config"
	"leaderexec/internal/status"
	"leaderexec/internal/wiring"
)

// showTicks leaves out the commands, which may hold passwords.
func (call *invocation) showTicks() error {
	jobs := []*config.Config{call.Config}
	if call.Crontab != "" {
		var complaints []string
		var err error
		if jobs, complaints, err = call.ReadCrontab(); err != nil {
			return err
		}
		call.complainOfCrontab(complaints)
	}
	var failure error
	rows := [][]string{{"LINE", "JOB", "LEASE", "SCHEDULE", "NEXT", "THEN", "THEN"}}
	for _, job := range jobs {
		row := []string{"", "", job.Leases[0], job.Schedule.String()}
		if job.Cron != nil {
			row[0], row[1] = strconv.Itoa(job.Cron.Line), job.Cron.Name
			if _, _, err := wiring.FindCronJob(job.Cron); err != nil {
				failure = cmp.Or(failure, fmt.Errorf("this host would refuse the file: line %d: %w", job.Cron.Line, err))
			}
		}
		for start := time.Now(); len(row) < len(rows[0]); {
			start = job.Schedule.NextStart(start, job.Delay())
			row = append(row, job.Schedule.Format(start))
		}
		rows = append(rows, row)
	}
	return cmp.Or(printOut(status.Rows(rows), nil), failure)
}

func (call *invocation) complainOfCrontab(complaints []string) {
	for _, complaint := range complaints {
		call.log.Error().Msgf("crontab %s: %s", config.Quoted(call.Crontab), complaint)
	}
}
