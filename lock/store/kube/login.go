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

// refreshWait is how long requests wait for a refresh before they use the previous token.
const refreshWait = 100 * time.Millisecond

// A login is an [http.RoundTripper] that runs a credential plugin concurrently with requests.
// client-go would run the plugin inside a request and ignore the context meanwhile, so a slow plugin
// could delay a renewal until the term is lost.
//
// client-go has no way to get the token other than having it added to a request. So a login sends a
// probe, a request that is intercepted before it reaches the network, and copies the probe's
// Authorization header to real requests. client-go leaves a request with that header alone.
type login struct {
	// name describes the plugin in messages.
	name string
	// clientGo is client-go's complete transport, including the layer that runs the plugin.
	clientGo http.RoundTripper
	// pluginCertificate has client-go get the plugin's client certificate. It may be nil.
	pluginCertificate func() (*tls.Certificate, error)
	warnings          *warnings

	mu sync.Mutex
	// lastGood is the latest refresh that succeeded, and running is the one in progress.
	lastGood *refresh
	running  *refresh
}

// A refresh asks client-go for the current credentials. The answer usually comes from its cache.
type refresh struct {
	began time.Time
	// rejected is a header that the server has refused. If the cache still has it, the plugin must run.
	rejected string

	// done is closed once the remaining fields are set.
	done chan struct{}
	// header is the Authorization header. It is empty if the plugin gives only a certificate.
	header      string
	certificate *tls.Certificate
	err         error
}

// probeKey marks a probe in its context. The value is the probe's *refresh.
type probeKey struct{}

// A loginError means that a plugin has failed, or has not answered in time.
type loginError struct {
	error
	// temporary is set if retrying may help.
	temporary bool
}

// newLogin returns nil if config has no credential plugin.
func newLogin(config *rest.Config, warnings *warnings) *login {
	var name string
	switch {
	case config.ExecProvider != nil:
		name = fmt.Sprintf("the credential plugin %q", filepath.Base(config.ExecProvider.Command))
	case config.AuthProvider != nil:
		name = fmt.Sprintf("the %q login", config.AuthProvider.Name)
	default:
		return nil
	}
	return &login{name: name, warnings: warnings}
}

// buildTransport builds client-go's transport for config, and returns l, which wraps it.
func (l *login) buildTransport(config *rest.Config) (http.RoundTripper, error) {
	config.Wrap(interceptProbes)
	settings, err := config.TransportConfig()
	if err != nil {
		return nil, err
	}
	if holder := settings.TLS.GetCertHolder; holder != nil {
		l.pluginCertificate = holder.GetCert
		settings.TLS.GetCertHolder = &transport.GetCertHolder{GetCert: l.handshakeCertificate}
	}
	l.clientGo, err = transport.New(settings)
	if err != nil {
		return nil, err
	}
	return l, nil
}

// interceptProbes sits between client-go's credentials and the network. It records the header that
// a probe was given. If that is the rejected one, it answers 401, which makes client-go run the plugin.
func interceptProbes(network http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(request *http.Request) (*http.Response, error) {
		r, isProbe := request.Context().Value(probeKey{}).(*refresh)
		if !isProbe {
			return network.RoundTrip(request)
		}
		r.header = request.Header.Get("Authorization")
		status := http.StatusNoContent
		if r.header != "" && r.header == r.rejected {
			status = http.StatusUnauthorized
		}
		return &http.Response{StatusCode: status, Body: http.NoBody, Request: request}, nil
	})
}

// handshakeCertificate answers a server's request for a client certificate from the last refresh.
// client-go would run the plugin during the handshake, even one that gives only tokens.
func (l *login) handshakeCertificate() (*tls.Certificate, error) {
	last := l.lastGoodRefresh()
	if last == nil || last.header == "" {
		return l.pluginCertificate()
	}
	return last.certificate, nil
}

func (l *login) lastGoodRefresh() *refresh {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lastGood
}

