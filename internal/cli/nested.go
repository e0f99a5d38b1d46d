package cli

import (
	"errors"
	"fmt"
	"syscall"

	"leaderexec/lock"
	"leaderexec/supervisor"
	"leaderexec/supervisor/guard"
)

// leaveOutHeld drops the Leases that a job around this process already holds.
// If that leaves nothing to acquire, it returns what is held.
func (call *invocation) leaveOutHeld(nest supervisor.Nest) (*lock.Holding, error) {
	var held lock.Holding
	var missing []string
	for index, name := range call.elector().Names() {
		outer, inside := nest.Inside(name)
		switch {
		case !inside:
			missing = append(missing, name)
		case !outer.SameKey:
			// Running it unrecorded would break the promise of once; waiting would never end.
			return nil, fmt.Errorf("cannot keep a --once record on Lease %q inside a job that holds it; use another --lease", name)
		case call.slots > 0:
			return &lock.Holding{Leases: []lock.HeldLease{{Name: name}}, Slot: index, Token: outer.Token}, nil
		default:
			held.Leases, held.Token = append(held.Leases, lock.HeldLease{Name: name}), max(held.Token, outer.Token)
		}
	}
	if len(missing) == 0 {
		return &held, nil
	}
	if call.slots == 0 {
		call.leases = missing
	}
	return nil, nil
}

// execNested becomes the job: the term around it does all the protecting.
func (call *invocation) execNested(job supervisor.Program, held lock.Holding, namespace string) error {
	for _, name := range [...]string{"on-started", "on-stopped", "health-cmd", "health-url", "max-run"} {
		if call.has(name) {
			call.log.Warn().Msgf("%s is ignored inside a job that already holds the Lease", call.given[name].name)
		}
	}
	call.log.Debug().Msg("inside a job that holds the Lease; running the command at once")
	call.log.flush(logPatience)
	variables := []string{"LEADER_NAMESPACE=" + namespace}
	if call.slots > 0 {
		variables = append(variables, supervisor.SlotVariable(held)...)
	}
	env := supervisor.NestedEnvironment(call.inheritedEnv(), held, variables...)
	err := syscall.Exec(job.Path, job.Args, env)
	if errors.Is(err, syscall.ENOEXEC) && guard.IsScript(job.Path) {
		err = syscall.Exec("/bin/sh", append([]string{"sh", job.Path}, job.Args[1:]...), env)
	}
	status, why := job.CannotRun(err)
	return exitError{status, why}
}
