package stores

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"leaderexec/lock/lease"
	"leaderexec/lock/store/postgres"
	"leaderexec/lock/store/storetest"
	"leaderexec/testscripts/database"
)

// table is where docs/reference/format.md says that Leases are stored.
const table = "leaderexec.leaderexec_leases"

func openPostgres(t *testing.T, url, namespace string) *postgres.Store {
	t.Helper()
	address := try(postgres.ParseAddress(url)).orFail(t)
	store := postgres.NewStore(address, namespace, func(text string) { t.Log(text) })
	t.Cleanup(store.Close)
	return store
}

func runContract(t *testing.T, server *database.Server, db string) {
	storetest.Run(t, func(t *testing.T) storetest.Subject {
		namespace := strings.ReplaceAll(t.Name(), "/", "-")
		deleteRow := func(name string) error {
			const sql = "DELETE FROM %s WHERE namespace = '%s' AND name = '%s'; NOTIFY leaderexec, '%[2]s/%[3]s'"
			_, err := server.SQL(db, fmt.Sprintf(sql, table, namespace, name))
			return err
		}
		return storetest.Subject{Store: openPostgres(t, server.URL(db), namespace), Delete: deleteRow}
	})
}

func TestPostgresContract(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version *postgresVersion) {
		server, db := version.sharedDatabase(t)
		runContract(t, server, db)
	})
}

func TestPostgresDatabaseWithOtherDefaults(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version *postgresVersion) {
		server, db := version.privateDatabase(t)
		for _, setting := range []string{
			"default_transaction_isolation = serializable",
			"synchronous_commit = off",
			"search_path = elsewhere",
			"standard_conforming_strings = off",
		} {
			try(server.SQL(db, "ALTER DATABASE "+db+" SET "+setting)).orFail(t)
		}
		try(server.SQL(db, "CREATE SCHEMA elsewhere AUTHORIZATION "+database.User)).orFail(t)
		runContract(t, server, db)

		// Each Lease has one writer, so only the isolation level could cause a conflict.
		var writers sync.WaitGroup
		for i := range 8 {
			store := openPostgres(t, server.URL(db), "busy")
			writers.Go(func() { rewriteRepeatedly(t, store, fmt.Sprint("job", i)) })
		}
		writers.Wait()

		// A write is durable despite synchronous_commit = off.
		last := try(openPostgres(t, server.URL(db), "n").Swap(t.Context(), lease.Record{Name: "job"})).orFail(t)
		server.Crash()
		check(t, server.Restart())
		got := try(openPostgres(t, server.URL(db), "n").Get(t.Context(), "job")).orFail(t)
		if got.Version != last.Version {
			t.Errorf("a crash lost version %d: %+v", last.Version, got)
		}
	})
}

func rewriteRepeatedly(t *testing.T, store lease.Store, name string) {
	for range 50 {
		r, err := store.Get(t.Context(), name)
		if err == nil {
			_, err = store.Swap(t.Context(), r)
		}
		if err != nil {
			t.Error(err)
			return
		}
	}
}

func TestPostgresFiftyFirstWritesMakeOneTable(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version *postgresVersion) {
		server, db := version.sharedDatabase(t)
		var writers sync.WaitGroup
		ready := make(chan struct{})
		for i := range 50 {
			store := openPostgres(t, server.URL(db), "n")
			missing := try(store.Get(t.Context(), fmt.Sprint("job", i))).orFail(t)
			writers.Go(func() {
				<-ready
				_, err := store.Swap(t.Context(), missing)
				// A process that loses the race to create the table may not see it yet, because the
				// server updates its catalog caches after the commit. Callers retry any conflict.
				for retries := 0; errors.Is(err, lease.ErrConflict) && retries < 100; retries++ {
					_, err = store.Swap(t.Context(), missing)
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		close(ready)
		writers.Wait()
		if got := try(server.SQL(db, "SELECT count(*) FROM "+table)).orFail(t); got != "50" {
			t.Errorf("got %s rows, want 50", got)
		}
	})
}

func TestPostgresTextIsNeverSQL(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version *postgresVersion) {
		const text = `'); DROP TABLE leaderexec_leases; -- \' "\\ $1 %s é`
		server, db := version.sharedDatabase(t)
		store := openPostgres(t, server.URL(db), text)
		record := lease.Record{Name: text, Spec: lease.Spec{Holder: text}, Annotations: lease.Annotations{text: text + "\x00"}}
		inserted := try(store.Swap(t.Context(), record)).orFail(t)
		try(store.Swap(t.Context(), inserted)).orFail(t)

		var listed []lease.Record
		check(t, store.Everywhere().List(t.Context(), func(r lease.Record) { listed = append(listed, r) }))
		if len(listed) != 1 {
			t.Fatalf("got %+v, want one Lease", listed)
		}
		got := listed[0]
		if got.Namespace != text || got.Name != text || got.Spec.Holder != text || got.Annotations[text] != text+"\x00" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestPostgresOneBadRowDoesNotFailItsBatch(t *testing.T) {
	t.Parallel()
	server, prefix := newestPostgres.sharedDatabase(t)
	db := prefix + "_latin"
	create := "CREATE DATABASE " + db + " TEMPLATE template0 ENCODING LATIN1 OWNER " + database.User
	try(server.SQL("postgres", create)).orFail(t)
	store := openPostgres(t, server.URL(db), "n")
	try(store.Get(t.Context(), "any")).orFail(t)

	var writers sync.WaitGroup
	for i := range 40 {
		fitsLatin1 := i%2 == 0
		holder := "東京"
		if fitsLatin1 {
			holder = "Zürich"
		}
		writers.Go(func() {
			record := lease.Record{Name: fmt.Sprint("job", i), Spec: lease.Spec{Holder: holder}}
			if _, err := store.Swap(t.Context(), record); (err == nil) != fitsLatin1 {
				t.Errorf("%s: %v", holder, err)
			}
		})
	}
	writers.Wait()
}

func TestPostgresUncommittedInsertBlocksOnlyItsOwnLease(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version *postgresVersion) {
		server, db := version.sharedDatabase(t)
		store := openPostgres(t, server.URL(db), "n")
		held := try(store.Swap(t.Context(), lease.Record{Name: "held"})).orFail(t)
		const insert = "INSERT INTO " + table + " (namespace, name, version, timeline) VALUES ('n', 'new', 1, 1)"
		rollBack := try(server.Hold(db, insert)).orFail(t)

		created := make(chan error, 1)
		go func() {
			_, err := store.Swap(t.Context(), lease.Record{Name: "new"})
			created <- err
		}()
		for range 20 {
			held = try(store.Swap(t.Context(), held)).orFail(t)
		}
		rollBack()
		check(t, <-created)
	})
}
