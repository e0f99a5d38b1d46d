package main

import (
	"context"
	"syscall"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/internal/clock"
	"leaderexec/testscripts/rig"
)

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
		defer v.wrapper.Signal(syscall.SIGKILL)
		return clock.Now()
	}},
	{name: "Wrapper frozen", strike: func(v victim) clock.Instant {
		defer v.wrapper.Signal(syscall.SIGSTOP)
		return clock.Now()
	}},
	{name: "Daemon left behind; it ignores TERM", job: []string{"-daemon"}, strike: func(v victim) clock.Instant {
		defer func() { _ = syscall.Kill(v.job, syscall.SIGTERM) }()
		return clock.Now()
	}},
	{name: "Machine lost, from the last renewal", onlyOurs: true, strike: func(v victim) clock.Instant {
		v.loseMachine()
		time.Sleep(time.Second)
		lease := rig.Must(v.bench.Server.Client.CoordinationV1().Leases("default").Get(context.Background(), v.name, meta.GetOptions{}))
		return clock.Now().Add(-time.Since(lease.Spec.RenewTime.Time))
	}},
}

// faults times from each to the successor's start.
func (b *bench) faults() {
	table := header("Fault", b.published())
	for _, f := range faults {
		count := len(b.published())
		if f.onlyOurs {
			count = 1
		}
		table += b.row(fault{
			name: f.name, leader: func(lock) []string { return f.job }, standby: func(lock) []string { return nil },
			try: func(v victim) time.Duration { return v.successorAfter(f.strike(v)) },
		}, b.published(), count)
	}
	b.tables = append(b.tables, table)
}

func (v victim) successorAfter(struck clock.Instant) time.Duration {
	for end := time.Now().Add(successorPatience); len(v.evidence.Entries(rig.Start)) < 2; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(end) {
			return 0
		}
	}
	return v.evidence.Entries(rig.Start)[1].At.Sub(struck)
}
