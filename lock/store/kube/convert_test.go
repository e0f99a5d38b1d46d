package kube

import (
	"maps"
	"reflect"
	"testing"

	coordination "k8s.io/api/coordination/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/lock/lease"
)

// foreignLease is a Lease that another program has written, with only part of a spec.
func foreignLease() *coordination.Lease {
	return &coordination.Lease{
		ObjectMeta: meta.ObjectMeta{
			Name:            "job",
			ResourceVersion: "7",
			UID:             "uid",
			Labels:          map[string]string{"team": "a"},
			Annotations:     map[string]string{"theirs": "x", lease.AnnotationPrefix + "old": "{}"},
			OwnerReferences: []meta.OwnerReference{{Name: "owner"}},
		},
		Spec: coordination.LeaseSpec{HolderIdentity: new("alice")},
	}
}

func mustRead(t *testing.T, object *coordination.Lease) lease.Record {
	t.Helper()
	record, err := toRecord(object)
	if err != nil {
		t.Fatal(err)
	}
	return record
}

func TestSpecRoundTrip(t *testing.T) {
	for name, spec := range map[string]lease.Spec{
		"held":             {Holder: "a", Seconds: 15, Acquired: 1_000_001, Renewed: 2_000_002, Transitions: 3},
		"released":         {Seconds: 1, Acquired: 1, Renewed: 2},
		"only annotations": {},
	} {
		object := toLease(lease.Record{Name: "job", Version: 4, Spec: spec})
		if got := mustRead(t, object); got.Spec != spec || got.Version != 4 {
			t.Errorf("%s: read back as %+v", name, got)
		}
		if hasDuration := object.Spec.LeaseDurationSeconds != nil; hasDuration != (spec.Seconds > 0) {
			t.Errorf("%s: the spec is %+v", name, object.Spec)
		}
	}
}

func TestChangingAnnotationsChangesNothingElse(t *testing.T) {
	read := foreignLease()
	record := mustRead(t, read)
	if !maps.Equal(record.Annotations, lease.Annotations{"old": "{}"}) {
		t.Errorf("read the annotations %v", record.Annotations)
	}
	record.Annotations = lease.Annotations{"new": "[]"}

	want := foreignLease()
	want.Annotations = map[string]string{"theirs": "x", lease.AnnotationPrefix + "new": "[]"}
	if got := toLease(record); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if !reflect.DeepEqual(read, foreignLease()) {
		t.Errorf("the original was modified: %+v", read)
	}
}

func TestRecreatedLeaseKeepsLabelsButNotOwners(t *testing.T) {
	record := mustRead(t, foreignLease())
	record.Version = 0
	got := toLease(record).ObjectMeta
	want := meta.ObjectMeta{Name: "job", Labels: foreignLease().Labels, Annotations: foreignLease().Annotations}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestVersionMustBeANumber(t *testing.T) {
	object := foreignLease()
	object.ResourceVersion = "abc"
	if _, err := toRecord(object); !lease.Incurable(err) {
		t.Errorf("got %v", err)
	}
}

func TestManagedFieldsAreClearedOnlyIfAllAreOurs(t *testing.T) {
	type entries = []meta.ManagedFieldsEntry
	for _, tt := range []struct{ tracked, want entries }{
		{nil, nil},
		{entries{{Manager: "leaderexec"}}, entries{{}}},
		{entries{{Manager: "leaderexec"}, {Manager: "kubectl"}}, nil},
	} {
		if got := managedFieldsToSend(tt.tracked); !reflect.DeepEqual(got, tt.want) {
			t.Errorf("%v: got %v, want %v", tt.tracked, got, tt.want)
		}
	}
}
