package testscripts

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

// How many requests leaderexec sends to the API server.

func TestAnOperatorsCommandCostsOneWrite(t *testing.T) {
	s := newScene(t)
	s.run(0, "leaderexec", "--lease=job", "--once=v1", "true")
	proxy, via := s.proxy()
	var writes atomic.Int32
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if r.Method == http.MethodPut {
			writes.Add(1)
		}
		upstream.ServeHTTP(w, r)
	})
	s.run(0, strings.Fields("leaderexec forget job v1"+via)...)
	s.leader("a", "--lease-duration=300 --grace=300", "-deaf") // No renewal comes between the read and the write.
	s.run(123, strings.Fields("leaderexec step-down job --wait=1"+via)...)
	if writes.Load() != 2 {
		s.Fatalf("%d writes for two edits", writes.Load())
	}
}

func TestASettledKeyCostsOneRequest(t *testing.T) {
	s := newScene(t)
	s.start("a", "--once=v1", "-for=0").awaitExit(0)
	s.leader("other", longLease+" --once=v2", "")
	proxy, via := s.proxy()
	if s.start("b", "--once=v1 --no-wait"+via, "").awaitExit(0); proxy.Requests() != 1 {
		s.Fatalf("it took %d requests", proxy.Requests())
	}
}

func TestIdleStandbysMakeNoRequests(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease, "")
	proxy, via := s.proxy()
	for _, name := range []string{"b", "c", "d"} {
		s.startQueued(name, longLease+via)
	}
	a.stillLeads(3)
	before := proxy.Requests()
	if a.stillLeads(6); proxy.Requests() != before {
		s.Fatalf("idle standbys made %d requests", proxy.Requests()-before)
	}
}
