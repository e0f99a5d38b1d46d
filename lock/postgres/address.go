package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const example = "postgres://user@host/database?sslmode=verify-full"

// hostPatience leaves a holder the time to reach the next of several hosts.
const hostPatience = 2 * time.Second

// An Address is a database, and how to log in to it.
type Address struct{ config *pgconn.Config }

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
			return nil, fmt.Errorf("cannot be reached with the check that %s asks for; unset that, or set it for the job alone with env", name)
		}
	}
	config, err := parseAlone(scheme + "://" + rest)
	if err != nil {
		return nil, unreadable(err)
	}
	// The library looks in the password file for the first host only. Replicas have the same password.
	for _, other := range config.Fallbacks {
		if config.Password == "" && (other.Host != config.Host || other.Port != config.Port) {
			settings["host"], settings["port"] = []string{other.Host}, []string{strconv.Itoa(int(other.Port))}
			if alone, err := parseAlone(scheme + "://" + authority + path + "?" + strings.ReplaceAll(settings.Encode(), "+", "%20")); err == nil {
				config.Password = alone.Password
			}
		}
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "leaderexec")
	a := &Address{config}
	if config.ValidateConnect = nil; len(a.hosts()) > 1 {
		config.ValidateConnect, config.ConnectTimeout = pgconn.ValidateConnectTargetSessionAttrsReadWrite, cmp.Or(config.ConnectTimeout, hostPatience)
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 15*hostPatience)
	config.DialFunc = new(net.Dialer).DialContext // Its keep-alives notice a dead server between ticks.
	return a, nil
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
	hosts := []string{net.JoinHostPort(a.config.Host, strconv.Itoa(int(a.config.Port)))}
	for _, other := range a.config.Fallbacks {
		hosts = append(hosts, net.JoinHostPort(other.Host, strconv.Itoa(int(other.Port))))
	}
	return slices.Compact(slices.Sorted(slices.Values(hosts)))
}

// String has no credentials, and is the same for URLs that differ only in those or in their settings.
func (a *Address) String() string {
	return "postgres://" + strings.Join(a.hosts(), ",") + "/" + a.config.Database
}
