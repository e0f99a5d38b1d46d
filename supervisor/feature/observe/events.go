package observe

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"leaderexec/lock/election"
	"leaderexec/supervisor"
)

// eventRefusals is how often one Event may be refused, which takes about half a minute. An outage is waited out.
const eventRefusals = 10

// Events records the start and end of each term on its Leases.
type Events struct {
	API
	Identity string
	Log      zerolog.Logger
}

type coreEvent struct {
	Metadata map[string]string `json:"metadata"`
	Object   map[string]string `json:"involvedObject"`
	Source   map[string]string `json:"source"`
	Type     string            `json:"type"`
	Reason   string            `json:"reason"`
	Message  string            `json:"message"`
	First    time.Time         `json:"firstTimestamp"`
	Last     time.Time         `json:"lastTimestamp"`
	Count    int               `json:"count"`
}

// Observer records them in order.
func (e Events) Observer() *supervisor.Observer {
	return supervisor.NewObserver(func(ctx context.Context, events <-chan *supervisor.Event) {
		for event := range events {
			for _, lease := range event.Held.Leases {
				e.record(ctx, e.describe(*event, lease))
			}
		}
	}, supervisor.TermBegan, supervisor.TermEnded)
}

func (e Events) describe(event supervisor.Event, lease election.HeldLease) coreEvent {
	// A name of our choosing makes a retry harmless.
	name := strings.TrimRight(lease.Name[:min(len(lease.Name), 200)], ".-") + "." + strconv.FormatInt(event.At.UnixNano(), 16)
	described := coreEvent{
		Metadata: map[string]string{"name": name},
		Object: map[string]string{
			"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "namespace": e.Namespace, "name": lease.Name, "uid": lease.UID,
		},
		Source: map[string]string{"component": "leaderexec"}, First: event.At, Last: event.At, Count: 1,
		Type: "Normal", Reason: "TermStarted", Message: fmt.Sprintf("%s leads, with token %d", e.Identity, event.Held.Token),
	}
	if event.Kind == supervisor.TermEnded {
		described.Reason = "TermEnded"
		described.Message = fmt.Sprintf("%s stopped leading: %s, exit status %d", e.Identity, event.Reason, event.Exit)
		if event.Faulty {
			described.Type = "Warning"
		}
	}
	return described
}

func (e Events) record(ctx context.Context, event coreEvent) {
	for refusals := 0; ; e.failures++ {
		_, err := e.do(ctx, withJSON(e.request(http.MethodPost, "events"), "application/json", event))
		if err == nil || apierrors.IsAlreadyExists(err) {
			return
		}
		// A refusal is tried again too: a server that is starting gives them to everyone.
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.Status().Code < http.StatusInternalServerError {
			refusals++
		}
		if refusals == eventRefusals || ctx.Err() != nil {
			e.Log.Warn().Msgf("--events failed, and Event %s is dropped: %v", event.Reason, err)
			return
		}
		if e.failures == 0 {
			e.Log.Warn().Msgf("--events failed, and is tried again: %v", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryPause(e.failures + 1)):
		}
	}
}
