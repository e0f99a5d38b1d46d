package testscripts

import (
	"regexp"
	"strings"
	"syscall"
	"testing"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/database"
	"leaderexec/testscripts/rig"
)

// A replicatedPair is a PostgreSQL primary with a streaming replica.
type replicatedPair struct {
	*scene
	primary, replica *database.Server
	db               string
	// store has both hosts.
	store string
}

func (s *scene) replicaOf(primary *database.Server) *database.Server {
	replica := must(primary.NewReplica())
	s.Cleanup(replica.Close)
	return replica
}

func (s *scene) newReplicatedPair() replicatedPair {
	primary, db := s.ownPostgres(database.Options{})
	replica := s.replicaOf(primary)
	return replicatedPair{s, primary, replica, db, storeFlag + primary.URLAt(db, primary.Address(), replica.Address())}
}

func (p replicatedPair) failOver() {
	p.primary.Crash()
	p.check(p.replica.Promote())
}

// A rival wants the Lease after a failover.
type rival struct {
	// watches is set if it has waited since before.
	watches bool
	flags   string
}

var rivals = map[string]rival{"a waiter": {watches: true}, "a newcomer": {}, "a newcomer that does not wait": {flags: " --no-wait"}}

// failOverWithRival wants the holder to lose its term, the rival to follow, and later runs to start immediately.
func (p replicatedPair) failOverWithRival(holder *candidate, r rival) {
	var b *candidate
	if r.watches {
		b = p.standby("b", shortLease+p.store+r.flags, "-for=0")
	}
	if p.failOver(); !r.watches {
		b = p.start("b", shortLease+p.store+r.flags, "-for=0")
	}
	holder.awaitExit(75)
	p.await("b exits", b.Exited)
	if b.Wait() == 123 && strings.Contains(b.log(), "busy: Lease \"job\" is held by a") && r.flags != "" {
		b = p.start("again", shortLease+p.store+r.flags, "-for=0") // The Lease did look held.
	}
	b.awaitExit(0)
	b.awaitJob()
	for _, lease := range []string{"job", "new"} {
		p.wantNotIn(p.runLine(0, shortLease+p.store+" --lease="+lease+" true"), "may have lost the record")
	}
}

func TestARestartOfPostgresCostsNoTerm(t *testing.T) {
	p := newScene(t).newReplicatedPair()
	a := p.leader("a", longLease+p.store, "")
	b := p.standby("b", longLease+p.store, "")
	p.check(p.primary.Restart())
	a.stillLeadsOnPostgres(p.primary, p.db, 2)
	p.primary.Crash()
	p.check(p.primary.Restart())
	a.stillLeadsOnPostgres(p.primary, p.db, 2)
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
	p.wantNotIn(b.log(), "may have lost the record")
}

func TestASynchronousFailoverCostsNoTerm(t *testing.T) {
	slow(t)
	p := newScene(t).newReplicatedPair()
	p.check(p.replica.MakeSynchronous())
	a := p.leader("a", fastRetry+p.store, "")
	b := p.standby("b", fastRetry+p.store, "")
	p.failOver()
	p.runLine(123, "--lease=job --no-wait"+p.store+" true")
	a.stillLeadsOnPostgres(p.replica, p.db, 3)
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
}

func TestAHolderSurvivesAFailoverThatLosesRenewals(t *testing.T) {
	slow(t)
	p := newScene(t).newReplicatedPair()
	a := p.leader("a", fastRetry+p.store, "")
	p.check(p.replica.Detach())
	a.stillLeadsOnPostgres(p.primary, p.db, 2)
	b := p.standby("b", fastRetry+p.store, "")
	p.failOver()
	a.stillLeadsOnPostgres(p.replica, p.db, 3)
	// If the standby writes first, the holder finds a newer version, and only the standby sees the old one.
	p.wantError(a.log()+b.log(), "has gone back in time")
	p.runLine(123, "--lease=job --no-wait"+p.store+" true")
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
}

