package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgpassfile"
	"github.com/jackc/pgx/v5/pgconn"
)

const example = "postgres://user@host/database?sslmode=verify-full"

// An Address is a database, and how to log in to it.
type Address struct {
	// config has a password only if the URL or PGPASSWORD gives one.
	config       *pgconn.Config
	passwordFile string
	dialer       *net.Dialer
}

// ParseAddress reads a URL. No error quotes it, since it may hold a password.
func ParseAddress(text string) (*Address, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	if scheme = strings.ToLower(scheme); scheme != "postgres" && scheme != "postgresql" {
		return nil, errors.New("is not a PostgreSQL URL; write it like " + example)
	}
	end := strings.IndexAny(rest+"/", "/?#")
	authority, tail := rest[:end], rest[end:]
	path, query, _ := strings.Cut(tail, "?")
	settings, err := url.ParseQuery(query)
	// As in libpq, the last setting of a name overrides what the URL has before it.
	last := func(name, before string) string {
		values := append([]string{before}, settings[name]...)
		return values[len(values)-1]
	}
	hosts := strings.Split(last("host", authority[strings.LastIndex(authority, "@")+1:]), ",")
	switch database := strings.TrimPrefix(path, "/"); {
	case err != nil || strings.ContainsAny(tail, "@#") || strings.Contains(database, "/") || strings.Count(authority, "@") > 1:
		return nil, errors.New("has @, /, ? or # out of place; it ends with the database's name and any settings, and a password needs %40, %2F, %3F and %23 for them")
	case strings.ContainsAny(rest, "${}"):
		return nil, errors.New("has an unexpanded variable or template; in a password write $ as %24, or give it in PGPASSWORD")
	case slices.ContainsFunc(hosts, lacksName) || last("dbname", database) == "":
		return nil, errors.New("must name the host and the database, so that every candidate finds the same Leases; write it like " + example)
	}
	for _, name := range []string{"PGSSLCRL", "PGSSLCRLDIR", "PGSSLMINPROTOCOLVERSION"} {
		if os.Getenv(name) != "" {
			return nil, fmt.Errorf("cannot be used while %s is set, because leaderexec lacks the check that it asks for; unset that, or set it for the job alone with env", name)
		}
	}
	// The library would read the password file now, and never again.
	withoutFile := append(slices.DeleteFunc(strings.Split(query, "&"), func(setting string) bool { return setting == "" }), "passfile="+os.DevNull)
	config, err := parseAlone(scheme + "://" + authority + path + "?" + strings.Join(withoutFile, "&"))
	if err != nil {
		return nil, unreadable(err)
	}
	a := &Address{config: config, passwordFile: cmp.Or(last("passfile", ""), os.Getenv("PGPASSFILE"), defaultPasswordFile())}
	if a.dialer, err = takeClientSettings(config.RuntimeParams); err != nil {
		return nil, err
	}
	return a, nil
}

func defaultPasswordFile() string {
	home, err := os.UserHomeDir()
	if err != nil {
		if current, err := user.Current(); err == nil { // As under systemd, which may set no HOME.
			home = current.HomeDir
		}
	}
	return filepath.Join(home, ".pgpass")
}

// configNow is for one connection.
func (a *Address) configNow() *pgconn.Config {
	config := a.config.Copy()
	config.Password = a.password()
	return config
}

// password reads the file each time, so that a password can be changed without a restart. Replicas have the same password, so any host's line will do.
func (a *Address) password() string {
	if a.config.Password != "" {
		return a.config.Password
	}
	file, err := pgpassfile.ReadPassfile(a.passwordFile)
	if err != nil {
		return "" // If the server wants one, the error says where to put it.
	}
	for _, server := range a.servers() {
		host := server.Host
		if network, _ := pgconn.NetworkAddress(host, server.Port); network == "unix" {
			host = "localhost"
		}
		if password := file.FindPassword(host, strconv.Itoa(int(server.Port)), a.config.Database, a.config.User); password != "" {
			return password
		}
	}
	return ""
}

func (a *Address) servers() []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: a.config.Host, Port: a.config.Port}}, a.config.Fallbacks...)
}

func lacksName(host string) bool { return host == "" || host[0] == ':' && net.ParseIP(host) == nil }

// parsed has what parseAlone has returned, by the URL and the variables that count.
var parsed sync.Map

// parseAlone hides the variables that would let a job's own database move the lock. The library has no other way to leave them out.
// It does so only once for a URL: a crontab is read again while jobs start, and those would miss the variables.
func parseAlone(text string) (*pgconn.Config, error) {
	key, hidden := text, map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "PGSSL") || slices.Contains([]string{"PGPASSWORD", "PGPASSFILE", "PGCHANNELBINDING"}, name) {
			key += "\x00" + entry
		} else if strings.HasPrefix(name, "PG") {
			hidden[name] = value
		}
	}
	if config, found := parsed.Load(key); found {
		return config.(*pgconn.Config).Copy(), nil
	}
	for name, value := range hidden {
		_ = os.Unsetenv(name)
		defer os.Setenv(name, value)
	}
	config, err := pgconn.ParseConfig(text)
	if err == nil {
		parsed.Store(key, config.Copy())
	}
	return config, err
}

// unreadable passes on only what is known to have no part of the URL's password in it.
func unreadable(err error) error {
	if file, ok := errors.AsType[*os.PathError](err); ok {
		return fmt.Errorf("names a file that cannot be read: %w; correct the URL, or the PGSSL variables", file)
	}
	if strings.Contains(err.Error(), "sslmode is invalid") {
		return errors.New("has an unknown sslmode, or PGSSLMODE has; choose from disable, prefer, require, verify-ca, verify-full")
	}
	return errors.New("cannot be read; check its port, its settings and any % in it, and write it like " + example)
}

func (a *Address) hosts() []string {
	var hosts []string
	for _, server := range a.servers() {
		hosts = append(hosts, net.JoinHostPort(server.Host, strconv.Itoa(int(server.Port))))
	}
	return slices.Compact(slices.Sorted(slices.Values(hosts)))
}

// String has no credentials, and is the same for URLs that differ only in those or in their settings.
func (a *Address) String() string {
	return "postgres://" + strings.Join(a.hosts(), ",") + "/" + a.config.Database
}

// SetResolver replaces DNS, so that a test can give a host name several addresses. The function may
// return addresses with ports. Call SetResolver before [NewStore].
func (a *Address) SetResolver(lookUp pgconn.LookupFunc) { a.config.LookupFunc = lookUp }
