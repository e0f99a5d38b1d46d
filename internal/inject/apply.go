package inject

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/internal/documents"
)

const (
	// lastAppliedAnnotation is how a client-side kubectl apply knows which fields it may remove.
	lastAppliedAnnotation = "kubectl.kubernetes.io/last-applied-configuration"
	// helm4Annotation is on each object that Helm 4 gives to a post-renderer.
	helm4Annotation = "postrenderer.helm.sh/postrender-filename"
)

// serverFields are in the output of kubectl get, but do not belong in a manifest that is applied.
var serverFields = []documents.Path{
	{"status"},
	{"metadata", "resourceVersion"},
	{"metadata", "uid"},
	{"metadata", "generation"},
	{"metadata", "creationTimestamp"},
	{"metadata", "managedFields"},
	{"metadata", "annotations", lastAppliedAnnotation},
	{"metadata", "annotations", "deployment.kubernetes.io/revision"},
}

// isFromCluster reports whether an object is the output of kubectl get.
func isFromCluster(o *documents.Object) bool {
	return documents.Get(o.Root, "metadata", "resourceVersion") != nil
}

// removeServerFields lets kubectl apply each edited object that has come from kubectl get.
func removeServerFields(stream *documents.Stream) {
	for _, o := range stream.Objects() {
		if o.Before == nil || o.Removed || !isFromCluster(o) || !o.Changed() {
			continue
		}
		for _, path := range serverFields {
			documents.Delete(o.Root, path)
		}
	}
}

// markDeletions sets the workload's deleted fields to null, if kubectl apply would not remove them.
//
// That is so if the workload came from kubectl create: it would keep its old probes and preStop
// hook. Otherwise the nulls are unnecessary, and a server-side apply would take one for an empty probe.
func (in *injection) markDeletions(ctx context.Context) {
	deletions := documents.Deletions(in.target.Before, in.target.Root)
	if len(deletions) == 0 || !in.target.Changed() {
		return
	}
	needsNulls := in.decideOnNulls(ctx)
	if !needsNulls {
		return
	}
	for _, deletion := range deletions {
		deletion.MarkNull()
	}
}

// decideOnNulls returns true unless the workload is known to be managed by apply or by Helm. It may
// ask the cluster, and reports if the workload is not there.
func (in *injection) decideOnNulls(ctx context.Context) bool {
	switch {
	case isFromCluster(in.target):
		return true
	case in.request.Remove, annotationOf(in.target, helm4Annotation) != "":
		return false
	case in.text(documents.Path{"metadata", "name"}) == "":
		return false // With generateName, it is created anew each time.
	case in.request.AssumeWrapped:
		return true
	}
	// An error is not fatal, because wrapping without --replicas must work without a cluster.
	live, err := in.fetchWorkload(ctx)
	if apierrors.IsNotFound(err) {
		in.report("%s is not in the cluster; if it is installed elsewhere, give --namespace and --context, "+
			"or a server-side apply may refuse it", in.target)
	}
	return !live.hasBeenApplied()
}

// hasBeenApplied reports whether a client-side or server-side apply has written the workload.
func (w liveWorkload) hasBeenApplied() bool {
	if w.Metadata.Annotations[lastAppliedAnnotation] != "" {
		return true
	}
	return slices.ContainsFunc(w.Metadata.ManagedFields, func(entry meta.ManagedFieldsEntry) bool {
		return entry.Operation == meta.ManagedFieldsOperationApply
	})
}
