package supervisor

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"leaderexec/supervisor/guard/protocol"
)

// A Program is something to execute: COMMAND, a hook or a check.
type Program struct {
	Path string
	// Args includes the program's name.
	Args []string
	// Env is added to the environment of a hook or check.
	Env []string
	// Script, if set, is the file that the program, a shell, will execute.
	Script string
	// Dir, if set, is the job's working directory.
	Dir string
	// CronLine marks a shell that runs a line of a crontab. Such a line has no terminal, and was
	// not written to forward signals.
	CronLine bool
}

// pathToExecute returns Path, unless Script has been deleted. Then it returns Script, so that the
// start fails just as it would without the shell.
func (p Program) pathToExecute() string {
	if p.Script != "" && isMissing(p.Script) {
		return p.Script
	}
	return p.Path
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, syscall.ENOENT)
}

func (p Program) hookCommand(env []string) protocol.Command {
	return protocol.Command{Path: p.Path, Args: p.Args, Env: WithVariables(env, p.Env...), Hook: true}
}

// ExplainExecError returns the exit status and the message for an error from exec.
func (p Program) ExplainExecError(err error) (status int, explained error) {
	status = ExitCannotRun
	if errors.Is(err, syscall.ENOENT) {
		status = ExitNotFound
	}
	path := p.pathToExecute()
	if status == ExitNotFound && isMissing(path) {
		return status, fmt.Errorf("cannot run %q: the file is missing; put it there, or correct the path", path)
	}
	return status, fmt.Errorf("cannot run %q: %w; %s", p.Args[0], err, execRemedy(err))
}

func execRemedy(err error) string {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.ENOENT:
		return "check the interpreter on its first line, and that its lines do not end in CRLF"
	case syscall.EAGAIN:
		return "the limit on processes is reached; raise ulimit -u, TasksMax or the pod's PID limit"
	case syscall.ENOMEM:
		return "free some memory"
	case syscall.EMFILE, syscall.ENFILE:
		return "raise the limit on open files"
	case syscall.E2BIG:
		return "shorten its arguments or the environment"
	case syscall.ETXTBSY:
		return "wait until it has been written"
	case syscall.EACCES, syscall.EPERM:
		return "check its interpreter's mode, a noexec mount, and the host's security policy"
	}
	return "check that it is a program for this machine"
}
