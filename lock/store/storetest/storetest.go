// Package storetest holds the tests that every [lease.Store] must pass. Start with [Run], which
// lists them. The local store runs them in its own package, and the stores that need a server run
// them in testscripts/stores.
package storetest

import (
	"errors"
	"testing"

	"leaderexec/lock/lease"
)

// A Subject is an empty Store to test.
type Subject struct {
	Store lease.Store
	// Delete removes a Lease without going through the Store, as an administrator might.
	Delete func(name string) error
}

// Run runs each test as a subtest, on a Subject of its own. open may call t.Parallel.
func Run(t *testing.T, open func(*testing.T) Subject) {
	for name, test := range map[string]func(suite){
		"round trip":              testRoundTrip,
		"only annotations":        testOnlyAnnotations,
		"conflicts":               testConflicts,
		"contention":              testContention,
		"list":                    testList,
		"external deletion":       testExternalDeletion,
		"deleting by version":     testDeleteByVersion,
		"deleting during a write": testDeleteDuringWrite,
		"watching one":            testWatchOne,
		"watching all":            testWatchAll,
	} {
		t.Run(name, func(t *testing.T) {
			subject := open(t)
			test(suite{T: t, store: subject.Store, deleteExternally: subject.Delete})
		})
	}
}

// A suite is one running test and its Store.
type suite struct {
	*testing.T
	store            lease.Store
	deleteExternally func(name string) error
}

// held is the spec that create writes. Its holder needs escaping, and its times need microseconds.
var held = lease.Spec{
	Holder:      "a \"é\"\n",
	Seconds:     15,
	Acquired:    1_800_000_000_000_001,
	Renewed:     1_800_000_002_000_002,
	Transitions: 3,
}

// sampleAnnotations returns the annotations that create writes.
func sampleAnnotations() lease.Annotations { return lease.Annotations{"one": "{}", "two": "<&>"} }

func (s suite) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) get(name string) lease.Record {
	s.Helper()
	record, err := s.store.Get(s.Context(), name)
	s.check(err)
	return record
}

func (s suite) swap(next lease.Record) lease.Record {
	s.Helper()
	stored, err := s.store.Swap(s.Context(), next)
	s.check(err)
	return stored
}

// trySwap is for a write that may fail.
func (s suite) trySwap(next lease.Record) error {
	_, err := s.store.Swap(s.Context(), next)
	return err
}

func (s suite) create(name string) lease.Record {
	s.Helper()
	return s.swap(lease.Record{Name: name, Spec: held, Annotations: sampleAnnotations()})
}

func (s suite) wantConflict(what string, err error) {
	s.Helper()
	if !errors.Is(err, lease.ErrConflict) {
		s.Errorf("%s: got %v, want a conflict", what, err)
	}
}
