package postgres

import (
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"github.com/jackc/pgpassfile"
	"github.com/jackc/pgx/v5/pgconn"
)

// choosePasswordFile returns the file named in the URL, or else PGPASSFILE, or else ~/.pgpass.
func choosePasswordFile(fromURL string) string {
	if fromURL != "" {
		return fromURL
	}
	if fromVariable := os.Getenv("PGPASSFILE"); fromVariable != "" {
		return fromVariable
	}
	return filepath.Join(homeDir(), ".pgpass")
}

func homeDir() string {
	if home, err := os.UserHomeDir(); err == nil {
		return home
	}
	if current, err := user.Current(); err == nil { // systemd, for one, may not set HOME.
		return current.HomeDir
	}
	return ""
}

// password returns the password to log in with, or "" if there is none. It reads the password file
// on every call, so that the password can change without a restart. Replicas share their primary's
// passwords, so the line for any of the URL's hosts will do.
func (a *Address) password() string {
	if a.config.Password != "" {
		return a.config.Password
	}
	file, err := pgpassfile.ReadPassfile(a.passwordFile)
	if err != nil {
		return "" // If the server requires a password, the login error says where to put it.
	}
	for _, server := range a.servers() {
		host := server.Host
		if network, _ := pgconn.NetworkAddress(host, server.Port); network == "unix" {
			host = "localhost"
		}
		port := strconv.Itoa(int(server.Port))
		if password := file.FindPassword(host, port, a.config.Database, a.config.User); password != "" {
			return password
		}
	}
	return ""
}
