package main

import (
	"fmt"
	"time"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/rig"
)

// distantPostgres returns a lock whose database is the given round trip away.
func (b *bench) distantPostgres(roundTrip time.Duration) (lock, *cluster.Relay) {
	relay := rig.Must(cluster.NewRelay(b.postgres.Address()))
	relay.Delay(roundTrip / 2)
	return b.newLock(b.contenders[postgresContender]).via(cluster.Access{Address: relay.Address()}), relay
}

// latency keeps the jobs of one crontab running for a minute over a slow link.
func (b *bench) latency() {
	const jobs = 50
	for _, roundTrip := range []time.Duration{time.Second, 1500 * time.Millisecond} {
		l, relay := b.distantPostgres(roundTrip)
		spec, _ := soon(5 * time.Second)
		l.startCrontab(jobs, spec, b.Program("witness")+" "+string(l.evidence))
		l.job(jobs)
		time.Sleep(time.Minute)
		killed := float64(len(l.evidence.Entries(rig.Signal)))
		b.add(result{title: fmt.Sprintf("50 running jobs at a round trip of %v: stopped in a minute", roundTrip), samples: samples{l.contender.name: {killed}}})
		b.clear()
		relay.Close()
	}
}

// reconnect terminates the connection of a crontab with 999 idle jobs and one running.
// It has settled once the traffic is no more than that job's renewals.
func (b *bench) reconnect() {
	const (
		watched, step = 20 * time.Second, 250 * time.Millisecond
		quietBytes    = 8 << 10
	)
	l, relay := b.distantPostgres(50 * time.Millisecond)
	defer relay.Close()
	busyFor := func() (last time.Duration) {
		for began := time.Now(); time.Since(began) < last+watched && last < patience; {
			before := relay.Relayed()
			if time.Sleep(step); relay.Relayed()-before > quietBytes {
				last = time.Since(began)
			}
		}
		return last
	}
	spec, _ := soon(5 * time.Second)
	l.runCrontab(crontabLines(1, spec, b.Program("witness")+" "+string(l.evidence)) + crontabLines(999, "0 0 29 2 *", "echo"))
	l.job(1)
	busyFor()
	connected := relay.Accepted()
	rig.Must(0, b.postgres.EndSessions(b.database))
	add := func(title, unit string, value float64) {
		b.add(result{title: "1,000 jobs at 50 ms, after a terminated connection: " + title, unit: unit, samples: samples{l.contender.name: {value}}})
	}
	add("until settled", "s", busyFor().Seconds())
	add("new connections", "", float64(relay.Accepted()-connected))
	add("runs stopped", "", float64(len(l.evidence.Entries(rig.Signal))))
}
