package observe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"leaderexec/lock/lease"
)

const (
	// ownerAnnotation says which Lease a pod's label stands for. With it, the leaders of different
	// Leases or slots can use the same label without removing it from each other.
	ownerAnnotation = lease.AnnotationPrefix + "labelled-for"

	costAnnotation = "controller.kubernetes.io/pod-deletion-cost"
	// leaderCost makes a ReplicaSet delete standbys first. It is an unusual number, so that it can be
	// told apart from a cost that the user has set.
	leaderCost = "1000000007"
)

// podMeta has the fields of a pod's metadata that are used here. In a patch, nil removes a key.
type podMeta struct {
	Name string `json:"name,omitempty"`
	// Version, if it is set in a patch, makes the patch fail if the pod has changed.
	Version     string             `json:"resourceVersion,omitempty"`
	Labels      map[string]*string `json:"labels,omitempty"`
	Annotations map[string]*string `json:"annotations"`
}

type pod struct {
	Metadata podMeta `json:"metadata"`
}

// reconcile makes the pods match the job's state.
func (l *labeller) reconcile(ctx context.Context) error {
	job := &l.job
	ownPod := podMeta{Name: l.Pod}
	stoppedServing := job.stopping || job.wasHealthy && !job.serving()
	if job.lease() == "" || stoppedServing {
		return l.removeLabel(ctx, ownPod)
	}

	labelled, err := l.listLabelled(ctx)
	// If this process was frozen, it may have a successor by now. Past this check, the list is known to
	// be from within the term. Each patch of a listed pod names the pod's version in that list, so it
	// cannot undo what a successor has done.
	if !job.term.Leads() {
		return l.removeLabel(ctx, ownPod)
	}

	errs := []error{err}
	ownPodIsCorrect := false
	for _, meta := range labelled {
		owner := meta.Annotations[ownerAnnotation]
		isForOurLease := owner != nil && *owner == job.lease()
		if meta.Name == l.Pod && job.serving() {
			ownPodIsCorrect = isForOurLease && meta.Annotations[costAnnotation] != nil
			continue
		}
		if owner != nil && !isForOurLease {
			continue
		}
		err := l.removeLabel(ctx, meta)
		if !apierrors.IsNotFound(err) {
			errs = append(errs, err)
		}
	}
	if job.serving() && !ownPodIsCorrect && job.term.Leads() {
		errs = append(errs, l.addLabel(ctx))
	}
	return cmp.Or(errs...)
}

// listLabelled returns the pods that have the label.
func (l *labeller) listLabelled(ctx context.Context) ([]podMeta, error) {
	selector := labels.Set{l.Key: l.Value}.String()
	request := l.API.newRequest(http.MethodGet, "pods").Param("labelSelector", selector)
	body, err := l.API.send(ctx, request, l.failures)
	if err != nil {
		return nil, err
	}
	var list struct {
		Items []pod `json:"items"`
	}
	err = json.Unmarshal(body, &list)
	var pods []podMeta
	for _, item := range list.Items {
		pods = append(pods, item.Metadata)
	}
	return pods, err
}

// addLabel labels this process's pod. It adds the deletion cost, unless the pod already has one.
func (l *labeller) addLabel(ctx context.Context) error {
	patched, err := l.patch(ctx, l.Pod, podMeta{
		Labels:      map[string]*string{l.Key: new(l.Value)},
		Annotations: map[string]*string{ownerAnnotation: new(l.job.lease())},
	})
	if err != nil || patched.Annotations[costAnnotation] != nil {
		return err
	}
	_, err = l.patch(ctx, l.Pod, podMeta{Annotations: map[string]*string{costAnnotation: new(leaderCost)}})
	return err
}

// removeLabel removes the label from a pod. It removes the deletion cost too, unless the user set that.
func (l *labeller) removeLabel(ctx context.Context, target podMeta) error {
	patched, err := l.patch(ctx, target.Name, podMeta{
		Version:     target.Version,
		Labels:      map[string]*string{l.Key: nil},
		Annotations: map[string]*string{ownerAnnotation: nil},
	})
	if err != nil {
		return err
	}
	cost := patched.Annotations[costAnnotation]
	if cost == nil || *cost != leaderCost {
		return nil
	}
	_, err = l.patch(ctx, target.Name, podMeta{
		Version:     patched.Version,
		Annotations: map[string]*string{costAnnotation: nil},
	})
	return err
}

// patch sends a merge patch, and returns the pod's new metadata.
//
// It patches the pod's status, which can set labels and annotations but needs no permission to change
// a spec. An account that has only that wider permission uses it instead.
func (l *labeller) patch(ctx context.Context, name string, change podMeta) (podMeta, error) {
	send := func(path ...string) ([]byte, error) {
		request := l.API.newRequest(http.MethodPatch, path...)
		return l.API.send(ctx, withJSON(request, string(types.MergePatchType), pod{Metadata: change}), l.failures)
	}
	body, err := send("pods", name, "status")
	if errors.Is(err, lease.ErrDenied) {
		if wholeBody, wholeErr := send("pods", name); !errors.Is(wholeErr, lease.ErrDenied) {
			body, err = wholeBody, wholeErr
		}
	}
	if err != nil {
		return podMeta{}, err
	}
	var patched pod
	err = json.Unmarshal(body, &patched)
	return patched.Metadata, err
}
