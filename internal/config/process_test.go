package config

import (
	"path/filepath"
	"slices"
	"testing"
)

func TestInheritedEnv(t *testing.T) {
	locks, err := filepath.Abs("locks")
	if err != nil {
		t.Fatal(err)
	}
	got := inheritedEnv([]string{
		"HOME=relative", "LEADEREXEC_LEASE=a", "LEADEREXEC_ON_STOPPED=x", "LEADEREXEC_LOCAL=locks",
		"LEADEREXEC_QUIET=1",
	})
	want := []string{"HOME=relative", "LEADEREXEC_LOCAL=" + locks, "LEADEREXEC_QUIET=1"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAStandInGetsThePasswordOnlyInItsEnvironment(t *testing.T) {
	const url = "postgres://u:secret@127.0.0.1/db"
	c, err := parseLine("--lease a --store " + url + " --lease-duration 30 --max-run 1m x")
	if err != nil {
		t.Fatal(err)
	}
	if flags := c.StandInFlags(Main(Releaser)); !slices.Equal(flags, []string{"--lease-duration=30"}) {
		t.Errorf("got the flags %q", flags)
	}
	if env := c.StoreVariable(); !slices.Equal(env, []string{"LEADEREXEC_STORE=" + url}) {
		t.Errorf("got the environment %q", env)
	}
}
