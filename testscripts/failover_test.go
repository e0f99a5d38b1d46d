package testscripts

import (
	"regexp"
	"strings"
	"syscall"
	"testing"

	"leaderexec/testscripts/database"
	"leaderexec/testscripts/rig"
)

// A pair is a PostgreSQL primary with a streaming replica.
type pair struct {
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

func (s *scene) newPair() pair {
	primary, db := s.ownServer(database.Options{})
	replica := s.replicaOf(primary)
	return pair{s, primary, replica, db, storeFlag + primary.URLAt(db, primary.Address(), replica.Address())}
}

func (p pair) failOver() {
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

// failOverBeside wants the holder to lose its term, the rival to follow, and later runs to start at once.
func (p pair) failOverBeside(holder *candidate, r rival) {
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
		p.wantNotIn(p.say(0, shortLease+p.store+" --lease="+lease+" true"), "may have lost a term")
	}
}

func TestARestartOfPostgresCostsNoTerm(t *testing.T) {
	p := newScene(t).newPair()
	a := p.leader("a", longLease+p.store, "")
	b := p.standby("b", longLease+p.store, "")
	p.check(p.primary.Restart())
	a.leadsOn(p.primary, p.db, 2)
	p.primary.Crash()
	p.check(p.primary.Restart())
	a.leadsOn(p.primary, p.db, 2)
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
	p.wantNotIn(b.log(), "may have lost a term")
}

func TestASynchronousFailoverCostsNoTerm(t *testing.T) {
	p := newScene(t).newPair()
	p.check(p.replica.MakeSynchronous())
	a := p.leader("a", brisk+p.store, "")
	b := p.standby("b", brisk+p.store, "")
	p.failOver()
	p.say(123, "--lease=job --no-wait"+p.store+" true")
	a.leadsOn(p.replica, p.db, 3)
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
}

// To the holder this looks like a restored backup, so it stops.
func TestAFailoverThatLosesOnlyRenewals(t *testing.T) {
	eachCase(t, rivals, func(s *scene, r rival) {
		p := s.newPair()
		a := s.leader("a", shortLease+" "+brisk+p.store, stubborn)
		s.check(p.replica.Detach())
		a.leadsOn(p.primary, p.db, 2)
		p.failOverBeside(a, r)
	})
}

// losses has what the new primary has of a Lease whose last acquisition is lost.
var losses = map[string]func(pair){
	"the row is free":      func(p pair) { p.start("first", shortLease+p.store, "-for=0").awaitExit(0) },
	"the row is missing":   func(p pair) { p.say(0, "--lease=other"+p.store+" true") },
	"the table is missing": func(pair) {},
}

// The holder never reaches the new primary, so only the wait keeps its job and the next apart.
func TestAFailoverThatLosesTheAcquisition(t *testing.T) {
	t.Parallel()
	for name, r := range rivals {
		t.Run(name, func(t *testing.T) {
			eachCase(t, losses, func(s *scene, before func(pair)) {
				p := s.newPair()
				before(p)
				s.check(p.replica.Detach())
				p.failOverBeside(s.leader("a", shortLease+storeFlag+p.primary.URL(p.db), stubborn), r)
			})
		})
	}
}

func TestAHolderWhoseAcquisitionIsLost(t *testing.T) {
	eachCase(t, map[string]bool{"puts a missing row back": true, "stops for a free one": false}, func(s *scene, missing bool) {
		p := s.newPair()
		if !missing {
			losses["the row is free"](p)
		}
		s.check(p.replica.Detach())
		a := s.leader("a", brisk+p.store, stubborn)
		b := s.standby("b", brisk+p.store, "")
		b.awaitLog("place 1")
		p.failOver()
		if missing {
			a.leadsOn(p.replica, p.db, 3)
			a.Signal(syscall.SIGKILL)
		} else {
			a.awaitExit(75)
		}
		b.awaitJob()
	})
}

func TestAShortLeasesWaitDoesNotCountForALongOne(t *testing.T) {
	p := newScene(t).newPair()
	p.check(p.replica.Detach())
	p.leader("a", longLease+storeFlag+p.primary.URL(p.db), "")
	p.failOver()
	p.say(0, "--lease=other "+shortLease+p.store+" true")
	b := p.start("b", longLease+p.store, "")
	p.await("b waits, or overlaps", func() bool { return strings.Contains(b.log(), "may have lost a term") || len(b.starts()) > 0 })
}

// awaitStuckCommit returns once a commit waits for the synchronous standby.
func (p pair) awaitStuckCommit() {
	p.await("a commit waits for the standby", func() bool {
		return must(p.primary.SQL(p.db, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND application_name = 'leaderexec'")) != "0"
	})
}

// A cancelled commit is visible on the primary, and is even reported as a success. The standby does not have it.
func TestACommitThatNoStandbyHasStartsNothing(t *testing.T) {
	const cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
	eachCase(t, map[string]string{"it times out": "SELECT", "it is cancelled": cancel}, func(s *scene, statement string) {
		p := s.newPair()
		must(p.primary.SQL(p.db, "ALTER DATABASE "+p.db+" SET client_min_messages = error"))
		p.say(0, "--lease=job"+p.store+" true")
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
	eachCase(t, map[string]string{"the row": "job", "the lock for notifications": "new"}, func(s *scene, name string) {
		p := s.newPair()
		s.check(p.replica.MakeSynchronous())
		p.say(0, "--lease=job"+p.store+" true")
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
	p := newScene(t).newPair()
	p.check(p.replica.MakeSynchronous())
	p.say(0, "--lease=job"+p.store+" true")
	p.check(p.replica.Detach())
	p.check(p.replica.Promote()) // The old primary still answers, and comes first in the URL.
	onNew := storeFlag + p.replica.URL(p.db)
	p.say(0, "pause job --message=freeze"+onNew)
	p.wantIn(p.say(0, "status job"+p.store), "freeze")
	p.say(0, "unpause job"+p.store)
	p.wantNotIn(p.say(0, "status job"+onNew), "freeze")
}

func TestAWaiterThatWritesNothingFindsTheNewestPrimary(t *testing.T) {
	p := newScene(t).newPair()
	p.check(p.replica.MakeSynchronous())
	p.say(0, "pause job"+p.store)
	a := p.start("a", shortLease+p.store, "")
	a.awaitLog("place 1")
	p.check(p.replica.Detach())
	p.check(p.replica.Promote())
	p.say(0, "unpause job"+p.store)
	a.awaitJob()
}

func TestARenewalThatNoStandbyHasExtendsNothing(t *testing.T) {
	p := newScene(t).newPair()
	p.check(p.replica.MakeSynchronous())
	a := p.leader("a", shortLease+storeFlag+p.primary.URL(p.db), stubborn)
	p.check(p.replica.Detach())
	p.check(p.replica.Promote())
	p.leader("b", shortLease+storeFlag+p.replica.URL(p.db), "")
	a.awaitExit(75)
}

func TestAHolderSurvivesAShortAbsenceOfTheStandby(t *testing.T) {
	p := newScene(t).newPair()
	p.check(p.replica.MakeSynchronous())
	a := p.leader("a", longLease+p.store, "")
	p.replica.Stop()
	p.awaitStuckCommit()
	must(p.primary.SQL(p.db, "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))
	a.awaitLog("check the synchronous standby")
	p.check(p.replica.Restart())
	a.awaitLog("renewals work again")
	a.leadsOn(p.primary, p.db, 2)
}

func TestAPlainRunWaitsForTheDurationOfALostSlot(t *testing.T) {
	p := newScene(t).newPair()
	slot := longLease + threeSlots + storeFlag + p.primary.URL(p.db)
	p.start("earlier", slot, "-for=0").awaitExit(0)
	p.check(p.replica.Detach())
	p.leader("slot", slot, "")
	p.failOver()
	plain := p.start("plain", "--lease-duration=2"+p.store, "")
	p.await("it waits for minutes, or overlaps", func() bool {
		return regexp.MustCompile(`lost a term.*waiting [45]m`).MatchString(plain.log()) || len(plain.starts()) > 0
	})
}

func TestWithoutTheWALFunctionsEachRestartIsAFailover(t *testing.T) {
	p := newScene(t).newPair()
	p.check(p.primary.RefuseWALFunctions(p.db))
	run := "--lease=other " + shortLease + p.store + " true"
	p.wantIn(p.say(0, run), "may have lost a term") // Nothing says that this server was not just promoted.
	p.wantNotIn(p.say(0, run), "may have lost a term")
	a := p.leader("a", shortLease+p.store, "")
	a.Signal(syscall.SIGTERM)
	a.awaitExit(0)
	p.check(p.primary.Restart())
	p.wantIn(p.say(0, run), "may have lost a term")
	p.wantError(p.say(125, "status"+storeFlag+p.replica.URL(p.db)), "read-only")

	// The replica has been up for longer than the duration by now, which must not count.
	p.check(p.replica.Detach())
	p.failOverBeside(p.leader("lost", shortLease+storeFlag+p.primary.URL(p.db), stubborn), rival{})
}
