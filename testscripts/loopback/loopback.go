// Package loopback provides the ports and certificates for test servers on 127.0.0.1.
package loopback

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	cryptorand "crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	lowestPort = 10_000
	portCount  = 20_000
)

var (
	// firstPort is random, because several test programs run at once.
	firstPort  = rand.Int32N(portCount)
	portsTried atomic.Int32
)

// FreePort returns a port that nothing listens on. It is below the range that the kernel assigns,
// so that no connection takes it while its server is starting or stopped.
func FreePort() string {
	for {
		port := fmt.Sprint(lowestPort + (firstPort+portsTried.Add(1))%portCount)
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		if err == nil {
			_ = listener.Close()
		}
		if !errors.Is(err, syscall.EADDRINUSE) {
			return port
		}
	}
}

// A KeyPair is a certificate and its private key, both in PEM format.
type KeyPair struct {
	Certificate, Key []byte
}

// SelfSigned returns a certificate that is valid for 127.0.0.1, and is its own authority.
func SelfSigned(subject pkix.Name) (KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), cryptorand.Reader)
	if err != nil {
		return KeyPair{}, err
	}
	template := &x509.Certificate{
		Subject:     subject,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(0, 1, 0),
	}
	certificate, err := x509.CreateCertificate(cryptorand.Reader, template, template, key.Public(), key)
	if err != nil {
		return KeyPair{}, err
	}
	private, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return KeyPair{}, err
	}
	return KeyPair{
		Certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		Key:         pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private}),
	}, nil
}
