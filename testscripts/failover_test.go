package testscripts

import (
	"strings"
	"syscall"
	"testing"

	"leaderexec/testscripts/database"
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
		p.wantNotIn(p.say(0, shortLease+p.store+" --lease="+lease+" true"), "failover")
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
	p.wantNotIn(b.log(), "failover")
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
