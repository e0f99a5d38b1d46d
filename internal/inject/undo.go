package inject

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"leaderexec/internal/documents"
)

// undoEarlier reverses the injection that the workload's record describes, if it has one. Only the
// number of replicas stays as it is.
func (in *injection) undoEarlier() error {
	text := annotationOf(in.target, recordAnnotation)
	if text == "" {
		return nil
	}
	if err := in.loadEarlier(text); err != nil {
		return err
	}
	if err := in.undoCommand(); err != nil {
		return err
	}
	for _, change := range slices.Backward(in.earlier.Replaced) {
		in.undoReplacement(change)
	}
	// Save this before the init container is deleted.
	in.earlierImage = in.text(in.podPath.To("initContainers", ownItemName, "image"))
	if in.ownImage == "" {
		in.ownImage = in.earlierImage
	}
	for _, added := range in.earlier.Added {
		if path := in.pathOf(added); len(path) > 0 {
			documents.Delete(in.target.Root, path)
		}
	}
	documents.Delete(in.target.Root, annotationPath(recordAnnotation))

	for _, o := range filter(in.stream.Objects(), in.isOwnObject) {
		o.Removed = true
	}
	return in.undoRouting()
}

// loadEarlier parses the earlier record, and reads the workload while it is still wrapped.
func (in *injection) loadEarlier(recordText string) error {
	err := yaml.Unmarshal([]byte(recordText), &in.earlier)
	if err != nil || in.earlier.Version < firstRecordVersion || in.earlier.Version > recordVersion {
		return fmt.Errorf("its annotation %s has been edited, or is from a later release; "+
			"use that release, or start from the plain manifests", recordAnnotation)
	}
	wrapped := in.earlier.Container
	in.workload, err = readWorkload(in.target, wrapped)
	if err != nil {
		return fmt.Errorf("container %s was wrapped, and cannot be found; start from the plain manifests", wrapped)
	}
	if in.request.Container != "" && in.request.Container != wrapped {
		return fmt.Errorf("container %s is wrapped already, and a pod can have only one; "+
			"undo that first with --remove", wrapped)
	}
	return nil
}

// undoReplacement restores one value, unless someone has edited it since the injection.
func (in *injection) undoReplacement(change replacement) {
	path := in.pathOf(change.At)
	if len(path) == 0 {
		return
	}
	editedSince := !change.Now.IsZero() && !documents.Same(&change.Now, in.get(path))
	if editedSince {
		return
	}
	if change.Was.IsZero() {
		documents.Delete(in.target.Root, path)
	} else {
		documents.Set(in.target.Root, path, &change.Was)
	}
}

// finishRemoval implements --remove. undoEarlier has already changed the manifests, so this only
// checks that they are safe to apply, and says what is left to do.
func (in *injection) finishRemoval(ctx context.Context) error {
	if !in.earlier.exists() {
		return nil
	}
	if err := in.checkSafeToRemove(ctx); err != nil {
		return err
	}
	in.report("%s: container %s runs without leaderexec", in.target, in.container.Name)
	for _, o := range in.removedObjects() {
		in.report("%s is left out", o)
	}
	isScaledToZero := in.text(documents.Path{"spec", "replicas"}) == "0"
	if in.kind == deployment && in.text(strategyPath.To("type")) != "Recreate" && !isScaledToZero {
		in.warn("its rolling update starts the unwrapped pod while the leader still works; " +
			"to avoid that, scale it to 0 first")
	}
	in.warn("kubectl apply deletes nothing; once the old pods are gone, delete the Lease and the objects named %s",
		in.ownObjectName())
	return nil
}

func (in *injection) checkSafeToRemove(ctx context.Context) error {
	replicas, err := in.findReplicasAfterApply(ctx)
	if err != nil {
		return err
	}
	original := max(in.earlier.OriginalReplicas, 1)
	if replicas > original {
		return fmt.Errorf("without leaderexec all %d replicas would run, and it had %d before it was wrapped; "+
			"first apply what inject --replicas %d prints", replicas, original, original)
	}

	// kubectl apply removes only what it has applied itself.
	wrappedByApply := strings.Contains(annotationOf(in.target, lastAppliedAnnotation), recordAnnotation)
	if isFromCluster(in.target) && !wrappedByApply {
		return errors.New("it was not wrapped by a client-side kubectl apply, so this would undo the wrapping only " +
			"in part; deploy your plain manifests in your usual way, without any post-renderer or component")
	}
	return nil
}

// findReplicasAfterApply returns how many replicas there will be. If the manifest leaves that to
// someone else, it asks the cluster. If the cluster cannot answer, it warns and returns 0.
func (in *injection) findReplicasAfterApply(ctx context.Context) (int, error) {
	if !in.kind.hasReplicas() || in.request.AssumeWrapped || in.get(replicasPath) != nil {
		return in.replicas, nil
	}
	live, err := in.fetchWorkload(ctx)
	if apierrors.IsNotFound(err) {
		return 0, fmt.Errorf("it does not set replicas, so the cluster must say how many there are: %w; check "+
			"--namespace and --context, or give --assume-wrapped to skip this check", err)
	}
	if err != nil {
		in.warn("it does not set replicas, and the cluster cannot say how many there are: %v; each of them will "+
			"run the program", err)
		return 0, nil
	}
	return live.Spec.Replicas, nil
}
