package cli

import (
	"errors"
	"fmt"
	"slices"

	"leaderexec/internal/config"
	"leaderexec/internal/manifest"
)

func (call *invocation) printRBAC() error {
	if call.Database != nil {
		return printOut(call.Database.Grants(slices.Equal(call.Operation.Allow, []config.Name{config.Status})), nil)
	} else if call.Local != "" {
		return fmt.Errorf("%s uses no cluster, so it needs no Role; leave it out", call.Source("local"))
	}
	if len(call.Leases)+len(call.Words) == 0 && call.Operation.Allow != nil {
		return printOut(manifest.RBAC(call.Config, nil))
	} else if len(call.Leases)+len(call.Words) == 0 {
		return errors.New(`the Role is limited to the Leases that it names; give --lease, or "-- COMMAND"`)
	}
	if err := call.NameLeases(); err != nil {
		return err
	}
	if call.PodLabel.Key != "" {
		call.log.Warn().Msg("--label-pod needs to list and patch every pod of the namespace, which lets it change their images too; " +
			"keep this service account in a namespace of its own")
	}
	if call.Crontab == "" {
		return printOut(manifest.RBAC(call.Config, call.Elector().Uses()))
	}
	jobs, _, err := call.ReadCrontab()
	if err == nil && len(jobs) == 0 {
		err = errors.New("the crontab has no jobs, and a Role that names no Lease would be for all; add one first")
	}
	if err != nil {
		return err
	}
	var leases []string
	for _, job := range jobs {
		leases, call.Events = append(leases, job.Leases...), call.Events || job.Events
	}
	return printOut(manifest.RBAC(call.Config, leases))
}
