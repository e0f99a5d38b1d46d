package postgres

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
)

// rejectUnsupportedVariables fails if the environment asks for a TLS check that pgconn would skip.
func rejectUnsupportedVariables() error {
	for _, name := range []string{"PGSSLCRL", "PGSSLCRLDIR", "PGSSLMINPROTOCOLVERSION"} {
		if os.Getenv(name) != "" {
			return fmt.Errorf("cannot be used while %s is set, because leaderexec lacks the check that it asks for; "+
				"unset that, or set it for the job alone with env", name)
		}
	}
	return nil
}

// appliesToStore reports whether leaderexec respects a PG* variable. The others, such as PGHOST,
// are meant for the job's own database, and must not change where the Leases are stored.
func appliesToStore(name string) bool {
	switch name {
	case "PGPASSWORD", "PGPASSFILE", "PGCHANNELBINDING":
		return true
	default:
		return strings.HasPrefix(name, "PGSSL")
	}
}

// parsedConfigs maps a URL, together with the variables that apply to it, to its *pgconn.Config.
var parsedConfigs sync.Map

// parseWithoutJobVariables parses a URL, ignoring the PG* variables that do not apply to the store.
//
// pgconn offers no way to ignore them, so they are unset during the call. A job that started at that
// moment would miss them, and a crontab is parsed again while its jobs start. The result is
// therefore cached, so that the environment changes only the first time that a URL is parsed.
func parseWithoutJobVariables(url string) (*pgconn.Config, error) {
	cacheKey := url
	jobVariables := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if appliesToStore(name) {
			cacheKey += "\x00" + entry
		} else if strings.HasPrefix(name, "PG") {
			jobVariables[name] = value
		}
	}
	if cached, found := parsedConfigs.Load(cacheKey); found {
		return cached.(*pgconn.Config).Copy(), nil
	}
	for name, value := range jobVariables {
		_ = os.Unsetenv(name)
		defer os.Setenv(name, value)
	}
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	parsedConfigs.Store(cacheKey, config.Copy())
	return config, nil
}
