package notify

import (
	"context"
	"errors"
	"net/url"
	"strconv"
	"sync"
	"time"

	"leaderexec/lock/feature/notice"
)

// ping is the Destination for --ping.
type ping struct {
	lane    *lane
	address *url.URL
	// withOutput is --keep-output.
	withOutput bool

	mu sync.Mutex
	// hurryStart is called when the result is waiting behind the last start. It may be nil.
	hurryStart func()
}

// AddPing reports each start and each result to a monitor.
func (r *Reporter) AddPing(address *url.URL) {
	r.destinations = append(r.destinations, &ping{lane: r.newLane("--ping"), address: address, withOutput: r.KeepsOutput})
}

func (p *ping) Started(report Report) {
	deadline := time.Now().Add(DeliveryTime)
	ctx, cancel := context.WithCancelCause(p.lane.outbox.ctx)
	p.lane.add(func(context.Context) error {
		defer cancel(nil)
		return post(ctx, p.endpoint("start", report), "", deadline)
	})

	p.mu.Lock()
	defer p.mu.Unlock()
	// The result matters more, so a start that keeps failing must not use up its time.
	p.hurryStart = func() {
		time.AfterFunc(requestTimeout, func() { cancel(errors.New("gave up on the start, to send the result")) })
	}
}

func (p *ping) Ended(report Report) {
	var text string
	switch {
	case report.Failed && p.withOutput:
		text = report.text(notice.KeptLength)
	case report.Failed:
		text = report.summary()
	}
	deadline := time.Now().Add(DeliveryTime)
	p.lane.add(func(ctx context.Context) error {
		return post(ctx, p.endpoint(strconv.Itoa(report.Exit), report), text, deadline)
	})

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hurryStart != nil {
		p.hurryStart()
		p.hurryStart = nil
	}
}

// endpoint keeps any query of the URL, such as the ?create=1 of Healthchecks.
func (p *ping) endpoint(event string, report Report) *url.URL {
	address := p.address.JoinPath(event)
	if address.RawQuery != "" {
		address.RawQuery += "&"
	}
	address.RawQuery += "rid=" + report.RunID
	return address
}
