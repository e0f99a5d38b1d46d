package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"leaderexec/internal/config"
	"leaderexec/internal/printable"
	"leaderexec/internal/status"
	"leaderexec/lock/lease"
)

// showStatus carries out "leaderexec status [NAME]". If only some Leases can be read, it shows those
// and then fails.
func (call *invocation) showStatus() error {
	in, err := call.openStatusScope()
	if err != nil {
		return err
	}
	records, readErr := in.read()
	if readErr != nil && len(records) == 0 {
		return readErr
	}
	if call.Operation.Check {
		checkErr := call.checkStatus(in, records)
		return cmp.Or(checkErr, readErr)
	}
	if len(records) == 0 || !records[0].Exists() {
		call.explainNoLeases(in)
	}
	if call.Operation.Watch && readErr == nil {
		return call.watchStatus(in, records)
	}
	if call.SucceededWithin > 0 {
		return call.checkLastSuccess(in, records)
	}
	printErr := call.printStatus(in, records)
	return cmp.Or(printErr, readErr)
}

func (call *invocation) openStatusScope() (in scope, err error) {
	switch {
	case len(call.Words) > 0:
		in.where, in.name, err = call.openNamed()
	case call.SucceededWithin > 0:
		err = fmt.Errorf("%s needs the name of a Lease", call.Source("succeeded-within"))
	default:
		in.where, err = call.openAndLogIn()
	}
	if err != nil {
		return scope{}, err
	}
	in.reader = in.where.Store
	if call.Operation.AllNamespaces {
		in.reader = in.where.AllNamespaces()
	}
	return in, nil
}

func (call *invocation) statusColumns() status.Columns {
	return status.Columns{Wide: call.Output == config.Wide, Namespace: call.Operation.AllNamespaces}
}

// printStatus prints the Leases as JSON or as a table.
func (call *invocation) printStatus(in scope, records []lease.Record) error {
	now := time.Now()
	leases := status.DescribeAll(records, now)
	if call.Output == config.JSON {
		return printOut(status.JSON(leases))
	}
	if !slices.ContainsFunc(records, lease.Record.Exists) {
		return nil
	}
	columns := call.statusColumns()
	if in.name == "" {
		return writeStdout(status.Table(leases, false, columns) + status.Problems(leases, columns))
	}
	return writeStdout(status.Table(leases, true, columns) + status.Explain(leases, call.flagsToPaste(in), now))
}

// flagsToPaste select the store in a command that the user runs in the same shell. --store is left to
// its variable, if that is set, because only the variable may have the password.
func (call *invocation) flagsToPaste(in scope) string {
	if call.Database != nil && call.Source("store") != "--store" {
		return "--namespace " + printable.ShellWord(in.where.Namespace)
	}
	return in.where.Flags()
}

// explainNoLeases logs why there is nothing to show.
func (call *invocation) explainNoLeases(in scope) {
	if in.name != "" {
		call.log.Warn().Msgf("%v. If those are right, see the log of the leaderexec that should have created the Lease, "+
			"which may lack a permission or may not have found its command", in.where.MissingLeaseError(in.name))
		return
	}
	if explanation := in.where.ExplainMissingNamespace(); explanation != "" {
		call.log.Warn().Msg(explanation)
		return
	}
	if call.Output == config.JSON {
		return // The empty array is clear enough.
	}
	if call.Operation.AllNamespaces {
		call.log.Info().Msgf("no Leases in any namespace of %s", in.where.Server)
	} else {
		call.log.Info().Msgf("no Leases in namespace %q of %s", in.where.Namespace, in.where.Server)
	}
}

// checkLastSuccess carries out --succeeded-within for the named Lease, which is the first record.
func (call *invocation) checkLastSuccess(in scope, records []lease.Record) error {
	named := status.DescribeAll(records, time.Now())[0]
	verdict := failWith(exitUnsuccessful, named.SucceededWithin(call.SucceededWithin))
	if call.Output != config.OneLine {
		printErr := call.printStatus(in, records)
		return cmp.Or(printErr, verdict)
	}
	if verdict != nil {
		return verdict
	}
	return writeStdout(named.DescribeLastSuccess() + "\n")
}

// checkStatus carries out --check: it prints the Leases that have a problem, and exits 1 if there are any.
func (call *invocation) checkStatus(in scope, records []lease.Record) error {
	if len(records) == 0 {
		// A monitor with a mistyped namespace would otherwise pass forever.
		if explanation := in.where.ExplainMissingNamespace(); explanation != "" {
			return errors.New(explanation)
		}
	}
	faulty, report := findFaults(records, call.statusColumns(), time.Now())
	var err error
	if call.Output == config.JSON {
		err = call.printStatus(in, faulty)
	} else {
		err = writeStdout(report)
	}
	if err != nil {
		return err
	}
	if len(faulty) > 0 {
		return exitError{status: exitUnsuccessful}
	}
	call.log.Info().Int("leases", len(records)).Msg("nothing is stale, failed or overdue")
	return nil
}

// findFaults returns the Leases that fail the check. The report has a line for each of them, and for
// each pause that has no end.
func findFaults(records []lease.Record, columns status.Columns, now time.Time) (faulty []lease.Record, report string) {
	var lines strings.Builder
	for _, record := range records {
		described := status.Describe(record, now)
		if described.Problem == "" {
			continue
		}
		lines.WriteString(printable.Escape(described.ProblemLine(columns)) + "\n")
		if described.FailsCheck {
			faulty = append(faulty, record)
		}
	}
	return faulty, lines.String()
}
