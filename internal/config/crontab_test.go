package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// readJobs returns the jobs of a crontab with this text, under --lease cron and the given flags.
func readJobs(t *testing.T, flags, text string) ([]*Job, []string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "crontab")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := parseLine("--lease cron --crontab " + path + " " + flags)
	if err != nil {
		t.Fatal(err)
	}
	return c.CrontabJobs()
}

func TestCrontabVariablesOverrideFlags(t *testing.T) {
	jobs, warnings, err := readJobs(t, "--max-run 1m --timezone UTC", `
# name: first
@daily a
LEADEREXEC_MAX_RUN=2m
COLOUR=red
# name: second
@every 5s b
LEADEREXEC_MAX_RUN=
# name: third
@daily c
LEADEREXEC_GRACE=1`)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []struct {
		lease  string
		maxRun time.Duration
		env    []string
	}{
		{"cron-first", time.Minute, nil},
		{"cron-second", 2 * time.Minute, []string{"COLOUR=red"}},
		{"cron-third", time.Minute, []string{"COLOUR=red"}},
	} {
		job := jobs[i]
		if job.Leases[0] != want.lease || job.MaxRun != want.maxRun || !slices.Equal(job.Cron.Env, want.env) {
			t.Errorf("got %v, %v and %v; want %+v", job.Leases, job.MaxRun, job.Cron.Env, want)
		}
	}
	if len(warnings) != 1 || !strings.HasPrefix(warnings[0], "line 11: sets LEADEREXEC_GRACE for no job") {
		t.Errorf("got the warnings %q", warnings)
	}
}

func TestACrontabErrorStartsWithOneLineNumber(t *testing.T) {
	for text, want := range map[string]string{
		"LEADEREXEC_MAX_RUN=soon\n@daily a":    `line 1: LEADEREXEC_MAX_RUN "soon" is not a duration`,
		"LEADEREXEC_LINGER=detach\n@daily a":   `line 1: LEADEREXEC_LINGER is "detach"`,
		"LEADEREXEC_PROVE_AFTER=1\n@daily a":   "line 2: --prove-after does nothing alone",
		"@daily a\nLEADEREXEC_NAMESPACE=other": "line 2: LEADEREXEC_NAMESPACE cannot differ",
		"LEADEREXEC_LISTEN=:80":                "line 1: LEADEREXEC_LISTEN cannot differ",
		"LEADEREXEC_MAXRUN=1m":                 "line 1: there is no setting",
	} {
		_, _, err := readJobs(t, "", text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Count(err.Error(), ": line ") != 1 {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestEachJobOfACrontabHasItsOwnRideOut(t *testing.T) {
	jobs, _, err := readJobs(t, "--listen 80 --advertise a", `
@daily default
LEADEREXEC_MAX_RUN=1m
@daily capped
LEADEREXEC_RIDE_OUT=0
@daily off
LEADEREXEC_RIDE_OUT=
LEADEREXEC_LEASE_DURATION=30
@daily own-duration`)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []time.Duration{5 * time.Minute, time.Minute, 0, 0} {
		if got := jobs[i].Timing; got.RideOut != want || got.Grows != (want > 0) {
			t.Errorf("%s has %+v, want auto up to %v", jobs[i].Cron.Command, got, want)
		}
	}
}
