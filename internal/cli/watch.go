package cli

import (
	"context"
	"errors"
	"sync"
	"time"

	"leaderexec/internal/config"
	"leaderexec/internal/status"
	"leaderexec/lock/lease"
)

// rereadDelay is the wait before each read that follows the end of a watch.
const rereadDelay = time.Second

// watchStatus carries out "status --watch", starting from records. It ends only on a signal, when the
// store denies access, or when stdout is closed. It reads the Leases again before each new watch,
// because a watch would not report those that were deleted in between.
func (call *invocation) watchStatus(in scope, records []lease.Record) error {
	feed := &status.Feed{Columns: call.statusColumns(), JSON: call.Output == config.JSON}
	for {
		if err := writeStdout(feed.Replace(time.Now(), records)); err != nil {
			return err
		}
		slotCount := 0
		if in.name != "" {
			slotCount = records[0].SlotCount()
		}
		if err := printChanges(in, slotCount, feed); err != nil {
			return err
		}
		records = call.readUntilSuccess(in)
	}
}

// readUntilSuccess retries without limit, and logs only the first failure.
func (call *invocation) readUntilSuccess(in scope) []lease.Record {
	warned := false
	for {
		time.Sleep(rereadDelay)
		records, err := in.read()
		if err == nil {
			return records
		}
		if !warned {
			call.log.Warn().Msgf("%v; trying again", err)
			warned = true
		}
	}
}

// printChanges watches the scope, including the given number of slots of a named Lease, and prints each
// change until one of the watches ends. It returns nil if the caller should start again.
func printChanges(in scope, slotCount int, feed *status.Feed) error {
	names := append([]string{in.name}, lease.SlotNames(in.name, slotCount)...)
	reports, ended, stop := startWatches(in, names)
	defer stop()
	// A Lease can become stale without any change, so the feed is also asked every second.
	everySecond := time.Tick(time.Second)
	for {
		var lines string
		select {
		case record := <-reports:
			if record.Name == in.name && record.SlotCount() > slotCount {
				return nil // There are more slots to watch.
			}
			lines = feed.Report(time.Now(), in.withNamespace(record))
		case <-everySecond:
			lines = feed.ReportExpired(time.Now())
		case err := <-ended:
			if lease.Incurable(err) && errors.Is(err, lease.ErrRefused) {
				return err
			}
			return nil
		}
		if err := writeStdout(lines); err != nil {
			return err
		}
	}
}

// startWatches starts a watch for each name, where "" means every Lease. Each watch sends its result to
// ended. The stop function ends all of them, and waits until they have returned.
func startWatches(in scope, names []string) (reports chan lease.Record, ended chan error, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	reports = make(chan lease.Record)
	ended = make(chan error, len(names))
	report := func(r lease.Record) {
		select {
		case reports <- r:
		case <-ctx.Done():
		}
	}
	var watches sync.WaitGroup
	for _, name := range names {
		watches.Go(func() { ended <- in.reader.Watch(ctx, name, report) })
	}
	return reports, ended, func() {
		cancel()
		watches.Wait()
	}
}
