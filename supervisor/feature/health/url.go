package health

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"leaderexec/supervisor"
)

// These checks behave like the kubelet's probes, so that a program cannot tell that it has been wrapped.

const (
	// userAgent lets a program recognize a probe, for example to keep it out of its log.
	userAgent    = "kube-probe/1.34"
	maxRedirects = 10
	// maxBody is how much of an answer has to arrive.
	maxBody = 10 << 10
)

// URLCheck returns the check for an http, https, tcp or grpc URL. The headers are only for the first two.
func URLCheck(address *url.URL, headers http.Header) Check {
	var probe func(context.Context) error
	switch address.Scheme {
	case "tcp":
		probe = func(ctx context.Context) error { return probeTCP(ctx, address.Host) }
	case "grpc":
		probe = func(ctx context.Context) error { return probeGRPC(ctx, address) }
	default:
		probe = func(ctx context.Context) error { return probeHTTP(ctx, address, headers) }
	}
	return func(ctx context.Context, _ *supervisor.Term, limit time.Duration) error {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		err := probe(ctx)
		if failure, ok := errors.AsType[*url.Error](err); ok {
			return failure.Err // Leave out the URL, which may contain a secret.
		}
		return err
	}
}

func probeTCP(ctx context.Context, address string) error {
	connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	_ = connection.Close()
	return nil
}

// probeHTTP passes on a status from 200 to 399. It uses no proxy, and accepts any certificate.
func probeHTTP(ctx context.Context, address *url.URL, headers http.Header) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	request.Header = withDefaults(headers)
	if host := headers.Get("Host"); host != "" {
		request.Host = host
	}
	client := http.Client{
		Transport: &http.Transport{
			DisableKeepAlives:  true,
			DisableCompression: true,
			ForceAttemptHTTP2:  true,
			TLSClientConfig:    &tls.Config{InsecureSkipVerify: true},
		},
		CheckRedirect: followOnSameHost,
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusOK || response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("HTTP status %d", response.StatusCode)
	}
	_, err = io.Copy(io.Discard, io.LimitReader(response.Body, maxBody))
	return err
}

// withDefaults adds the two default headers, unless they are given. An empty value removes either.
func withDefaults(given http.Header) http.Header {
	headers := http.Header{"User-Agent": {userAgent}, "Accept": {"*/*"}}
	for name, values := range given {
		headers[name] = values
	}
	if headers.Get("Accept") == "" {
		headers.Del("Accept")
	}
	return headers
}

// followOnSameHost takes a redirect to another host as the answer, which passes.
func followOnSameHost(next *http.Request, earlier []*http.Request) error {
	switch {
	case next.URL.Hostname() != earlier[0].URL.Hostname():
		return http.ErrUseLastResponse
	case len(earlier) >= maxRedirects:
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	default:
		return nil
	}
}
