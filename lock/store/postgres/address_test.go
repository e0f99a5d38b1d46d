package postgres

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// isolateEnvironment keeps the user's own variables and files out of a test.
func isolateEnvironment(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "PG") {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	parsedConfigs.Clear()
}

func TestAddresses(t *testing.T) {
	isolateEnvironment(t)
	for _, tt := range []struct{ text, location, password string }{
		{"postgres://u:secret@h/d", "h:5432/d", "secret"},
		{"postgresql://u@h:6432/d?password=secret&sslmode=require", "h:6432/d", "secret"},
		{" PostgreSQL://u:secret@h/d\r\n", "h:5432/d", "secret"},
		{"postgres://u:s%40%2F%23%24%3Fecret@h/d", "h:5432/d", "s@/#$?ecret"},
		{"postgres://u@b:2,a:1/d", "a:1,b:2/d", ""},
		{"postgres://u@a,b/d", "a:5432,b:5432/d", ""},
		{"postgres://u@[::1]:5/d", "[::1]:5/d", ""},
		{"postgres://u@/d?host=::1", "[::1]:5432/d", ""},
		{"postgres://u@/d?host=/run/postgresql", "/run/postgresql:5432/d", ""},
		{"postgres://u@%2Frun%2Fpostgresql/d", "/run/postgresql:5432/d", ""},
		{"postgres://u@h?dbname=d", "h:5432/d", ""},
		{"postgres://u@h/my%20d", "h:5432/my d", ""},
	} {
		a, err := ParseAddress(tt.text)
		if err != nil {
			t.Errorf("%q %v", tt.text, err)
			continue
		}
		if a.String() != "postgres://"+tt.location || a.config.Password != tt.password {
			t.Errorf("%q is %q with the password %q", tt.text, a, a.config.Password)
		}
	}
}

func TestBadAddresses(t *testing.T) {
	isolateEnvironment(t)
	for want, texts := range map[string][]string{
		"is not a PostgreSQL URL": {"", "mysql://u:secret@h/d", "host=h password=secret", "u:secret@h/d"},
		"out of place": {
			"postgres://u:a@secret@h/d", "postgres://u:1/secret@h/d", "postgres://u:1#secret@h/d",
			"postgres://u:1?secret@h/d", "postgres://u:secret@h/d/e",
		},
		"unexpanded": {"postgres://u:$secret@h/d", "postgres://u:secret@{{host}}/d"},
		"must name the host": {
			"postgres://u:secret@h", "postgres://u:secret@h/", "postgres://u:secret@/d",
			"postgres://u:secret@:5432/d", "postgres://u:secret@h,/d", "postgres://u:secret@/d?host=,",
			"postgres://u:secret@h/d?host=", "postgres://u:secret@h/d?dbname=",
		},
		"cannot be read; check": {
			"postgres://u:secret/d", "postgres://u:%secret@h/d", "postgres://u:secret@h:70000/d",
			"postgres://u:secret@h/d?connect_timeout=x",
		},
		"does not support": {
			"postgres://u:secret@h/d?hostaddr=127.0.0.1", "postgres://u:secret@h/d?ssl_min_protocol_version=TLSv1.3",
		},
		"no GSSAPI":                   {"postgres://u:secret@h/d?gssencmode=require"},
		"keepalives_idle that is not": {"postgres://u:secret@h/d?keepalives_idle=soon"},
		"unknown sslmode":             {"postgres://u:secret@h/d?sslmode=on"},
		"open /no/ca":                 {"postgres://u:secret@h/d?sslmode=verify-full&sslrootcert=/no/ca"},
	} {
		for _, text := range texts {
			a, err := ParseAddress(text)
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
				t.Errorf("%q gave %v and %v, want %q", text, a, err, want)
			}
		}
	}
}

