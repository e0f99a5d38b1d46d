package postgres

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// alone keeps the user's own variables and files out of a test.
func alone(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "PG") {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	parsed.Clear()
}

func TestAddresses(t *testing.T) {
	alone(t)
	for _, tt := range []struct{ text, place, password string }{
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
		if a, err := ParseAddress(tt.text); err != nil {
			t.Errorf("%q %v", tt.text, err)
		} else if a.String() != "postgres://"+tt.place || a.config.Password != tt.password {
			t.Errorf("%q is %q with the password %q", tt.text, a, a.config.Password)
		}
	}
}

func TestBadAddresses(t *testing.T) {
	alone(t)
	for want, texts := range map[string][]string{
		"is not a PostgreSQL URL": {"", "mysql://u:secret@h/d", "host=h password=secret", "u:secret@h/d"},
		"out of place":            {"postgres://u:a@secret@h/d", "postgres://u:1/secret@h/d", "postgres://u:1#secret@h/d", "postgres://u:1?secret@h/d", "postgres://u:secret@h/d/e"},
		"unexpanded":              {"postgres://u:$secret@h/d", "postgres://u:secret@{{host}}/d"},
		"must name the host": {
			"postgres://u:secret@h", "postgres://u:secret@h/", "postgres://u:secret@/d", "postgres://u:secret@:5432/d", "postgres://u:secret@h,/d", "postgres://u:secret@/d?host=,",
			"postgres://u:secret@h/d?host=", "postgres://u:secret@h/d?dbname=",
		},
		"cannot be read; check":       {"postgres://u:secret/d", "postgres://u:%secret@h/d", "postgres://u:secret@h:70000/d", "postgres://u:secret@h/d?connect_timeout=x"},
		"no GSSAPI":                   {"postgres://u:secret@h/d?gssencmode=require"},
		"does not support":            {"postgres://u:secret@h/d?hostaddr=127.0.0.1", "postgres://u:secret@h/d?ssl_min_protocol_version=TLSv1.3"},
		"keepalives_idle that is not": {"postgres://u:secret@h/d?keepalives_idle=soon"},
		"unknown sslmode":             {"postgres://u:secret@h/d?sslmode=on"},
		"open /no/ca":                 {"postgres://u:secret@h/d?sslmode=verify-full&sslrootcert=/no/ca"},
	} {
		for _, text := range texts {
			if a, err := ParseAddress(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
				t.Errorf("%q gave %v and %v, want %q", text, a, err, want)
			}
		}
	}
}

func TestAJobsOwnVariablesCannotMoveTheLock(t *testing.T) {
	alone(t)
	user := must(ParseAddress("postgres://h/d")).config.User
	parsed.Clear()
	for _, name := range []string{"PGHOST", "PGPORT", "PGUSER", "PGDATABASE", "PGSERVICE", "PGOPTIONS", "PGTARGETSESSIONATTRS"} {
		t.Setenv(name, "1234")
	}
	before := slices.Sorted(slices.Values(os.Environ()))
	if a := must(ParseAddress("postgres://h/d")); a.String() != "postgres://h:5432/d" || a.config.User != user || a.config.RuntimeParams["options"] != "" {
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
	alone(t)
	t.Setenv("PGSSLCRL", "revoked.crl")
	if _, err := ParseAddress("postgres://u@h/d?sslmode=verify-full"); err == nil || !strings.Contains(err.Error(), "PGSSLCRL") {
		t.Errorf("got %v", err)
	}
}

func TestThePasswordAndTLSComeFromVariables(t *testing.T) {
	alone(t)
	file := filepath.Join(t.TempDir(), "passwords")
	must(0, os.WriteFile(file, []byte("h:5432:other:u:wrong\nh:5432:d:u:filed\n"), 0o600))
	t.Setenv("PGPASSFILE", file)
	if c := must(ParseAddress("postgres://u@h/d")).configNow(); c.Password != "filed" || insistsOnTLS(c) {
		t.Errorf("the password is %q, and it insists on TLS: %t", c.Password, insistsOnTLS(c))
	}
	if c := must(ParseAddress("postgres://u@first:1,h:5432/d?application_name=a%20b")).configNow(); c.Password != "filed" {
		t.Errorf("with the second host's line, the password is %q", c.Password)
	}
	t.Setenv("PGPASSWORD", "given")
	t.Setenv("PGSSLMODE", "verify-full")
	if c := must(ParseAddress("postgres://u@h/d")).config; c.Password != "given" || !insistsOnTLS(c) || c.TLSConfig.InsecureSkipVerify {
		t.Errorf("the password is %q, with %+v", c.Password, c.TLSConfig)
	}
	if c := must(ParseAddress("postgres://u:own@h/d?sslmode=disable")).config; c.Password != "own" || c.TLSConfig != nil {
		t.Errorf("the URL should win: the password is %q, with %+v", c.Password, c.TLSConfig)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
