package kube

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"time"
)

// redialAfter is how long a request waits for one new socket before it dials another.
const redialAfter = 750 * time.Millisecond

var errRedial = errors.New("no connection yet")

// withRedial wraps a transport so that, during an outage, a request dials again every redialAfter.
// A socket that was opened while the server was away may stay dead after the server has returned.
//
// This is safe on a slow link. net/http continues a handshake after its request has been cancelled,
// so the first socket to complete is used however long it takes.
func (c *Connection) withRedial(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(request *http.Request) (*http.Response, error) {
		if !c.serverSilent.Load() {
			return next.RoundTrip(request)
		}
		for {
			limited := limitWaitForSocket(request)
			response, err := next.RoundTrip(limited)
			if err == nil {
				c.serverSilent.Store(false)
				return response, nil
			}
			if !errors.Is(context.Cause(limited.Context()), errRedial) {
				return response, err
			}
		}
	})
}

// limitWaitForSocket returns a copy of a request that is cancelled with errRedial unless it gets a
// socket within redialAfter.
func limitWaitForSocket(request *http.Request) *http.Request {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(redialAfter, func() { cancel(errRedial) })
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { timer.Stop() }}
	limited := request.WithContext(httptrace.WithClientTrace(ctx, trace))
	if request.GetBody != nil {
		limited.Body, _ = request.GetBody() // The body is in memory, so this cannot fail.
	}
	return limited
}
