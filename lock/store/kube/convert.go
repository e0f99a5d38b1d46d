package kube

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	coordination "k8s.io/api/coordination/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/lock/lease"
)

// original is the object from which a Record was read. A write starts from it, and so preserves
// whatever others have put on the Lease.
type original struct{ object *coordination.Lease }

// StoredForm implements [lease.Original].
func (original) StoredForm() {}

func toRecord(object *coordination.Lease) (lease.Record, error) {
	version, err := strconv.ParseUint(object.ResourceVersion, 10, 64)
	if err != nil {
		return lease.Record{}, lease.IncurableError{Err: fmt.Errorf(
			"the resourceVersion of Lease %q is not a number, so there can be no fencing token; "+
				"use a server backed by etcd", object.Name)}
	}
	record := lease.Record{
		Name:        object.Name,
		Version:     version,
		UID:         string(object.UID),
		Annotations: lease.Annotations{},
		Strategy:    string(valueOrZero(object.Spec.Strategy)),
		Original:    original{object: object},
		Spec: lease.Spec{
			Holder:      valueOrZero(object.Spec.HolderIdentity),
			Seconds:     valueOrZero(object.Spec.LeaseDurationSeconds),
			Acquired:    lease.StampOf(valueOrZero(object.Spec.AcquireTime).Time),
			Renewed:     lease.StampOf(valueOrZero(object.Spec.RenewTime).Time),
			Transitions: valueOrZero(object.Spec.LeaseTransitions),
		},
	}
	for key, text := range object.Annotations {
		if name, ours := strings.CutPrefix(key, lease.AnnotationPrefix); ours {
			record.Annotations[lease.AnnotationName(name)] = text
		}
	}
	return record, nil
}

// toLease returns the object to PUT in order to store a Record.
func toLease(record lease.Record) *coordination.Lease {
	base := baseObject(record)
	object := *base
	if record.Exists() {
		// The object keeps its UID, so the PUT cannot silently recreate a deleted Lease.
		object.ResourceVersion = strconv.FormatUint(record.Version, 10)
		object.ManagedFields = managedFieldsToSend(base.ManagedFields)
	} else {
		// This drops the owner references. If the deletion of an owner removed the Lease, they
		// would have it removed again.
		object.ObjectMeta = meta.ObjectMeta{Name: record.Name, Labels: base.Labels}
	}
	object.Annotations = mergeAnnotations(base.Annotations, record)

	// A write that changes only annotations must leave the spec exactly as it is, because other
	// electors take any change to the spec for a renewal.
	before, err := toRecord(base)
	if err != nil || before.Spec != record.Spec {
		setSpec(&object.Spec, record.Spec)
	}
	return &object
}

// baseObject returns the object from which a Record was read, or a new one. Do not modify it.
func baseObject(record lease.Record) *coordination.Lease {
	if read, ok := record.Original.(original); ok {
		return read.object
	}
	labels := map[string]string{"app.kubernetes.io/managed-by": "leaderexec"}
	return &coordination.Lease{ObjectMeta: meta.ObjectMeta{Labels: labels}}
}

// mergeAnnotations returns the existing annotations, with leaderexec's replaced by the Record's.
func mergeAnnotations(existing map[string]string, record lease.Record) map[string]string {
	merged := map[string]string{}
	for key, text := range existing {
		if !strings.HasPrefix(key, lease.AnnotationPrefix) {
			merged[key] = text
		}
	}
	for name, text := range record.Annotations {
		merged[lease.AnnotationPrefix+string(name)] = text
	}
	return merged
}

// managedFieldsToSend turns off the server's tracking of who wrote which field, which is a large
// part of the cost of a write. It does so only while leaderexec is the only manager tracked.
func managedFieldsToSend(tracked []meta.ManagedFieldsEntry) []meta.ManagedFieldsEntry {
	isOtherManager := func(e meta.ManagedFieldsEntry) bool { return e.Manager != "leaderexec" }
	if len(tracked) == 0 || slices.ContainsFunc(tracked, isOtherManager) {
		return nil // The server then keeps the entries that it has.
	}
	return []meta.ManagedFieldsEntry{{}} // A single empty entry clears them.
}

// setSpec writes every field, because the Python and Java electors take over a Lease that lacks one.
func setSpec(to *coordination.LeaseSpec, spec lease.Spec) {
	if spec == (lease.Spec{}) {
		// The Lease has only annotations so far, and the server refuses a duration of 0.
		*to = coordination.LeaseSpec{}
		return
	}
	to.HolderIdentity = nil
	if spec.Holder != "" {
		to.HolderIdentity = &spec.Holder
	}
	to.LeaseDurationSeconds = &spec.Seconds
	to.LeaseTransitions = &spec.Transitions
	to.AcquireTime = &meta.MicroTime{Time: spec.Acquired.Time()}
	to.RenewTime = &meta.MicroTime{Time: spec.Renewed.Time()}
}

func valueOrZero[T any](pointer *T) T {
	if pointer == nil {
		var zero T
		return zero
	}
	return *pointer
}
