package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// refreshPatience is how long requests wait for a new token before they go with the last one.
const refreshPatience = 100 * time.Millisecond

// A login runs a credential plugin beside the requests. client-go runs it inside
// one and ignores the context meanwhile, so a slow refresh would cost the term.
//
// client-go gives up its token only to a request. So a login sends a probe that
// stops short of the network, and puts what that was given on real requests,
// which client-go then leaves alone.
type login struct {
	name string
	// plugin is client-go's whole transport.
	plugin   http.RoundTripper
	warnings *warnings
	// askCertificate is client-go's way to the plugin's certificate, if it has one.
	askCertificate func() (*tls.Certificate, error)

	mu      sync.Mutex
	last    *refresh // The latest that succeeded.
	running *refresh
}

// A refresh is one question to the plugin, which mostly answers from its cache.
type refresh struct {
	began time.Time
	// rejected is a header that the server has refused, so that the cache is passed over.
	rejected string
	done     chan struct{}
	// header is empty if the plugin gives a certificate.
	header      string
	certificate *tls.Certificate
	err         error
}

type probeKey struct{}

// A loginError is a plugin's failure, or its silence.
type loginError struct {
	error
	// passing is set if trying again may help.
	passing bool
}

// newLogin returns nil if config has no plugin. Otherwise it makes config's transport answer probes.
func newLogin(config *rest.Config, warnings *warnings) *login {
	l := &login{warnings: warnings}
	switch {
	case config.ExecProvider != nil:
		l.name = fmt.Sprintf("the credential plugin %q", filepath.Base(config.ExecProvider.Command))
	case config.AuthProvider != nil:
		l.name = fmt.Sprintf("the %q login", config.AuthProvider.Name)
	default:
		return nil
	}
	config.Wrap(func(network http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			asked, isProbe := request.Context().Value(probeKey{}).(*refresh)
			if !isProbe {
				return network.RoundTrip(request)
			}
			response := &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody, Request: request}
			asked.header = request.Header.Get("Authorization")
			if asked.header != "" && asked.header == asked.rejected {
				response.StatusCode = http.StatusUnauthorized
			}
			return response, nil
		})
	})
	return l
}

// keepCertificate has handshakes use the last refresh. When a server asks for a client
// certificate, client-go would run the plugin there too, even one that gives only tokens.
func (l *login) keepCertificate(settings *transport.Config) {
	if settings.TLS.GetCertHolder == nil {
		return
	}
	l.askCertificate = settings.TLS.GetCertHolder.GetCert
	settings.TLS.GetCertHolder = &transport.GetCertHolder{GetCert: func() (*tls.Certificate, error) {
		l.mu.Lock()
		last := l.last
		l.mu.Unlock()
		if last == nil || last.header == "" {
			return l.askCertificate()
		}
		return last.certificate, nil
	}}
}

// ask starts a refresh unless one is running, and also returns the last that succeeded.
func (l *login) ask(rejected string) (running, last *refresh) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running == nil {
		l.running = &refresh{began: time.Now(), rejected: rejected, done: make(chan struct{})}
		go l.run(l.running)
	}
	return l.running, l.last
}

func (l *login) run(r *refresh) {
	status, err := l.probe(r)
	if status == http.StatusUnauthorized {
		r.rejected = "" // The refusal has made client-go run the plugin again.
		_, err = l.probe(r)
	}
	if err == nil && l.askCertificate != nil && r.header != "" && l.mayHaveCertificate() {
		r.certificate, err = l.askCertificate()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	defer close(r.done)
	l.running = nil
	if err == nil {
		l.last = r
		return
	}
	_, unreachable := errors.AsType[*net.OpError](err)
	cause := strings.Join(strings.Fields(err.Error()), " ") // client-go's message has several paragraphs; keep it on one line.
	r.err = loginError{fmt.Errorf("%s failed (%s); log in again, or check the kubeconfig's user", l.name, cause), unreachable}
	if l.last != nil {
		l.warnings.once(r.err.Error())
	}
}

// mayHaveCertificate spares a plugin that gives only tokens a second run for each refresh.
func (l *login) mayHaveCertificate() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last == nil || l.last.certificate != nil
}

func (l *login) probe(r *refresh) (status int, err error) {
	request, err := http.NewRequestWithContext(context.WithValue(context.Background(), probeKey{}, r), http.MethodGet, "/", nil)
	if err != nil {
		return 0, err
	}
	response, err := l.plugin.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func (l *login) await(ctx context.Context, r *refresh) (header string, err error) {
	select {
	case <-r.done:
		return r.header, r.err
	case <-ctx.Done():
		return "", loginError{fmt.Errorf("%s has not answered yet; run it by hand to see why it is slow", l.name), true}
	}
}

// header gives the newest token that can be had without a long wait, or else waits.
func (l *login) header(ctx context.Context) (string, error) {
	running, last := l.ask("")
	if last == nil || last.header == "" {
		return l.await(ctx, running)
	}
	briefly, cancel := context.WithDeadline(ctx, running.began.Add(refreshPatience))
	defer cancel()
	if header, err := l.await(briefly, running); err == nil {
		return header, nil
	}
	return last.header, nil // Tokens mostly outlive the time that their plugin gives.
}

// RoundTrip tries once more if the token is refused and the plugin has another.
func (l *login) RoundTrip(request *http.Request) (*http.Response, error) {
	used, err := l.header(request.Context())
	if err != nil {
		return nil, err
	}
	response, err := l.send(request, used)
	if err != nil || response.StatusCode != http.StatusUnauthorized || used == "" {
		return response, err
	}
	running, _ := l.ask(used)
	fresh, err := l.await(request.Context(), running)
	if err == nil && fresh == used {
		return response, nil
	}
	_ = response.Body.Close()
	again := request.Clone(request.Context())
	if err == nil && request.GetBody != nil {
		again.Body, err = request.GetBody()
	}
	if err != nil {
		return nil, err
	}
	return l.send(again, fresh)
}

func (l *login) send(request *http.Request, header string) (*http.Response, error) {
	request = request.Clone(request.Context())
	if header != "" {
		request.Header.Set("Authorization", header)
	}
	return l.plugin.RoundTrip(request)
}

// Plugin names the credential plugin for messages. It is empty if there is none.
func (s *Store) Plugin() string {
	if l := s.connection.session.Load().login; l != nil {
		return l.name
	}
	return ""
}

// LogIn waits for the plugin, so that its time is not taken from a request's. It
// fails only where trying again would not help.
func (s *Store) LogIn(ctx context.Context) error {
	l := s.connection.session.Load().login
	if l == nil {
		return nil
	}
	_, err := l.header(ctx)
	if failure, failed := errors.AsType[loginError](err); failed && !failure.passing {
		return err
	}
	return nil
}
