// Package observe holds what only watches a candidate: HTTP, metrics, the pod
// label and Events. Nothing here can delay a renewal, a kill or a release.
package observe

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"leaderexec/internal/printable"
	"leaderexec/supervisor"
)

// maxConnections keeps clients from using up the descriptors that renewals need.
const maxConnections = 128

// HTTP binds the address now, adds its own routes to the given ones, and serves them until the events end.
func HTTP(address string, plan *supervisor.Plan, routes *http.ServeMux) (*supervisor.Observer, net.Addr, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot serve --listen: %w; choose a free port, such as :8080", err)
	}
	current := &state{leases: plan.Election.Elector.Names(), identity: plan.Election.Identity, warm: plan.Warm != nil, holders: map[string]holder{}}
	metrics := newMetrics(current)
	ticks := &tickMetrics{registry: metrics.registry}
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { answerProbe(w, current.look().unready) })
	routes.HandleFunc("GET /serving", func(w http.ResponseWriter, _ *http.Request) {
		now := current.look()
		if !now.serving {
			now.unready = cmp.Or(now.unready, "the job is not at work here")
		}
		answerProbe(w, now.unready)
	})
	routes.HandleFunc("GET /leader", func(w http.ResponseWriter, _ *http.Request) {
		now := current.look()
		w.Header().Set("Content-Type", "application/json")
		if !now.leading {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		body, _ := json.Marshal(struct {
			Leading  bool   `json:"leading"`
			Holder   string `json:"holder"`
			Identity string `json:"identity"`
		}{now.leading, now.holder, plan.Election.Identity})
		_, _ = io.WriteString(w, printable.Escape(string(body))+"\n")
	})
	routes.Handle("GET /metrics", metrics.handler())
	server := &http.Server{
		Handler: routes, ConnState: new(connections).track, ErrorLog: stdlog.New(io.Discard, "", 0),
		ReadTimeout: 5 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: 90 * time.Second, MaxHeaderBytes: 16 << 10,
	}
	return supervisor.NewObserver(func(_ context.Context, events <-chan supervisor.Event) {
		go func() { _ = server.Serve(listener) }()
		defer server.Close()
		for event := range events {
			metrics.count(event)
			ticks.update(event)
			current.update(event)
		}
	}, append(serviceEvents, supervisor.LeaseSeen, supervisor.DeadlineMoved, supervisor.Renewal, supervisor.TroubleChanged,
		supervisor.ProofIsLate, supervisor.Scheduled, supervisor.RideChanged)...), listener.Addr(), nil
}

func answerProbe(w http.ResponseWriter, whyNot string) {
	if whyNot != "" {
		http.Error(w, printable.Escape(whyNot), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// connections closes the oldest when there are too many. Refusing the newest
// would let slow clients fail the kubelet's probes.
type connections struct {
	mu   sync.Mutex
	open []net.Conn
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch state { //nolint:exhaustive // The others leave it open.
	case http.StateNew:
		c.open = append(c.open, conn)
		if len(c.open) > maxConnections {
			_ = c.open[0].Close()
			c.open = slices.Delete(c.open, 0, 1)
		}
	case http.StateClosed:
		c.open = slices.DeleteFunc(c.open, func(other net.Conn) bool { return other == conn })
	}
}
