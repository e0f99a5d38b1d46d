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
	// fromPooler is PgBouncer's code for all its own refusals.
	fromPooler code = "08P01"
)

// madeByAnother are the ways in which CREATE ... IF NOT EXISTS loses a race.
var madeByAnother = []code{"23505", "42P07", "42710"}

func hasCode(err error, codes ...code) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, code(refusal.Code))
}

func isReadOnly(err error) bool {
	return hasCode(err, readOnlyTransaction) || hasCode(err, notInThisState) && strings.Contains(err.Error(), "recovery") || errors.Is(err, pgconn.ErrReadOnlyConnection)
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
	if err == nil {
		s.worked.Store(a, true)
		return nil
	}
	what := fmt.Sprintf("cannot %s Lease %q", a, name)
	if name == "" {
		what = fmt.Sprintf("cannot %s the Leases", a)
	}
	// The library puts each host's failure on a line of its own.
	failure := strings.Join(slices.Compact(strings.Split(strings.TrimPrefix(err.Error(), "failed to connect to "), "\n\t")), "; ")
	failure = strings.Replace(failure, ":; ", ": ", 1)
	if said, ok := errors.AsType[*pgconn.PgError](err); ok {
		failure = "the server says: " + said.Message // The rest is about tries that did not matter.
	}
	remedy, passes := explain(err, s.session.config)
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

// explain returns no remedy for what may be just the network. With passes set, waiting may cure the fault.
func explain(err error, config *pgconn.Config) (remedy string, passes bool) {
	pooler := func(text string) bool { return hasCode(err, fromPooler) && strings.Contains(err.Error(), text) }
	badLogin := hasCode(err, wrongPassword) || pooler("authentication failed")
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case strings.Contains(err.Error(), "legacy Common Name"):
		return "give the server a certificate with its name as a subjectAltName, or use sslmode=verify-ca", false
	case untrusted || strings.Contains(err.Error(), "x509: "):
		return "check the host's name, and give the server's certificate authority with sslrootcert or PGSSLROOTCERT", false
	case badLogin && config.Password == "":
		return "no password was found; check the user in the URL, and give its password in ~/.pgpass or PGPASSWORD", false
	case badLogin:
		return "the user in the URL or the password is wrong; PGPASSWORD comes before ~/.pgpass, and both are read only when leaderexec starts", false
	case hasCode(err, noDatabase), pooler("no such database"):
		return "create that database, or correct its name in the URL", false
	case hasCode(err, notAuthorized):
		return "check the user and sslmode in the URL, and the server's pg_hba.conf", false
	case hasCode(err, noRight, noSchema):
		return `this user lacks a right; have an administrator run what "leaderexec rbac --store URL" prints, and grant CONNECT if that is missing`, false
	case hasCode(err, unknownSetting, fixedSetting), pooler("unsupported startup parameter"):
		return "remove that setting from the URL", false
	case hasCode(err, tooManyConnections), pooler("no more connections"):
		return "each leaderexec takes one connection; raise the limit, or end idle ones", true
	case hasCode(err, diskFull):
		return "the database's disk is full; free some room there", true
	case errors.Is(err, pgconn.ErrReadOnlyConnection):
		return "each host that answers is read-only; promote one, or add the primary to the URL", true
	case isReadOnly(err):
		return "the server is read-only; name the primary, or list all hosts, as in postgres://user@a,b/database", false
	case hasCode(err, untranslatable):
		return "the database's encoding lacks a character of the identity or the message; use a database in UTF8", false
	case strings.Contains(err.Error(), "server refused TLS connection") && insistsOnTLS(config):
		return "turn ssl on in the server, or choose another sslmode", false
	}
	return "", true
}

// insistsOnTLS is false for sslmode=prefer, where a refusal of TLS is not why the login failed.
func insistsOnTLS(config *pgconn.Config) bool {
	return config.TLSConfig != nil && !slices.ContainsFunc(config.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.TLSConfig == nil })
}
