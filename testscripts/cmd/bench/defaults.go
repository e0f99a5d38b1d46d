package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/rig"
)

// This file measures outages and lost hosts with default settings. All its trials run side by side,
// each behind relays of its own, and the longest takes 17 minutes.

const (
	withListen = "--listen=127.0.0.1:0"
	// asWrapped has the flags that inject chooses, except --revision.
	asWrapped = "--ride-out=auto " + withListen
	// slowestTakeover is more than the longest duration that a Lease states by default.
	slowestTakeover = 7 * time.Minute
)

// A fleet is the hosts that share one Lease in a trial.
type fleet struct {
	lock
	hosts map[string]host
}

// A host reaches the store through its own relay. Its job is a witness with the host's name.
type host struct {
	process *rig.Process
	relay   *cluster.Relay
}

// An event is one row of the table. It has either a takeover or an outage.
type event struct {
	name  string
	start func(*fleet)
	// takeover returns the time without a job, or 0 if no successor came.
	takeover func(*fleet) time.Duration
	// outage lasts so long, and begins when the job has the given age.
	outage, age time.Duration
}

func defaultEvents() []event {
	crontab := func(flags string) func(*fleet) { return func(f *fleet) { f.startCrontabs(flags) } }
	lostAt := func(age time.Duration) func(*fleet) time.Duration {
		return func(f *fleet) time.Duration { return f.untilStart(2, f.loseLeader(1, age)) }
	}
	return []event{
		{
			name:  "A crontab's job has run for two minutes; the store is away for one",
			start: crontab(withListen), age: 2 * time.Minute, outage: time.Minute,
		},
		{name: "The same without `--listen`", start: crontab(""), age: 2 * time.Minute, outage: time.Minute},
		{name: "A crontab's host is lost 5 s into a run", start: crontab(withListen), takeover: lostAt(5 * time.Second)},
		{name: "The same without `--listen`", start: crontab(""), takeover: lostAt(5 * time.Second)},
		{
			name:  "A crontab's host is lost ten minutes into a run",
			start: crontab(withListen), takeover: lostAt(10 * time.Minute),
		},
		{name: "The same without `--listen`", start: crontab(""), takeover: lostAt(10 * time.Minute)},
		{
			name:  "A wrapped replica dies twice, 5 s after each start, and is replaced",
			start: func(f *fleet) { f.startReplica("a", "broken") }, takeover: (*fleet).replaceTwice,
		},
		{
			name:  "A wrapped leader has run for five minutes; the store is away for five",
			start: (*fleet).startTwoReplicas, age: 5 * time.Minute, outage: 5 * time.Minute,
		},
	}
}

func (b *bench) defaults() {
	contenders := []*contender{b.contenders[0], b.contenders[postgresContender]}
	events := defaultEvents()
	cells := make([][]string, len(events))
	var running sync.WaitGroup
	for row, e := range events {
		cells[row] = make([]string, len(contenders))
		for column, c := range contenders {
			running.Go(func() {
				cells[row][column] = b.measureEvent(e, c)
				fmt.Fprintf(os.Stderr, "%s (%s): %s\n", e.name, c.name, cells[row][column])
			})
			time.Sleep(stagger)
		}
	}
	running.Wait()
	table := header("Event", contenders)
	for row, e := range events {
		table += fmt.Sprintf("| %s | %s |\n", e.name, strings.Join(cells[row], " | "))
	}
	b.tables = append(b.tables, table)
}

// measureEvent returns one cell.
func (b *bench) measureEvent(e event, c *contender) string {
	startFleet := func() *fleet {
		f := &fleet{lock: b.newLock(c), hosts: map[string]host{}}
		e.start(f)
		return f
	}
	if e.takeover == nil {
		f := startFleet()
		defer f.stop()
		return f.sufferOutage(e.age, e.outage)
	}
	outcomes := make([]outcome, *trials)
	var running sync.WaitGroup
	for i := range outcomes {
		running.Go(func() {
			f := startFleet()
			defer f.stop()
			outcomes[i] = outcome{took: e.takeover(f), two: len(f.evidence.Entries(rig.Overlap)) > 0}
		})
		time.Sleep(stagger)
	}
	running.Wait()
	return summarise(outcomes)
}

