package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/testscripts/rig"
)

// recovery is how long the work is watched after the servers' return.
const recovery = 30 * time.Second

// with is leaderexec with more flags.
func (b *bench) with(flags string) *contender { return b.contenders[0].with(flags) }

func (c contender) with(flags string) *contender {
	c.name += " " + flags
	c.flags = func(_, lock string) []string {
		return slices.Concat([]string{"--lease", lock, "--listen=127.0.0.1:0"}, strings.Fields(flags), []string{"--"})
	}
	return &c
}

// A service is replicas that are started again a second after they exit, and what became of their work.
type service struct {
	lock
	// idle is the time with no job, and idleAfter its part since the servers' return.
	idle, idleAfter time.Duration
}

func (s *service) keepUp(stop <-chan struct{}) {
	for {
		select {
		case <-s.enter().Done():
		case <-stop:
			return
		}
		select {
		case <-time.After(time.Second):
		case <-stop:
			return
		}
	}
}

func (s *service) String() string {
	text := fmt.Sprintf("%s s lost", figure(s.idle.Round(time.Second/10).Seconds()))
	if starts := len(s.evidence.Entries(rig.Start)); s.idle == 0 && starts == 1 {
		text = "none lost"
	} else if s.idleAfter > 0 {
		text += fmt.Sprintf(", %s s of it after", figure(s.idleAfter.Round(time.Second/10).Seconds()))
	}
	if len(s.evidence.Entries(rig.Overlap)) > 0 {
		text = "**two**; " + text
	}
	return text
}

// outages stops the API server and etcdctl's server, and counts the time in which no job runs.
func (b *bench) outages() {
	unwrapped := &contender{name: "unwrapped", program: "env", flags: func(_, _ string) []string { return nil }}
	contenders := []*contender{unwrapped, b.with("--rejoin --ride-out 5m"), b.with("--rejoin"), b.contenders[2], b.contenders[3]}
	for _, old := range b.releases()[1:] {
		contenders = append(contenders, old.with("--rejoin"))
	}
	table := header("The server away", contenders)
	for _, length := range []time.Duration{20 * time.Second, time.Minute, 3 * time.Minute} {
		rows := b.outage(contenders, length)
		for i, replicas := range []string{"one replica", "three"} {
			table += fmt.Sprintf("| %.0f s, %s | %s |\n", length.Seconds(), replicas, strings.Join(rows[i], " | "))
		}
	}
	b.tables = append(b.tables, table)
}

// outage returns a row of cells for one replica, and one for three.
func (b *bench) outage(contenders []*contender, length time.Duration) (rows [2][]string) {
	var services []*service
	var keepers sync.WaitGroup
	stop := make(chan struct{})
	for _, replicas := range []int{1, 3} {
		for _, c := range contenders {
			s := &service{lock: b.newLock(c)}
			services = append(services, s)
			for i := 0; i < replicas && (i == 0 || c.server != ""); i++ {
				keepers.Go(func() { s.keepUp(stop) })
			}
			s.job(1)
		}
	}
	time.Sleep(4 * settle)
	watch := func(d time.Duration, after bool) {
		for last, end := time.Now(), time.Now().Add(d); last.Before(end); {
			time.Sleep(10 * time.Millisecond)
			step := time.Since(last)
			last = last.Add(step)
			for _, s := range services {
				if !s.evidence.Running(s.name) && !s.evidence.Running("job") {
					s.idle, s.idleAfter = s.idle+step, s.idleAfter+map[bool]time.Duration{true: step}[after]
				}
			}
		}
	}
	b.signalServers(syscall.SIGSTOP)
	watch(length, false)
	b.signalServers(syscall.SIGCONT)
	watch(recovery, true)
	close(stop)
	keepers.Wait()
	b.clear()
	for i, s := range services {
		rows[i/len(contenders)] = append(rows[i/len(contenders)], s.String())
	}
	return rows
}

func (b *bench) signalServers(sig syscall.Signal) {
	b.etcd.Signal(sig)
	for _, server := range b.servers {
		if server.Name == "kube-apiserver" {
			rig.Must(0, syscall.Kill(server.PID, sig))
		}
	}
}

// peers times from a fault to the start of a peer's job.
func (b *bench) peers() {
	contenders := []*contender{b.with("--ride-out 5m"), b.with("--ride-out 5m --lease-duration 4")}
	table := header("Fault", contenders)
	for _, f := range []struct {
		name   string
		strike func(victim)
	}{
		{"Machine lost", func(v victim) { v.wrapper.Signal(syscall.SIGSTOP); v.loseMachine() }},
		{"The holder alone cut from the server", func(v victim) { v.relay.Cut() }},
	} {
		none := func(lock) []string { return nil }
		table += b.row(fault{name: f.name, leader: none, standby: none, try: func(v victim) time.Duration {
			struck := clock.Now()
			f.strike(v)
			return v.successorAfter(struck)
		}}, contenders, len(contenders))
	}
	b.tables = append(b.tables, table)
}
