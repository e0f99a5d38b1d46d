package crontab

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"leaderexec/internal/calendar"
)

// testHost has a few users and programs, and no php.
var testHost = host{
	path:   "/bin",
	isUser: func(name string) bool { return slices.Contains([]string{"alice", "sync", "mysql"}, name) },
	isExecutable: func(path string) bool {
		return slices.Contains([]string{"/bin/sync", "/bin/curl", "/opt/alice", "/var/www/cron.php"}, path)
	},
}

func parseText(text string) (Table, error) { return parse([]byte(text), testHost, false) }

func mustParse(t *testing.T, text string) Table {
	t.Helper()
	table, err := parseText(text)
	if err != nil {
		t.Fatalf("%.200q: %v", text, err)
	}
	return table
}

const sample = `# A user's crontab
SHELL=/bin/bash
A = 1

# name: backup
30  2	* * Mon-Fri	pg_dump shop  >/backups/shop # nightly
A=2
CRON_TZ=Europe/Berlin
  @daily notify root%Hello%world%
`

func TestAFileInEachSavedForm(t *testing.T) {
	shell := Variable{"SHELL", "/bin/bash", 2}
	want := Table{Jobs: []Job{
		{6, "backup", "30 2 * * Mon-Fri", "pg_dump shop  >/backups/shop # nightly", "",
			[]Variable{shell, {"A", "1", 3}}},
		{9, derivedName("notify root", "Hello\nworld\n"), "@daily", "notify root", "Hello\nworld\n",
			[]Variable{shell, {"A", "2", 7}, {"CRON_TZ", "Europe/Berlin", 8}}},
	}, Variables: []Variable{shell, {"A", "1", 3}, {"A", "2", 7}, {"CRON_TZ", "Europe/Berlin", 8}}}
	for _, text := range []string{sample, "\ufeff" + sample, strings.ReplaceAll(sample, "\n", "\r\n"),
		strings.TrimSpace(sample)} {
		if got := mustParse(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v", text, got)
		}
	}
}

func TestVariables(t *testing.T) {
	for _, tt := range []struct{ line, name, value string }{
		{" A \t=  b  c ", "A", "b  c"},
		{`A=" b " `, "A", " b "},
		{`A='b"c'`, "A", `b"c`},
		{`A=b"c"`, "A", `b"c"`},
		{`"A B" = c`, "A B", "c"},
		{`A=$HOME/~ # no comment`, "A", "$HOME/~ # no comment"},
		{`A==50%\n`, "A", `=50%\n`},
		{`A=0 4 * * *`, "A", "0 4 * * *"},
		{`A=1 2 3 4 5 6 7`, "A", "1 2 3 4 5 6 7"},
		{`A="x 0 4 * * * run"`, "A", "x 0 4 * * * run"},
		{`A=`, "A", ""},
		{`A=""`, "A", ""},
		{"A=caf\xe9", "A", "caf\xe9"},
		{`RANDOM_DELAY=0`, "RANDOM_DELAY", "0"},
	} {
		got := mustParse(t, tt.line+"\n* * * * * B=c run").Jobs[0].Variables
		if !slices.Equal(got, []Variable{{tt.name, tt.value, 1}}) {
			t.Errorf("%s gave %+v", tt.line, got)
		}
	}
}