func TestClientSettingsAreNotSentToTheServer(t *testing.T) {
	isolateEnvironment(t)
	for _, tt := range []struct {
		query, application string
		keepAlive          bool
		idle               time.Duration
	}{
		{query: "", application: "leaderexec", keepAlive: true},
		{query: "keepalives=0&gssencmode=disable&tcp_user_timeout=5", application: "leaderexec"},
		{query: "keepalives_idle=1&fallback_application_name=b", application: "b", keepAlive: true, idle: time.Second},
		{query: "application_name=a&fallback_application_name=b", application: "a", keepAlive: true},
	} {
		a := must(ParseAddress("postgres://u@h/d?" + tt.query))
		want := map[string]string{"application_name": tt.application, "client_encoding": "UTF8"}
		if !maps.Equal(a.config.RuntimeParams, want) {
			t.Errorf("%q sends %v, want %v", tt.query, a.config.RuntimeParams, want)
		}
		if got := a.netDialer.KeepAliveConfig; got.Enable != tt.keepAlive || got.Idle != tt.idle {
			t.Errorf("%q has the keep-alives %+v", tt.query, got)
		}
	}
}

func TestAJobsOwnVariablesCannotMoveTheLock(t *testing.T) {
	isolateEnvironment(t)
	user := must(ParseAddress("postgres://h/d")).config.User
	parsedConfigs.Clear()
	for _, name := range []string{
		"PGHOST", "PGPORT", "PGUSER", "PGDATABASE", "PGSERVICE", "PGOPTIONS", "PGTARGETSESSIONATTRS",
	} {
		t.Setenv(name, "1234")
	}
	before := slices.Sorted(slices.Values(os.Environ()))
	a := must(ParseAddress("postgres://h/d"))
	if a.String() != "postgres://h:5432/d" || a.config.User != user || a.config.RuntimeParams["options"] != "" {
		t.Errorf("got %v as %q, with %v", a, a.config.User, a.config.RuntimeParams)
	}
	if !slices.Equal(before, slices.Sorted(slices.Values(os.Environ()))) {
		t.Error("the environment has changed")
	}

	var done atomic.Bool
	go func() { // As a crontab does, while its jobs start.
		defer done.Store(true)
		for range 5000 {
			must(ParseAddress("postgres://h/d"))
		}
	}()
	missed := false
	for !done.Load() {
		missed = missed || os.Getenv("PGHOST") == ""
	}
	if missed {
		t.Error("a job would have missed PGHOST")
	}
}

func TestACheckThatCannotBeMadeIsRefused(t *testing.T) {
	isolateEnvironment(t)
	t.Setenv("PGSSLCRL", "revoked.crl")
	_, err := ParseAddress("postgres://u@h/d?sslmode=verify-full")
	if err == nil || !strings.Contains(err.Error(), "PGSSLCRL") {
		t.Errorf("got %v", err)
	}
}

func TestThePasswordAndTLSComeFromVariables(t *testing.T) {
	isolateEnvironment(t)
	file := filepath.Join(t.TempDir(), "passwords")
	must(0, os.WriteFile(file, []byte("h:5432:other:u:wrong\nh:5432:d:u:filed\n"), 0o600))
	t.Setenv("PGPASSFILE", file)
	c := must(ParseAddress("postgres://u@h/d")).connectionConfig()
	if c.Password != "filed" || requiresTLS(c) {
		t.Errorf("the password is %q, and it insists on TLS: %t", c.Password, requiresTLS(c))
	}
	c = must(ParseAddress("postgres://u@first:1,h:5432/d?application_name=a%20b")).connectionConfig()
	if c.Password != "filed" {
		t.Errorf("with the second host's line, the password is %q", c.Password)
	}
	t.Setenv("PGPASSWORD", "given")
	t.Setenv("PGSSLMODE", "verify-full")
	c = must(ParseAddress("postgres://u@h/d")).config
	if c.Password != "given" || !requiresTLS(c) || c.TLSConfig.InsecureSkipVerify {
		t.Errorf("the password is %q, with %+v", c.Password, c.TLSConfig)
	}
	c = must(ParseAddress("postgres://u:own@h/d?sslmode=disable")).config
	if c.Password != "own" || c.TLSConfig != nil {
		t.Errorf("the URL should win: the password is %q, with %+v", c.Password, c.TLSConfig)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestPublicURL(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://app:s%40cret@db:5433/locks?sslmode=require":    "postgres://app@db:5433/locks?sslmode=require",
		"postgres://a,b/locks?password=secret&sslpassword=secret":  "postgres://a,b/locks",
		"postgres:///locks?pass%77ord=secret&host=/run/postgresql": "postgres:///locks?host=/run/postgresql",
	} {
		address, err := ParseAddress(text)
		if err != nil {
			t.Fatal(err)
		}
		if got := address.PublicURL(); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}
