// Package storetest holds the tests that every [lease.Store] must pass.
package storetest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"leaderexec/lock/lease"
)

// A Subject is an empty Store, and a way to delete from it behind its back.
type Subject struct {
	lease.Store
	Delete func(name string) error
}

type suite struct {
	*testing.T
	Subject
}

// Run runs each test on a Subject of its own.
func Run(t *testing.T, open func(*testing.T) Subject) {
	for name, test := range map[string]func(suite){
		"round trip": roundTrip, "only notes": onlyNotes, "conflicts": conflicts, "deletion": deletion, "contention": contention, "watch": watch, "list": list,
		"deleting by version": deleteByVersion, "deleting beside a write": deleteBesideWrite, "watching all": watchAll,
	} {
		t.Run(name, func(t *testing.T) { test(suite{t, open(t)}) })
	}
}

var held = lease.Spec{Holder: "a \"é\"\n", Seconds: 15, Acquired: 1_800_000_000_000_001, Renewed: 1_800_000_002_000_002, Transitions: 3}

func (s suite) ok(record lease.Record, err error) lease.Record {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
	return record
}

func (s suite) create(name string) lease.Record {
	s.Helper()
	return s.ok(s.Swap(s.Context(), lease.Record{Name: name, Spec: held, Notes: lease.Notes{"one": "{}", "two": "<&>"}}))
}

func (s suite) renew(record lease.Record) (lease.Record, error) {
	record.Spec.Renewed++
	return s.Swap(s.Context(), record)
}

func (s suite) wantConflict(what string, _ lease.Record, err error) {
	s.Helper()
	if !errors.Is(err, lease.ErrConflict) {
		s.Errorf("%s: got %v, want a conflict", what, err)
	}
}

func onlyNotes(s suite) {
	s.ok(s.Swap(s.Context(), lease.Record{Name: "job", Notes: lease.Notes{"one": "{}"}}))
	if read := s.ok(s.Get(s.Context(), "job")); !read.Exists() || read.Spec != (lease.Spec{}) || read.Notes["one"] != "{}" {
		s.Fatalf("read %+v", read)
	}
}

func roundTrip(s suite) {
	if missing := s.ok(s.Get(s.Context(), "job")); missing.Exists() || missing.Name != "job" {
		s.Fatalf("a missing Lease reads as %+v", missing)
	}
	created, read := s.create("job"), s.ok(s.Get(s.Context(), "job"))
	if read.Spec != held || !read.Exists() || read.Version != created.Version || !maps.Equal(read.Notes, lease.Notes{"one": "{}", "two": "<&>"}) {
		s.Fatalf("wrote %+v, read %+v", created, read)
	}
	read.Spec.Holder, read.Notes = "", lease.Notes{"one": "[]"}
	if next := s.ok(s.Swap(s.Context(), read)); next.Version <= read.Version || next.Spec != read.Spec || !maps.Equal(next.Notes, read.Notes) {
		s.Fatalf("wrote %+v, got %+v", read, next)
	}
}

func conflicts(s suite) {
	first := s.create("job")
	second := s.ok(s.renew(first))
	record, err := s.renew(first)
	s.wantConflict("writing on an old version", record, err)
	record, err = s.Swap(s.Context(), lease.Record{Name: "job", Spec: held})
	s.wantConflict("creating what exists", record, err)
	if now := s.ok(s.Get(s.Context(), "job")); now.Version != second.Version {
		s.Errorf("a failed write changed the Lease: %+v", now)
	}
}

func deletion(s suite) {
	before := s.create("job")
	s.ok(before, s.Delete("job"))
	record, err := s.renew(before)
	s.wantConflict("writing on a deleted Lease", record, err)
	again := before
	again.Version, again.UID = 0, ""
	again = s.ok(s.renew(again))
	if again.Version <= before.Version || !maps.Equal(again.Notes, before.Notes) {
		s.Errorf("%+v came back as %+v", before, again)
	}
}

