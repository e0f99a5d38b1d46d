package runs

import (
	"testing"
)

func TestWhichCommandsAreOneJob(t *testing.T) {
	for _, tt := range []struct {
		onWeb1, onWeb2 string
		same           bool
	}{
		{"backup db-2026-12-31.sql", "backup db-2027-01-01.sql", true},
		{"backup db1-20261231_023000.tar", "backup db1-20270101_023001.tar", true},
		{"backup 20261231023000 2026-12-31_02-30", "backup 20270101023001 2027-01-01_02-31", true},
		{"backup 2026-12-31T02:30:00+01:00", "backup 2026-12-31T01:30:01Z", true},
		{"backup 2026-12-31 2026-12-31 2026-12-31", "backup 2027-01-01 2027-01-01 2027-01-01", true},
		{"backup 31.12.2026 12/31/26 2026-12 2026-W53", "backup 01.01.2027 01/01/27 2027-01 2027-W01", true},
		{"note Thu Dec 31 23:59:59 UTC 2026", "note Wed Dec 30 00:00:01 UTC 2026", true},
		{"backup at-02:30 at_02:30:01 at-02-30-01.tar", "backup at-02:31 at_02:31:00 at-02-31-00.tar", true},
		{"backup 1798684200 1798684200123 1798684200.5", "backup 1798684201 1798684201456 1798684201.25", true},
		{"backup /mnt/web1.tar WEB1.example.com", "backup /mnt/web2.tar web2.example.com", true},
		{"rsync . web1:", "rsync . web1:", true},

		{"backup db1", "backup db2", false},
		{"backup db1-2026-12-31", "backup db2-2026-12-31", false},
		{"backup DB", "backup db", false},
		{"backup web12", "backup web22", false},
		{"backup --shard 1", "backup --shard 2", false},
		{"backup --port 2021", "backup --port 2022", false},
		{"bill 101500", "bill 101501", false},
		{"bill 1000000001", "bill 1000000002", false},
		{"bill 20269901", "bill 20269902", false},
		{"ssh 10.0.0.11:22", "ssh 10.0.0.12:22", false},
		{"ssh db01:22", "ssh db02:22", false},
		{"ssh ip-10-10-10-11", "ssh ip-10-10-11-11", false},
		{"detach vol-1712345678ab", "detach vol-1712345679ab", false},
		{"deploy v1.2.3", "deploy v1.2.4", false},
	} {
		first := CommandJob([]string{tt.onWeb1}, Host{Name: "web1"})
		second := CommandJob([]string{tt.onWeb2}, Host{Name: "web2"})
		if first.Same(second) != tt.same || second.Same(first) != tt.same {
			t.Errorf("%q and %q: want same = %t", tt.onWeb1, tt.onWeb2, tt.same)
		}
	}
}

func TestACrontabJobIsIdentifiedByItsNames(t *testing.T) {
	job := func(crontab, name, command string) Job {
		return CommandJob([]string{command}, Host{Name: "host"}).InCrontab(crontab, name)
	}
	if !job("cron", "backup", "old").Same(job("cron", "backup", "new")) {
		t.Error("an edit made it another job")
	}
	if job("cron", "db-backup", "run").Same(job("cron-db", "backup", "run")) {
		t.Error("the jobs of two crontabs are one")
	}
}

func TestARunOfAnEarlierReleaseIsComparedLoosely(t *testing.T) {
	stored := Job{LooseHashes: CommandJob([]string{"backup", "db1"}, Host{Name: "host"}).LooseHashes}
	for word, want := range map[string]bool{"db1": true, "db2": true, "files": false} {
		if got := CommandJob([]string{"backup", word}, Host{Name: "host"}).Same(stored); got != want {
			t.Errorf("%s is the same job: %t", word, got)
		}
	}
}
