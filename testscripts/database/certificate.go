package database

import (
	"crypto/x509/pkix"
	"errors"
	"os"

	"leaderexec/testscripts/loopback"
)

// Certificate is the file that a client must trust, if the server uses TLS.
func (d *daemon) Certificate() string { return d.path("server.crt") }

func (d *daemon) key() string { return d.path("server.key") }

// certify writes a self-signed certificate for 127.0.0.1.
func (d *daemon) certify() error {
	pair, err := loopback.SelfSigned(pkix.Name{CommonName: "test"})
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(d.Certificate(), pair.Certificate, 0o600), os.WriteFile(d.key(), pair.Key, 0o600))
}
