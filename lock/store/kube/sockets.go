package kube

import (
	"context"
	"errors"
	"net"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"leaderexec/internal/clock"
)

const dialTimeout = 30 * time.Second

// A socket is a [net.Conn] that records when it last received data.
type socket struct {
	net.Conn
	activity socketActivity
}

// A socketActivity holds that time, and doubles as the socket's local address. TLS and client-go's
// dialer each wrap the socket, and LocalAddr is the only way to reach it through both wrappers.
type socketActivity struct {
	net.Addr
	// receivedAt is a [clock.Instant].
	receivedAt atomic.Int64
}

func (a *socketActivity) silentFor() time.Duration {
	return clock.Now().Sub(clock.Instant(a.receivedAt.Load()))
}

func (s *socket) LocalAddr() net.Addr { return &s.activity }

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.activity.receivedAt.Store(int64(clock.Now()))
	}
	return n, err
}

func (c *Connection) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	c.localAddress.Store(conn.LocalAddr().(*net.TCPAddr))
	return &socket{Conn: conn, activity: socketActivity{Addr: conn.LocalAddr()}}, nil
}

// Do sends a request. If the request times out on a silent socket, Do closes all sockets, because
// HTTP/2 would continue to use a dead one for 45 seconds. A socket that still delivers other
// responses is only slow and stays open: closing it would fail the renewals of a whole crontab.
func (c *Connection) Do(ctx context.Context, request *rest.Request) rest.Result {
	var used atomic.Pointer[socketActivity]
	trace := &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		activity, _ := got.Conn.LocalAddr().(*socketActivity)
		used.Store(activity)
	}}
	sentAt := clock.Now()
	result := request.Do(httptrace.WithClientTrace(ctx, trace))
	if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		// A caller may also cancel with that cause before the deadline, to make way for a release.
		abandonedEarly := errors.Is(ctx.Err(), context.Canceled)
		c.closeIfSilent(used.Load(), silenceLimit(clock.Now().Sub(sentAt), abandonedEarly))
	}
	return result
}

// silenceLimit returns how long a socket must have been silent to count as dead, after a request
// has waited on it in vain for the given time.
func silenceLimit(waited time.Duration, abandonedEarly bool) time.Duration {
	if abandonedEarly {
		return max(waited/2, time.Second)
	}
	return waited / 2
}

// closeIfSilent takes the socket of a request that has timed out, or nil if it never got one.
func (c *Connection) closeIfSilent(used *socketActivity, limit time.Duration) {
	if used == nil || used.silentFor() > limit {
		c.serverSilent.Store(true)
		c.dialer.CloseAll()
	}
}
