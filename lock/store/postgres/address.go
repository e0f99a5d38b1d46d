package postgres

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

const exampleURL = "postgres://user@host/database?sslmode=verify-full"

// An Address says where a database is, and how to log in to it.
type Address struct {
	// config has a password only if the URL or PGPASSWORD gives one.
	config       *pgconn.Config
	passwordFile string
	netDialer    *net.Dialer
	publicURL    string
}

// ParseAddress parses a PostgreSQL URL. Its errors never quote the URL, which may contain a
// password. They are predicates, such as "is not a PostgreSQL URL", and the caller adds the subject.
func ParseAddress(text string) (*Address, error) {
	parts, err := splitURL(text)
	if err != nil {
		return nil, err
	}
	if err := parts.validate(); err != nil {
		return nil, err
	}
	if err := rejectUnsupportedVariables(); err != nil {
		return nil, err
	}
	config, err := parseWithoutJobVariables(parts.withoutPasswordFile())
	if err != nil {
		return nil, redactParseError(err)
	}
	netDialer, err := extractClientSettings(config.RuntimeParams)
	if err != nil {
		return nil, err
	}
	return &Address{
		config:       config,
		passwordFile: choosePasswordFile(parts.setting("passfile", "")),
		netDialer:    netDialer,
		publicURL:    parts.withoutSecrets(),
	}, nil
}

// String returns the URL without credentials or settings, and with its hosts sorted, so that all
// URLs for one database give the same text.
func (a *Address) String() string {
	return "postgres://" + strings.Join(a.hosts(), ",") + "/" + a.config.Database
}

// PublicURL returns a URL that is safe to log, and that connects in the same way once the password
// is supplied.
func (a *Address) PublicURL() string { return a.publicURL }

// SetResolver replaces DNS, so that a test can give a host name several addresses. The function may
// return addresses with ports. Call SetResolver before [NewStore].
func (a *Address) SetResolver(lookUp pgconn.LookupFunc) { a.config.LookupFunc = lookUp }

// connectionConfig returns the configuration for one new connection, with the current password.
func (a *Address) connectionConfig() *pgconn.Config {
	config := a.config.Copy()
	config.Password = a.password()
	return config
}

// servers returns the URL's hosts in order. A host appears twice if both TLS and plain text are
// to be tried.
func (a *Address) servers() []*pgconn.FallbackConfig {
	first := &pgconn.FallbackConfig{Host: a.config.Host, Port: a.config.Port}
	return append([]*pgconn.FallbackConfig{first}, a.config.Fallbacks...)
}

// hosts returns each distinct host:port, sorted.
func (a *Address) hosts() []string {
	var hosts []string
	for _, server := range a.servers() {
		hosts = append(hosts, net.JoinHostPort(server.Host, strconv.Itoa(int(server.Port))))
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// urlParts is a URL split as scheme://authority/path?query, with nothing decoded but the settings.
// net/url is not used for this, since its errors quote the URL and libpq allows lists of hosts.
type urlParts struct {
	scheme    string
	authority string
	path      string // Includes the leading slash.
	query     string
	settings  url.Values
}

func splitURL(text string) (urlParts, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	scheme = strings.ToLower(scheme)
	if scheme != "postgres" && scheme != "postgresql" {
		return urlParts{}, errors.New("is not a PostgreSQL URL; write it like " + exampleURL)
	}
	authorityEnd := strings.IndexAny(rest, "/?#")
	if authorityEnd < 0 {
		authorityEnd = len(rest)
	}
	parts := urlParts{scheme: scheme, authority: rest[:authorityEnd]}
	parts.path, parts.query, _ = strings.Cut(rest[authorityEnd:], "?")

	var err error
	parts.settings, err = url.ParseQuery(parts.query)
	if err != nil || parts.hasMisplacedDelimiter() {
		return urlParts{}, errors.New("has @, /, ? or # out of place; " +
			"it ends with the database's name and any settings, and a password needs %40, %2F, %3F and %23 for them")
	}
	return parts, nil
}

// hasMisplacedDelimiter detects the usual signs of a password that has not been percent-encoded.
func (u urlParts) hasMisplacedDelimiter() bool {
	return strings.Count(u.authority, "@") > 1 ||
		strings.ContainsAny(u.path+u.query, "@#") ||
		strings.Contains(u.databaseInPath(), "/")
}

func (u urlParts) databaseInPath() string { return strings.TrimPrefix(u.path, "/") }

// setting returns a setting of the query, or fallback if it is absent. As in libpq, the last of
// several values wins.
func (u urlParts) setting(name, fallback string) string {
	values := u.settings[name]
	if len(values) == 0 {
		return fallback
	}
	return values[len(values)-1]
}

// validate rejects a URL that could lead different candidates to different databases.
func (u urlParts) validate() error {
	if strings.ContainsAny(u.authority+u.path+u.query, "${}") {
		return errors.New("has an unexpanded variable or template; " +
			"in a password write $ as %24, or give it in PGPASSWORD")
	}
	hostsInAuthority := u.authority[strings.LastIndex(u.authority, "@")+1:]
	hosts := strings.Split(u.setting("host", hostsInAuthority), ",")
	database := u.setting("dbname", u.databaseInPath())
	if slices.ContainsFunc(hosts, lacksHostName) || database == "" {
		return errors.New("must name the host and the database, " +
			"so that every candidate finds the same Leases; write it like " + exampleURL)
	}
	return nil
}

// lacksHostName reports whether an entry in a list of hosts is empty or only a port.
func lacksHostName(host string) bool {
	isOnlyPort := strings.HasPrefix(host, ":") && net.ParseIP(host) == nil // "::1" is an address.
	return host == "" || isOnlyPort
}

// withoutPasswordFile returns the URL with an empty password file. pgconn would read the real one
// only once, whereas [Address.password] reads it for each connection.
func (u urlParts) withoutPasswordFile() string {
	settings := strings.FieldsFunc(u.query, func(r rune) bool { return r == '&' })
	settings = append(settings, "passfile="+os.DevNull)
	return u.scheme + "://" + u.authority + u.path + "?" + strings.Join(settings, "&")
}

// publicSettings say where and how to connect. Any other setting may hold a secret.
var publicSettings = []string{
	"host", "port", "dbname", "user", "passfile", "sslmode", "sslrootcert", "sslcert", "sslkey",
}

func (u urlParts) withoutSecrets() string {
	authority := u.authority
	if userInfo, hosts, found := strings.Cut(authority, "@"); found {
		user, _, _ := strings.Cut(userInfo, ":")
		authority = user + "@" + hosts
	}
	settings := slices.DeleteFunc(strings.Split(u.query, "&"), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return !slices.Contains(publicSettings, name)
	})
	text := u.scheme + "://" + authority + u.path
	if len(settings) > 0 {
		text += "?" + strings.Join(settings, "&")
	}
	return text
}

// redactParseError replaces an error from pgconn, keeping only details that cannot contain any part
// of the password.
func redactParseError(err error) error {
	if fileErr, ok := errors.AsType[*os.PathError](err); ok {
		return fmt.Errorf("names a file that cannot be read: %w; correct the URL, or the PGSSL variables", fileErr)
	}
	if hasText(err, textInvalidSSLMode) {
		return errors.New("has an unknown sslmode, or PGSSLMODE has; " +
			"choose from disable, prefer, require, verify-ca, verify-full")
	}
	return errors.New("cannot be read; check its port, its settings and any % in it, and write it like " + exampleURL)
}
