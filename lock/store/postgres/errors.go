package postgres

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"leaderexec/lock/lease"
	"leaderexec/lock/store/postgres/trust"
)

var (
	errConnectionEnded = errors.New("the connection to the database has ended")
	errUnacknowledged  = errors.New("the server did not confirm the commit")
	errRowLocked       = errors.New("another database session has locked its row, or is stuck in a commit")
	errTwoTables       = errors.New("both " + publicSchema.table() + " and " + ownSchema.table() + " exist, " +
		"and candidates that use different ones would not exclude each other")

	// errPooled is incurable, which makes the election poll instead of watching.
	errPooled = lease.IncurableError{Err: errors.New("the database is behind a pooler such as PgBouncer, " +
		"which may not pass notifications on; connect to the server itself for quick handovers")}
)

// An action is a kind of request, as an error message names it.
type action string

const (
	reading  action = "read"
	writing  action = "write"
	watching action = "watch"
)

// recordResult takes the result of an action on the named Lease, or on all if name is empty. It
// remembers a success, and converts a failure to the error that [lease.Store] specifies.
func (s *Store) recordResult(a action, name string, err error) error {
	if err == nil || errors.Is(err, lease.ErrConflict) {
		s.succeeded.Store(a, true)
		return err
	}
	what := fmt.Sprintf("cannot %s Lease %q", a, name)
	if name == "" {
		what = fmt.Sprintf("cannot %s the Leases", a)
	}
	problem := diagnose(err, s.address)
	if problem.remedy == "" {
		return fmt.Errorf("%s: %s", what, describe(err))
	}
	refusal := lease.Refused(fmt.Errorf("%s: %s; %s", what, describe(err), problem.remedy))
	if problem.temporary || s.workedBefore(a, err) {
		return refusal
	}
	return lease.IncurableError{Err: refusal}
}

// workedBefore reports whether the step that failed with err has ever succeeded. If so, the
// configuration was right once, and the failure is not treated as incurable.
func (s *Store) workedBefore(a action, err error) bool {
	if s.hasSucceeded(a) {
		return true
	}
	// Logging in and watching need no more permissions than a read does.
	return s.hasSucceeded(reading) && (isConnectError(err) || a == watching)
}

func (s *Store) hasSucceeded(a action) bool {
	_, found := s.succeeded.Load(a)
	return found
}

// describe formats an error on one line.
func describe(err error) string {
	if serverErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		// The rest of the text is about other addresses or TLS modes, which did not matter.
		return "the server says: " + serverErr.Message
	}
	// pgconn puts each host's failure on a line of its own.
	text := strings.TrimPrefix(err.Error(), "failed to connect to ")
	lines := slices.Compact(strings.Split(text, "\n\t"))
	return strings.NewReplacer(":; ", ": ", "ValidateConnect failed: ", "").Replace(strings.Join(lines, "; "))
}

// A diagnosis says what the user can do about an error.
type diagnosis struct {
	// remedy is empty for an error that may just be the network's.
	remedy string
	// temporary is set if waiting may be enough.
	temporary bool
}

func permanent(remedy string) diagnosis { return diagnosis{remedy: remedy} }
func temporary(remedy string) diagnosis { return diagnosis{remedy: remedy, temporary: true} }

const twoTablesRemedy = "stop any leaderexec 0.3.0 that uses this database, " +
	"and drop one table along with the sequence " + sequenceName + " beside it: " +
	"those in " + string(publicSchema) + ", or those in " + string(ownSchema) + " if 0.3.0 has to stay. " +
	"That table's keys, holds and pauses are lost with it"

// diagnose finds the remedy for an error. A failure to connect combines the errors of several
// addresses, so several cases may match, and the first one wins.
func diagnose(err error, address *Address) diagnosis {
	badLogin := hasCode(err, invalidPassword) || isPoolerError(err, textPoolerBadLogin)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	// This package's own errors.
	case errors.Is(err, errTwoTables):
		return permanent(twoTablesRemedy)
	case errors.Is(err, trust.ErrRowSecurity):
		return permanent("turn it off with ALTER TABLE ... DISABLE ROW LEVEL SECURITY, or give this user BYPASSRLS")
	case errors.Is(err, errRowLocked):
		return temporary("end that session's transaction, or check the synchronous standby if its commit is waiting; " +
			"pg_stat_activity shows both")
	case errors.Is(err, errRestoring):
		return temporary("writes resume once the holders have had time to put their Leases back")
	case errors.Is(err, errUnacknowledged):
		return temporary("a failover could lose such a write, so it does not count; check the synchronous standby")

	// The server's certificate.
	case hasText(err, textCommonNameOnly):
		return permanent("give the server a certificate with its name as a subjectAltName, or use sslmode=verify-ca")
	case untrusted, hasText(err, textBadCertificate):
		return permanent("check the host's name, " +
			"and give the server's certificate authority with sslrootcert or PGSSLROOTCERT")

	// The login, permissions and settings.
	case badLogin && address.password() == "":
		return permanent("no password was found; " +
			"check the user in the URL, and give its password in ~/.pgpass or PGPASSWORD")
	case badLogin:
		return permanent("the user in the URL or the password is wrong; " +
			"the URL and PGPASSWORD come before ~/.pgpass, and only that file is read again for each connection")
	case hasCode(err, invalidCatalogName), isPoolerError(err, textPoolerNoDB):
		return permanent("create that database, or correct its name in the URL")
	case hasCode(err, invalidAuthorization):
		return permanent("check the user and sslmode in the URL, and the server's pg_hba.conf")
	case hasCode(err, insufficientPrivilege, invalidSchemaName):
		return permanent("this user lacks a permission; " +
			`have an administrator run what "leaderexec rbac --store URL" prints, ` +
			"with --allow status for an account that only monitors, and grant CONNECT if that is missing")
	case hasCode(err, undefinedObject, cantChangeRuntimeParam), isPoolerError(err, textPoolerParameter):
		return permanent("remove that setting from the URL")
	case isConnectError(err) && hasCode(err, invalidParameterValue, syntaxError):
		return permanent("correct that setting in the URL")

	// The state of the server or the database.
	case hasCode(err, tooManyConnections), isPoolerError(err, textPoolerFull):
		return temporary("each leaderexec takes one connection; raise the limit, or end idle ones")
	case hasCode(err, diskFull):
		return temporary("the database's disk is full; free some room there")
	case isReadOnly(err):
		return temporary("only a read-only server answers, which is normal during a restart or a failover; " +
			"if it lasts, name the primary among the hosts, as in postgres://user@a,b/database")
	case hasCode(err, untranslatableCharacter):
		return permanent("the database's encoding lacks a character of the identity or the message; " +
			"use a database in UTF8")

	// Security that the client requires and the server does not offer.
	case hasText(err, textChannelBinding):
		return permanent("channel binding needs TLS and a password login by SCRAM; " +
			"turn those on in the server, or remove channel_binding and PGCHANNELBINDING")
	case hasText(err, textRequireAuth):
		return permanent("correct require_auth in the URL, or the server's pg_hba.conf")
	case hasText(err, textTLSRefused) && requiresTLS(address.config):
		return permanent("turn ssl on in the server, or choose another sslmode")

	default:
		return diagnosis{temporary: true}
	}
}

// requiresTLS is false for sslmode=prefer, where a refusal of TLS is not why the login failed.
func requiresTLS(config *pgconn.Config) bool {
	isPlain := func(fallback *pgconn.FallbackConfig) bool { return fallback.TLSConfig == nil }
	return config.TLSConfig != nil && !slices.ContainsFunc(config.Fallbacks, isPlain)
}