// The holder never reaches the new primary.
func TestAFailoverThatLosesOnlyRenewals(t *testing.T) {
	slow(t)
	eachCase(t, rivals, func(s *scene, r rival) {
		p := s.newReplicatedPair()
		a := s.leader("a", shortLease+" "+fastRetry+storeFlag+p.primary.URL(p.db), stubbornJob)
		s.check(p.replica.Detach())
		a.stillLeadsOnPostgres(p.primary, p.db, 2)
		p.failOverWithRival(a, r)
	})
}

// losses has what the new primary has of a Lease whose last acquisition is lost.
var losses = map[string]func(replicatedPair){
	"the row is free":      func(p replicatedPair) { p.start("first", shortLease+p.store, "-for=0").awaitExit(0) },
	"the row is missing":   func(p replicatedPair) { p.runLine(0, "--lease=other"+p.store+" true") },
	"the table is missing": func(replicatedPair) {},
}

// The holder never reaches the new primary, so only the wait keeps its job and the next apart.
func TestAFailoverThatLosesTheAcquisition(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, r := range rivals {
		t.Run(name, func(t *testing.T) {
			eachCase(t, losses, func(s *scene, before func(replicatedPair)) {
				p := s.newReplicatedPair()
				before(p)
				s.check(p.replica.Detach())
				p.failOverWithRival(s.leader("a", shortLease+storeFlag+p.primary.URL(p.db), stubbornJob), r)
			})
		})
	}
}

func TestAHolderPutsBackAnAcquisitionThatWasLost(t *testing.T) {
	slow(t)
	eachCase(t, losses, func(s *scene, before func(replicatedPair)) {
		p := s.newReplicatedPair()
		before(p)
		s.check(p.replica.Detach())
		a := s.leader("a", fastRetry+" --once=v1"+p.store, stubbornJob)
		b := s.standby("b", fastRetry+p.store, "")
		b.awaitLog("place 1")
		p.failOver()
		a.stillLeadsOnPostgres(p.replica, p.db, 3)
		keys := must(p.replica.SQL(p.db, "SELECT notes ->> 'keys' FROM leaderexec_leases WHERE name = 'job'"))
		s.wantIn(keys, `"key":"v1"`, `"result":"started"`)
		a.Signal(syscall.SIGKILL)
		b.awaitJob()
	})
}

// Putting either back would skip the read by which a Lease and its slots exclude each other.
func TestAFailoverKillsASlotAndALeaseWithSlots(t *testing.T) {
	slow(t)
	eachCase(t, map[string]string{"a slot": threeSlots, "a Lease with slots": ""}, func(s *scene, flags string) {
		p := s.newReplicatedPair()
		s.start("earlier", longLease+threeSlots+p.store, "-for=0").awaitExit(0)
		s.check(p.replica.Detach())
		a := s.leader("a", longLease+flags+p.store, stubbornJob)
		p.failOver()
		a.awaitExit(75)
	})
}

// The durations are unequal, which is the only way for a rival to acquire while the job runs.
func TestAHolderNeverOverwritesARivalAfterAFailover(t *testing.T) {
	slow(t)
	p := newScene(t).newReplicatedPair()
	p.mayOverlap = true
	losses["the row is free"](p)
	p.check(p.replica.Detach())
	relay := must(cluster.NewRelay(p.primary.Address()))
	p.Cleanup(relay.Close)
	a := p.leader("a", longLease+storeFlag+p.primary.URLAt(p.db, relay.Address()), "")
	p.failOver()
	b := p.leader("b", shortLease+p.store, "")
	relay.Retarget(p.replica.Address())
	a.awaitExit(75)
	b.stillLeadsOnPostgres(p.replica, p.db, 2)
}

