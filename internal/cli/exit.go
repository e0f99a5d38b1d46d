package cli

import (
	"errors"
	"fmt"

	"leaderexec/supervisor"
)

// exitUnsuccessful is for a command that worked but has a negative result, such as "status --check"
// finding a problem. When leaderexec itself fails, the status is [supervisor.ExitFailure].
const exitUnsuccessful = 1

// An exitError ends leaderexec with a particular exit status.
type exitError struct {
	status int
	// cause is logged as an error. It is nil if there is nothing to log.
	cause error
}

func (e exitError) Error() string { return fmt.Sprintf("exit status %d: %v", e.status, e.cause) }

// failWith attaches an exit status to err. It returns nil if err is nil.
func failWith(status int, err error) error {
	if err == nil {
		return nil
	}
	return exitError{status: status, cause: err}
}

// asExitError decides how the program ends after a command has returned err: successfully for nil, as
// an exitError says, or otherwise as a failure of leaderexec.
func asExitError(err error) exitError {
	if err == nil {
		return exitError{status: 0}
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit
	}
	return exitError{status: supervisor.ExitFailure, cause: err}
}
