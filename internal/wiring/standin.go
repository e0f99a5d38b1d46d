package wiring

import (
	"os"
	"slices"
	"strings"

	"leaderexec/internal/config"
	"leaderexec/supervisor/guard/protocol"
)

// addStandIns gives each guard the commands with which it acts for this process: one releases the
// Leases if this process is killed, and one renews them while the job cannot be killed.
func addStandIns(b *builder) error {
	requirement := b.config.Requirement()
	prepare := func(candidate string, setup *protocol.Setup) {
		// The releaser gets every Lease that is used, since it may have a place in a queue to give up.
		setup.OnParentDeath = b.standInCommand(config.Releaser, requirement.Uses(), candidate)
		setup.Renewer = b.standInCommand(config.Renewer, requirement.Names(), candidate)
	}
	b.plan.Features.PrepareGuard = append(b.plan.Features.PrepareGuard, prepare)
	return nil
}

// standInCommand returns the command that makes this binary act for a candidate. It passes on the
// settings for the store and the timing, and no others.
func (b *builder) standInCommand(name config.Name, leases []string, candidate string) protocol.Command {
	backend := b.process.Backend
	// The namespace and the context are explicit, because the kubeconfig may change in the meantime.
	args := []string{string(name), "--lease=" + strings.Join(leases, ","), "--namespace=" + backend.Namespace}
	if backend.Cluster != nil && backend.Cluster.Context() != "" {
		args = append(args, "--context="+backend.Cluster.Context())
	}
	args = append(args, b.config.StandInFlags(config.Main(name))...)
	args = append(args, "--", candidate)

	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, config.VariablePrefix)
	})
	env = append(env, b.process.Config.StoreVariable()...)
	return protocol.Command{Args: args, Env: env}
}
