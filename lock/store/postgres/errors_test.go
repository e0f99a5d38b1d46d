package postgres

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"leaderexec/lock/lease"
	"leaderexec/lock/store/postgres/trust"
)

func serverError(c code) error { return &pgconn.PgError{Code: string(c), Message: "no"} }

func TestRemedies(t *testing.T) {
	isolateEnvironment(t)
	poolerError := func(message string) error {
		return &pgconn.PgError{Code: string(protocolViolation), Message: message}
	}
	refusedTLS := errors.New("server refused TLS connection")
	for _, tt := range []struct {
		query     string
		err       error
		remedy    string
		temporary bool
	}{
		{err: io.EOF, temporary: true},
		{err: errRowLocked, remedy: "pg_stat_activity", temporary: true},
		{err: trust.ErrStandby, remedy: "name the primary", temporary: true},
		{err: errTwoTables, remedy: "drop one table"},
		{err: serverError(invalidPassword), remedy: "no password was found"},
		{err: serverError(invalidPassword), query: "password=x", remedy: "password is wrong"},
		{err: serverError(insufficientPrivilege), remedy: "leaderexec rbac"},
		{err: serverError(diskFull), remedy: "disk is full", temporary: true},
		{err: serverError(syntaxError), temporary: true}, // Only a login blames the URL for this.
		{err: poolerError("no such database: d"), remedy: "create that database"},
		{err: poolerError("no more connections allowed"), remedy: "raise the limit", temporary: true},
		{err: refusedTLS, query: "sslmode=require", remedy: "turn ssl on"},
		{err: refusedTLS, query: "sslmode=prefer", temporary: true},
	} {
		got := diagnose(tt.err, must(ParseAddress("postgres://u@h/d?"+tt.query)))
		remedyMatches := strings.Contains(got.remedy, tt.remedy) && (got.remedy == "") == (tt.remedy == "")
		if !remedyMatches || got.temporary != tt.temporary {
			t.Errorf("%v with %q: got %+v", tt.err, tt.query, got)
		}
	}
}

func TestWhenAFailureIsIncurable(t *testing.T) {
	isolateEnvironment(t)
	denied := serverError(insufficientPrivilege)
	for name, tt := range map[string]struct {
		succeeded, failed  action
		err                error
		refused, incurable bool
	}{
		"the network":                   {failed: reading, err: io.EOF},
		"a temporary refusal":           {failed: writing, err: serverError(diskFull), refused: true},
		"the first read is denied":      {failed: reading, err: denied, refused: true, incurable: true},
		"a later read is denied":        {succeeded: reading, failed: reading, err: denied, refused: true},
		"a watch is denied after reads": {succeeded: reading, failed: watching, err: denied, refused: true},
		"the first write is denied": {
			succeeded: reading, failed: writing, err: denied, refused: true, incurable: true,
		},
	} {
		store := &Store{address: must(ParseAddress("postgres://u@h/d"))}
		if tt.succeeded != "" {
			must(0, store.recordResult(tt.succeeded, "job", nil))
		}
		err := store.recordResult(tt.failed, "job", tt.err)
		if err == nil || errors.Is(err, lease.ErrRefused) != tt.refused || lease.Incurable(err) != tt.incurable {
			t.Errorf("%s: got %#v", name, err)
		}
	}
}
