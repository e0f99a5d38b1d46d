package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/lock/store/storetest"
	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/database"
	"leaderexec/testscripts/rig"
	"leaderexec/testscripts/tools"
)

func TestMain(m *testing.M) {
	check(tools.Use("database"))
	m.Run()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func start(t *testing.T, options database.Options) *database.Server {
	server := must(database.Start(options))
	t.Cleanup(server.Close)
	return server
}

func open(t *testing.T, url, namespace string) *Store {
	store := NewStore(must(ParseAddress(url)), namespace, func(text string) { t.Log(text) })
	t.Cleanup(store.Close)
	return store
}

func eachVersion(t *testing.T, test func(t *testing.T, server *database.Server, db string)) {
	t.Parallel()
	for name, old := range map[string]bool{"old": true, "new": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// With this delay, a commit that has not asked for the disk is lost in a crash.
			server := start(t, database.Options{Old: old, Settings: []string{"wal_writer_delay = 10s"}})
			test(t, server, must(server.NewDatabase()))
		})
	}
}

func runStoreTests(t *testing.T, server *database.Server, db string) {
	storetest.Run(t, func(t *testing.T) storetest.Subject {
		namespace := strings.ReplaceAll(t.Name(), "/", "-")
		return storetest.Subject{Store: open(t, server.URL(db), namespace), Delete: func(name string) error {
			_, err := server.SQL(db, fmt.Sprintf("DELETE FROM %s WHERE namespace = '%s' AND name = '%s'; NOTIFY leaderexec, '%[2]s/%[3]s'", ownSchema.table(), namespace, name))
			return err
		}}
	})
}

func TestStore(t *testing.T) { eachVersion(t, runStoreTests) }

