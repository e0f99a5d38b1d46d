// Package cli carries out the command that the command line names, and turns the result into an exit
// status. Read cli.go first. run.go has the main command, and each subcommand has a file of its own.
package cli

import (
	"os"
	"runtime/debug"

	"leaderexec/internal/backend"
	"leaderexec/internal/config"
	"leaderexec/internal/help"
	"leaderexec/internal/logging"
	"leaderexec/supervisor/feature/hooks"
)

// An invocation is one run of the program. Each command is one of its methods.
type invocation struct {
	*config.Config
	log *logging.Logger
	// opened is the backend that the command has opened, if any. Main closes it.
	opened backend.Backend
}

// Main runs the program with the given command line, and returns its exit status.
func Main(args []string) int {
	parsed, err := config.Parse(args, os.Environ())
	call := &invocation{Config: parsed, log: logging.New(os.Stderr, parsed.LogFormat, parsed.LogLevel)}
	defer call.log.Close()
	if err == nil {
		err = call.run()
		call.opened.Close()
	}
	exit := asExitError(err)
	if exit.cause != nil {
		call.log.Error().Msg(exit.cause.Error())
	}
	return exit.status
}

// run carries out the command. See [asExitError] for the exit status that its error gives.
func (call *invocation) run() error {
	switch {
	case call.Brief && call.Command.Name == config.Run:
		return writeStdout(help.Brief)
	case call.Help:
		return writeStdout(help.Text(call.Command))
	case call.Version:
		return writeStdout("leaderexec " + buildVersion() + "\n")
	}
	commands := map[config.Name]func() error{
		config.Run:        call.runJob,
		config.Status:     call.showStatus,
		config.StepDown:   call.stepDown,
		config.Pause:      call.pause,
		config.Unpause:    call.unpause,
		config.Trigger:    call.trigger,
		config.Forget:     call.forget,
		config.Prune:      call.prune,
		config.RBAC:       call.printRBAC,
		config.Inject:     call.inject,
		config.Install:    call.install,
		config.Completion: call.printCompletion,
		config.Releaser:   call.release,
		config.Renewer:    call.renew,
		config.Fetcher:    fetchHookURL,
	}
	return commands[call.Command.Name]()
}

func (call *invocation) printCompletion() error {
	return printOut(help.Completion(call.Words[0]))
}

// fetchHookURL runs as the process of a hook that is a URL.
func fetchHookURL() error {
	return failWith(exitUnsuccessful, hooks.Fetch())
}

// version is set by the linker in release builds.
var version string

// buildVersion returns what --version reports. For a build in a checkout, Go derives it from the tag
// or the commit.
func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return ""
}

func writeStdout(text string) error {
	_, err := os.Stdout.WriteString(text)
	return err
}

// printOut takes the results of a function that formats text. It writes the text to stdout, unless
// that function failed.
func printOut(text string, err error) error {
	if err != nil {
		return err
	}
	return writeStdout(text)
}
