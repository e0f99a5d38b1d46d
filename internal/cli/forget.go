package cli

import (
	"fmt"
	"strings"

	"leaderexec/internal/config"
	"leaderexec/internal/wiring"
	"leaderexec/lock/feature/queue"
)

// forget carries out "leaderexec forget NAME KEY".
func (call *invocation) forget() error {
	key, err := config.Key(call.Words[1])
	if err != nil {
		return fmt.Errorf("the key %w", err)
	}
	where, name, err := call.openNamed()
	if err != nil {
		return err
	}
	result, err := call.edit(where, name, 0, wiring.Forget(key))
	if err != nil {
		return err
	}
	switch {
	case result.Record.Exists() && strings.EqualFold(key, queue.SequenceName):
		call.log.Info().Msgf("any sequence may run on Lease %q again", name)
	case result.Changed:
		call.log.Info().Msgf("%q may run again", key)
	case result.Record.Exists():
		call.log.Warn().Msgf("Lease %q has no key %q, and no such revision; %q lists its keys and revisions",
			name, key, "leaderexec status -o wide "+name)
	default:
		where.WarnOfMissingLease(name)
	}
	return nil
}
