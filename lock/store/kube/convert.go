package kube

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"leaderexec/lock/lease"

	coordination "k8s.io/api/coordination/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type original struct{ object *coordination.Lease }

func (original) StoredForm() {}

func toRecord(object *coordination.Lease) (lease.Record, error) {
	version, err := strconv.ParseUint(object.ResourceVersion, 10, 64)
	if err != nil {
		return lease.Record{}, lease.IncurableError{Err: fmt.Errorf(
			"the resourceVersion of Lease %q is not a number, so there can be no fencing token; use a server backed by etcd", object.Name)}
	}
	record := lease.Record{
		Name: object.Name, Version: version, UID: string(object.UID), Notes: lease.Notes{},
		Strategy: string(value(object.Spec.Strategy)), Original: original{object},
		Spec: lease.Spec{
			Holder:      value(object.Spec.HolderIdentity),
			Seconds:     value(object.Spec.LeaseDurationSeconds),
			Acquired:    lease.StampOf(value(object.Spec.AcquireTime).Time),
			Renewed:     lease.StampOf(value(object.Spec.RenewTime).Time),
			Transitions: value(object.Spec.LeaseTransitions),
		},
	}
	for key, text := range object.Annotations {
		if name, ours := strings.CutPrefix(key, lease.NotePrefix); ours {
			record.Notes[lease.NoteName(name)] = text
		}
	}
	return record, nil
}

func toLease(record lease.Record) *coordination.Lease {
	read := &coordination.Lease{ObjectMeta: meta.ObjectMeta{Labels: map[string]string{"app.kubernetes.io/managed-by": "leaderexec"}}}
	if stored, ok := record.Original.(original); ok {
		read = stored.object
	}
	object := *read
	if record.Exists() {
		// With the UID of the original, a PUT cannot silently recreate a deleted Lease.
		object.ResourceVersion = strconv.FormatUint(record.Version, 10)
		object.ManagedFields = managedFields(read.ManagedFields)
	} else {
		// Leave out the owner references: if an owner's deletion removed the Lease, it would be removed again.
		object.ObjectMeta = meta.ObjectMeta{Name: record.Name, Labels: read.Labels}
	}

	object.Annotations = map[string]string{}
	for key, text := range read.Annotations {
		if !strings.HasPrefix(key, lease.NotePrefix) {
			object.Annotations[key] = text
		}
	}
	for name, text := range record.Notes {
		object.Annotations[lease.NotePrefix+string(name)] = text
	}

	// A write of notes must not change the spec at all, since other electors take any change for a renewal.
	if before, err := toRecord(read); err != nil || before.Spec != record.Spec {
		setSpec(&object.Spec, record.Spec)
	}
	return &object
}

// managedFields has the server stop tracking who wrote which field, which takes
// a good part of each write, as long as it has tracked nobody but us.
func managedFields(tracked []meta.ManagedFieldsEntry) []meta.ManagedFieldsEntry {
	if len(tracked) == 0 || slices.ContainsFunc(tracked, func(e meta.ManagedFieldsEntry) bool { return e.Manager != "leaderexec" }) {
		return nil // Sending none makes the server keep its own.
	}
	return []meta.ManagedFieldsEntry{{}}
}

// setSpec writes every field, since Python and Java clients take a Lease that lacks one.
func setSpec(to *coordination.LeaseSpec, spec lease.Spec) {
	if spec == (lease.Spec{}) {
		*to = coordination.LeaseSpec{} // It has only notes so far, and the server refuses a duration of 0.
		return
	}
	to.HolderIdentity = nil
	if spec.Holder != "" {
		to.HolderIdentity = &spec.Holder
	}
	to.LeaseDurationSeconds, to.LeaseTransitions = &spec.Seconds, &spec.Transitions
	to.AcquireTime, to.RenewTime = &meta.MicroTime{Time: spec.Acquired.Time()}, &meta.MicroTime{Time: spec.Renewed.Time()}
}

func value[T any](pointer *T) T {
	if pointer == nil {
		return *new(T)
	}
	return *pointer
}
