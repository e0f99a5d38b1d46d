package postgres

import (
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"leaderexec/lock/store/postgres/trust"
)

// A code is an SQLSTATE. The names follow the appendix "PostgreSQL Error Codes" of its manual.
type code string

const (
	protocolViolation       code = "08P01" // PgBouncer uses this for all its own errors.
	featureNotSupported     code = "0A000"
	invalidParameterValue   code = "22023"
	untranslatableCharacter code = "22P05"
	uniqueViolation         code = "23505"
	readOnlyTransaction     code = "25006"
	invalidAuthorization    code = "28000"
	invalidPassword         code = "28P01"
	invalidCatalogName      code = "3D000" // The database does not exist.
	invalidSchemaName       code = "3F000"
	serializationFailure    code = "40001"
	insufficientPrivilege   code = "42501"
	syntaxError             code = "42601"
	undefinedObject         code = "42704" // For example, an unknown setting.
	duplicateObject         code = "42710"
	undefinedFunction       code = "42883"
	undefinedTable          code = "42P01"
	duplicateSchema         code = "42P06"
	duplicateTable          code = "42P07"
	diskFull                code = "53100"
	tooManyConnections      code = "53300"
	notInPrerequisiteState  code = "55000"
	cantChangeRuntimeParam  code = "55P02"
	lockNotAvailable        code = "55P03"
)

// dataException is the class of codes for a value that the server cannot store.
const dataException = "22"

var (
	// creationRaceCodes are the ways in which CREATE ... IF NOT EXISTS loses a race.
	creationRaceCodes = []code{uniqueViolation, duplicateSchema, duplicateTable, duplicateObject}

	// layoutChangeCodes suggest that a statement was built for an outdated layout: the table has
	// moved or gone, or the functions that give the timeline are no longer available.
	layoutChangeCodes = []code{
		undefinedTable, invalidSchemaName, insufficientPrivilege,
		notInPrerequisiteState, featureNotSupported, undefinedFunction,
	}
)

func hasCode(err error, codes ...code) bool {
	serverErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, code(serverErr.Code))
}

func hasClass(err error, class string) bool {
	serverErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && strings.HasPrefix(serverErr.Code, class)
}

func isReadOnly(err error) bool {
	return hasCode(err, readOnlyTransaction) || errors.Is(err, trust.ErrStandby)
}

// isConnectError reports whether err occurred while connecting or logging in.
func isConnectError(err error) bool {
	_, ok := errors.AsType[*pgconn.ConnectError](err)
	return ok
}

// An errorText is part of the message of an error that can be recognised in no other way. pgconn
// and crypto/x509 give these errors no distinct type, and PgBouncer gives all of its own one code.
type errorText string

const (
	textInvalidSSLMode  errorText = "sslmode is invalid"
	textChannelBinding  errorText = "channel binding required"
	textRequireAuth     errorText = "require_auth check failed"
	textTLSRefused      errorText = "server refused TLS connection"
	textCommonNameOnly  errorText = "legacy Common Name"
	textBadCertificate  errorText = "x509: "
	textPoolerBadLogin  errorText = "authentication failed"
	textPoolerNoDB      errorText = "no such database"
	textPoolerParameter errorText = "unsupported startup parameter"
	textPoolerFull      errorText = "no more connections"
)

func hasText(err error, text errorText) bool {
	return strings.Contains(err.Error(), string(text))
}

func isPoolerError(err error, text errorText) bool {
	return hasCode(err, protocolViolation) && hasText(err, text)
}
