package testscripts

import (
	"errors"
	"path/filepath"
	"sync"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/database"
	"leaderexec/testscripts/rig"
)

// The binaries and servers that the tests share. Each is built or started when a test first uses
// it, so that a run of a few tests pays only for what those need.

// tempRoot is the temporary directory of the whole run.
var tempRoot string

// raceDir comes first on PATH, so a plain "leaderexec" is the one with the race detector.
// Only the quick run goes without that, because it would compile every dependency a second time.
func raceDir() string { return filepath.Join(tempRoot, "bin") }

// staticDir holds leaderexec as it ships, and the helper programs from ./cmd.
func staticDir() string { return filepath.Join(tempRoot, "static") }

// A fixture is a value that is set up once, on first use.
type fixture[T any] struct {
	setUp func() (T, error)

	once  sync.Once
	value T
	err   error
}

func (f *fixture[T]) prepare() error {
	f.once.Do(func() { f.value, f.err = f.setUp() })
	return f.err
}

// get panics if the fixture cannot be set up, which ends the run with the cause.
func (f *fixture[T]) get() T {
	if err := f.prepare(); err != nil {
		stopServers()
		panic(err)
	}
	return f.value
}

// Each of these is the path of a binary.
var (
	raceBinary   = &fixture[string]{setUp: func() (string, error) { return buildLeaderexec(raceDir(), !isQuickRun()) }}
	staticBinary = &fixture[string]{setUp: func() (string, error) { return buildLeaderexec(staticDir(), false) }}

	witnessBinary = helperFixture("witness")
	stockBinary   = helperFixture("stock")
	hostBinary    = helperFixture("host")

	firstRelease  = releaseFixture(rig.FirstRelease)
	secondRelease = releaseFixture(rig.SecondRelease)
	lastRelease   = releaseFixture(rig.LastRelease)
)

// noDebugInfo makes linking faster. Stack traces and race reports do not need DWARF.
const noDebugInfo = "-ldflags=-w"

func buildLeaderexec(dir string, race bool) (string, error) {
	path := filepath.Join(dir, "leaderexec")
	switch {
	case *testRelease:
		return path, rig.LastRelease.Build(path)
	case race:
		return path, rig.Build(dir, false, "-race", noDebugInfo, "leaderexec")
	default:
		return path, rig.Build(dir, true, noDebugInfo, "leaderexec")
	}
}

func helperFixture(name string) *fixture[string] {
	return &fixture[string]{setUp: func() (string, error) {
		return filepath.Join(staticDir(), name), rig.Build(staticDir(), true, noDebugInfo, "./cmd/"+name)
	}}
}

func releaseFixture(release rig.Release) *fixture[string] {
	return &fixture[string]{setUp: func() (string, error) {
		path := filepath.Join(tempRoot, string(release), "leaderexec")
		return path, release.Build(path)
	}}
}

// On the shared servers, each scene has a namespace or a database of its own.
var (
	sharedCluster  = &fixture[*cluster.Cluster]{setUp: startCluster}
	sharedPostgres = &fixture[*database.Server]{setUp: startPostgres}
)

func startCluster() (*cluster.Cluster, error) {
	server, err := cluster.Start()
	if err == nil {
		stopAtExit(server.Stop)
	}
	return server, err
}

func startPostgres() (*database.Server, error) {
	server, err := database.Start(database.Options{})
	if err == nil {
		stopAtExit(server.Close)
	}
	return server, err
}

// runningServers has a function to stop each shared server that was started.
var runningServers struct {
	sync.Mutex
	stops []func()
}

func stopAtExit(stop func()) {
	runningServers.Lock()
	defer runningServers.Unlock()
	runningServers.stops = append(runningServers.stops, stop)
}

func stopServers() {
	runningServers.Lock()
	defer runningServers.Unlock()
	for _, stop := range runningServers.stops {
		stop()
	}
	runningServers.stops = nil
}

// prepareFixtures sets everything up before a run of all tests. A build in the middle of such a run
// would take the processor from the tests that have short deadlines.
func prepareFixtures() error {
	err := errors.Join(
		raceBinary.prepare(), staticBinary.prepare(), witnessBinary.prepare(),
		firstRelease.prepare(), secondRelease.prepare(), lastRelease.prepare(),
		sharedCluster.prepare(), sharedPostgres.prepare(),
	)
	if err != nil || isQuickRun() {
		return err
	}
	return errors.Join(stockBinary.prepare(), hostBinary.prepare())
}

// unpacked returns the path of a file in the Debian packages that scripts/tools has unpacked.
func unpacked(path string) string {
	return filepath.Join(must(rig.Programs()), path)
}
