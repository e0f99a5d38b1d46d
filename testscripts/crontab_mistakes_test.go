package testscripts

import (
	"strings"
	"testing"
)

// Every line of a crontab is a job, a setting, a comment or an error.

func TestHowACrontabsLinesAreInterpreted(t *testing.T) {
	type line struct {
		text   string
		status int
		want   string
	}
	eachCase(t, map[string]line{
		"a zone before the schedule": {"TZ=Asia/Tokyo 0 4 * * * backup", 125, "line 1: has a variable and a job on one line"},
		"an unknown setting":         {"LEADEREXEC_TIMEOUT=1h\n@daily backup", 125, `line 1: there is no setting "LEADEREXEC_TIMEOUT"`},
		"one below the last job":     {"@daily backup\nLEADEREXEC_MAXRUN=1h", 125, "did you mean LEADEREXEC_MAX_RUN"},
		"a setting for no job":       {"@daily backup\nLEADEREXEC_MAX_RUN=1h", 0, "line 2: sets LEADEREXEC_MAX_RUN for no job"},
		"a setting with no effect":   {"LEADEREXEC_PROVE_AFTER=1h\n@daily backup", 125, "does nothing alone"},
		"a percent sign in a URL":    {"@daily curl http://localhost/a%20b", 0, "has a % that ends the command"},
		"one in a format":            {"@daily date +db-%F", 0, "has a % that ends the command"},
		"two backslashes":            {`@daily printf 'a\\b'`, 0, "Debian's cron"},
		"a program that is missing":  {"0 3 * * * gopass sync", 0, "cron-gopass-"},
		"a user column":              {"0 3 * * * root sync", 125, "user column"},
	}, func(s *scene, c line) {
		s.write("tab", c.text+"\n")
		s.wantIn(s.runLine(c.status, "--lease=cron --crontab=tab --dry-run"), c.want)
	})
}

func TestAVariableThatNothingWouldExpandIsRefused(t *testing.T) {
	s := newScene(t)
	for _, hook := range []string{
		"http://localhost:1/secret/$LEADER_EXIT_CODE", "http://localhost:1/secret?code=${LEADER_EXIT_CODE}", "http://localhost:1/secret/$?",
		"http://localhost:1/secret || true", `["echo", "secret", "$LEADER_REASON"]`,
	} {
		said := s.runLine(125, "--lease=job", "--on-stopped="+hook, "true")
		s.wantError(said, "--on-stopped", "variable", "shell line")
		s.wantNotIn(said, "secret")
	}
	s.wantIn(s.runLine(0, "-q --lease=job", `--on-stopped=["sh", "-ec", "echo $LEADER_REASON"]`, "true"), "exited")
}

func TestTwoCrontabsOnOneLeaseAreReported(t *testing.T) {
	eachCase(t, map[string][2]string{"with the same ticks": {"@every 1s", "@every 1s"}, "before any tick": {"0 0 29 2 *", "0 1 29 2 *"}}, func(s *scene, specs [2]string) {
		s.write("tab", "# name: db-backup\n"+specs[0]+" true\n")
		s.write("other", "# name: backup\n"+specs[1]+" true\n")
		s.crontab("a", longLease)
		s.await("the first has its Lease", func() bool { return s.lease("cron-db-backup").Name != "" })
		b := s.launch("b", s.command("leaderexec", "-q", "--lease=cron-db", "--crontab=other"))
		b.awaitLog("each skips runs that the other has made")
		s.wantError(b.log(), `the crontab with --lease "cron"`, "rename")
		s.awaitCheckFails("", "cron-db-backup is shared by two different jobs")
	})
}

func TestANamedJobIsEditedHostByHost(t *testing.T) {
	s := newScene(t)
	s.write("tab", "# name: backup\n@every 1s true old\n")
	s.write("edited", "# name: backup\n@every 1s true new\n")
	a, b := s.crontab("a", longLease), s.crontab("b", longLease+" --crontab=edited")
	s.await("they have shared some ticks", func() bool {
		log := a.log() + b.log()
		return strings.Count(log, "is settled") >= 4 || strings.Contains(log, "error")
	})
	s.wantNotIn(a.log()+b.log(), "error")
	s.runLine(0, "status --check")
}

func (s *scene) awaitCheckFails(arguments, want string) {
	s.Helper()
	s.await("--check says "+want, func() bool {
		said, err := s.command(strings.Fields("leaderexec status --check " + arguments)...).Output()
		return err != nil && strings.Contains(string(said), want)
	})
}
