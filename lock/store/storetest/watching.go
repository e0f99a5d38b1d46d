package storetest

import (
	"context"
	"sync"
	"time"

	"leaderexec/lock/lease"
)

// startWatch watches until the test ends, and returns a function that waits for the next report.
func (s suite) startWatch(name string) (nextReport func() lease.Record) {
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	reports := make(chan lease.Record, 64)
	ended := make(chan error, 1)
	var watching sync.WaitGroup
	watching.Go(func() { ended <- s.store.Watch(ctx, name, func(r lease.Record) { reports <- r }) })
	s.Cleanup(func() {
		cancel()
		watching.Wait()
	})
	return func() lease.Record {
		s.Helper()
		select {
		case r := <-reports:
			return r
		case err := <-ended:
			s.Fatalf("the watch ended: %v", err)
			return lease.Record{}
		}
	}
}

func testWatchOne(s suite) {
	first := s.create("job")
	nextReport := s.startWatch("job")
	awaitVersion := func(version uint64) {
		s.Helper()
		for {
			r := nextReport()
			if r.Name != "job" {
				s.Fatalf("got a report on %q", r.Name)
			}
			if r.Version == version {
				return
			}
		}
	}
	awaitVersion(first.Version)
	s.create("other")
	awaitVersion(s.swap(renewed(first)).Version)
	s.check(s.deleteExternally("job"))
	awaitVersion(0)
	awaitVersion(s.create("job").Version)
}

func testWatchAll(s suite) {
	first := s.create("first")
	nextReport := s.startWatch("")
	wantReport := func(name string, version uint64) {
		s.Helper()
		if r := nextReport(); r.Name != name || r.Version != version {
			s.Fatalf("got version %d of %q, want %d of %q", r.Version, r.Name, version, name)
		}
	}
	wantReport("first", first.Version)
	wantReport("second", s.create("second").Version)
	s.check(s.store.Delete(s.Context(), first))
	wantReport("first", 0)
}