// The new primary has only a short duration, while the holder rides out the outage with a longer one.
func TestAfterAFailoverEveryoneWaitsForTheLongestDuration(t *testing.T) {
	slow(t)
	eachCase(t, map[string]bool{"renewals are lost": false, "the term is lost": true}, func(s *scene, losesTerm bool) {
		p := s.newReplicatedPair()
		grows := shortLease + " --ride-out=auto" + storeFlag + p.primary.URL(p.db)
		if losesTerm {
			s.start("earlier", grows, "-for=0").awaitExit(0)
			s.check(p.replica.Detach())
		}
		s.leader("a", grows, "")
		if !losesTerm {
			s.check(p.replica.Detach())
		}
		replicated := must(p.replica.SQL(p.db, "SELECT (notes ->> 'term')::json ->> 'duration' FROM leaderexec_leases"))
		s.await("the duration grows", func() bool {
			return must(p.primary.SQL(p.db, "SELECT duration_seconds > "+replicated+" FROM leaderexec_leases")) == "t"
		})
		p.failOver()
		b := s.start("b", "--lease-duration=2"+p.store, "")
		s.await("it waits for minutes, or starts", func() bool {
			return waitsForMinutes.MatchString(b.log()) || len(b.starts()) > 0
		})
		b.neverStarted()
	})
}

var waitsForMinutes = regexp.MustCompile(`lost the record.*waiting [45]m`)

func TestAShortLeasesWaitDoesNotCountForALongOne(t *testing.T) {
	slow(t)
	p := newScene(t).newReplicatedPair()
	p.check(p.replica.Detach())
	p.leader("a", longLease+storeFlag+p.primary.URL(p.db), "")
	p.failOver()
	p.runLine(0, "--lease=other "+shortLease+p.store+" true")
	b := p.start("b", longLease+p.store, "")
	p.await("b waits, or overlaps", func() bool { return strings.Contains(b.log(), "may have lost the record") || len(b.starts()) > 0 })
}

