// Package testscripts tests the built binary against a real API server: with
// transcripts in testdata, with the examples in the manual, and under faults.
package testscripts

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/database"
	"leaderexec/testscripts/rig"
	"leaderexec/testscripts/tools"
)

var (
	server *cluster.Cluster
	// postgres is shared likewise. A scene has a database of its own there.
	postgres *database.Server
	// bin holds leaderexec, built with the race detector; static holds it as it ships, and the helpers.
	bin, static string
	// raceSettings send the binary's race reports to files, where none may be left at the end.
	raceSettings string
	// released is the last release's binary. The other two are those of 0.1.0 and 0.2.0.
	released, firstRelease, secondRelease string
	// programs is where the real programs are unpacked.
	programs string

	longRounds  = flag.Bool("long", false, "also run the slowest scenes, and those on hardened hosts, which need root")
	testRelease = flag.Bool("last-release", false, "test the last release in place of this checkout, to see a test fail")
)

// long leaves a test to the long rounds.
func long(t *testing.T) {
	if !*longRounds {
		t.Skip("give -long")
	}
}

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	// The scenes mostly wait, so many can share two cores. The command line may still say otherwise.
	if err := errors.Join(flag.Set("test.parallel", "12"), tools.Use("server", "programs", "database", "deploying")); err != nil {
		return err
	}
	flag.Parse()
	root, err := os.MkdirTemp("", "leaderexec-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	bin, static = filepath.Join(root, "bin"), filepath.Join(root, "static")
	released = filepath.Join(root, "released", "leaderexec")
	firstRelease = filepath.Join(root, "first", "leaderexec")
	secondRelease = filepath.Join(root, "second", "leaderexec")
	raceSettings = "GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(root, "race")
	kubectl, kubectlErr := cluster.Find("kubectl")
	if err := errors.Join(
		kubectlErr, os.Chmod(root, 0o755),
		rig.Build(bin, false, "-race", "leaderexec"),
		rig.Build(static, true, "leaderexec", "./cmd/witness", "./cmd/stock", "./cmd/host"),
		rig.LastRelease.Build(released), rig.FirstRelease.Build(firstRelease), rig.SecondRelease.Build(secondRelease),
		os.Symlink(kubectl, filepath.Join(bin, "kubectl")),
		os.Setenv("PATH", bin+":"+static+":"+os.Getenv("PATH")),
	); err != nil {
		return err
	}
	if *testRelease {
		for _, dir := range []string{bin, static} {
			if path := filepath.Join(dir, "leaderexec"); errors.Join(os.Remove(path), os.Link(released, path)) != nil {
				return errors.New("cannot put the last release in place")
			}
		}
	}
	if programs, err = rig.Programs(); err != nil {
		return err
	}
	if server, err = cluster.Start(); err != nil {
		return err
	}
	defer server.Stop()
	if postgres, err = database.Start(database.Options{}); err != nil {
		return err
	}
	defer postgres.Close()

	if m.Run() != 0 {
		err = errors.New("tests failed")
	}
	reports, _ := filepath.Glob(filepath.Join(root, "race.*"))
	for _, path := range reports {
		report, _ := os.ReadFile(path)
		err = errors.Join(err, fmt.Errorf("the binary has a race:\n%s", report))
	}
	return err
}
