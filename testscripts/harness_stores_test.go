package testscripts

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/database"
	"leaderexec/testscripts/rig"
)

// Running a test on each store: the API server, local files and PostgreSQL.

// eachStore runs a test on the API server, on the local store and on PostgreSQL.
// store is the flag that selects it, with a leading space. It is empty for the API server.
func eachStore(t *testing.T, test func(s *scene, store string)) {
	eachEarlierStore(t, test)
	t.Run("postgres", func(t *testing.T) {
		s := newScene(t)
		test(s, s.postgresStore())
	})
}

// eachEarlierStore runs a test on the stores that releases before 0.3.0 support.
func eachEarlierStore(t *testing.T, test func(s *scene, store string)) {
	t.Parallel()
	t.Run("kube", func(t *testing.T) { test(newScene(t), "") })
	t.Run("local", func(t *testing.T) {
		s := newScene(t)
		test(s, s.localStore())
	})
}

// localStore returns the flag for a directory outside the scene's own, because a releaser may still be
// writing when the scene's directory is removed.
func (s *scene) localStore() string {
	s.usesOtherStore = true
	return " --local=" + filepath.Join(tempRoot, fmt.Sprint("leases-", s.id))
}

const storeFlag = " --store="

func isPostgres(store string) bool { return strings.HasPrefix(store, storeFlag) }

func (s *scene) postgresStore() string {
	s.usesOtherStore = true
	s.usesPostgres = true
	s.database = must(sharedPostgres.get().NewDatabase())
	return storeFlag + sharedPostgres.get().URL(s.database)
}

// sql runs statements as the superuser, in the scene's database.
func (s *scene) sql(statements string) string {
	s.Helper()
	rows, err := sharedPostgres.get().SQL(s.database, statements)
	s.check(err)
	return rows
}

// ownPostgres starts a server for a test that stops or reconfigures it.
func (s *scene) ownPostgres(options database.Options) (server *database.Server, db string) {
	s.usesOtherStore = true
	s.usesPostgres = true
	server = must(database.Start(options))
	s.Cleanup(server.Close)
	return server, must(server.NewDatabase())
}

// killReleasers kills the scene's releasers, and waits until no process has the scene's directory as
// its working directory. With the server gone, a releaser would retry for a whole lease duration.
func (s *scene) killReleasers() {
	allGone := rig.Await(waitTimeout, func() bool {
		gone := true
		for _, row := range rig.Table() {
			if dir, _ := os.Readlink(fmt.Sprint("/proc/", row.PID, "/cwd")); dir != s.dir {
				continue
			}
			if row.Name == "leader-release" {
				_ = syscall.Kill(row.PID, syscall.SIGKILL)
			}
			gone = false
		}
		return gone
	})
	if !allGone {
		s.Error("a process has outlived the scene")
	}
}

// postgresRelay returns the flag for the scene's database, through a relay.
func (s *scene) postgresRelay() (*cluster.Relay, string) {
	relay := must(cluster.NewRelay(sharedPostgres.get().Address()))
	s.Cleanup(relay.Close)
	return relay, storeFlag + sharedPostgres.get().URLAt(s.database, relay.Address())
}

// eachStoreSerially is eachStore for tests of the queue order. They run alone, because on a busy
// machine a waiter can lose its turn by being slow.
func eachStoreSerially(t *testing.T, test func(s *scene, store string)) {
	t.Run("kube", func(t *testing.T) { test(newSerialScene(t), "") })
	t.Run("local", func(t *testing.T) {
		s := newSerialScene(t)
		test(s, s.localStore())
	})
	t.Run("postgres", func(t *testing.T) {
		s := newSerialScene(t)
		test(s, s.postgresStore())
	})
}
