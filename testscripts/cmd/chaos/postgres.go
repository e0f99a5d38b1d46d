package main

import (
	"fmt"
	"path/filepath"
	"time"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/database"
	"leaderexec/testscripts/rig"
)

// postgres is the present primary, behind an address that follows it.
type postgres struct {
	*database.Server
	name  string
	front *cluster.Relay
}

func startPostgres() *postgres {
	server := rig.Must(database.Start(database.Options{}))
	return &postgres{server, rig.Must(server.NewDatabase()), rig.Must(cluster.NewRelay(server.Address()))}
}

// Close ends whichever server is the primary by then.
func (p *postgres) Close() { p.Server.Close() }

func (p *postgres) urlAt(address string) string {
	return fmt.Sprintf("postgres://%s@%s/%s?sslmode=disable", database.User, address, p.name)
}

// failOver promotes a new replica, which lacks the writes of the given time.
func (p *postgres) failOver(loses time.Duration) {
	old, replica := p.Server, rig.Must(p.NewReplica())
	if loses > 0 {
		rig.Must(0, replica.Detach())
		time.Sleep(loses)
		old.Crash()
	} else {
		old.Stop() // A clean shutdown sends the replica everything.
	}
	rig.Must(0, replica.Promote())
	p.Server = replica
	p.front.Retarget(replica.Address())
	old.Close()
}

// databaseFaults take the place of those that need Kubernetes. A restart or a promotion is over before the next fault.
var databaseFaults = []fault{
	{name: "restart-server", strike: func(c *chaos, _ target) { rig.Must(0, c.database.Restart()) }},
	{name: "crash-server", strike: func(c *chaos, _ target) {
		c.database.Crash()
		rig.Must(0, c.database.Restart())
	}},
	{name: "end-sessions", strike: func(c *chaos, _ target) { rig.Must(0, c.database.EndSessions(c.database.name)) }},
	{name: "promote", strike: func(c *chaos, _ target) { c.database.failOver(0) }},
	{name: "promote-losing-writes", strike: func(c *chaos, t target) { c.database.failOver(3 * t.delay) }},
	{name: "lock-rows", strike: func(c *chaos, t target) {
		const someRows = "SELECT FROM leaderexec_leases WHERE random() < 0.5 FOR UPDATE SKIP LOCKED"
		if unlock, err := c.database.Hold(c.database.name, someRows); err == nil { // A failover may have lost the table.
			c.underWay.Go(func() {
				time.Sleep(4 * t.delay)
				unlock()
			})
		}
	}},
	{name: "latency", strike: func(c *chaos, t target) {
		c.database.front.Delay(t.delay / 10)
		c.underWay.Go(func() {
			time.Sleep(2 * leaseDuration)
			c.database.front.Delay(0)
		})
	}},
}

// enterCrontabs adds two candidates whose jobs share one connection each.
func (c *chaos) enterCrontabs() {
	for _, name := range []string{"cron1", "cron2"} {
		r := role{name: name, flags: "--lease=" + cronName, crontab: filepath.Join(c.Dir, name+".cron")}
		replaceFile(r.crontab, c.crontabText(name, 0))
		c.enter(r)
	}
}