func deleteByVersion(s suite) {
	first := s.create("job")
	second := s.ok(s.renew(first))
	s.wantConflict("deleting an old version", first, s.Store.Delete(s.Context(), first))
	if s.ok(second, s.Store.Delete(s.Context(), second)); s.ok(s.Get(s.Context(), "job")).Exists() {
		s.Fatal("it is still there")
	}
	s.wantConflict("deleting what is missing", second, s.Store.Delete(s.Context(), second))
	s.create("job")
	s.wantConflict("deleting an earlier Lease of that name", second, s.Store.Delete(s.Context(), second))
}

// deleteBesideWrite has exactly one win, or a Lease could go just as it was acquired.
func deleteBesideWrite(s suite) {
	for round := range 100 {
		record, deleted := s.create(fmt.Sprint("job", round)), make(chan error)
		go func() {
			time.Sleep(time.Duration(round) * 20 * time.Microsecond) // So that they meet at every step.
			deleted <- s.Store.Delete(s.Context(), record)
		}()
		_, writeErr := s.renew(record)
		deleteErr := <-deleted
		if exists := s.ok(s.Get(s.Context(), record.Name)).Exists(); exists != (writeErr == nil) || exists == (deleteErr == nil) {
			s.Fatalf("the write: %v; the deletion: %v; it exists: %t", writeErr, deleteErr, exists)
		}
	}
}

func watchAll(s suite) {
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	first, reports, ended := s.create("first"), make(chan lease.Record, 64), make(chan error, 1)
	go func() { ended <- s.Watch(ctx, "", func(r lease.Record) { reports <- r }) }()
	want := func(name string, version uint64) {
		select {
		case r := <-reports:
			if r.Name != name || r.Version != version {
				s.Fatalf("got version %d of %q, want %d of %q", r.Version, r.Name, version, name)
			}
		case err := <-ended:
			s.Fatal(err)
		}
	}
	want("first", first.Version)
	want("second", s.create("second").Version)
	s.ok(first, s.Store.Delete(s.Context(), first))
	want("first", 0)
	cancel()
	<-ended
}

// contention counts in the Lease: a lost update would leave the count short.
func contention(s suite) {
	const writers, each = 8, 25
	s.create("job")
	var all sync.WaitGroup
	for range writers {
		all.Go(func() {
			for done := 0; done < each; {
				record, err := s.Get(s.Context(), "job")
				record.Spec.Transitions++
				if err == nil {
					_, err = s.Swap(s.Context(), record)
				}
				if err == nil {
					done++
				} else if !errors.Is(err, lease.ErrConflict) {
					s.Error(err)
					return
				}
			}
		})
	}
	all.Wait()
	if got := s.ok(s.Get(s.Context(), "job")).Spec.Transitions - held.Transitions; got != writers*each {
		s.Errorf("%d writes succeeded, but the count rose by %d", writers*each, got)
	}
}

func watch(s suite) {
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	latest := s.create("job")
	reports, ended := make(chan lease.Record, 64), make(chan error, 1)
	go func() { ended <- s.Watch(ctx, "job", func(r lease.Record) { reports <- r }) }()
	await := func(version uint64) {
		for {
			select {
			case r := <-reports:
				if r.Name != "job" {
					s.Fatalf("got a report on %q", r.Name)
				} else if r.Version == version {
					return
				}
			case err := <-ended:
				s.Fatalf("the watch ended before version %d: %v", version, err)
			}
		}
	}
	await(latest.Version)
	s.create("other")
	await(s.ok(s.renew(latest)).Version)
	s.ok(latest, s.Delete("job"))
	await(0)
	await(s.create("job").Version)
	cancel()
	<-ended
}

func list(s suite) {
	want := []string{"a", "a-b", "a.b", "b"}
	for _, name := range slices.Backward(want) {
		s.create(name)
	}
	var got []string
	s.ok(lease.Record{}, s.List(s.Context(), func(r lease.Record) { got = append(got, r.Name) }))
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Errorf("got %v, want %v", got, want)
	}
}
