package wiring

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"

	"leaderexec/internal/config"
	"leaderexec/supervisor"
	"leaderexec/supervisor/guard"
	"leaderexec/supervisor/streams"
	"leaderexec/supervisor/ticks"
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

// wireCron starts the command as cron would: with its shell, in HOME, and with the file's variables.
func (j *Job) wireCron() error {
	if j.Part == nil {
		return nil
	}
	job, plan := j.Cron, j.Plan
	shell := cmp.Or(job.Lookup("SHELL"), cronShell)
	program, _, err := findProgram([]string{shell, "-c", job.Command})
	if err != nil {
		return fmt.Errorf("its SHELL: %w", err)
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
			return fmt.Errorf("its HOME, %s, is no directory, and the job would start there; make it, or correct that line", config.Quoted(program.Dir))
		}
		program.Dir = "/" // Many containers' users have no home.
	}
	if program.Path, err = filepath.Abs(program.Path); err != nil {
		return err
	}
	plan.Job = program
	plan.Env = supervisor.WithVariables(supervisor.WithVariables(plan.Env, "HOME="+cmp.Or(home, "/"), "LOGNAME="+login, "SHELL="+shell, "PWD="+program.Dir), job.Env...)
	plan.Streams = func() (guard.Streams, func(), error) { return j.Part.Outlet.Open(job.Name, job.Input) }
	return nil
}
