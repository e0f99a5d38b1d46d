package cli

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"leaderexec/supervisor"
	"leaderexec/supervisor/guard"
)

// leaveOutHeld drops the Leases that a job around this process already holds,
// and reports whether that leaves nothing to acquire.
func (call *invocation) leaveOutHeld(nest supervisor.Nest) (inside bool, err error) {
	names := call.elector().Names()
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		held, sameKey := nest.Inside(name)
		if held && !sameKey && (call.has("once") || call.has("once-per")) {
			// Running it unrecorded would break the promise of once; waiting would never end.
			err = fmt.Errorf("cannot keep a --once record on Lease %q inside a job that holds it; use another --lease", name)
		}
		return held
	})
	if call.slots > 0 {
		return len(missing) < len(names), err
	}
	call.leases = missing
	return len(missing) == 0, err
}

// execNested becomes the job: the term around it does all the protecting.
func (call *invocation) execNested(job supervisor.Program) error {
	for _, name := range [...]string{"on-started", "on-stopped", "health-cmd", "health-url", "max-run"} {
		if call.has(name) {
			call.log.Warn().Msgf("%s is ignored inside a job that already holds the Lease", call.given[name].name)
		}
	}
	call.log.Debug().Msg("inside a job that holds the Lease; running the command at once")
	call.log.flush(logPatience)
	env := call.inheritedEnv()
	err := syscall.Exec(job.Path, job.Args, env)
	if errors.Is(err, syscall.ENOEXEC) && guard.IsScript(job.Path) {
		err = syscall.Exec("/bin/sh", append([]string{"sh", job.Path}, job.Args[1:]...), env)
	}
	status, why := job.CannotRun(err)
	return exitError{status, why}
}
