package cli

import (
	"errors"
	"fmt"

	"leaderexec/internal/manifest"
)

func (call *invocation) printRBAC() error {
	if call.Local != "" {
		return fmt.Errorf("%s uses no cluster, so it needs no Role; leave it out", call.Source("local"))
	}
	if len(call.Leases)+len(call.Words) == 0 {
		return errors.New(`the Role is limited to the Leases that it names; give --lease, or "-- COMMAND"`)
	}
	if err := call.NameLeases(); err != nil {
		return err
	}
	if call.PodLabel.Key != "" {
		call.log.Warn().Msg("--label-pod needs to list and patch every pod of the namespace, which lets it change their images too; " +
			"keep this service account in a namespace of its own")
	}
	return printOut(manifest.RBAC(call.Config))
}
