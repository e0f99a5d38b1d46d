package cli

import (
	"context"
	"errors"
	"time"

	"leaderexec/internal/status"
	"leaderexec/lock/lease"
)

// watch ends only with a signal, a refusal, or the end of its reader. Each new watch follows a
// fresh listing, since it would not tell of what was deleted meanwhile.
func (call *invocation) watch(in scope, records []lease.Record, feed *status.Feed) error {
	for failing := false; ; {
		if err := printOut(feed.Replace(time.Now(), records), nil); err != nil {
			return err
		}
		names := []string{in.name}
		if in.name != "" {
			names = append(names, lease.SlotNames(in.name, records[0].SlotCount())...)
		}
		if err := follow(in, names, feed); err != nil {
			return err
		}
		for {
			time.Sleep(time.Second)
			var err error
			if records, err = in.read(); err == nil {
				break
			} else if !failing {
				call.log.Warn().Msgf("%v; trying again", err)
			}
			failing = true
		}
		failing = false
	}
}

// follow prints until the watch ends. It returns nil if another may work.
func follow(in scope, names []string, feed *status.Feed) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	reports, ended := make(chan lease.Record), make(chan error, len(names))
	for _, name := range names {
		go func() {
			ended <- in.source.Watch(ctx, name, func(r lease.Record) {
				select {
				case reports <- r:
				case <-ctx.Done():
				}
			})
		}()
	}
	for seconds := time.Tick(time.Second); ; {
		var lines string
		select {
		case r := <-reports:
			if r.Name == in.name && r.SlotCount() >= len(names) {
				return nil // There are more slots to watch.
			}
			lines = feed.Report(time.Now(), in.placed(r))
		case <-seconds:
			lines = feed.Age(time.Now())
		case err := <-ended:
			if lease.Incurable(err) && errors.Is(err, lease.ErrRefused) {
				return err
			}
			return nil
		}
		if err := printOut(lines, nil); err != nil {
			return err
		}
	}
}
