package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/internal/clock"
	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/rig"
)

const successorPatience = 75 * time.Second

// A victim is a leader, its job and its way to the server.
type victim struct {
	lock
	wrapper *rig.Process
	job     int
	relay   *cluster.Relay
}

var faults = []struct {
	name string
	// job holds the flags of the leader's witness.
	job []string
	// strike returns the moment to count from.
	strike   func(victim) clock.Instant
	onlyOurs bool
}{
	{name: "Network cut; the job ignores TERM", job: []string{"-deaf"}, strike: func(v victim) clock.Instant {
		v.relay.Cut()
		return clock.Now()
	}},
	{name: "Wrapper killed", strike: func(v victim) clock.Instant {
		v.wrapper.Signal(syscall.SIGKILL)
		return clock.Now()
	}},
	{name: "Wrapper frozen", strike: func(v victim) clock.Instant {
		v.wrapper.Signal(syscall.SIGSTOP)
		return clock.Now()
	}},
	{name: "Daemon left behind; it ignores TERM", job: []string{"-daemon"}, strike: func(v victim) clock.Instant {
		_ = syscall.Kill(v.job, syscall.SIGTERM)
		return clock.Now()
	}},
	{name: "Machine lost, from the last renewal", onlyOurs: true, strike: func(v victim) clock.Instant {
		v.relay.Cut()
		_ = syscall.Kill(v.job, syscall.SIGKILL)
		time.Sleep(time.Second)
		lease := rig.Must(v.bench.Server.Client.CoordinationV1().Leases("default").Get(context.Background(), v.name, meta.GetOptions{}))
		return clock.Now().Add(-time.Since(lease.Spec.RenewTime.Time))
	}},
}

// faults runs them side by side, since they are nearly all waiting.
func (b *bench) faults() {
	cells := make([][]string, len(faults))
	var running sync.WaitGroup
	for row, fault := range faults {
		cells[row] = make([]string, len(b.contenders))
		for column, c := range b.contenders {
			if fault.onlyOurs && column > 0 {
				continue
			}
			l, relay := b.newLock(c), rig.Must(cluster.NewRelay(c.server))
			v := victim{lock: l, relay: relay, wrapper: l.via(cluster.Access{Address: relay.Address()}).enter(fault.job...)}
			v.job = l.job(1).PID
			l.enter()
			time.Sleep(settle)
			running.Go(func() {
				defer relay.Close()
				cells[row][column] = v.outcome(fault.strike(v))
			})
			time.Sleep(300 * time.Millisecond)
		}
	}
	running.Wait()
	b.faultTable = b.header("Fault")
	for row, fault := range faults {
		b.faultTable += fmt.Sprintf("| %s | %s |\n", fault.name, strings.Join(cells[row], " | "))
	}
}

func (v victim) outcome(struck clock.Instant) string {
	for end := time.Now().Add(successorPatience); len(v.evidence.Entries(rig.Start)) < 2; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(end) {
			return "no successor"
		}
	}
	after := v.evidence.Entries(rig.Start)[1].At.Sub(struck).Seconds()
	if len(v.evidence.Entries(rig.Overlap)) > 0 {
		return fmt.Sprintf("**two**, %.2f s", after)
	}
	return fmt.Sprintf("one, %.2f s", after)
}
