package hooks

import (
	"context"
	"strings"

	"leaderexec/supervisor"
)

// maxHolderLength keeps the name of a foreign holder within the size limit of a variable.
const maxHolderLength = 4096

// OnNewLeader runs the hook for each new holder that is alive, one run at a time.
// With perLease, as for slots, a holder is announced for each Lease. Without it, the holder of a set
// of Leases is announced once.
func OnNewLeader(hook Hook, perLease bool) supervisor.Observer {
	run := func(ctx context.Context, s *supervisor.Supervisor, events <-chan *supervisor.Event) {
		plan := s.Plan()
		known := knownHolders{perLease: perLease, byLease: map[string]string{}}
		for event := range events {
			holder := event.Record.Spec.Holder
			isNew := known.add(event.Lease, holder)
			if !isNew || ctx.Err() != nil {
				continue
			}
			leases := event.Lease
			if !perLease {
				leases = strings.Join(plan.Election.Leases(), ",")
			}
			env := supervisor.WithVariables(plan.StandbyEnvironment(),
				"LEADER_LEASE="+leases, "LEADER_HOLDER="+safeForVariable(holder))
			err := hook.runAuxiliary(ctx, s, env, nil)
			if err != nil && ctx.Err() == nil {
				s.Log.Error().Msgf("--on-new-leader failed: %v", WithRemedy(err))
			}
		}
	}
	return supervisor.Observer{Kinds: []supervisor.EventKind{supervisor.NewHolder}, Run: run}
}

// knownHolders remembers the last holder of each Lease.
type knownHolders struct {
	perLease bool
	byLease  map[string]string
}

// add records a Lease's holder, and reports whether that holder has to be announced.
func (k knownHolders) add(lease, holder string) bool {
	isNew := k.byLease[lease] != holder
	if !k.perLease {
		for _, other := range k.byLease {
			if other == holder {
				isNew = false
			}
		}
	}
	k.byLease[lease] = holder
	return isNew
}

// safeForVariable shortens a holder's name and removes NUL bytes, either of which would make exec fail.
func safeForVariable(holder string) string {
	holder = holder[:min(len(holder), maxHolderLength)]
	return strings.ReplaceAll(holder, "\x00", "")
}
