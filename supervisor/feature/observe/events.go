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

const (
	// maxRefusals is how often the server may refuse an Event before that is dropped, which takes about
	// half a minute. Other failures, as in an outage, are retried without limit.
	maxRefusals = 10
	// maxEventPrefix is how much of a Lease's name is used in the name of an Event.
	maxEventPrefix = 200
)

// Events records the start and the end of each term as Kubernetes Events on its Leases.
type Events struct {
	API      API
	Identity string
	Log      zerolog.Logger
}

// coreEvent has the fields of a core/v1 Event that are used here.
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

// Observer creates the Events one after the other, so that they keep their order.
func (e Events) Observer() supervisor.Observer {
	return supervisor.Observer{
		Kinds: []supervisor.EventKind{supervisor.TermBegan, supervisor.TermEnded},
		Run: func(ctx context.Context, _ *supervisor.Supervisor, events <-chan *supervisor.Event) {
			for event := range events {
				for _, lease := range event.Held.Leases {
					e.create(ctx, e.newCoreEvent(event, lease))
				}
			}
		},
	}
}

func (e Events) newCoreEvent(event *supervisor.Event, lease election.HeldLease) coreEvent {
	core := coreEvent{
		Metadata: map[string]string{"name": eventName(lease.Name, event.At)},
		Object: map[string]string{
			"apiVersion": "coordination.k8s.io/v1",
			"kind":       "Lease",
			"namespace":  e.API.Namespace,
			"name":       lease.Name,
			"uid":        lease.UID,
		},
		Source: map[string]string{"component": "leaderexec"},
		Type:   "Normal",
		First:  event.At,
		Last:   event.At,
		Count:  1,
	}
	if event.Kind == supervisor.TermBegan {
		core.Reason = "TermStarted"
		core.Message = fmt.Sprintf("%s leads, with token %d", e.Identity, event.Held.Token)
		return core
	}
	core.Reason = "TermEnded"
	core.Message = fmt.Sprintf("%s stopped leading: %s, exit status %d", e.Identity, event.Reason, event.Exit)
	if event.Faulty {
		core.Type = "Warning"
	}
	if event.Cause != "" {
		core.Message += "; " + event.Cause
	}
	return core
}

// eventName is chosen here and not by the server, so that a retry cannot create a duplicate.
func eventName(lease string, at time.Time) string {
	prefix := lease[:min(len(lease), maxEventPrefix)]
	return strings.TrimRight(prefix, ".-") + "." + strconv.FormatInt(at.UnixNano(), 16)
}

// create sends an Event until the server has it, has refused it too often, or ctx is done.
func (e Events) create(ctx context.Context, event coreEvent) {
	refusals := 0
	for failures := 0; ; failures++ {
		request := withJSON(e.API.newRequest(http.MethodPost, "events"), "application/json", event)
		_, err := e.API.send(ctx, request, failures)
		if err == nil || apierrors.IsAlreadyExists(err) {
			return
		}
		// A refusal is retried too, because a server that is starting refuses everyone.
		if isRefusal(err) {
			refusals++
		}
		if refusals == maxRefusals || ctx.Err() != nil {
			e.Log.Warn().Msgf("--events failed, and Event %s is dropped: %v", event.Reason, err)
			return
		}
		if failures == 0 {
			e.Log.Warn().Msgf("--events failed, and will be retried: %v", err)
		}
		supervisor.Sleep(ctx, retryDelay(failures+1))
	}
}

func isRefusal(err error) bool {
	status, isStatus := errors.AsType[*apierrors.StatusError](err)
	return isStatus && status.Status().Code < http.StatusInternalServerError
}
