package testscripts

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/tools"
)

var (
	longRounds  = flag.Bool("long", false, "also run the slowest tests, and those on hardened hosts, which need root")
	testRelease = flag.Bool("last-release", false, "test the last release in place of this checkout, to see a test fail")
)

// long skips a test unless -long is given.
func long(t *testing.T) {
	if !*longRounds {
		t.Skip("give -long")
	}
}

// slow marks a test that takes about ten seconds or more, or delays all the others.
// The quick run of scripts/test skips it.
func slow(t *testing.T) {
	if isQuickRun() {
		t.Skip("give -long, or select it with -run")
	}
}

func isQuickRun() bool {
	return testing.Short() && !*longRounds && runsEveryTest()
}

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	// The tests mostly wait, so many can share two cores. The command line can override this.
	if err := flag.Set("test.parallel", "12"); err != nil {
		return err
	}
	flag.Parse()

	var err error
	tempRoot, err = os.MkdirTemp("", "leaderexec-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tempRoot)
	// On hardened hosts, other users run the binaries in this directory.
	if err := os.Chmod(tempRoot, 0o755); err != nil {
		return err
	}
	if err := setUpPath(); err != nil {
		return err
	}

	defer stopServers()
	if runsEveryTest() {
		if err := prepareFixtures(); err != nil {
			return err
		}
	}
	if m.Run() != 0 {
		return errors.Join(errors.New("tests failed"), raceReports())
	}
	return raceReports()
}

func runsEveryTest() bool {
	return flag.Lookup("test.run").Value.String() == "" && flag.Lookup("test.list").Value.String() == ""
}

// setUpPath puts the fetched tools on PATH, and the directories of the built binaries before them.
func setUpPath() error {
	if err := tools.Use("server", "programs", "database", "deploying"); err != nil {
		return err
	}
	kubectl, err := cluster.Find("kubectl")
	if err != nil {
		return err
	}
	if err := os.Mkdir(raceDir(), 0o755); err != nil {
		return err
	}
	if err := os.Symlink(kubectl, filepath.Join(raceDir(), "kubectl")); err != nil {
		return err
	}
	return os.Setenv("PATH", raceDir()+":"+staticDir()+":"+os.Getenv("PATH"))
}

// raceSettings makes the race detector in leaderexec write its reports to files, and exit without
// its usual delay of a second.
func raceSettings() string {
	return "GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(tempRoot, "race")
}

// raceReports returns an error for each data race that a leaderexec process has reported.
func raceReports() error {
	paths, err := filepath.Glob(filepath.Join(tempRoot, "race.*"))
	for _, path := range paths {
		report, _ := os.ReadFile(path)
		err = errors.Join(err, fmt.Errorf("the binary has a race:\n%s", report))
	}
	return err
}
