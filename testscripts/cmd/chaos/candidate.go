package main

import (
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/rig"
)

// A candidate is started again whenever it exits, as a pod is.
type candidate struct {
	name  string
	relay *cluster.Relay
	// immortal ones are spared the faults that end a process, so that leaks can add up.
	immortal bool
	// afflicted keeps further faults off: the promise needs one of supervisor and guard to work.
	afflicted atomic.Bool

	mu      sync.Mutex
	process *rig.Process
	starts  int
	retired bool
}

func (c *chaos) enter(name string, flags ...string) *candidate {
	entrant := &candidate{name: name, relay: rig.Must(cluster.NewRelay(c.Server.Address()))}
	c.candidates = append(c.candidates, entrant)
	kubeconfig := c.Kubeconfig(cluster.Access{Namespace: "default", Address: entrant.relay.Address()})
	args := []string{c.Program("stock"), "-identity=" + name, "-lease-duration=" + leaseDuration.String(), c.Program("witness")}
	if name != stockName {
		// The worst of jobs: it leaves a daemon, and neither obeys the stop signal.
		args = slices.Concat([]string{c.Program("leaderexec"), "--identity=" + name, "--lease-duration=" + leaseDuration.String()}, flags,
			[]string{"--grace=1", "--kill-after=1", c.Program("witness"), "-deaf", "-daemon"})
	}
	start := func() *rig.Process {
		entrant.mu.Lock()
		defer entrant.mu.Unlock()
		if entrant.retired {
			return nil
		}
		entrant.starts++
		entrant.process = rig.Must(rig.Launch(c.Command(kubeconfig, append(args, "-for=24h", string(c.evidence), name)...)))
		return entrant.process
	}
	go func(process *rig.Process) {
		for ; process != nil; process = start() {
			process.Wait()
			time.Sleep(300 * time.Millisecond)
		}
	}(start())
	return entrant
}

func (c *candidate) current() *rig.Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.process
}

func (c *candidate) retire() {
	c.mu.Lock()
	c.retired = true
	c.mu.Unlock()
	c.current().Signal(syscall.SIGTERM)
	rig.Await(3*leaseDuration, c.current().Exited)
}
