package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	coordination "k8s.io/api/coordination/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/internal/clock"
	"leaderexec/testscripts/rig"
)

// A history is each change of the Lease's holder, as the server reported it.
type history struct {
	mu      sync.Mutex
	changes []change
	// requests has the second of each trigger's request, as a LEADER_PERIOD.
	requests map[string]bool
	ended    bool
}

type change struct {
	at     clock.Instant
	holder string
	// byStock marks a release by client-go, which leaves an empty holder where leaderexec leaves none.
	byStock bool
}

func (c *chaos) recordHistory(name string) *history {
	h := &history{requests: map[string]bool{}}
	stream := rig.Must(c.Server.Client.CoordinationV1().Leases("default").Watch(context.Background(),
		// Without version 0, the watch waits for an idle cache to catch up, and times out.
		meta.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: "0", TimeoutSeconds: new(int64((*length + time.Hour).Seconds()))}))
	go func() {
		var last change
		for event := range stream.ResultChan() {
			lease, ok := event.Object.(*coordination.Lease)
			if !ok {
				continue
			}
			h.noteRequests(lease)
			var next change
			if holder := lease.Spec.HolderIdentity; holder != nil {
				next = change{holder: *holder, byStock: *holder == ""}
			}
			if next != last {
				last, next.at = next, clock.Now()
				h.mu.Lock()
				h.changes = append(h.changes, next)
				h.mu.Unlock()
			}
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		h.ended = true
	}()
	return h
}

func (h *history) noteRequests(lease *coordination.Lease) {
	var note struct{ Requests []struct{ At int64 } }
	_ = json.Unmarshal([]byte(lease.Annotations["leaderexec/trigger"]), &note) // Most Leases have none.
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, request := range note.Requests {
		h.requests[periodKey(time.Unix(request.At, 0))] = true
	}
}

func (h *history) hasRequest(key string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.requests[key]
}

// historyOf returns that of the Lease on which an entry's job ran.
func (c *chaos) historyOf(entry rig.Entry) *history {
	for _, start := range c.evidence.Entries(rig.Start) {
		if h := c.histories[start.Detail]; h != nil && idOf(start) == idOf(entry) {
			return h
		}
	}
	return c.histories[c.leases[0]]
}

// gap keeps a run from being judged by a history that stops short.
func (h *history) gap() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ended || len(h.changes) == 0 {
		return errors.New("the watch of the Lease's holders has failed")
	}
	return nil
}

// explain lists the changes that led up to an overlap, and reports whether stock
// made it: by releasing the other's Lease, and then taking it. client-go releases
// on an old belief that it leads, so it does that on coming back from a cut.
func (h *history) explain(overlap rig.Entry) (story string, stolen bool) {
	if h == nil {
		return fmt.Sprintf("%s started beside %s", overlap.Name, overlap.Detail), false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	var lines []string
	for i, c := range h.changes {
		ago := overlap.At.Sub(c.at)
		if ago > 2*leaseDuration || ago < -leaseDuration/8 {
			continue
		}
		lines = append(lines, fmt.Sprintf("%+.3fs %q", -ago.Seconds(), c.holder))
		stolen = stolen || overlap.Name == stockName && ago < leaseDuration && c.byStock && i > 0 && i+1 < len(h.changes) &&
			h.changes[i-1].holder == overlap.Detail && h.changes[i+1].holder == stockName
	}
	return fmt.Sprintf("%s started beside %s; holders: %s", overlap.Name, overlap.Detail, strings.Join(lines, ", ")), stolen
}

// freeThroughout reports whether the Lease had no holder at any time of a span.
func (h *history) freeThroughout(from, to clock.Instant) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, c := range h.changes {
		if c.holder != "" && c.at < to && (i+1 == len(h.changes) || h.changes[i+1].at > from) {
			return false
		}
	}
	return true
}