// awaitStuckCommit returns once a commit waits for the synchronous standby.
func (p replicatedPair) awaitStuckCommit() {
	p.await("a commit waits for the standby", func() bool {
		return must(p.primary.SQL(p.db, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND application_name = 'leaderexec'")) != "0"
	})
}

// A cancelled commit is visible on the primary, and is even reported as a success. The standby does not have it.
func TestACommitThatNoStandbyHasStartsNothing(t *testing.T) {
	slow(t)
	const cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
	eachCase(t, map[string]string{"it times out": "SELECT", "it is cancelled": cancel}, func(s *scene, statement string) {
		p := s.newReplicatedPair()
		must(p.primary.SQL(p.db, "ALTER DATABASE "+p.db+" SET client_min_messages = error"))
		p.runLine(0, "--lease=job"+p.store+" true")
		s.check(p.replica.MakeSynchronous())
		s.check(p.replica.Detach())
		a := s.start("a", shortLease+" --once=v42"+p.store, "-for=0")
		p.awaitStuckCommit()
		must(p.primary.SQL(p.db, statement))
		s.await("the old primary shows the write", func() bool {
			return strings.Contains(must(p.primary.SQL(p.db, "SELECT notes FROM leaderexec_leases")), "v42")
		})
		s.await("it tries again, or starts", func() bool { return strings.Contains(a.log(), "trying again") || len(a.starts()) > 0 })

		s.check(p.replica.Promote()) // The old primary still answers, and comes first in the URL.
		b := s.start("b", shortLease+" --once=v42"+storeFlag+p.replica.URL(p.db), "-for=0")
		b.awaitExit(0)
		a.awaitExit(0)
		if starts := s.Entries(rig.Start); len(starts) != 1 {
			s.Fatalf("the migration ran %d times", len(starts))
		}
	})
}

func TestACandidateLeavesAFormerPrimaryWhoseLocksAreStuck(t *testing.T) {
	slow(t)
	eachCase(t, map[string]string{"the row": "job", "the lock for notifications": "new"}, func(s *scene, name string) {
		p := s.newReplicatedPair()
		s.check(p.replica.MakeSynchronous())
		p.runLine(0, "--lease=job"+p.store+" true")
		s.check(p.replica.Detach())
		stuck := must(p.primary.Connect(s.Context(), p.db))
		defer stuck.Conn().Close()
		stuck.Exec(s.Context(), "SET application_name = leaderexec; UPDATE leaderexec.leaderexec_leases SET holder = holder; NOTIFY leaderexec")
		p.awaitStuckCommit()
		a := s.start("a", shortLease+p.store+" --lease="+name, "-for=0")
		a.awaitLog("stuck in a commit")
		s.check(p.replica.Promote())
		a.awaitExit(0)
		a.awaitJob()
	})
}

func TestACommandUsesTheNewestPrimary(t *testing.T) {
	p := newScene(t).newReplicatedPair()
	p.check(p.replica.MakeSynchronous())
	p.runLine(0, "--lease=job"+p.store+" true")
	p.check(p.replica.Detach())
	p.check(p.replica.Promote()) // The old primary still answers, and comes first in the URL.
	onNew := storeFlag + p.replica.URL(p.db)
	p.runLine(0, "pause job --message=freeze"+onNew)
	p.wantIn(p.runLine(0, "status job"+p.store), "freeze")
	p.runLine(0, "unpause job"+p.store)
	p.wantNotIn(p.runLine(0, "status job"+onNew), "freeze")
}

func TestAWaiterThatWritesNothingFindsTheNewestPrimary(t *testing.T) {
	p := newScene(t).newReplicatedPair()
	p.check(p.replica.MakeSynchronous())
	p.runLine(0, "pause job"+p.store)
	a := p.start("a", shortLease+p.store, "")
	a.awaitLog("place 1")
	p.check(p.replica.Detach())
	p.check(p.replica.Promote())
	p.runLine(0, "unpause job"+p.store)
	a.awaitJob()
}

func TestARenewalThatNoStandbyHasExtendsNothing(t *testing.T) {
	slow(t)
	p := newScene(t).newReplicatedPair()
	p.check(p.replica.MakeSynchronous())
	a := p.leader("a", shortLease+storeFlag+p.primary.URL(p.db), stubbornJob)
	p.check(p.replica.Detach())
	p.check(p.replica.Promote())
	p.leader("b", shortLease+storeFlag+p.replica.URL(p.db), "")
	a.awaitExit(75)
}

func TestAHolderSurvivesAShortAbsenceOfTheStandby(t *testing.T) {
	slow(t)
	p := newScene(t).newReplicatedPair()
	p.check(p.replica.MakeSynchronous())
	a := p.leader("a", longLease+p.store, "")
	p.replica.Stop()
	p.awaitStuckCommit()
	must(p.primary.SQL(p.db, "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))
	a.awaitLog("check the synchronous standby")
	p.check(p.replica.Restart())
	a.awaitLog("renewals work again")
	a.stillLeadsOnPostgres(p.primary, p.db, 2)
}

func TestAPlainRunWaitsForTheDurationOfALostSlot(t *testing.T) {
	p := newScene(t).newReplicatedPair()
	slot := longLease + threeSlots + storeFlag + p.primary.URL(p.db)
	p.start("earlier", slot, "-for=0").awaitExit(0)
	p.check(p.replica.Detach())
	p.leader("slot", slot, "")
	p.failOver()
	plain := p.start("plain", "--lease-duration=2"+p.store, "")
	p.await("it waits for minutes, or overlaps", func() bool {
		return waitsForMinutes.MatchString(plain.log()) || len(plain.starts()) > 0
	})
}

func TestWithoutTheWALFunctionsEachRestartIsAFailover(t *testing.T) {
	slow(t)
	p := newScene(t).newReplicatedPair()
	p.check(p.primary.RefuseWALFunctions(p.db))
	run := "--lease=other " + shortLease + p.store + " true"
	// Nothing says that this server was not just promoted.
	p.wantIn(p.runLine(0, "--no-wait "+run), "may have lost the record", "even with --wait or --no-wait",
		"every restart count as a failover", "let this user call it")
	p.wantNotIn(p.runLine(0, run), "may have lost the record")
	a := p.leader("a", shortLease+p.store, "")
	a.Signal(syscall.SIGTERM)
	a.awaitExit(0)
	p.check(p.primary.Restart())
	p.wantIn(p.runLine(0, run), "may have lost the record")
	p.wantError(p.runLine(125, "status"+storeFlag+p.replica.URL(p.db)), "read-only")

	// The replica has been up for longer than the duration by now, which must not count.
	p.check(p.replica.Detach())
	p.failOverWithRival(p.leader("lost", shortLease+storeFlag+p.primary.URL(p.db), stubbornJob), rival{})
}
