package stores

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/lock/store/postgres"
	"leaderexec/lock/store/storetest"
	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/rig"
)

// newTerm returns the write that acquires a Lease that does not exist.
func newTerm(name, nonce string, seconds int32) lease.Record {
	return storetest.WithNewTerm(lease.Record{Name: name}, nonce, seconds)
}

func getWithin(t *testing.T, store lease.Store, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	_, err := store.Get(ctx, "job")
	return err
}

func TestPostgresAfterAFailover(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version *postgresVersion) {
		ctx := t.Context()
		primary, db := version.privateDatabase(t)
		replica := try(primary.NewReplica()).orFail(t)
		t.Cleanup(replica.Close)
		url := primary.URLAt(db, primary.Address(), replica.Address())

		// The failover keeps one term and loses another.
		store := openPostgres(t, url, "n").For(time.Hour)
		try(store.Swap(ctx, newTerm("held", "a.1", 1))).orFail(t)
		check(t, replica.Detach())
		lost := try(store.Swap(ctx, newTerm("lost", "a.1", 3600))).orFail(t)
		primary.Crash()
		check(t, replica.Promote())

		// This Store has not read since, so only the server can refuse its write.
		if _, err := store.Swap(ctx, newTerm("lost", "b.1", 3600)); !errors.Is(err, lease.ErrConflict) {
			t.Fatalf("a write that was decided before the failover: %v", err)
		}

		// The surviving term can still be written.
		held := try(store.Get(ctx, "held")).orFail(t)
		try(store.Swap(ctx, held)).orFail(t)

		// A short Lease can be acquired after a short wait, which later processes need not repeat.
		brief := openPostgres(t, url, "n").For(time.Second)
		missing := try(brief.Get(ctx, "brief")).orFail(t)
		time.Sleep(brief.TrustedFrom().Sub(clock.Now()))
		try(brief.Swap(ctx, storetest.WithNewTerm(missing, "c.1", 1))).orFail(t)
		newProcessNeedNotWait := func() bool {
			later := openPostgres(t, url, "n").For(time.Second)
			defer later.Close()
			try(later.Get(ctx, "another")).orFail(t)
			return later.TrustedFrom() <= clock.Now()
		}
		if !rig.Await(time.Minute, newProcessNeedNotWait) {
			t.Error("each process waits again")
		}

		// That short wait does not count for a longer Lease.
		newcomer := openPostgres(t, url, "n").For(time.Hour)
		_, err := newcomer.Swap(ctx, newTerm("lost", "d.1", 3600))
		if err == nil || !strings.Contains(err.Error(), "failed over") {
			t.Fatalf("a term began alongside the lost one: %v", err)
		}

		// The holder of the lost term may recreate its Lease, and the version still grows.
		lostVersion := lost.Version
		lost.Version = 0
		if recreated := try(store.Swap(ctx, lost)).orFail(t); recreated.Version <= lostVersion {
			t.Error("the Lease was recreated with a lower version")
		}
	})
}

func TestPostgresHungRequestDelaysOnlyOneOther(t *testing.T) {
	t.Parallel()
	server, db := newestPostgres.sharedDatabase(t)
	relay := try(cluster.NewRelay(server.Address())).orFail(t)
	defer relay.Close()
	var listing sync.WaitGroup
	t.Cleanup(listing.Wait)
	store := openPostgres(t, server.URLAt(db, relay.Address()), "n")
	check(t, getWithin(t, store, time.Minute))

	// This request has no deadline, so it never gives up on the dead connection itself.
	relay.Strand()
	listing.Go(func() { _ = store.List(t.Context(), func(lease.Record) {}) })
	time.Sleep(200 * time.Millisecond) // Let it be sent first. The Store does not show when it is.

	first := getWithin(t, store, 2*time.Second)
	second := getWithin(t, store, 20*time.Second)
	if first == nil || second != nil {
		t.Errorf("the first read got %v, and the second %v", first, second)
	}
}

func TestPostgresIdleConnectionThatEndsFailsNoRequest(t *testing.T) {
	t.Parallel()
	server, db := newestPostgres.privateDatabase(t)
	store := openPostgres(t, server.URL(db), "n")
	try(store.Get(t.Context(), "job")).orFail(t)
	check(t, server.Restart())
	try(store.Get(t.Context(), "job")).orFail(t)
}

func TestPostgresSilentAddressDoesNotHideThePrimary(t *testing.T) {
	t.Parallel()
	primary, db := newestPostgres.privateDatabase(t)
	replica := try(primary.NewReplica()).orFail(t)
	t.Cleanup(replica.Close)
	silent := try(cluster.NewRelay(primary.Address())).orFail(t)
	defer silent.Close()
	silent.Cut()

	address := try(postgres.ParseAddress(primary.URLAt(db, "db.test"))).orFail(t)
	address.SetResolver(func(context.Context, string) ([]string, error) {
		return []string{silent.Address(), replica.Address(), primary.Address()}, nil
	})
	store := postgres.NewStore(address, "n", func(text string) { t.Error(text) })
	defer store.Close()

	// Every request gives up well before the 2 s that the silent address gets to answer.
	readsQuickly := func() bool { return getWithin(t, store, 500*time.Millisecond) == nil }
	if !rig.Await(20*time.Second, readsQuickly) {
		t.Fatal("the Store never reached the primary")
	}
	try(store.Swap(t.Context(), lease.Record{Name: "job"})).orFail(t)
}
