package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"leaderexec/internal/config"
	"leaderexec/internal/status"
	"leaderexec/internal/wiring"
	"leaderexec/lock/lease"
)

const statusTimeout = 30 * time.Second

func (call *invocation) showStatus() error {
	var where wiring.Place
	var name string
	var err error
	switch {
	case len(call.Words) > 0:
		where, name, err = call.openNamed()
	case call.SucceededWithin > 0:
		err = fmt.Errorf("%s is about one Lease; name it", call.Source("succeeded-within"))
	default:
		where, err = call.openAndLogIn()
	}
	if err != nil {
		return err
	}
	leases, failure := call.readLeases(where, name)
	_, incurable := errors.AsType[lease.IncurableError](failure)
	if failure != nil && where.Cluster != nil && !incurable && !errors.Is(failure, lease.ErrRefused) {
		failure = fmt.Errorf("%w; check the server and the network", failure)
	}
	if failure != nil && len(leases) == 0 {
		return failure
	}
	if call.SucceededWithin > 0 {
		failure = failWith(1, leases[0].SucceededWithin(call.SucceededWithin))
	}
	switch {
	case call.Output == config.JSON:
		err = printOut(status.JSON(leases))
	case call.Output == config.OneLine && failure == nil:
		err = printOut(leases[0].Success()+"\n", nil)
	case call.Output != config.OneLine && len(leases) > 0:
		err = printOut(status.Table(leases, name != "", call.Output == config.Wide), nil)
	}
	return cmp.Or(err, failure)
}

// readLeases reads all if the name is empty. It may return some along with an error.
func (call *invocation) readLeases(where wiring.Place, name string) ([]status.Lease, error) {
	ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
	defer cancel()
	leases := []status.Lease{}
	add := func(r lease.Record) { leases = append(leases, status.Describe(r, time.Now())) }
	if name != "" {
		record, err := where.Store.Get(ctx, name)
		if err != nil {
			return nil, err
		}
		add(record)
		if !record.Exists() {
			where.WarnOfMissing(name)
		}
		return leases, nil
	}
	if err := where.Store.List(ctx, add); err != nil || len(leases) > 0 {
		return leases, err
	}
	if absence := where.Absence(); absence != "" {
		call.log.Warn().Msg(absence)
	} else if call.Output != config.JSON {
		call.log.Info().Msgf("no Leases in namespace %q of %s", where.Namespace, where.Server)
	}
	return leases, nil
}
