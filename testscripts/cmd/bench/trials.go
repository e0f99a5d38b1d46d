package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/rig"
)

const (
	successorPatience = 60 * time.Second
	// stagger keeps one trial's handover off the cores while the next one's is timed.
	stagger = 300 * time.Millisecond
)

// A victim is a leader, its job and its way to the server.
type victim struct {
	lock
	wrapper *rig.Process
	job     int
	relay   *cluster.Relay
}

// newVictim has one lead, with a witness of the given flags.
func (b *bench) newVictim(c *contender, job func(lock) []string) victim {
	l, relay := b.newLock(c), rig.Must(cluster.NewRelay(c.server))
	return victim{lock: l, relay: relay, wrapper: l.via(cluster.Access{Address: relay.Address()}).enter(job(l)...)}
}

func (v victim) loseMachine() {
	v.relay.Cut()
	_ = syscall.Kill(v.job, syscall.SIGKILL)
}

// An outcome is what one trial came to. Its time is 0 if no successor came.
type outcome struct {
	took time.Duration
	two  bool
}

// A fault is one row of a table.
type fault struct {
	name string
	// leader and standby give the flags of their witnesses.
	leader, standby func(lock) []string
	// ready is how long a standby needs.
	ready time.Duration
	// try strikes, and returns the time to report, or 0.
	try func(victim) time.Duration
}

// row runs a fault's trials side by side, since they are nearly all waiting. Contenders past the count get an empty cell.
func (b *bench) row(f fault, contenders []*contender, count int) string {
	var victims []victim
	for _, c := range slices.Repeat(contenders[:count], *trials) {
		victims = append(victims, b.newVictim(c, f.leader))
	}
	for i, v := range victims {
		victims[i].job = v.lock.job(1).PID
		v.enter(f.standby(v.lock)...)
	}
	time.Sleep(f.ready + 2*settle)
	outcomes := make([]outcome, len(victims))
	var running sync.WaitGroup
	for _, i := range rand.Perm(len(victims)) {
		running.Go(func() {
			v := victims[i]
			outcomes[i] = outcome{took: f.try(v), two: len(v.evidence.Entries(rig.Overlap)) > 0}
		})
		time.Sleep(stagger + rand.N(stagger/2))
	}
	running.Wait()
	b.clear()
	cells := make([]string, len(contenders))
	for column := range count {
		var own []outcome
		for i := column; i < len(victims); i += count {
			own = append(own, outcomes[i])
			victims[i].relay.Close()
		}
		cells[column] = summarise(own)
	}
	return fmt.Sprintf("| %s | %s |\n", f.name, strings.Join(cells, " | "))
}

// summarise gives the median and the range, and how often two jobs ran or none came.
func summarise(outcomes []outcome) string {
	var times []float64
	var parts []string
	two := 0
	for _, o := range outcomes {
		if o.took > 0 {
			times = append(times, milliseconds(o.took))
		}
		if o.two {
			two++
		}
	}
	if two > 0 {
		parts = append(parts, fmt.Sprintf("**two** in %d of %d", two, len(outcomes)))
	}
	if len(times) < len(outcomes) {
		parts = append(parts, fmt.Sprintf("no successor in %d of %d", len(outcomes)-len(times), len(outcomes)))
	}
	if len(times) > 0 {
		scale, unit := 1.0, "ms"
		if quantile(times, 0.5) >= 1000 {
			scale, unit = 1000, "s"
		}
		parts = append(parts, fmt.Sprintf("%s %s (%s–%s)", figure(quantile(times, 0.5)/scale), unit, figure(slices.Min(times)/scale), figure(slices.Max(times)/scale)))
	}
	return strings.Join(parts, "; ")
}