func TestPercentSigns(t *testing.T) {
	for _, tt := range []struct{ text, command, input string }{
		{`date +\%F`, "date +%F", ""},
		{`cat%`, "cat", ""},
		{`cat %a`, "cat ", "a\n"},
		{`cat%a%`, "cat", "a\n"},
		{`cat%%a%%`, "cat", "\na\n\n"},
		{`cat%50\% \n`, "cat", "50% \\n\n"},
		{`echo '%'`, "echo '", "'\n"},
		{`echo \\%a`, `echo \\`, "a\n"},
		{`echo \\\%a\`, `echo \\%a\`, ""},
		{`cat%a\\%b`, "cat", "a\\%b\n"},
		{`cat%a\`, "cat", "a\\\n"},
		{`cat%a%\`, "cat", "a\n\\"},
	} {
		if job := mustParse(t, "@daily "+tt.text).Jobs[0]; job.Command != tt.command || job.Input != tt.input {
			t.Errorf("%s gave %q with the input %q", tt.text, job.Command, job.Input)
		}
	}
}

func TestAcceptedLines(t *testing.T) {
	for _, line := range []string{
		"05 09 1,15 JAN-mar/2 5-7 run", "*/60 */24 * * fri-sun run", "0 0 */100,1-7 * mon run",
		"H/15 H(22-2) L * 5L,mon#2 run",
		"@daily php /var/www/cron.php", "@daily sync /data", "@daily mysql -e 'select 1'", "@daily npm test",
		"@daily chronic curl x",
		"@daily alice", "@daily alice >log", "PATH=/opt\n@daily alice run", "@daily cd /srv", "@daily tool /srv/data",
		"0 0 * * * 7z a x", "0 0 * * * 2>&1 run", "0 0 * * * monitor",
		"0 3 * * * gopass sync", "@daily bob curl x", "@daily cat%input%", `@daily date +\%F`,
	} {
		if table := mustParse(t, line); len(table.Jobs) != 1 || table.Warnings != nil {
			t.Errorf("%s gave %+v", line, table)
		}
	}
}

func TestRefusedLines(t *testing.T) {
	for want, lines := range map[string][]string{
		"@reboot":     {"@reboot secret"},
		"@hourly":     {"@secret", "@DAILY secret"},
		"@every 30s":  {"@every secret", "@every 0.5s secret", "@every 5 secret"},
		"user column": {"@daily alice secret", "* * * * * mysql /secret", "@daily alice cd /secret"},
		"never run": {
			"TZ=Asia/Tokyo 0 4 * * * secret", `TZ="Asia/Tokyo" 0 4 * * * secret`, "A=1 B=2 @daily secret",
			"TZ = UTC\t*/5 25 * * mon secret", "A= @every 5s secret",
		},
		"more of a schedule": {"@every 1h 30m secret", "@daily 03:00 secret", "0 3 * * 1 ,5 secret",
			"0 3 * * 1 - 5 secret"},
		"cannot be continued": {"--password=secret"},
		"write CRON_TZ":       {"cron_tz=secret", "CRONTZ=secret"},
		"option":              {"* * * * * -n secret", "@daily -q secret"},
		`starts with "-"`:     {"-* * * * * secret"},
		"write H":             {"0~30 * * * * secret", "0 ~ * * * secret"},
		"LEADEREXEC_JITTER":   {"RANDOM_DELAY=secret"},
		"no command":          {"* * * * *", "@daily  ", "@daily %secret", "@daily # secret"},
		"sixth": {"0 0 2 * * * secret", "0 0 2 * * MON-FRI secret", "0 0 * * * 2030 secret",
			"0 0 2 * * ? secret"},
		"like 22-23,0-2": {"0 22-2 * * * secret"},
		"wraps": {"0 0 * nov-feb * secret", "0 0 * * fri-mon secret", "0 0 * * fri-sun/2 secret",
			"5-0 * * * * secret", "0 0 * * 7-2 secret"},
		"like 5-59/10":     {"5/10 * * * * secret", "1,5/10 * * * * secret"},
		"write *":          {"0 0 ? * * secret"},
		"longer than":      {"*/90 * * * * secret"},
		"without spaces":   {"0 1, 2 * * * secret"},
		"that field takes": {"60 * * * * secret", "0 24 * * * secret", "0 0 * * 8 secret", "0 24-2 * * * secret"},
		"never runs":       {"0 0 31 2 * secret"},
		"no valid day of":  {"* * * * secret", "* * * *", "0 0 * * monday secret", "* * * * *\u00a0secret"},
		"is not a job":     {"secret", "day secret", "+5 * * * * secret", `"A=secret`},
		"quotes":           {`A="secret`, `A="secret" # comment`, `A='secret'x'`},
		"export":           {"export A=secret"},
		"no name":          {"=secret"},
		"carriage return":  {"# comment\r@daily secret"},
		"NUL":              {"@daily secret\x00"},
		"Lease cannot have": {"# name: secret!", "# name:", "#Name: -a", "# name: a..b",
			"# name: " + strings.Repeat("a", 64)},
		"a name to no job":    {"# name: a", "# name: a\n# name: b\n@daily secret"},
		"same name as line 1": {"# NAME: First\n@daily secret"},
	} {
		for _, line := range lines {
			_, err := parseText("# name: first\n@daily run\n" + line + "\n")
			if got := fmt.Sprint(err); !strings.HasPrefix(got, "line 3: ") || !strings.Contains(got, want) ||
				strings.Contains(got, "secret") || strings.Contains(got, "; line") {
				t.Errorf("%q gave %v, want %q", line, err, want)
			}
		}
	}
}

func TestFiveBadLinesAreReported(t *testing.T) {
	_, err := parseText(strings.Repeat("@daily run\n@reboot run\n", 9))
	got := regexp.MustCompile(`(^|; )line \d+: |\n`).FindAllString(fmt.Sprint(err), -1)
	if strings.Join(got, "") != "line 2: ; line 4: ; line 6: ; line 8: ; line 10: " {
		t.Error(err)
	}
}

func TestWarnings(t *testing.T) {
	table := mustParse(t, "MAILTO=\"\"\nMAILTO=secret@example.com\n@daily echo secret $(date +%F)")
	got := strings.Join(table.Warnings, "\n")
	want := regexp.MustCompile(`^line 3: .*write \\%$`)
	if !want.MatchString(got) || strings.Contains(got, "secret") {
		t.Error(got)
	}
}

func TestCommandsThatMaySurprise(t *testing.T) {
	for command, want := range map[string]string{
		"curl http://host/a%20b": `write \%`, "date +db-%F": `write \%`, "stat -c %s file": `write \%`,
		"echo 100%":     `write \%`,
		`sed 's/\\/x/'`: "Debian", `backup \`: "cannot be continued",
		"CRON_TZ=Asia/Tokyo backup": "no effect", "A=b LEADEREXEC_MAX_RUN=1h backup": "no effect",
		"backup # name: nightly": "names nothing",
	} {
		if got := mustParse(t, "@daily "+command).Warnings; len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%s gave %q, want %q", command, got, want)
		}
	}
}

func TestLimits(t *testing.T) {
	var text strings.Builder
	for i := range MaxJobs {
		fmt.Fprintf(&text, "V%d=x\n@daily run\n", i)
	}
	lists := map[*Variable]bool{}
	for _, job := range mustParse(t, text.String()).Jobs {
		lists[&job.Variables[0]] = true
	}
	if len(lists) > 20 {
		t.Errorf("the jobs have %d lists of variables", len(lists))
	}
	for _, more := range []string{"A=b\nA=c\n", "@daily run\n@daily run\n"} {
		_, err := parseText(text.String() + more)
		if !strings.HasPrefix(fmt.Sprint(err), "line 2001: is past the limit") || strings.Contains(err.Error(), "2002") {
			t.Error(err)
		}
	}
}

func TestRead(t *testing.T) {
	write := func(text string) string {
		path := filepath.Join(t.TempDir(), "crontab")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	if table, err := Read(write(sample + strings.Repeat("#", MaxSize-len(sample)))); err != nil ||
		len(table.Jobs) != 2 {
		t.Errorf("the largest file gave %v, %v", table, err)
	}
	for path, want := range map[string]string{
		"/dev/zero": "larger than 1 MiB", t.TempDir(): "name the file in it",
		filepath.Join(t.TempDir(), "none"): "give the path",
		write("\xff\xfe#\x00"):             "UTF-8", write("@daily root run"): "user column",
	} {
		if _, err := Read(path); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v, want %q", path, err, want)
		}
	}
}

func TestSystemFiles(t *testing.T) {
	for path, want := range map[string]bool{"/etc/crontab": true, "/etc//cron.d/../cron.d/app": true,
		"/etc/crontabs/root": false, "/app/etc/crontab": false} {
		if isSystemFile(path) != want {
			t.Errorf("%s: want %t", path, want)
		}
	}
	if _, err := parse([]byte("@daily sync run"), testHost, true); !strings.Contains(fmt.Sprint(err), "user column") {
		t.Error(err)
	}
}

var kubernetesName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)

// checkPromises holds any text to what the package's documentation says.
func checkPromises(t *testing.T, text string) (jobs int) {
	table, err := parseText(text)
	if err != nil && len(text) <= MaxSize && (!strings.HasPrefix(err.Error(), "line ") ||
		strings.Contains(err.Error(), "\n")) {
		t.Fatalf("%q: %v", text, err)
	}
	seen := map[string]bool{}
	for _, job := range table.Jobs {
		if _, err := calendar.Parse(job.Spec); err != nil || job.Command == "" || seen[job.Name] ||
			len(job.Name) > 63 || !kubernetesName.MatchString(job.Name) {
			t.Fatalf("%q gave %+v, %v", text, job, err)
		}
		seen[job.Name] = true
		if slices.ContainsFunc(job.Variables, func(v Variable) bool { return v.Line >= job.Line }) {
			t.Fatalf("%q: a later line has changed %+v", text, job)
		}
	}
	if again, _ := parseText(strings.ReplaceAll(text, "\n", "\r\n")); len(text) < MaxSize/2 &&
		!reflect.DeepEqual(again, table) {
		t.Fatalf("%q differs with CRLF", text)
	}
	return len(table.Jobs)
}

func TestRandomFiles(t *testing.T) {
	r, jobs := rand.New(rand.NewPCG(1, 0)), 0
	starts := []string{"@daily ", "* * * * * ", "H 1-5 L * ", "A=", "B = ", "# name: ", "#", ""}
	pieces := append(strings.Fields(`a B é 5 * . - _ / % \ " ' $( ) && ; > = # [[ cd`), " ", "\t",
		strings.Repeat("x", 39))
	for range 20_000 {
		var text strings.Builder
		for range 1 + r.IntN(4) {
			text.WriteString(starts[r.IntN(len(starts))])
			for range r.IntN(6) {
				text.WriteString(pieces[r.IntN(len(pieces))])
			}
			text.WriteString("\n")
		}
		jobs += checkPromises(t, text.String())
	}
	if jobs < 1000 {
		t.Errorf("only %d jobs were accepted", jobs)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) { checkPromises(t, text) })
}
