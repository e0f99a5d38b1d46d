// Package database runs real PostgreSQL servers and PgBouncers on loopback. The tests, the chaos
// run and the benchmark share it. It needs the group "database" of scripts/tools.
package database

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"

	"leaderexec/testscripts/loopback"
)

const (
	// admin is the superuser, and needs no password.
	admin = "admin"
	// User owns each new database, and is no superuser.
	User = "tester"
	// Password is the User's, and is asked for only with [Options.TLS]. Other users always need theirs.
	Password = "hunter2-hunter2"
	// SmallDisk is the tablespace of [Options.SmallDisk].
	SmallDisk = "small"
)

// Options choose a Server. The zero value is the newest version, with no fsync.
type Options struct {
	// Old picks the oldest major version that is tested.
	Old   bool
	Fsync bool
	// TLS has the server insist on it, and on a password.
	TLS bool
	// SmallDisk adds a tablespace of two megabytes, in a mount namespace of the server's own.
	SmallDisk bool
	// Settings are further lines for postgresql.conf.
	Settings []string
}

// A Server is one PostgreSQL server. Its SQL may be run from several goroutines; all else is for one at a time.
type Server struct {
	daemon
	options Options
	bin     string
	// primary is set for a replica.
	primary   *Server
	databases atomic.Int64
}

// Start returns once the server answers. The caller must Close it.
func Start(options Options) (*Server, error) {
	variable := "LEADEREXEC_TEST_POSTGRES"
	if options.Old {
		variable = "LEADEREXEC_TEST_OLD_POSTGRES"
	}
	bin, err := fetched(variable)
	if err != nil {
		return nil, err
	}
	s := &Server{options: options, bin: bin}
	if err = s.create("cp", "-a", os.Getenv(variable+"_DATA")); err == nil {
		_, err = s.SQL("postgres", "CREATE USER "+User+" PASSWORD '"+Password+"'")
	}
	if err == nil && options.SmallDisk {
		_, err = s.SQL("postgres", fmt.Sprintf("CREATE TABLESPACE %s OWNER %s LOCATION '%s'", SmallDisk, User, s.path(SmallDisk)))
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// create runs a command that fills the data folder, which is added as its last word, and starts the server there.
func (s *Server) create(command ...string) (err error) {
	if s.dir, err = os.MkdirTemp("", "leaderexec-postgres-"); err != nil {
		return err
	}
	s.port = loopback.FreePort()
	if output, err := exec.Command(command[0], append(command[1:], s.path("data"))...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command[0], err, output)
	}
	settings := []string{
		"listen_addresses = '127.0.0.1'", "port = " + s.port, "unix_socket_directories = '" + s.dir + "'",
		"max_connections = 300", "shared_buffers = 16MB", "dynamic_shared_memory_type = mmap", "password_encryption = 'scram-sha-256'",
		"wal_keep_size = 64MB", fmt.Sprint("fsync = ", s.options.Fsync),
	}
	access := "local all all trust\nhost all,replication " + admin + " 127.0.0.1/32 trust\n"
	if s.options.TLS {
		settings = append(settings, "ssl = on", "ssl_cert_file = '"+s.Certificate()+"'", "ssl_key_file = '"+s.key()+"'")
		access += "hostssl all all 127.0.0.1/32 scram-sha-256\n"
		if err := s.certify(); err != nil {
			return err
		}
	} else {
		access += "host all " + User + " 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
	}
	if err := errors.Join(s.write("data/postgresql.conf", strings.Join(append(settings, s.options.Settings...), "\n")+"\n"), s.write("data/pg_hba.conf", access)); err != nil {
		return err
	}
	return s.Restart()
}

// Stop shuts the server down cleanly, and keeps its data.
func (s *Server) Stop() { s.end(syscall.SIGINT) }

// Crash stops the server with no checkpoint, and with no wait for a replica.
func (s *Server) Crash() { s.end(syscall.SIGQUIT) }

// Restart stops the server if it runs, and starts it at the same address.
func (s *Server) Restart() error {
	s.Stop()
	words := unprivileged(filepath.Join(s.bin, "postgres"), "-D", s.path("data"))
	if s.options.SmallDisk {
		words = append([]string{"unshare", "--map-root-user", "--mount", "sh", "-ec",
			`mkdir -p "$0"; mount -t tmpfs -o size=2m,mode=700 tmpfs "$0"; exec "$@"`, s.path(SmallDisk)}, words...)
	}
	return s.launch(words, nil, func() bool {
		_, err := s.SQL("postgres", "SELECT")
		return err == nil
	})
}

// Program returns the path of one of the server's client programs, such as pg_dump.
func (s *Server) Program(name string) string { return filepath.Join(s.bin, name) }

// SocketFolder has the server's Unix socket, where nobody needs a password.
func (s *Server) SocketFolder() string { return s.dir }

// URL is for the User. With [Options.TLS] it has the password, and verifies the server.
func (s *Server) URL(database string) string { return s.URLAt(database, s.Address()) }

// URLAt is the URL with other addresses in it: a relay's, or those of a primary and its replica.
func (s *Server) URLAt(database string, addresses ...string) string {
	return s.url(s.options.TLS, database, addresses...)
}