func TestADatabaseWithOtherDefaults(t *testing.T) {
	eachVersion(t, func(t *testing.T, server *database.Server, db string) {
		for _, setting := range []string{"default_transaction_isolation = serializable", "synchronous_commit = off", "search_path = elsewhere", "standard_conforming_strings = off"} {
			must(server.SQL(db, "ALTER DATABASE "+db+" SET "+setting))
		}
		must(server.SQL(db, "CREATE SCHEMA elsewhere AUTHORIZATION "+database.User))
		runStoreTests(t, server, db)

		// A conflict on a Lease that nobody else writes would be the isolation level's.
		var all sync.WaitGroup
		for i := range 8 {
			store := open(t, server.URL(db), "busy")
			all.Go(func() {
				for range 50 {
					r, err := store.Get(t.Context(), fmt.Sprint("job", i))
					if err == nil {
						_, err = store.Swap(t.Context(), r)
					}
					if err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		all.Wait()

		last := must(open(t, server.URL(db), "n").Swap(t.Context(), lease.Record{Name: "job"}))
		server.Crash()
		check(server.Restart())
		if got := must(open(t, server.URL(db), "n").Get(t.Context(), "job")); got.Version != last.Version {
			t.Errorf("a crash lost version %d: %+v", last.Version, got)
		}
	})
}

func TestFiftyFirstWritesMakeOneTable(t *testing.T) {
	eachVersion(t, func(t *testing.T, server *database.Server, db string) {
		var all sync.WaitGroup
		ready := make(chan struct{})
		for i := range 50 {
			store := open(t, server.URL(db), "n")
			missing := must(store.Get(t.Context(), fmt.Sprint("job", i)))
			all.Go(func() {
				<-ready
				if _, err := store.Swap(t.Context(), missing); err != nil {
					t.Error(err)
				}
			})
		}
		close(ready)
		all.Wait()
		if got := must(server.SQL(db, "SELECT count(*) FROM "+ownSchema.table())); got != "50" {
			t.Errorf("%s rows", got)
		}
	})
}

func TestTextIsNeverSQL(t *testing.T) {
	eachVersion(t, func(t *testing.T, server *database.Server, db string) {
		const text = `'); DROP TABLE leaderexec_leases; -- \' "\\ $1 %s é`
		store := open(t, server.URL(db), text)
		must(store.Swap(t.Context(), must(store.Swap(t.Context(), lease.Record{Name: text, Spec: lease.Spec{Holder: text}, Notes: lease.Notes{text: text + "\x00"}}))))
		var got []lease.Record
		check(store.Everywhere().List(t.Context(), func(r lease.Record) { got = append(got, r) }))
		if len(got) != 1 || got[0].Namespace != text || got[0].Name != text || got[0].Spec.Holder != text || got[0].Notes[text] != text+"\x00" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAfterAFailover(t *testing.T) {
	eachVersion(t, func(t *testing.T, primary *database.Server, db string) {
		replica := must(primary.NewReplica())
		t.Cleanup(replica.Close)
		url, ctx := primary.URLAt(db, primary.Address(), replica.Address()), t.Context()
		store := open(t, url, "n").For(time.Hour)
		held := must(store.Swap(ctx, acquired(lease.Record{Name: "held"}, "a.1", 1)))
		check(replica.Detach())
		lost := must(store.Swap(ctx, acquired(lease.Record{Name: "lost"}, "a.1", 3600)))
		primary.Crash()
		check(replica.Promote())

		// It has not read since, so it knows of no doubt.
		if _, err := store.Swap(ctx, acquired(lease.Record{Name: "lost"}, "b.1", 3600)); !errors.Is(err, lease.ErrConflict) {
			t.Fatalf("a write that was decided before the failover: %v", err)
		}
		must(store.Swap(ctx, must(store.Get(ctx, held.Name))))

		// A shorter Lease's wait must not count for a longer one.
		brief := open(t, url, "n").For(time.Second)
		missing := must(brief.Get(ctx, "brief"))
		time.Sleep(brief.TrustedFrom().Sub(clock.Now()))
		must(brief.Swap(ctx, acquired(missing, "c.1", 1)))
		if !rig.Await(time.Minute, func() bool {
			later := open(t, url, "n").For(time.Second)
			defer later.Close()
			must(later.Get(ctx, "another"))
			return later.TrustedFrom() <= clock.Now()
		}) {
			t.Error("each process waits again")
		}
		newcomer := open(t, url, "n").For(time.Hour)
		if _, err := newcomer.Swap(ctx, acquired(lease.Record{Name: "lost"}, "d.1", 3600)); err == nil || !strings.Contains(err.Error(), "failed over") {
			t.Fatalf("a term began beside the lost one: %v", err)
		}

		before := lost.Version
		if lost.Version = 0; must(store.Swap(ctx, lost)).Version <= before {
			t.Error("the Lease was put back with a lower version")
		}
	})
}

func TestAHungRequestHoldsUpOnlyOneOther(t *testing.T) {
	t.Parallel()
	server := start(t, database.Options{})
	relay := must(cluster.NewRelay(server.Address()))
	defer relay.Close()
	store := open(t, server.URLAt("postgres", relay.Address()), "n")
	get := func(patience time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		_, err := store.Get(ctx, "job")
		return err
	}
	check(get(time.Minute))
	relay.Strand()
	store.session.submit(t.Context(), request{operation: listing}) // It has no deadline.
	if first, second := get(2*time.Second), get(20*time.Second); first == nil || second != nil {
		t.Errorf("the first got %v, and the second %v", first, second)
	}
}

func TestAnIdleConnectionThatEndsCostsNoRequest(t *testing.T) {
	t.Parallel()
	server := start(t, database.Options{})
	store := open(t, server.URL("postgres"), "n")
	must(store.Get(t.Context(), "job"))
	check(server.Restart())
	if _, err := store.Get(t.Context(), "job"); err != nil {
		t.Error(err)
	}
}

func TestASilentAddressDoesNotHideThePrimary(t *testing.T) {
	t.Parallel()
	primary := start(t, database.Options{})
	replica := must(primary.NewReplica())
	t.Cleanup(replica.Close)
	silent := must(cluster.NewRelay(primary.Address()))
	defer silent.Close()
	silent.Cut()

	address := must(ParseAddress(primary.URLAt(must(primary.NewDatabase()), "db.test")))
	address.config.LookupFunc = func(context.Context, string) ([]string, error) {
		return []string{silent.Address(), replica.Address(), primary.Address()}, nil
	}
	store := NewStore(address, "n", func(text string) { t.Error(text) })
	defer store.Close()
	// No request waits as long as the first address is given.
	if !rig.Await(20*time.Second, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), silencePatience/4)
		defer cancel()
		_, err := store.Get(ctx, "job")
		return err == nil
	}) {
		t.Fatal("it never reached the primary")
	}
	must(store.Swap(t.Context(), lease.Record{Name: "job"}))
}

func TestOneBadRowDoesNotFailItsBatch(t *testing.T) {
	t.Parallel()
	server := start(t, database.Options{})
	must(server.SQL("postgres", "CREATE DATABASE latin TEMPLATE template0 ENCODING LATIN1 OWNER "+database.User))
	store := open(t, server.URL("latin"), "n")
	must(store.Get(t.Context(), "any"))
	var all sync.WaitGroup
	for i := range 40 {
		all.Go(func() {
			holder := []string{"Zürich", "東京"}[i%2]
			if _, err := store.Swap(t.Context(), lease.Record{Name: fmt.Sprint("job", i), Spec: lease.Spec{Holder: holder}}); (err == nil) != (i%2 == 0) {
				t.Errorf("%s: %v", holder, err)
			}
		})
	}
	all.Wait()
}

func TestAnUncommittedInsertHoldsUpOnlyItsOwnLease(t *testing.T) {
	eachVersion(t, func(t *testing.T, server *database.Server, db string) {
		store := open(t, server.URL(db), "n")
		held := must(store.Swap(t.Context(), lease.Record{Name: "held"}))
		end := must(server.Hold(db, "INSERT INTO leaderexec_leases (namespace, name, version, timeline) VALUES ('n', 'new', 1, 1)"))
		created := make(chan error)
		go func() {
			_, err := store.Swap(t.Context(), lease.Record{Name: "new"})
			created <- err
		}()
		for range 20 {
			held = must(store.Swap(t.Context(), held))
		}
		end()
		check(<-created)
	})
}
