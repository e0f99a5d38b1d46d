package database

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"leaderexec/testscripts/rig"
)

// Connect opens a session of the superuser's. It finds the table in either schema, and can undo a database's being read-only.
func (s *Server) Connect(ctx context.Context, database string) (*pgconn.PgConn, error) {
	const settings = "sslmode=disable&default_transaction_read_only=off&search_path=public,leaderexec"
	return pgconn.Connect(ctx, fmt.Sprintf("postgres://%s@%s/%s?%s", admin, s.Address(), database, settings))
}

// SQL runs statements as the superuser. It returns the last one's rows as lines, with | between the values.
func (s *Server) SQL(database, statements string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	connection, err := s.Connect(ctx, database)
	if err != nil {
		return "", err
	}
	defer connection.Close(ctx)
	results, err := connection.Exec(ctx, statements).ReadAll()
	if err != nil {
		return "", fmt.Errorf("%s: %w", statements, err)
	}
	var lines []string
	for _, row := range results[len(results)-1].Rows {
		lines = append(lines, string(bytes.Join(row, []byte("|"))))
	}
	return strings.Join(lines, "\n"), nil
}

// Hold runs statements in a transaction, and keeps that open until end is called.
func (s *Server) Hold(database, statements string) (end func(), err error) {
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	connection, err := s.Connect(ctx, database)
	if err != nil {
		return nil, err
	}
	end = func() { _ = connection.Close(context.Background()) }
	if err := connection.Exec(ctx, "BEGIN; "+statements).Close(); err != nil {
		end()
		return nil, err
	}
	return end, nil
}

// EndSessions terminates all other connections to a database.
func (s *Server) EndSessions(database string) error {
	_, err := s.SQL(database, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()")
	return err
}

// RefuseWALFunctions has a database deny them to all but the superuser, as Aurora does.
func (s *Server) RefuseWALFunctions(database string) error {
	_, err := s.SQL(database, "REVOKE EXECUTE ON FUNCTION pg_current_wal_lsn() FROM PUBLIC")
	return err
}

// NewDatabase makes an empty one that the User owns, and returns its name.
func (s *Server) NewDatabase() (string, error) {
	name := fmt.Sprintf("test_%s_%d", s.port, s.databases.Add(1))
	_, err := s.SQL("postgres", "CREATE DATABASE "+name+" OWNER "+User)
	return name, err
}

// await waits until a query's answer is true.
func (s *Server) await(query string) error {
	var answer string
	var err error
	if !rig.Await(waitTimeout, func() bool {
		answer, err = s.SQL("postgres", query)
		return err != nil || answer == "t"
	}) {
		return fmt.Errorf("%s: the answer stays %q", query, answer)
	}
	return err
}

// Set changes a setting of the whole server, and waits until new connections have it. Give the value as SHOW prints it.
func (s *Server) Set(name, value string) error {
	for _, statement := range []string{fmt.Sprintf("ALTER SYSTEM SET %s = '%s'", name, value), "SELECT pg_reload_conf()"} {
		if _, err := s.SQL("postgres", statement); err != nil {
			return err
		}
	}
	return s.await(fmt.Sprintf("SELECT current_setting('%s') = '%s'", name, value))
}
