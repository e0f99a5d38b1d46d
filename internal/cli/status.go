package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"leaderexec/internal/backend"
	"leaderexec/internal/config"
	"leaderexec/internal/printable"
	"leaderexec/internal/status"
	"leaderexec/internal/wiring"
	"leaderexec/lock/lease"
)

const statusTimeout = 30 * time.Second

// A scope is the Leases that a subcommand is about: all of its source, or the one with its name.
type scope struct {
	wiring.Place
	source backend.Reader
	name   string
}

func (call *invocation) openScope() (s scope, err error) {
	switch {
	case len(call.Words) > 0:
		s.Place, s.name, err = call.openNamed()
	case call.SucceededWithin > 0:
		err = fmt.Errorf("%s is about one Lease; name it", call.Source("succeeded-within"))
	default:
		s.Place, err = call.openAndLogIn()
	}
	if s.source = s.Store; err == nil && call.Operation.AllNamespaces {
		s.source = s.AllNamespaces()
	}
	return s, err
}

// read gives each Record its namespace. It may return some along with an error.
func (s scope) read() (records []lease.Record, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
	defer cancel()
	add := func(r lease.Record) { records = append(records, s.placed(r)) }
	if s.name == "" {
		err = s.source.List(ctx, add)
	} else if record, failure := s.Store.Get(ctx, s.name); failure != nil {
		err = failure
	} else {
		add(record)
		var slots []lease.Record
		slots, err = s.ReadSlots(ctx, record)
		for _, slot := range slots {
			add(slot)
		}
	}
	if err != nil && s.HasServer() && !lease.Incurable(err) && !errors.Is(err, lease.ErrRefused) {
		err = fmt.Errorf("%w; check the server and the network", err)
	}
	return records, err
}

func (s scope) placed(r lease.Record) lease.Record {
	r.Namespace = cmp.Or(r.Namespace, s.Namespace)
	return r
}

func (call *invocation) showStatus() error {
	in, err := call.openScope()
	if err != nil {
		return err
	}
	records, failure := in.read()
	switch {
	case failure != nil && len(records) == 0:
		return failure
	case call.Operation.Check:
		return cmp.Or(call.check(in, records), failure)
	case len(records) == 0 || !records[0].Exists():
		call.explainNothing(in)
	}
	columns := status.Columns{Wide: call.Output == config.Wide, Namespace: call.Operation.AllNamespaces}
	if call.Operation.Watch && failure == nil {
		return call.watch(in, records, &status.Feed{Columns: columns, JSON: call.Output == config.JSON})
	}
	leases := status.DescribeAll(records, time.Now())
	if call.SucceededWithin > 0 {
		failure = failWith(1, leases[0].SucceededWithin(call.SucceededWithin))
	}
	switch {
	case call.Output == config.JSON:
		err = printOut(status.JSON(leases))
	case call.Output == config.OneLine && failure == nil:
		err = printOut(leases[0].Success()+"\n", nil)
	case call.Output != config.OneLine && len(leases) > 0:
		err = printOut(status.Table(leases, in.name != "", columns), nil)
	}
	return cmp.Or(err, failure)
}

func (call *invocation) explainNothing(in scope) {
	if in.name != "" {
		in.WarnOfMissingLease(in.name)
	} else if absence := in.ExplainMissingNamespace(); absence != "" {
		call.log.Warn().Msg(absence)
	} else if call.Operation.AllNamespaces && call.Output != config.JSON {
		call.log.Info().Msgf("no Leases in any namespace of %s", in.Server)
	} else if call.Output != config.JSON {
		call.log.Info().Msgf("no Leases in namespace %q of %s", in.Namespace, in.Server)
	}
}

// check fails for a place that does not exist, since a monitor would otherwise pass for ever.
func (call *invocation) check(in scope, records []lease.Record) error {
	if len(records) == 0 {
		if absence := in.ExplainMissingNamespace(); absence != "" {
			return errors.New(absence)
		}
	}
	var lines string
	faulty := slices.DeleteFunc(slices.Clone(records), func(r lease.Record) bool {
		fault, name := status.Fault(r, time.Now()), r.Name
		if call.Operation.AllNamespaces {
			name = r.Namespace + "/" + name
		}
		if fault != "" {
			lines += printable.Escape(name+" "+fault) + "\n"
		}
		return fault == ""
	})
	var err error
	if call.Output == config.JSON {
		lines, err = status.JSON(status.DescribeAll(faulty, time.Now()))
	}
	if err := printOut(lines, err); err != nil {
		return err
	} else if len(faulty) > 0 {
		return exitError{status: 1}
	}
	call.log.Info().Int("leases", len(records)).Msg("nothing is stale, failed or overdue")
	return nil
}
