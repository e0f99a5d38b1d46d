package main

import (
	"context"
	"fmt"
	"syscall"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"leaderexec/testscripts/rig"
)

// A target is who a fault strikes, and the job that started last.
type target struct {
	*candidate
	wrapper *rig.Process
	job     rig.Entry
	delay   time.Duration
}

type fault struct {
	name string
	// fatal ones end the wrapper. Stock gets only those marked for it: after the
	// others it may start a job late, and the evidence could not say whose fault that is.
	fatal, stock bool
	strike       func(*chaos, target)
	undo         func(target)
}

func mend(t target) { t.relay.Mend() }

var faults = []fault{
	{name: "cut", stock: true, strike: func(_ *chaos, t target) { t.relay.Cut() }, undo: func(t target) { t.relay.Mend(); t.relay.Reset() }},
	{name: "cut-silently", strike: func(_ *chaos, t target) { t.relay.Cut() }, undo: mend},
	// Otherwise stock would hardly ever win a Lease.
	{name: "cut-all-but-stock", strike: func(c *chaos, _ target) {
		for _, other := range c.candidates[:len(c.candidates)-1] {
			other.relay.Cut()
			c.underWay.Go(func() { time.Sleep(leaseDuration * 3 / 2); other.relay.Mend() })
		}
	}},
	{name: "delay", strike: func(_ *chaos, t target) { t.relay.Delay(t.delay) }, undo: mend},
	{name: "strand", strike: func(_ *chaos, t target) { t.relay.Strand() }},
	{name: "reset", stock: true, strike: func(_ *chaos, t target) { t.relay.Reset() }},
	{name: "freeze", strike: func(_ *chaos, t target) { t.wrapper.Signal(syscall.SIGSTOP) }, undo: func(t target) { t.wrapper.Signal(syscall.SIGCONT) }},
	{name: "kill", fatal: true, strike: func(_ *chaos, t target) { t.wrapper.Signal(syscall.SIGKILL) }},
	{name: "terminate", fatal: true, stock: true, strike: func(_ *chaos, t target) { t.wrapper.Signal(syscall.SIGTERM) }},
	{name: "crash-job", fatal: true, stock: true, strike: func(_ *chaos, t target) { signalJob(t.wrapper, t.job, syscall.SIGKILL) }},
	{name: "kill-guard", strike: func(_ *chaos, t target) { signalGuard(t, syscall.SIGKILL) }},
	{name: "stop-guard", strike: func(_ *chaos, t target) { signalGuard(t, syscall.SIGSTOP) }},
	{name: "step-down", strike: func(c *chaos, _ target) { c.underWay.Go(c.stepDown) }},
	{name: "edit", stock: true, strike: func(c *chaos, t target) {
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{"edited":"%d"}}}`, t.delay)
		_, _ = c.Server.Client.CoordinationV1().Leases("default").Patch(context.Background(), "job", types.MergePatchType, patch, meta.PatchOptions{})
	}},
}

func signalGuard(t target, sig syscall.Signal) {
	if guard := rig.Guard(t.wrapper.PID()); guard != 0 {
		_ = syscall.Kill(guard, sig)
	}
}

// inject strikes once, mostly at the leader.
func (c *chaos) inject() {
	for range 100 {
		victim, job := c.leader()
		if c.random.Float64() < 0.3 {
			victim = c.candidates[c.random.IntN(len(c.candidates))]
		}
		f, t := faults[c.random.IntN(len(faults))], target{victim, victim.current(), job, c.upTo(leaseDuration / 2)}
		if f.fatal && victim.immortal || victim.name == stockName && !f.stock || victim.afflicted.Load() {
			continue
		}
		c.faults[f.name]++
		f.strike(c, t)
		if f.undo != nil {
			victim.afflicted.Store(true)
			lasts := c.upTo(2 * leaseDuration)
			c.underWay.Go(func() {
				time.Sleep(lasts)
				f.undo(t)
				victim.afflicted.Store(false)
			})
		}
		return
	}
}
