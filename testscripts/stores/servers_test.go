package stores

import (
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/database"
	"leaderexec/testscripts/tools"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so many can share a few cores. The command line can override this.
	if err := flag.Set("test.parallel", "12"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
	apiServer.stop((*cluster.Cluster).Stop)
	for _, version := range postgresVersions {
		version.shared.stop((*database.Server).Close)
	}
}

// A sharedServer is started by the first test that needs it, and stopped by TestMain.
type sharedServer[T any] struct {
	once   sync.Once
	server *T
	err    error
}

func (s *sharedServer[T]) get(t *testing.T, start func() (*T, error)) *T {
	t.Helper()
	s.once.Do(func() { s.server, s.err = start() })
	check(t, s.err)
	return s.server
}

func (s *sharedServer[T]) stop(stop func(*T)) {
	if s.server != nil {
		stop(s.server)
	}
}

var (
	// toolsMu serializes tools.Use, which rewrites the whole environment.
	toolsMu sync.Mutex

	useServerTools   = sync.OnceValue(func() error { return useTools("server") })
	useDatabaseTools = sync.OnceValue(func() error { return useTools("database") })
)

func useTools(group string) error {
	toolsMu.Lock()
	defer toolsMu.Unlock()
	return tools.Use(group)
}

var apiServer sharedServer[cluster.Cluster]

// sharedCluster returns the API server that all tests share.
func sharedCluster(t *testing.T) *cluster.Cluster {
	t.Helper()
	check(t, useServerTools())
	return apiServer.get(t, cluster.Start)
}

// A postgresVersion is a major version of PostgreSQL that is tested.
type postgresVersion struct {
	name   string
	old    bool
	shared sharedServer[database.Server]
}

var (
	oldestPostgres   = &postgresVersion{name: "old", old: true}
	newestPostgres   = &postgresVersion{name: "new"}
	postgresVersions = []*postgresVersion{oldestPostgres, newestPostgres}
)

// eachVersion runs a test on every version of PostgreSQL, in parallel.
func eachVersion(t *testing.T, test func(*testing.T, *postgresVersion)) {
	for _, version := range postgresVersions {
		t.Run(version.name, func(t *testing.T) {
			t.Parallel()
			test(t, version)
		})
	}
}

func (v *postgresVersion) start() (*database.Server, error) {
	if err := useDatabaseTools(); err != nil {
		return nil, err
	}
	// With this delay, a crash loses any commit that did not wait for the disk.
	return database.Start(database.Options{Old: v.old, Settings: []string{"wal_writer_delay = 10s"}})
}

// sharedDatabase returns the name of an empty database on a server that other tests use too.
func (v *postgresVersion) sharedDatabase(t *testing.T) (*database.Server, string) {
	t.Helper()
	server := v.shared.get(t, v.start)
	return server, try(server.NewDatabase()).orFail(t)
}

// privateDatabase is for a test that crashes, restarts or replicates its server.
func (v *postgresVersion) privateDatabase(t *testing.T) (*database.Server, string) {
	t.Helper()
	server, err := v.start()
	check(t, err)
	t.Cleanup(server.Close)
	return server, try(server.NewDatabase()).orFail(t)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// result holds what a call returned, so that a test can write try(call()).orFail(t).
type result[T any] struct {
	value T
	err   error
}

func try[T any](value T, err error) result[T] { return result[T]{value, err} }

// orFail returns the value, or fails the test. Unlike a panic, that lets TestMain stop the servers.
func (r result[T]) orFail(t *testing.T) T {
	t.Helper()
	check(t, r.err)
	return r.value
}