func (f *fleet) startHost(name string, args ...string) {
	relay := rig.Must(cluster.NewRelay(f.server))
	cmd := f.via(cluster.Access{Address: relay.Address()}).command()
	cmd.Args = slices.Concat(cmd.Args[:len(cmd.Args)-1], args) // In place of "--".
	f.hosts[name] = host{process: f.bench.launch(cmd), relay: relay}
}

func (f *fleet) witness(name string) []string {
	return []string{f.bench.Program("witness"), "-for=1h", string(f.evidence), name}
}

// startCrontabs gives two hosts a job for every minute, so that ticks keep coming during its run.
func (f *fleet) startCrontabs(flags string) {
	for _, name := range []string{"a", "b"} {
		path := filepath.Join(string(f.evidence), name+".cron")
		text := "# name: job\n* * * * * " + strings.Join(f.witness(name), " ") + "\n"
		rig.Must(0, os.WriteFile(path, []byte(text), 0o644))
		f.startHost(name, append(strings.Fields(flags), "--crontab", path)...)
	}
}

func (f *fleet) startReplica(name, revision string) {
	flags := strings.Fields(asWrapped + " --revision=" + revision + " --")
	f.startHost(name, slices.Concat(flags, f.witness(name))...)
}

func (f *fleet) startTwoReplicas() {
	f.startReplica("a", "good")
	f.startReplica("b", "good")
}

// replaceTwice returns the time from the second death until the fix runs.
func (f *fleet) replaceTwice() time.Duration {
	f.loseLeader(1, 5*time.Second)
	f.startReplica("b", "broken")
	died := f.loseLeader(2, 5*time.Second)
	f.startReplica("c", "fixed")
	return f.untilStart(3, died)
}

// awaitStart polls slowly, since many trials wait at once.
func (f *fleet) awaitStart(n int) (start rig.Entry, found bool) {
	for end := time.Now().Add(slowestTakeover); time.Now().Before(end); time.Sleep(200 * time.Millisecond) {
		if starts := f.evidence.Entries(rig.Start); len(starts) >= n {
			return starts[n-1], true
		}
	}
	return rig.Entry{}, false
}

// awaitAge returns the start of the nth job, once that job has the given age.
func (f *fleet) awaitAge(n int, age time.Duration) rig.Entry {
	start, found := f.awaitStart(n)
	if !found {
		panic(fmt.Sprintf("job %d on %s has not started", n, f.name))
	}
	time.Sleep(start.At.Add(age).Sub(clock.Now()))
	return start
}

// loseLeader loses the host of the nth job when that job has the given age, and returns the time.
func (f *fleet) loseLeader(n int, age time.Duration) clock.Instant {
	job := f.awaitAge(n, age)
	leader := f.hosts[job.Name]
	leader.relay.Cut()
	leader.process.Signal(syscall.SIGSTOP)
	_ = syscall.Kill(job.PID, syscall.SIGKILL)
	return clock.Now()
}

// untilStart returns the time from a fault to the start of the nth job, or 0 if that never starts.
func (f *fleet) untilStart(n int, struck clock.Instant) time.Duration {
	start, found := f.awaitStart(n)
	if !found {
		return 0
	}
	return start.At.Sub(struck)
}

// sufferOutage cuts every host from the store, and says what became of the first job.
func (f *fleet) sufferOutage(age, length time.Duration) string {
	job := f.awaitAge(1, age)
	for _, h := range f.hosts {
		h.relay.Cut()
	}
	time.Sleep(length)
	for _, h := range f.hosts {
		h.relay.Restore()
	}
	time.Sleep(recovery)
	isUndisturbed := len(f.evidence.Entries(rig.Signal)) == 0 && len(f.evidence.Entries(rig.Start)) == 1
	if isUndisturbed && f.evidence.Running(job.Detail) {
		return "no work lost"
	}
	return "**stopped**"
}

// stop frees the processor for the trials that continue.
func (f *fleet) stop() {
	for _, h := range f.hosts {
		h.process.Signal(syscall.SIGKILL)
		h.relay.Restore() // Otherwise its releaser would keep trying.
	}
}
