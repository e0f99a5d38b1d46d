package cluster

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"

	"k8s.io/client-go/rest"
)

// A Proxy passes requests to the real server as its administrator. Unlike a
// Relay it sees each one, so it can count them or tamper with just one.
type Proxy struct {
	server   *httptest.Server
	requests atomic.Int64
	tamper   atomic.Pointer[Tamper]
}

// A Tamper handles a request in the Proxy's place, and may pass it on upstream.
type Tamper func(w http.ResponseWriter, r *http.Request, upstream http.Handler)

// NewProxy listens on loopback.
func (c *Cluster) NewProxy() (*Proxy, error) {
	transport, err := rest.TransportFor(c.Config)
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: c.Address()})
	forward.Transport, forward.FlushInterval, forward.ErrorLog = transport, -1, quiet
	p := &Proxy{}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.requests.Add(1)
		if tamper := p.tamper.Load(); tamper != nil {
			(*tamper)(w, r, forward)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, quiet
	p.server.StartTLS()
	return p, nil
}

// Access is how to reach a namespace through the Proxy.
func (p *Proxy) Access(namespace string) Access {
	return Access{
		Namespace: namespace, Address: p.server.Listener.Addr().String(),
		CA: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw}),
	}
}

// Tamper sets the handler for the requests that follow.
func (p *Proxy) Tamper(tamper Tamper) { p.tamper.Store(&tamper) }

// Requests counts them, watches included.
func (p *Proxy) Requests() int { return int(p.requests.Load()) }

// Close ends the Proxy without waiting for requests.
func (p *Proxy) Close() { _ = p.server.Config.Close() }
