package wiring

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"

	"leaderexec/internal/config"
	"leaderexec/supervisor"
)

// cronShell is cron's default, whatever the user's login shell is.
const cronShell = "/bin/sh"

// FindCronProgram returns the program that runs a crontab's line as cron would: with the crontab's
// shell, in HOME, and with the returned variables.
func FindCronProgram(line *config.CronJob) (program supervisor.Program, env []string, err error) {
	shell := cmp.Or(line.Lookup("SHELL"), cronShell)
	program, _, err = findProgram([]string{shell, "-c", line.Command})
	if err != nil {
		return program, nil, fmt.Errorf("its SHELL: %w", err)
	}
	program.CronLine = true
	if name, simple := simpleCommand(line.Command); simple && shell == cronShell {
		program.Args = []string{shell, "-c", "exec " + line.Command}
		if filepath.IsAbs(name) {
			program.Script = name
		}
	}

	home := homeDirectory()
	program.Dir, err = cronDirectory(line.Lookup("HOME"), home)
	if err != nil {
		return program, nil, err
	}
	program.Path, err = filepath.Abs(program.Path) // A relative path would not survive the change of directory.
	if err != nil {
		return program, nil, err
	}

	login := os.Getenv("LOGNAME")
	if login == "" {
		login = userName()
	}
	defaults := []string{"HOME=" + cmp.Or(home, "/"), "LOGNAME=" + login, "SHELL=" + shell, "PWD=" + program.Dir}
	return program, supervisor.WithVariables(defaults, line.Env...), nil
}

// homeDirectory returns $HOME, or else the account's home directory, or else "".
func homeDirectory() string {
	if home := os.Getenv("HOME"); home != "" {
		return home
	}
	account, err := user.Current()
	if err != nil {
		return ""
	}
	return account.HomeDir
}

// cronDirectory returns the job's working directory: the crontab's HOME if it sets one, or else the user's.
func cronDirectory(crontabHome, userHome string) (string, error) {
	dir := cmp.Or(crontabHome, userHome)
	info, err := os.Stat(dir)
	if err == nil && info.IsDir() {
		return dir, nil
	}
	if crontabHome != "" {
		return "", fmt.Errorf("its HOME, %s, is not a directory, and the job would start there; create it, or "+
			"correct that line", config.Quoted(dir))
	}
	return "/", nil // In many containers, the user has no home directory.
}
