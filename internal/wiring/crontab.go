package wiring

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"

	"leaderexec/internal/config"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/streams"
	"leaderexec/supervisor/feature/ticks"
	"leaderexec/supervisor/guard"
)

// A Crontab is what its jobs share.
type Crontab struct {
	Identity string
	// Listener is nil without --listen.
	Listener *Listener
	Outlet   streams.Outlet
}

// A CronPart is what makes a Job one of a Crontab's.
type CronPart struct {
	*Crontab
	ticks.Shared
}

// cronShell is cron's, whatever the user's own is.
const cronShell = "/bin/sh"

func (j *Job) wireCron() (err error) {
	if j.Part == nil {
		return nil
	}
	var variables []string
	j.Plan.Job, variables, err = FindCronJob(j.Cron)
	j.Plan.Env = supervisor.WithVariables(j.Plan.Env, variables...)
	j.Plan.Streams = func() (guard.Streams, func(), error) { return j.Part.Outlet.Open(j.Cron.Name, j.Cron.Input) }
	return err
}

// FindCronJob has the command start as under cron: with its shell, in HOME, and with the variables that it returns.
func FindCronJob(job *config.CronJob) (program supervisor.Program, variables []string, err error) {
	shell := cmp.Or(job.Lookup("SHELL"), cronShell)
	if program, _, err = findProgram([]string{shell, "-c", job.Command}); err != nil {
		return program, nil, fmt.Errorf("its SHELL: %w", err)
	}
	if first, simple := simpleCommand(job.Command); simple && shell == cronShell {
		if program.Args[2] = "exec " + job.Command; filepath.IsAbs(first) {
			program.Script = first
		}
	}
	home, login := os.Getenv("HOME"), cmp.Or(os.Getenv("LOGNAME"), userName())
	if account, err := user.Current(); err == nil {
		home = cmp.Or(home, account.HomeDir)
	}
	program.Dir = cmp.Or(job.Lookup("HOME"), home)
	if info, err := os.Stat(program.Dir); err != nil || !info.IsDir() {
		if job.Lookup("HOME") != "" {
			return program, nil, fmt.Errorf("its HOME, %s, is no directory, and the job would start there; make it, or correct that line", config.Quoted(program.Dir))
		}
		program.Dir = "/" // Many containers' users have no home.
	}
	program.CronLine = true
	program.Path, err = filepath.Abs(program.Path)
	return program, supervisor.WithVariables([]string{"HOME=" + cmp.Or(home, "/"), "LOGNAME=" + login, "SHELL=" + shell, "PWD=" + program.Dir}, job.Env...), err
}
