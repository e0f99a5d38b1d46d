package postgres

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"leaderexec/lock/lease"
)

// A code is an SQLSTATE.
type code string

const (
	undefinedTable       code = "42P01"
	serializationFailure code = "40001"
	wrongPassword        code = "28P01"
	notAuthorized        code = "28000"
	noDatabase           code = "3D000"
	noSchema             code = "3F000"
	noRight              code = "42501"
	unknownSetting       code = "42704"
	fixedSetting         code = "55P02"
	readOnlyTransaction  code = "25006"
	notInThisState       code = "55000"
	tooManyConnections   code = "53300"
	diskFull             code = "53100"
	untranslatable       code = "22P05"
	badValue             code = "22023"
	badSyntax            code = "42601"
	notSupported         code = "0A000"
	undefinedFunction    code = "42883"
	lockNotAvailable     code = "55P03"
	// fromPooler is PgBouncer's code for all its own refusals.
	fromPooler code = "08P01"
)

// madeByAnother are the ways in which CREATE ... IF NOT EXISTS loses a race.
var madeByAnother = []code{"23505", "42P06", "42P07", "42710"}

func hasCode(err error, codes ...code) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, code(refusal.Code))
}

// dataException is the class of codes for a value that the server cannot take.
const dataException = "22"

func hasClass(err error, class string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && strings.HasPrefix(refusal.Code, class)
}

func isReadOnly(err error) bool {
	return hasCode(err, readOnlyTransaction) || errors.Is(err, errStandby)
}

// An action is a kind of request.
type action string

const (
	reading  action = "read"
	writing  action = "write"
	watching action = "watch"
)

// classify notes a success, or words a failure. A fault is incurable only if such a request has never worked.
func (s *Store) classify(a action, name string, err error) error {
	if err == nil || errors.Is(err, lease.ErrConflict) {
		s.worked.Store(a, true)
		return err
	}
	what := fmt.Sprintf("cannot %s Lease %q", a, name)
	if name == "" {
		what = fmt.Sprintf("cannot %s the Leases", a)
	}
	failure := describe(err)
	remedy, passes := explain(err, s.address)
	if remedy == "" {
		return fmt.Errorf("%s: %s", what, failure)
	}
	refusal := lease.Refused(fmt.Errorf("%s: %s; %s", what, failure, remedy))
	_, loggingIn := errors.AsType[*pgconn.ConnectError](err)
	_, hasRead := s.worked.Load(reading)
	if _, worked := s.worked.Load(a); worked || passes || hasRead && (loggingIn || a == watching) {
		return refusal
	}
	return lease.IncurableError{Err: refusal}
}

// describe puts an error on one line.
func describe(err error) string {
	if said, ok := errors.AsType[*pgconn.PgError](err); ok {
		return "the server says: " + said.Message // The rest is about tries that did not matter.
	}
	// The library puts each host's failure on a line of its own.
	failure := strings.Join(slices.Compact(strings.Split(strings.TrimPrefix(err.Error(), "failed to connect to "), "\n\t")), "; ")
	return strings.NewReplacer(":; ", ": ", "ValidateConnect failed: ", "").Replace(failure)
}

const twoTablesRemedy = "stop any leaderexec 0.3.0 that uses this database, and drop one table along with the sequence " + sequenceName + " beside it: " +
	"those in " + string(publicSchema) + ", or those in " + string(ownSchema) + " if 0.3.0 has to stay. That table's keys, holds and pauses are lost with it"

// explain returns no remedy for what may be just the network. With passes set, waiting may cure the fault.
func explain(err error, address *Address) (remedy string, passes bool) {
	pooler := func(text string) bool { return hasCode(err, fromPooler) && strings.Contains(err.Error(), text) }
	badLogin := hasCode(err, wrongPassword) || pooler("authentication failed")
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, loggingIn := errors.AsType[*pgconn.ConnectError](err)
	switch {
	case errors.Is(err, errTwoTables):
		return twoTablesRemedy, false
	case errors.Is(err, errRowSecurity):
		return "turn it off with ALTER TABLE ... DISABLE ROW LEVEL SECURITY, or give this user BYPASSRLS", false
	case errors.Is(err, errRowLocked):
		return "end that session's transaction, or check the synchronous standby if its commit is waiting; pg_stat_activity shows both", true
	case errors.Is(err, errUnacknowledged):
		return "a failover could lose such a write, so it does not count; check the synchronous standby", true
	case strings.Contains(err.Error(), "legacy Common Name"):
		return "give the server a certificate with its name as a subjectAltName, or use sslmode=verify-ca", false
	case untrusted || strings.Contains(err.Error(), "x509: "):
		return "check the host's name, and give the server's certificate authority with sslrootcert or PGSSLROOTCERT", false
	case badLogin && address.password() == "":
		return "no password was found; check the user in the URL, and give its password in ~/.pgpass or PGPASSWORD", false
	case badLogin:
		return "the user in the URL or the password is wrong; the URL and PGPASSWORD come before ~/.pgpass, and only that file is read again for each connection", false
	case hasCode(err, noDatabase), pooler("no such database"):
		return "create that database, or correct its name in the URL", false
	case hasCode(err, notAuthorized):
		return "check the user and sslmode in the URL, and the server's pg_hba.conf", false
	case hasCode(err, noRight, noSchema):
		return `this user lacks a permission; have an administrator run what "leaderexec rbac --store URL" prints, with --allow status for an account that only monitors, and grant CONNECT if that is missing`, false
	case hasCode(err, unknownSetting, fixedSetting), pooler("unsupported startup parameter"):
		return "remove that setting from the URL", false
	case loggingIn && hasCode(err, badValue, badSyntax):
		return "correct that setting in the URL", false
	case hasCode(err, tooManyConnections), pooler("no more connections"):
		return "each leaderexec takes one connection; raise the limit, or end idle ones", true
	case hasCode(err, diskFull):
		return "the database's disk is full; free some room there", true
	case isReadOnly(err):
		return "only a read-only server answers; unless a restart or a failover is under way, name the primary, or list all hosts, as in postgres://user@a,b/database", true
	case hasCode(err, untranslatable):
		return "the database's encoding lacks a character of the identity or the message; use a database in UTF8", false
	case strings.Contains(err.Error(), "channel binding required"):
		return "channel binding needs TLS and a password login by SCRAM; turn those on in the server, or remove channel_binding and PGCHANNELBINDING", false
	case strings.Contains(err.Error(), "require_auth check failed"):
		return "correct require_auth in the URL, or the server's pg_hba.conf", false
	case strings.Contains(err.Error(), "server refused TLS connection") && insistsOnTLS(address.config):
		return "turn ssl on in the server, or choose another sslmode", false
	}
	return "", true
}

// insistsOnTLS is false for sslmode=prefer, where a refusal of TLS is not why the login failed.
func insistsOnTLS(config *pgconn.Config) bool {
	return config.TLSConfig != nil && !slices.ContainsFunc(config.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.TLSConfig == nil })
}
