package cli

import (
	"errors"
	"fmt"

	"leaderexec/internal/manifest"
)

// printRBAC carries out "leaderexec rbac". For PostgreSQL it prints SQL instead of a Role.
func (call *invocation) printRBAC() error {
	if call.Database != nil {
		readOnly := call.Operation.AllowsOnlyStatus()
		return writeStdout(call.Database.Grants(readOnly))
	}
	if call.Local != "" {
		return fmt.Errorf("%s uses no cluster, so it needs no Role; leave it out", call.Source("local"))
	}
	if len(call.Leases) == 0 && len(call.Words) == 0 {
		if call.Operation.Allow == nil {
			return errors.New(`the Role is limited to the Leases that it names; give --lease, or "-- COMMAND"`)
		}
		return printOut(manifest.RBAC(call.Config, nil))
	}
	if err := call.NameLeases(); err != nil {
		return err
	}
	if call.PodLabel.Key != "" {
		call.log.Warn().Msg("--label-pod needs to list pods and patch their status, which lets this service " +
			"account change the labels of every pod in the namespace")
	}
	if call.Crontab != "" {
		return call.printCrontabRBAC()
	}
	return printOut(manifest.RBAC(call.Config, call.Requirement().Uses()))
}

// printCrontabRBAC prints one Role that covers all the jobs of the crontab.
func (call *invocation) printCrontabRBAC() error {
	jobs, _, err := call.CrontabJobs()
	if err != nil {
		return err
	}
	if len(jobs) == 0 {
		return errors.New("the crontab has no jobs, and a Role that names no Lease would be for all; add one first")
	}
	var leases []string
	needs := *call.Config
	for _, job := range jobs {
		leases = append(leases, job.Leases...)
		if job.Events {
			needs.Events = true
		}
	}
	return printOut(manifest.RBAC(&needs, leases))
}
