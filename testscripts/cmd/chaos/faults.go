package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"leaderexec/internal/clock"
	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/rig"
)

// A target is who a fault strikes.
type target struct {
	*candidate
	process *os.Process
	lease   string
	delay   time.Duration
}

type fault struct {
	name string
	// fatal ones end the wrapper. Stock gets only those marked for it: after the
	// others it may start a job late, and the evidence could not say whose fault that is.
	fatal, stock bool
	// cuts is set if it can keep the target from renewing.
	cuts   bool
	strike func(*chaos, target)
	undo   func(target)
}

// A strike is one fault that was injected.
type strike struct {
	fault, victim, lease string
	at, until            clock.Instant
}

func mend(t target) { t.relay.Restore() }

var faults = []fault{
	{name: "cut", cuts: true, stock: true, strike: func(_ *chaos, t target) { t.relay.Cut() }, undo: func(t target) { t.relay.Restore(); t.relay.Reset() }},
	{name: "cut-silently", cuts: true, strike: func(_ *chaos, t target) { t.relay.Cut() }, undo: mend},
	// Otherwise stock would hardly ever win a Lease.
	{name: "cut-all-but-stock", strike: func(c *chaos, _ target) {
		for _, other := range c.candidates[:len(c.candidates)-1] {
			if !other.unkillable {
				other.relay.Cut()
				c.underWay.Go(func() { time.Sleep(leaseDuration * 3 / 2); other.relay.Restore() })
			}
		}
	}},
	{name: "delay", cuts: true, strike: func(_ *chaos, t target) { t.relay.Delay(t.delay) }, undo: mend},
	{name: "strand", cuts: true, strike: func(_ *chaos, t target) { t.relay.Strand() }},
	{name: "reset", stock: true, strike: func(_ *chaos, t target) { t.relay.Reset() }},
	{name: "freeze", strike: func(_ *chaos, t target) { _ = t.process.Signal(syscall.SIGSTOP) }, undo: func(t target) { _ = t.process.Signal(syscall.SIGCONT) }},
	{name: "kill", fatal: true, strike: func(_ *chaos, t target) { _ = t.process.Signal(syscall.SIGKILL) }},
	{name: "terminate", fatal: true, stock: true, strike: func(_ *chaos, t target) { _ = t.process.Signal(syscall.SIGTERM) }},
	{name: "crash-job", fatal: true, stock: true, strike: func(_ *chaos, t target) { t.killJob() }},
	{name: "kill-guard", strike: func(_ *chaos, t target) { signal(rig.Guard(t.process.Pid), syscall.SIGKILL) }},
	{name: "stop-guard", strike: func(_ *chaos, t target) { signal(rig.Guard(t.process.Pid), syscall.SIGSTOP) }},
	{name: "step-down", strike: func(c *chaos, t target) { c.underWay.Go(func() { c.stepDown(t.lease) }) }},
	{name: "edit", stock: true, strike: func(c *chaos, t target) {
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{"edited":"%d"}}}`, t.delay)
		_, _ = c.Server.Client.CoordinationV1().Leases("default").Patch(context.Background(), t.lease, types.MergePatchType, patch, meta.PatchOptions{})
	}},
}

// outageFaults are for --ride-out.
var outageFaults = []fault{
	{name: "outage", stock: true, strike: func(c *chaos, t target) {
		length := 6 * t.delay
		c.cutFor(length, func(other *candidate) *cluster.Relay {
			if other.unkillable {
				return nil
			}
			c.strikes = append(c.strikes, strike{"outage", other.name, t.lease, clock.Now(), clock.Now().Add(length)})
			return other.relay
		})
	}},
	{name: "cut-between-peers", stock: true, strike: func(c *chaos, t target) {
		c.cutFor(4*t.delay, func(other *candidate) *cluster.Relay {
			if c.random.IntN(2) == 0 {
				return nil
			}
			return other.inlet
		})
	}},
}

// cutFor cuts the chosen relay of each candidate, if any.
func (c *chaos) cutFor(length time.Duration, choose func(*candidate) *cluster.Relay) {
	for _, other := range c.candidates {
		if relay := choose(other); relay != nil {
			relay.Cut()
			c.underWay.Go(func() { time.Sleep(length); relay.Restore(); relay.Reset() })
		}
	}
}

// killJob kills COMMAND, the oldest child of the guard or of stock.
func (t target) killJob() {
	parent := t.process.Pid
	if t.name != stockName {
		parent = rig.Guard(parent)
	}
	children := rig.Children(parent)
	if i := slices.IndexFunc(children, func(row rig.Row) bool { return row.Name == "witness" }); i >= 0 && parent != 0 {
		signal(children[i].PID, syscall.SIGKILL)
	}
}

// inject strikes once, mostly at the leader.
func (c *chaos) inject() {
	for range 100 {
		victim := c.leader()
		if c.random.Float64() < 0.3 {
			victim = c.candidates[c.random.IntN(len(c.candidates))]
		}
		f, wrapper := faults[c.random.IntN(len(faults))], victim.wrapper()
		if *rides && c.random.IntN(5) < 2 {
			f = outageFaults[c.random.IntN(len(outageFaults))]
		}
		if *stored && (f.name == "edit" || f.name == "cut-all-but-stock" || c.random.IntN(5) < 2) {
			f = databaseFaults[c.random.IntN(len(databaseFaults))]
		}
		if f.fatal && victim.immortal || f.cuts && victim.unkillable || victim.name == stockName && !f.stock || victim.afflicted.Load() || wrapper == 0 ||
			f.name == "cut-all-but-stock" && (*ticks || *slots || *failing) {
			continue
		}
		t := target{victim, rig.Must(os.FindProcess(wrapper)), c.leases[c.random.IntN(len(c.leases))], c.upTo(leaseDuration / 2)}
		c.faults[f.name]++
		lasts := c.upTo(2 * leaseDuration)
		c.strikes = append(c.strikes, strike{f.name, victim.name, t.lease, clock.Now(), clock.Now().Add(lasts)})
		f.strike(c, t)
		if f.undo == nil && !victim.unkillable {
			return
		}
		victim.afflicted.Store(true)
		c.underWay.Go(func() {
			defer victim.afflicted.Store(false)
			if f.undo != nil {
				time.Sleep(lasts)
				f.undo(t)
			} else if f.name == "kill-guard" {
				time.Sleep(helperOutlives + time.Second) // Until then the supervisor is alone with the helper.
			}
		})
		return
	}
}
