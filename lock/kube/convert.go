package kube

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	coordination "k8s.io/api/coordination/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/lock"
)

type original struct{ lease *coordination.Lease }

func (original) StoredForm() {}

func toRecord(lease *coordination.Lease) (lock.Record, error) {
	version, err := strconv.ParseUint(lease.ResourceVersion, 10, 64)
	if err != nil {
		return lock.Record{}, lock.IncurableError{Err: fmt.Errorf(
			"the resourceVersion of Lease %q is not a number, so there can be no fencing token; use a server backed by etcd", lease.Name)}
	}
	record := lock.Record{
		Name: lease.Name, Version: version, UID: string(lease.UID), Notes: lock.Notes{},
		Strategy: string(value(lease.Spec.Strategy)), Original: original{lease},
		Spec: lock.Spec{
			Holder:      value(lease.Spec.HolderIdentity),
			Seconds:     value(lease.Spec.LeaseDurationSeconds),
			Acquired:    lock.StampOf(value(lease.Spec.AcquireTime).Time),
			Renewed:     lock.StampOf(value(lease.Spec.RenewTime).Time),
			Transitions: value(lease.Spec.LeaseTransitions),
		},
	}
	for key, text := range lease.Annotations {
		if name, ours := strings.CutPrefix(key, lock.NotePrefix); ours {
			record.Notes[lock.NoteName(name)] = text
		}
	}
	return record, nil
}

func toLease(record lock.Record) *coordination.Lease {
	read := &coordination.Lease{}
	if stored, ok := record.Original.(original); ok {
		read = stored.lease
	}
	lease := *read
	if record.Exists() {
		// With the UID of the original, a PUT cannot silently recreate a deleted Lease.
		lease.ResourceVersion = strconv.FormatUint(record.Version, 10)
		lease.ManagedFields = managedFields(read.ManagedFields)
	} else {
		// Owners stay behind: if their deletion took the Lease, it would do so again.
		lease.ObjectMeta = meta.ObjectMeta{Name: record.Name, Labels: read.Labels}
	}

	lease.Annotations = map[string]string{}
	for key, text := range read.Annotations {
		if !strings.HasPrefix(key, lock.NotePrefix) {
			lease.Annotations[key] = text
		}
	}
	for name, text := range record.Notes {
		lease.Annotations[lock.NotePrefix+string(name)] = text
	}

	// A write of notes alone leaves the spec to the letter: other electors time their rivals by it.
	if before, err := toRecord(read); err != nil || before.Spec != record.Spec {
		setSpec(&lease.Spec, record.Spec)
	}
	return &lease
}

// managedFields has the server stop tracking who wrote which field, which takes
// a good part of each write, as long as it has tracked nobody but us.
func managedFields(tracked []meta.ManagedFieldsEntry) []meta.ManagedFieldsEntry {
	if len(tracked) == 0 || slices.ContainsFunc(tracked, func(e meta.ManagedFieldsEntry) bool { return e.Manager != "leaderexec" }) {
		return nil // The server keeps what it has.
	}
	return []meta.ManagedFieldsEntry{{}}
}

// setSpec writes every field, since Python and Java clients take a Lease that lacks one.
func setSpec(to *coordination.LeaseSpec, spec lock.Spec) {
	if spec == (lock.Spec{}) {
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
