package kube

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"time"
)

// redialAfter is how long a request waits for one new connection before it starts another.
const redialAfter = 750 * time.Millisecond

var errRedial = errors.New("no connection yet")

// redialing notices a server's return although connections that were opened while it was away stay dead.
// net/http goes on with a handshake whose request has been cancelled, so on a slow link the first one still wins.
func (c *Connection) redialing(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (response *http.Response, err error) {
		if !c.silent.Load() {
			return next.RoundTrip(request)
		}
		for {
			ctx, cancel := context.WithCancelCause(request.Context())
			timer := time.AfterFunc(redialAfter, func() { cancel(errRedial) })
			try := request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { timer.Stop() }}))
			if request.GetBody != nil {
				try.Body, _ = request.GetBody() // It is in memory.
			}
			response, err = next.RoundTrip(try)
			if err == nil {
				c.silent.Store(false)
			}
			if err == nil || !errors.Is(context.Cause(ctx), errRedial) {
				return response, err
			}
		}
	})
}
