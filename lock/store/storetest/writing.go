package storetest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"leaderexec/lock/lease"
)

func testRoundTrip(s suite) {
	if missing := s.get("job"); missing.Exists() || missing.Name != "job" {
		s.Fatalf("a missing Lease reads as %+v", missing)
	}
	created := s.create("job")
	read := s.get("job")
	sameContent := read.Spec == held && maps.Equal(read.Annotations, sampleAnnotations())
	if !read.Exists() || read.Version != created.Version || !sameContent {
		s.Fatalf("wrote %+v, read %+v", created, read)
	}
	read.Spec.Holder = ""
	read.Annotations = lease.Annotations{"one": "[]"}
	next := s.swap(read)
	if next.Version <= read.Version || next.Spec != read.Spec || !maps.Equal(next.Annotations, read.Annotations) {
		s.Fatalf("wrote %+v, got %+v", read, next)
	}
}

func testOnlyAnnotations(s suite) {
	s.swap(lease.Record{Name: "job", Annotations: lease.Annotations{"one": "{}"}})
	read := s.get("job")
	if !read.Exists() || read.Spec != (lease.Spec{}) || read.Annotations["one"] != "{}" {
		s.Fatalf("read %+v", read)
	}
}

func testConflicts(s suite) {
	first := s.create("job")
	second := s.swap(renewed(first))
	s.wantConflict("writing on an old version", s.trySwap(renewed(first)))
	s.wantConflict("creating what exists", s.trySwap(lease.Record{Name: "job", Spec: held}))
	if now := s.get("job"); now.Version != second.Version {
		s.Errorf("a failed write changed the Lease: %+v", now)
	}
}

// testContention has several writers increment a counter. A lost update would leave it too low.
func testContention(s suite) {
	const writers, writesEach = 8, 25
	s.create("job")
	var running sync.WaitGroup
	for range writers {
		running.Go(func() {
			for range writesEach {
				if err := s.increment("job"); err != nil {
					s.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
	if got := s.get("job").Spec.Transitions - held.Transitions; got != writers*writesEach {
		s.Errorf("%d writes succeeded, but the count rose by %d", writers*writesEach, got)
	}
}

// increment adds one to a Lease's transitions, and retries after a conflict.
func (s suite) increment(name string) error {
	for {
		record, err := s.store.Get(s.Context(), name)
		if err != nil {
			return err
		}
		record.Spec.Transitions++
		if err := s.trySwap(record); !errors.Is(err, lease.ErrConflict) {
			return err
		}
	}
}

func testList(s suite) {
	want := []string{"a", "a-b", "a.b", "b"}
	for _, name := range slices.Backward(want) {
		s.create(name)
	}
	var got []string
	s.check(s.store.List(s.Context(), func(r lease.Record) { got = append(got, r.Name) }))
	if !slices.Equal(got, want) {
		s.Errorf("got %v, want %v", got, want)
	}
}

func testExternalDeletion(s suite) {
	before := s.create("job")
	s.check(s.deleteExternally("job"))
	s.wantConflict("writing on a deleted Lease", s.trySwap(renewed(before)))

	missing := before
	missing.Version = 0
	missing.UID = ""
	recreated := s.swap(renewed(missing))
	if recreated.Version <= before.Version || !maps.Equal(recreated.Annotations, before.Annotations) {
		s.Errorf("%+v was recreated as %+v", before, recreated)
	}
}

func testDeleteByVersion(s suite) {
	first := s.create("job")
	second := s.swap(renewed(first))
	s.wantConflict("deleting an old version", s.store.Delete(s.Context(), first))
	s.check(s.store.Delete(s.Context(), second))
	if s.get("job").Exists() {
		s.Fatal("the Lease still exists")
	}
	s.wantConflict("deleting what is missing", s.store.Delete(s.Context(), second))
	s.create("job")
	s.wantConflict("deleting an earlier Lease of that name", s.store.Delete(s.Context(), second))
}

// testDeleteDuringWrite checks that exactly one of the two succeeds. Otherwise a Lease could be
// deleted just as it is acquired.
func testDeleteDuringWrite(s suite) {
	for round := range 100 {
		record := s.create(fmt.Sprint("job", round))
		deleted := make(chan error)
		go func() {
			// The delay varies, so that the deletion meets the write at each of its steps.
			time.Sleep(time.Duration(round) * 20 * time.Microsecond)
			deleted <- s.store.Delete(s.Context(), record)
		}()
		writeErr := s.trySwap(renewed(record))
		deleteErr := <-deleted

		exists := s.get(record.Name).Exists()
		writeWon := writeErr == nil && deleteErr != nil && exists
		deletionWon := deleteErr == nil && writeErr != nil && !exists
		if !writeWon && !deletionWon {
			s.Fatalf("the write: %v; the deletion: %v; the Lease exists: %t", writeErr, deleteErr, exists)
		}
	}
}
