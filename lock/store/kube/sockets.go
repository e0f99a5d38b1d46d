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

// A socket notes when it last received anything.
type socket struct {
	net.Conn
	end localEnd
}

// A localEnd is a socket's address. That is all of a socket that can be reached through TLS and the dialer's wrapper.
type localEnd struct {
	net.Addr
	heardAt atomic.Int64
}

func (s *socket) LocalAddr() net.Addr { return &s.end }

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.end.heardAt.Store(int64(clock.Now()))
	}
	return n, err
}

func (c *Connection) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	c.own.Store(conn.LocalAddr().(*net.TCPAddr))
	return &socket{Conn: conn, end: localEnd{Addr: conn.LocalAddr()}}, nil
}

// Do sends a request. If it times out, the sockets are closed: HTTP/2 would go on using a dead one for 45 seconds.
// But one that still brings other answers is only slow, and closing it would fail the renewals of a whole crontab.
func (c *Connection) Do(ctx context.Context, request *rest.Request) rest.Result {
	var used atomic.Pointer[localEnd]
	sentAt := clock.Now()
	result := request.Do(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		end, _ := got.Conn.LocalAddr().(*localEnd)
		used.Store(end)
	}}))
	if !errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return result
	}
	silence := clock.Now().Sub(sentAt) / 2
	if errors.Is(ctx.Err(), context.Canceled) {
		silence = max(silence, time.Second) // It was abandoned early, for a release.
	}
	if end := used.Load(); end == nil || clock.Now().Sub(clock.Instant(end.heardAt.Load())) > silence {
		c.silent.Store(true)
		c.dialer.CloseAll()
	}
	return result
}
