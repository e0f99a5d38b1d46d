package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"leaderexec/internal/printable"
	"leaderexec/lock/lease"
)

const (
	statusTimeout = 30 * time.Second
	// usualLease is for subcommands, which have no --lease-duration of their own.
	usualLease = 15 * time.Second
)

func showStatus(call *invocation) error {
	var where Place
	var name string
	var err error
	if len(call.Words) == 0 && call.has("succeeded-within") {
		return fmt.Errorf("%s is about one Lease; name it", call.given["succeeded-within"].name)
	}
	if len(call.Words) == 0 {
		where, err = call.openAndLogIn()
	} else {
		where, name, err = call.openNamed()
	}
	if err != nil {
		return err
	}
	leases, failure := call.readLeases(where, name)
	if _, incurable := errors.AsType[lease.IncurableError](failure); failure != nil && where.Cluster != nil && !incurable && !errors.Is(failure, lease.ErrRefused) {
		failure = fmt.Errorf("%w; check the server and the network", failure)
	}
	if failure != nil && len(leases) == 0 {
		return failure
	}
	var out strings.Builder
	switch {
	case call.Output == JSON:
		data, err := json.MarshalIndent(leases, "", "  ")
		if err != nil {
			return err
		}
		for line := range strings.SplitSeq(string(data), "\n") {
			out.WriteString(printable.Escape(line) + "\n")
		}
	case call.has("succeeded-within") && !call.has("output"):
		if leases[0].SucceededWithin(call.SucceededWithin) == nil {
			fmt.Fprintf(&out, "%s last succeeded %s\n", name, age(leases[0].LastSuccess, " ago"))
		}
	case len(leases) > 0:
		writeLeases(&out, leases, call.Output == formatWide)
		if len(call.Words) > 0 {
			writeRuns(&out, slices.Concat(leases[0].Keys, leases[0].Periods))
		}
		if len(call.Words) > 0 && call.Output == formatWide {
			writeDetails(&out, leases[0])
		}
	}
	if err := printOut(out.String()); err != nil {
		return err
	}
	if call.has("succeeded-within") {
		return leases[0].SucceededWithin(call.SucceededWithin)
	}
	return failure
}

// SucceededWithin fails with status 1, and one line that says why.
func (l Lease) SucceededWithin(limit time.Duration) error {
	since := time.Since(l.LastSuccess).Truncate(time.Second) // The Lease stores whole seconds.
	why := fmt.Sprintf("%s last succeeded %s, not within %v", l.Name, age(l.LastSuccess, " ago"), limit)
	switch {
	case l.LastSuccess.IsZero():
		why = l.Name + " has never succeeded"
	case since.Abs() <= limit:
		return nil
	case since < 0:
		why += "; check the clocks"
	}
	if len(l.History) > 0 {
		why += fmt.Sprintf("; its last term ended %s: %s", age(l.History[0].End, " ago"), l.LastOutcome())
	}
	return exitError{1, errors.New(why)}
}

// readLeases reads all if the name is empty. It may return some along with an error.
func (call *invocation) readLeases(where Place, name string) ([]Lease, error) {
	ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
	defer cancel()
	leases := []Lease{}
	add := func(r lease.Record) { leases = append(leases, Describe(r, time.Now())) }
	if name != "" {
		record, err := where.Store.Get(ctx, name)
		if err != nil {
			return nil, err
		}
		if add(record); !record.Exists() {
			call.warnOfMissing(where, name)
		}
		return leases, nil
	}
	if err := where.Store.List(ctx, add); err != nil || len(leases) > 0 {
		return leases, err
	}
	if absence := where.Absence(); absence != "" {
		call.log.Warn().Msg(absence)
	} else if call.Output != JSON {
		call.log.Info().Msgf("no Leases in namespace %q of %s", where.Namespace, where.Server)
	}
	return leases, nil
}