// RoundTrip sends a request with the current token. If the server refuses that token and the plugin
// then gives another, it sends the request once more.
func (l *login) RoundTrip(request *http.Request) (*http.Response, error) {
	header, err := l.authorization(request.Context())
	if err != nil {
		return nil, err
	}
	response, err := l.send(request, header)
	if err != nil || response.StatusCode != http.StatusUnauthorized || header == "" {
		return response, err
	}
	running, _ := l.startRefresh(header)
	newHeader, err := l.await(request.Context(), running)
	if err == nil && newHeader == header {
		return response, nil
	}
	_ = response.Body.Close()
	if err != nil {
		return nil, err
	}
	return l.resend(request, newHeader)
}

func (l *login) send(request *http.Request, header string) (*http.Response, error) {
	request = request.Clone(request.Context())
	if header != "" {
		request.Header.Set("Authorization", header)
	}
	return l.clientGo.RoundTrip(request)
}

// resend sends a request whose body has been consumed.
func (l *login) resend(request *http.Request, header string) (*http.Response, error) {
	again := request.Clone(request.Context())
	if request.GetBody != nil {
		body, err := request.GetBody()
		if err != nil {
			return nil, err
		}
		again.Body = body
	}
	return l.send(again, header)
}

// authorization starts a refresh, and returns the Authorization header to use. If there is an
// earlier token to fall back on, it waits only briefly.
func (l *login) authorization(ctx context.Context) (string, error) {
	running, last := l.startRefresh("")
	if last == nil || last.header == "" {
		return l.await(ctx, running)
	}
	briefly, cancel := context.WithDeadline(ctx, running.began.Add(refreshWait))
	defer cancel()
	header, err := l.await(briefly, running)
	if err != nil {
		return last.header, nil // Most tokens stay valid beyond the expiry that their plugin states.
	}
	return header, nil
}

func (l *login) await(ctx context.Context, r *refresh) (header string, err error) {
	select {
	case <-r.done:
		return r.header, r.err
	case <-ctx.Done():
		return "", loginError{
			error:     fmt.Errorf("%s has not answered yet; run it by hand to see why it is slow", l.name),
			temporary: true,
		}
	}
}

// startRefresh starts a refresh unless one is running. It returns the running one, and the last that
// succeeded.
func (l *login) startRefresh(rejected string) (running, lastGood *refresh) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running == nil {
		r := &refresh{began: time.Now(), rejected: rejected, done: make(chan struct{})}
		l.running = r
		// This goroutine cannot be joined, because client-go offers no way to interrupt a plugin.
		go func() {
			err := l.fetchCredentials(r)
			l.finishRefresh(r, err)
		}()
	}
	return l.running, l.lastGood
}

// fetchCredentials sets r.header and r.certificate.
func (l *login) fetchCredentials(r *refresh) error {
	status, err := l.probe(r)
	if status == http.StatusUnauthorized {
		// The 401 has made client-go run the plugin. A second probe collects the result.
		r.rejected = ""
		_, err = l.probe(r)
	}
	if err != nil {
		return err
	}
	if r.header != "" && l.mayGiveCertificate() {
		r.certificate, err = l.pluginCertificate()
	}
	return err
}

// mayGiveCertificate is false once the plugin is known to give only tokens. Asking such a plugin
// for a certificate would run it a second time in each refresh.
func (l *login) mayGiveCertificate() bool {
	if l.pluginCertificate == nil {
		return false
	}
	last := l.lastGoodRefresh()
	return last == nil || last.certificate != nil
}

func (l *login) probe(r *refresh) (status int, err error) {
	ctx := context.WithValue(context.Background(), probeKey{}, r)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
	if err != nil {
		return 0, err
	}
	response, err := l.clientGo.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func (l *login) finishRefresh(r *refresh, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer close(r.done)
	l.running = nil
	if err == nil {
		l.lastGood = r
		return
	}
	_, isNetworkError := errors.AsType[*net.OpError](err)
	cause := strings.Join(strings.Fields(err.Error()), " ") // client-go's message has several paragraphs.
	r.err = loginError{
		error:     fmt.Errorf("%s failed (%s); log in again, or check the kubeconfig's user", l.name, cause),
		temporary: isNetworkError,
	}
	if l.lastGood != nil { // Requests may continue with the old token, and would hide the failure.
		l.warnings.warnOnce(r.err.Error())
	}
}
