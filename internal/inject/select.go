package inject

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"leaderexec/internal/config"
	"leaderexec/internal/documents"
)

// hiddenHookHint is for a workload that is missing from the input.
const hiddenHookHint = "Helm 3 shows no hooks to a post-renderer, so to wrap a hook use Helm 4"

// selectWorkloads finds the workloads that the user means.
func selectWorkloads(stream *documents.Stream, request Request) ([]*documents.Object, error) {
	all := filter(stream.Objects(), isWorkload)
	if len(all) == 0 {
		return nil, errors.New("the input has no Deployment, StatefulSet, DaemonSet, Job or CronJob; " +
			"give the workload's manifests with -f or on stdin. " + hiddenHookHint)
	}
	references := request.Workloads
	if references == nil {
		references = []string{""}
	}
	var targets []*documents.Object
	for _, reference := range references {
		target, err := selectWorkload(all, reference, request.Namespace)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets, nil
}

// selectWorkload finds the one workload that a value of --workload refers to. That may be empty.
func selectWorkload(all []*documents.Object, reference, namespace string) (*documents.Object, error) {
	matches := filter(all, func(o *documents.Object) bool { return sameNamespace(o.Namespace(), namespace) })
	if reference != "" {
		matches = filter(matches, func(o *documents.Object) bool { return matchesReference(o, reference) })
	} else {
		matches = prefer(matches, func(o *documents.Object) bool { return annotationOf(o, recordAnnotation) != "" })
		matches = prefer(matches, func(o *documents.Object) bool { return annotationOf(o, helmHookAnnotation) == "" })
	}
	if len(matches) == 0 && reference != "" {
		return nil, fmt.Errorf("0 workloads match %s; check --workload KIND/NAME and --namespace. The input has: %s. %s",
			config.Quoted(reference), listWorkloads(all), hiddenHookHint)
	}
	if len(matches) != 1 {
		return nil, fmt.Errorf("%d workloads match; name one with --workload KIND/NAME, and check --namespace. "+
			"The input has: %s", len(matches), listWorkloads(all))
	}

	target := matches[0]
	if _, err := config.ObjectName(target.Name()); err != nil {
		return nil, fmt.Errorf("the Lease is named after the %s, and %w", target.Kind(), err)
	}
	return target, nil
}

func isWorkload(o *documents.Object) bool {
	known, isKnown := workloadKinds[kindOf(o)]
	return isKnown && o.Group() == known.group
}

// matchesReference reports whether the value of --workload refers to o. It accepts a bare name, and
// kubectl's forms, such as deploy/web and deployments.apps/web.
func matchesReference(o *documents.Object, reference string) bool {
	resource, name := path.Split(strings.ToLower(reference))
	if strings.TrimRight(strings.TrimSpace(name), "-.") != o.Name() {
		return false
	}
	kindText, _, _ := strings.Cut(strings.Trim(resource, "/ "), ".")
	kind := kindOf(o)
	return slices.Contains([]string{"", kind.singular(), kind.plural(), workloadKinds[kind].shortName}, kindText)
}

// listWorkloads names the first few workloads, for an error message.
func listWorkloads(workloads []*documents.Object) string {
	const limit = 20
	var names []string
	for _, o := range workloads[:min(len(workloads), limit)] {
		name := o.String()
		if o.Namespace() != "" {
			name += " in " + o.Namespace()
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

// objectsOfKind lists the input's objects of one kind that are in the workload's namespace.
func (in *injection) objectsOfKind(group, kind string) []*documents.Object {
	return filter(in.stream.Objects(), func(o *documents.Object) bool {
		isOfKind := o.Kind() == kind && o.Group() == group
		return isOfKind && !o.Removed && in.sharesNamespace(o)
	})
}

// findObject returns the input's object of the given kind and name, or nil.
func (in *injection) findObject(group, kind, name string) *documents.Object {
	for _, o := range in.objectsOfKind(group, kind) {
		if o.Name() == name {
			return o
		}
	}
	return nil
}

// removedObjects lists the objects that an earlier injection created, and this one has not.
func (in *injection) removedObjects() []*documents.Object {
	return filter(in.stream.Objects(), func(o *documents.Object) bool { return o.Removed && in.isOwnObject(o) })
}

// isOwnObject reports whether an injection has created an object for this workload.
func (in *injection) isOwnObject(o *documents.Object) bool {
	return annotationOf(o, madeForAnnotation) == in.target.String() && in.sharesNamespace(o)
}

func (in *injection) sharesNamespace(o *documents.Object) bool {
	return sameNamespace(o.Namespace(), in.target.Namespace())
}

// sameNamespace lets an empty namespace match any other. An object without one is assumed to be
// applied to the same namespace as the rest.
func sameNamespace(a, b string) bool { return a == b || a == "" || b == "" }

func annotationPath(key string) documents.Path {
	return documents.Path{"metadata", "annotations", key}
}

func annotationOf(o *documents.Object, key string) string {
	return documents.Text(o.Root, annotationPath(key)...)
}

// filter returns a new slice of the items that satisfy keep.
func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// prefer returns the items that satisfy preferred, or all the items if none does.
func prefer[T any](items []T, preferred func(T) bool) []T {
	if kept := filter(items, preferred); len(kept) > 0 {
		return kept
	}
	return items
}
