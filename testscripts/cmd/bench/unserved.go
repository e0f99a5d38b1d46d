package main

import (
	"bytes"
	"io"
	"net"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"leaderexec/testscripts/rig"
)

const loadTime = 3 * time.Second

var outages = []struct {
	name   string
	strike func(victim)
}{
	// To the whole group, as a service manager does: etcdctl passes no signal on.
	{"Graceful stop", func(v victim) { _ = syscall.Kill(-v.wrapper.PID(), syscall.SIGTERM) }},
	{"Job crashed", func(v victim) { _ = syscall.Kill(v.job, syscall.SIGKILL) }},
	{"Wrapper killed", func(v victim) { v.wrapper.Signal(syscall.SIGKILL) }},
	{"Machine lost", victim.loseMachine},
}

func (l lock) socket(name string) string { return filepath.Join(string(l.evidence), name+".sock") }

func server(name string) func(lock) []string {
	return func(l lock) []string { return []string{"-load=" + loadTime.String(), "-listen=" + l.socket(name)} }
}

// unserved is what a client feels of a failover.
func (b *bench) unserved() {
	contenders := slices.Insert(b.published(), 0, b.warm())
	table := header("Client unserved", contenders)
	for _, outage := range outages {
		table += b.row(fault{
			name: outage.name, leader: server("old"), standby: server("new"), ready: loadTime,
			try: func(v victim) time.Duration { return v.longestGap(outage.strike) },
		}, contenders, len(contenders))
	}
	b.tables = append(b.tables, table)
}

// longestGap asks both copies until the new one has served, and returns the longest time between two answers.
func (v victim) longestGap(strike func(victim)) (gap time.Duration) {
	if !serves(v.socket("old")) {
		panic(v.contender.name + " does not serve before the fault")
	}
	began := time.Now()
	strike(v)
	for last := began; time.Since(began) < successorPatience; {
		succeeded := serves(v.socket("new"))
		if succeeded || serves(v.socket("old")) {
			gap, last = max(gap, time.Since(last)), time.Now()
		}
		if succeeded {
			return gap
		}
		// Many clients poll at once, so only the newest may do so every millisecond.
		time.Sleep(map[bool]time.Duration{true: time.Millisecond, false: 20 * time.Millisecond}[time.Since(began) < stagger])
	}
	return 0
}

func serves(socket string) bool {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return false
	}
	defer conn.Close()
	rig.Must(0, conn.SetDeadline(time.Now().Add(time.Second)))
	_, _ = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
	reply, _ := io.ReadAll(conn)
	return bytes.Contains(reply, []byte("leading"))
}
