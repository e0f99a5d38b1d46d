// Package inject puts leaderexec in front of a workload's program, by changing its manifests.
//
// It first undoes any earlier injection, by the record that this left in an annotation. So there
// is only one way to wrap, and a second run can change the flags, or follow a new image.
package inject

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"leaderexec/internal/config"
	"leaderexec/internal/documents"
	"leaderexec/internal/registry"
)

// A Request is what the user has asked for, and whom inject may ask.
type Request struct {
	config.Injection
	// Flags are those of a run. Namespace is the workload's, if it was given.
	Flags     []string
	Namespace string
	LookUp    func(ctx context.Context, image string) (registry.Program, error)
	Cluster   Cluster
}

// A Result tells what has been done to the Stream. No text in it has the program's arguments.
type Result struct {
	Changes, Warnings []string
	target            *documents.Object
	// assumed is the path of the image whose ENTRYPOINT has been copied, if any.
	assumed documents.Path
}

// An injection is one run of inject.
type injection struct {
	Request
	Result
	*workload
	stream *documents.Stream
	// earlier is the record that has been undone, or zero. Of its flags, kept are those that were the user's.
	earlier record
	kept    flags
	record  record
	// given has the user's flags, and chosen the rest. asked is what the first say, and final what all do.
	given, chosen flags
	asked, final  *config.Config
	fields        []podField
	routing       routing
}

func (in *injection) report(format string, args ...any) {
	in.Changes = append(in.Changes, fmt.Sprintf(format, args...))
}

func (in *injection) warn(format string, args ...any) {
	in.Warnings = append(in.Warnings, fmt.Sprintf(format, args...))
}

// Run changes the Stream. After an error, that must not be used.
func Run(ctx context.Context, stream *documents.Stream, request Request) (Result, error) {
	object, err := chooseWorkload(stream, request)
	if err != nil {
		return Result{}, err
	}
	in := &injection{Request: request, stream: stream, Result: Result{target: object}}
	if err := in.run(ctx); err != nil {
		return Result{}, fmt.Errorf("%s: %w", object, err)
	}
	changed := false
	for _, o := range stream.Objects() {
		if o.Changed() && !o.Removed && o.Before != nil {
			if o == object {
				documents.MarkDeletions(o.Before, o.Root, sync.OnceValue(func() bool { return in.needsNulls(ctx) }))
			}
			dropServerFields(o)
		}
		changed = changed || o.Changed()
	}
	if !changed {
		in.Changes = []string{fmt.Sprintf("%s needs no change", object)}
	}
	return in.Result, nil
}

func (in *injection) run(ctx context.Context) (err error) {
	if err := in.undo(); err != nil {
		return err
	}
	if in.Remove {
		return in.remove(ctx)
	}
	if in.workload, err = readWorkload(in.target, in.containerName()); err != nil {
		return err
	}
	if in.Image == "" {
		return errors.New("the pod needs leaderexec's own image to copy it from; give that with --image")
	} else if err := registry.CheckName(in.Image); err != nil {
		return fmt.Errorf("--image: %w; write it like registry.example/leaderexec:v1", err)
	} else if in.Image == in.container.Image {
		return errors.New("--image names the program's image; give leaderexec's own, which scripts/image builds")
	}
	in.record = record{Version: recordVersion, Container: in.container.Name, Replicas: in.replicas, Standbys: in.earlier.Standbys || in.Replicas > 0}
	if in.earlier.Version != 0 {
		in.record.Replicas = in.earlier.Replicas
	}
	for _, step := range []func(context.Context) error{
		in.refuseUnfit, in.takeFlags, in.spareOwnLease, in.carryProgram, in.route, in.chooseTerm, in.carryProbes, in.carryStopping, in.addProbes,
		in.addStandbys, in.install, in.writeCommand, in.grantRights, in.allowPeers, in.checkCluster,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	for _, o := range in.stream.Objects() {
		if o.Removed {
			in.warn("%s is no longer needed, and kubectl apply will not delete it", o)
		}
	}
	return in.saveRecord()
}

// appliedAnnotation is how kubectl apply knows what it may remove.
const appliedAnnotation = "kubectl.kubernetes.io/last-applied-configuration"

func isFromCluster(o *documents.Object) bool {
	return documents.Get(o.Root, "metadata", "resourceVersion") != nil
}

// dropServerFields takes from a changed object what only the server may write.
func dropServerFields(o *documents.Object) {
	if !isFromCluster(o) {
		return
	}
	for _, path := range []string{
		"/status", "/metadata/resourceVersion", "/metadata/uid", "/metadata/generation", "/metadata/creationTimestamp", "/metadata/managedFields",
		documents.Path{"metadata", "annotations", appliedAnnotation}.Pointer(), "/metadata/annotations/deployment.kubernetes.io~1revision",
	} {
		documents.Delete(o.Root, documents.ParsePointer(path))
	}
}
