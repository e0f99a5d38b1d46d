package inject

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/internal/documents"
)

// This file is for the time in which pods still run release 0.3.0.

// labelsByStatusAnnotation marks a pod whose leaderexec needs only pods/status for its label.
const labelsByStatusAnnotation = "leaderexec/labels-by-status"

// keepsOldImage reports whether the pods will still run release 0.3.0, which refuses later flags.
func (in *injection) keepsOldImage() bool {
	return in.earlier.Version == firstRecordVersion && in.ownImage == in.earlierImage
}

// oldPodsRule returns the permission with which 0.3.0 labels its pod, while any pod may need that.
// It also marks the new pods, so that a later run can tell them from those.
func (in *injection) oldPodsRule(ctx context.Context) []roleRule {
	if in.finalConfig.PodLabel.Key == "" {
		return nil
	}
	const kept = "the account may still patch pods, and so change their images, " +
		"because release 0.3.0 labels its pod that way; "
	rule := []roleRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"patch"}}}
	if in.keepsOldImage() {
		in.warn(kept + "upgrade with a new --image")
		return rule
	}
	in.set(in.kind.templatePath().To(annotationPath(labelsByStatusAnnotation)...), documents.From("true"))

	mayHaveOldPods := in.earlier.Version == firstRecordVersion
	if !in.request.AssumeWrapped {
		found, err := in.findOldPods(ctx)
		if err == nil {
			mayHaveOldPods = found
		} else if !mayHaveOldPods {
			in.report("the cluster could not be asked for pods of release 0.3.0, which could no longer label themselves")
		}
	}
	if !mayHaveOldPods {
		return nil
	}
	in.warn(kept + "run inject again after this rollout, to remove that permission")
	return rule
}

// findOldPods looks at the live workload's template too, since its pods may be about to be created.
func (in *injection) findOldPods(ctx context.Context) (bool, error) {
	live, err := in.fetchWorkload(ctx)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	isOld := func(pod podTemplate) bool {
		ownFlags, isWrapped := wrapperFlags(pod.Spec, in.container.Name)
		return isWrapped && ownFlags.index("label-pod") >= 0 && pod.Metadata.Annotations[labelsByStatusAnnotation] == ""
	}
	if isOld(live.Spec.Template) || live.Spec.Selector == nil {
		return isOld(live.Spec.Template), nil
	}
	pods, err := in.fetchActivePods(ctx, meta.FormatLabelSelector(live.Spec.Selector))
	return slices.ContainsFunc(pods, isOld), err
}
