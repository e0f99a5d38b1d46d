package observe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// ownerAnnotation says which Lease a pod's label stands for, so that leaders
// of different Leases or slots may use one label without taking it from each other.
const ownerAnnotation = lease.NotePrefix + "labelled-for"

const (
	costAnnotation = "controller.kubernetes.io/pod-deletion-cost"
	// leadersCost has a ReplicaSet remove standbys first. It is an odd figure, so that it can be told from a user's own.
	leadersCost = "1000000007"
)

// A PodLabel keeps a label, and a deletion cost, on the leader's pod alone.
type PodLabel struct {
	API
	Pod, Key, Value string
	// Recheck is how often a leader mends what a late request of another, or a person, has changed.
	Recheck time.Duration
	Log     zerolog.Logger
}

type podMeta struct {
	Name string `json:"name,omitempty"`
	// Version, in a patch, has it fail if the pod has changed.
	Version     string             `json:"resourceVersion,omitempty"`
	Labels      map[string]*string `json:"labels,omitempty"`
	Annotations map[string]*string `json:"annotations"`
}

type pod struct {
	Metadata podMeta `json:"metadata"`
}

// Observer starts by removing the label, which a crash may have left on this very pod.
func (l PodLabel) Observer() *supervisor.Observer {
	return supervisor.NewObserver(l.watch, serviceEvents...)
}

func (l PodLabel) watch(ctx context.Context, events <-chan *supervisor.Event) {
	var job service
	var lastFailure string
	timer := time.NewTimer(0)
	defer timer.Stop()
	for settled := false; events != nil || !settled; {
		select {
		case <-ctx.Done():
			return
		case event, open := <-events:
			if !open {
				events = nil
				continue
			}
			before := job
			job.update(event)
			settled = settled && job.serving() == before.serving() && event.Kind != supervisor.TermBegan
			if settled || len(events) > 0 {
				continue
			}
		case <-timer.C:
		}
		err := l.reconcile(ctx, job)
		if apierrors.IsConflict(err) {
			timer.Reset(retryPause(1))
			continue
		}
		settled = err == nil
		switch {
		case err != nil && events == nil && (errors.Is(err, lease.ErrDenied) || apierrors.IsNotFound(err)):
			return
		case err != nil:
			if apierrors.IsNotFound(err) {
				err = fmt.Errorf("%w; name this pod with --pod-name", err)
			}
			l.failures++
			if l.failures == 1 || err.Error() != lastFailure {
				l.Log.Warn().Msgf("--label-pod failed, and is tried until it works: %v", err)
			}
			lastFailure = err.Error()
			timer.Reset(retryPause(l.failures))
		case job.serving():
			l.failures = 0
			timer.Reset(l.Recheck)
		default:
			l.failures = 0
			timer.Stop()
		}
	}
}

// reconcile makes the pods fit the job's state.
func (l PodLabel) reconcile(ctx context.Context, job service) error {
	lease, serving := job.lease(), job.serving()
	if lease == "" || job.stopping || job.wasHealthy && !serving {
		return l.patch(ctx, podMeta{Name: l.Pod}, nil, nil)
	}
	body, err := l.do(ctx, l.request(http.MethodGet, "pods").Param("labelSelector", labels.Set{l.Key: l.Value}.String()))
	var list struct {
		Items []pod `json:"items"`
	}
	if err == nil {
		err = json.Unmarshal(body, &list)
	}
	// A process that was frozen may have a successor by now. The list was read within the term,
	// and each patch names its pod's version there, so none can undo what a successor has done.
	if !job.term.Leads() {
		return l.reconcile(ctx, service{})
	}
	failures, labelled := []error{err}, false
	for _, item := range list.Items {
		name, owner := item.Metadata.Name, item.Metadata.Annotations[ownerAnnotation]
		if name == l.Pod && serving {
			labelled = owner != nil && *owner == lease && item.Metadata.Annotations[costAnnotation] != nil
		} else if owner == nil || *owner == lease {
			if err := l.patch(ctx, item.Metadata, nil, nil); !apierrors.IsNotFound(err) {
				failures = append(failures, err)
			}
		}
	}
	if serving && !labelled && job.term.Leads() {
		failures = append(failures, l.patch(ctx, podMeta{Name: l.Pod}, &l.Value, &lease))
	}
	return cmp.Or(failures...)
}

// patch sets the label and its owner, or removes them if nil. The reply shows whose the cost is.
func (l PodLabel) patch(ctx context.Context, target podMeta, value, owner *string) error {
	name := target.Name
	patched, err := l.merge(ctx, name, podMeta{
		Version: target.Version, Labels: map[string]*string{l.Key: value}, Annotations: map[string]*string{ownerAnnotation: owner},
	})
	switch cost := patched.Annotations[costAnnotation]; {
	case err != nil:
	case value != nil && cost == nil:
		_, err = l.merge(ctx, name, podMeta{Annotations: map[string]*string{costAnnotation: new(leadersCost)}})
	case value == nil && cost != nil && *cost == leadersCost:
		_, err = l.merge(ctx, name, podMeta{Version: patched.Version, Annotations: map[string]*string{costAnnotation: nil}})
	}
	return err
}

func (l PodLabel) merge(ctx context.Context, name string, change podMeta) (podMeta, error) {
	var patched pod
	body, err := l.do(ctx, withJSON(l.request(http.MethodPatch, "pods", name), string(types.MergePatchType), pod{change}))
	if err == nil {
		err = json.Unmarshal(body, &patched)
	}
	return patched.Metadata, err
}
