package database

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"leaderexec/testscripts/loopback"
)

// A Bouncer is a PgBouncer in transaction mode. It insists on TLS and the password, whether or not its server does.
type Bouncer struct{ daemon }

// bouncerSettings has a small pool, and hands its connections round, so that clients do share them.
const bouncerSettings = `[databases]
* = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
max_client_conn = 300
auth_type = scram-sha-256
auth_file = users
client_tls_sslmode = require
client_tls_cert_file = %s
client_tls_key_file = %s
server_tls_sslmode = prefer
`

// NewBouncer starts one for all databases of the server. The caller must Close it.
func (s *Server) NewBouncer() (*Bouncer, error) {
	root, err := fetched("LEADEREXEC_TEST_PGBOUNCER")
	if err != nil {
		return nil, err
	}
	b := &Bouncer{daemon{port: loopback.FreePort()}}
	if b.dir, err = os.MkdirTemp("", "leaderexec-pgbouncer-"); err != nil {
		return nil, err
	}
	libraries, _ := filepath.Glob(filepath.Join(root, "usr/lib/*-linux-gnu"))
	if err = errors.Join(b.certify(), b.write("users", fmt.Sprintf("%q %q\n", User, Password)),
		b.write("pgbouncer.ini", fmt.Sprintf(bouncerSettings, s.port, b.port, b.Certificate(), b.key()))); err == nil {
		err = b.launch(unprivileged(filepath.Join(root, "usr/sbin/pgbouncer"), "pgbouncer.ini"), []string{"LD_LIBRARY_PATH=" + strings.Join(libraries, ":")}, b.listens)
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Bouncer) listens() bool {
	connection, err := net.Dial("tcp", b.Address())
	return err == nil && connection.Close() == nil
}

// URL has the password, and verifies the Bouncer.
func (b *Bouncer) URL(database string) string { return b.url(true, database, b.Address()) }
