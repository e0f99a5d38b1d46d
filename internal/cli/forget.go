package cli

import (
	"fmt"
	"strings"

	"leaderexec/internal/config"
	"leaderexec/lock/edit"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/feature/rollout"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
)

// forget carries out "leaderexec forget NAME KEY". KEY may be a --once key, a period, a revision or
// the word "sequence", so each of those features is asked to forget it.
func (call *invocation) forget() error {
	key, err := config.Key(call.Words[1])
	if err != nil {
		return fmt.Errorf("the key %w", err)
	}
	where, name, err := call.openNamed()
	if err != nil {
		return err
	}
	forgetKey := edit.Each(runs.Forget(key), schedule.Forget(key), rollout.Forget(key), queue.Forget(key))
	result, err := call.edit(where, name, 0, forgetKey)
	if err != nil {
		return err
	}
	switch {
	case result.Record.Exists() && strings.EqualFold(key, queue.SequenceName):
		call.log.Info().Msgf("any sequence may run on Lease %q again", name)
	case result.Changed:
		call.log.Info().Msgf("%q may run again", key)
	case result.Record.Exists():
		call.log.Warn().Msgf("Lease %q has no key %q, and no such revision; %q lists those it has",
			name, key, "leaderexec status -o wide "+name)
	default:
		where.WarnOfMissingLease(name)
	}
	return nil
}
