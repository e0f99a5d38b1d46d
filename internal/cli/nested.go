package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"leaderexec/internal/logging"
	"leaderexec/lock/election"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/nest"
	"leaderexec/supervisor/guard/keeper"
)

// maxVisits ends a script that would lock itself again for ever.
const maxVisits = 16

// A nesting is what the jobs around this process hold of the Leases that it asks for.
type nesting struct {
	nest.Nest
	held election.Holding
	// turns names where each of those jobs has its calls take turns.
	turns []string
	// complete is set if there is nothing left to acquire.
	complete bool
}

// leaveOutHeld drops the Leases that a job around this process already holds.
func (call *invocation) leaveOutHeld(nest nest.Nest) (*nesting, error) {
	found := &nesting{Nest: nest}
	var missing []string
	for index, name := range call.Elector().Uses() { // A job that holds NAME has all of its slots.
		if call.Slots == 0 && nest.InsideSlot(name) {
			return nil, fmt.Errorf("cannot take all of Lease %q inside a job that has one of its slots, since each would wait for the other; "+
				"give this call --slots too, or the outer one none", name)
		}
		if nest.InsideWarm(name) {
			// Running at once would be unsafe before the job is told, and waiting would never end after.
			return nil, fmt.Errorf("cannot take Lease %q inside the --warm job that waits for it or holds it; use another --lease", name)
		}
		outer, inside := nest.Inside(name)
		if !inside {
			missing = append(missing, name)
			continue
		}
		if call.UsesHolds() {
			return nil, fmt.Errorf("cannot make or resume a hold on Lease %q inside a job that holds it; give --hold to the outer leaderexec", name)
		}
		if call.Warm {
			return nil, fmt.Errorf("cannot stand by --warm for Lease %q inside a job that holds it; give --warm to the outer leaderexec", name)
		}
		if call.Scheduled {
			return nil, fmt.Errorf("cannot keep a --schedule on Lease %q inside a job that holds it; use another --lease", name)
		}
		if !outer.SameKey {
			// Running it unrecorded would break the promise of once; waiting would never end.
			return nil, fmt.Errorf("cannot keep a --once record on Lease %q inside a job that holds it; use another --lease", name)
		}
		found.turns, found.held.Token = append(found.turns, outer.Turns), max(found.held.Token, outer.Token)
		found.held.Leases = append(found.held.Leases, election.HeldLease{Name: name})
		if call.Slots > 0 {
			found.held.Slot, found.complete = index%call.Slots, true
			return found, nil
		}
	}
	found.complete = len(missing) == 0
	if !found.complete && call.Slots == 0 {
		call.Leases = missing
	}
	return found, nil
}

// takeTurns returns once no other call for the same Leases runs in the jobs around this one.
func (call *invocation) takeTurns(n *nesting) error {
	limit := supervisor.Forever
	if call.Wait != nil {
		limit = *call.Wait
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(n.turns))) {
		lease := n.held.Leases[0].Name
		err := nest.AwaitTurn(name, limit, func() {
			call.log.Info().Msgf("the job around this one holds Lease %q; waiting for another call inside it to end", lease)
		})
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return call.exitFor(supervisor.Result{Err: fmt.Errorf("%w: another call inside this job is using Lease %q", election.ErrBusy, lease)}, time.Time{})
		} else if err != nil {
			return fmt.Errorf("cannot take turns with the other calls for Lease %q in this job: %w; "+
				"run in the network namespace of the outer leaderexec, or use another --lease", lease, err)
		}
	}
	return nil
}

// execNested becomes the job: the term around it does all the protecting.
func (call *invocation) execNested(job supervisor.Program, n *nesting, namespace string) error {
	lease := n.held.Leases[len(n.held.Leases)-1].Name
	if nest.Visits() >= maxVisits {
		return fmt.Errorf("the command keeps calling leaderexec for Lease %q, which it already holds; LEADER_LEASE has that form "+
			"of the name, so have a script that locks itself test a variable of its own", lease)
	}
	for _, option := range call.TermOptions() {
		call.log.Error().Msgf("%s is ignored inside a job that already holds the Lease; give it to the outer leaderexec", option)
	}
	call.log.Info().Msgf("the job around this one holds Lease %q, so the command runs under that term", lease)
	call.log.Flush(logging.Patience)
	variables := []string{"LEADER_NAMESPACE=" + namespace, nest.VisitVariable()}
	if call.Slots > 0 {
		variables = append(variables, supervisor.SlotVariable(n.held)...)
	}
	env := nest.Environment(call.InheritedEnv(), n.held, variables...)
	status, why := job.CannotRun(keeper.Launch(job.Path, job.Args, func(path string, args []string) error { return syscall.Exec(path, args, env) }))
	return exitError{status, why}
}
