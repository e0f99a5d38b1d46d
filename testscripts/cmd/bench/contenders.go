package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/database"
	"leaderexec/testscripts/rig"
)

const patience = 2 * time.Minute

// A contender is a way to run a job under a lock, with its default timings.
type contender struct {
	name, program string
	// server is the address of what it talks to.
	server string
	// flags go between the program and the job.
	flags func(address, lock string) []string
	kube  bool
}

type bench struct {
	*rig.Stage
	contenders []*contender
	servers    []rig.Row
	// etcd is the one of etcdctl.
	etcd     *rig.Process
	postgres *database.Server
	database string
	locks    atomic.Int64
	results  []result
	// tables are the results under faults.
	tables []string

	mu      sync.Mutex
	started []*rig.Process
}

// reinstall replaces the linker's output by a copy, which is what users run, and what the last release is here.
// How a file was written affects how many of its pages the kernel maps, and so its resident memory.
func reinstall(program string) {
	rig.Must(0, exec.Command("install", program, program+".new").Run())
	rig.Must(0, os.Rename(program+".new", program))
}

func newBench(stage *rig.Stage) *bench {
	b := &bench{Stage: stage}
	for _, name := range []string{"leaderexec", "floor", "stock"} {
		reinstall(stage.Program(name))
	}
	onKube := func(name, flag string, more ...string) *contender {
		return &contender{name: name, program: stage.Program(name), server: stage.Server.Address(), kube: true,
			flags: func(_, lock string) []string { return append([]string{flag, lock}, more...) }}
	}
	b.contenders = []*contender{
		onKube("leaderexec", "--lease", "--"), onKube("floor", "-lease"), onKube("stock", "-lease"),
		{name: "etcdctl", program: rig.Must(cluster.Find("etcdctl")), server: b.startEtcd(), flags: func(address, lock string) []string {
			return []string{"--endpoints", address, "lock", lock, "--"}
		}},
		{name: "consul", program: rig.Must(cluster.Find("consul")), server: b.startConsul(), flags: func(address, lock string) []string {
			return []string{"lock", "-http-addr", address, "-shell=false", lock}
		}},
		b.onPostgres(),
	}
	if *lastRelease {
		old := onKube("last release", "--lease", "--")
		old.program = filepath.Join(b.Dir, "released", "leaderexec")
		rig.Must(0, rig.LastRelease.Build(old.program))
		b.contenders = append(b.contenders, old)
	}
	b.servers = rig.Descendants()
	for _, c := range b.contenders {
		b.await(c.name+" works", func() bool { return b.newLock(c).command("true").Run() == nil })
	}
	return b
}

// published leaves out PostgreSQL and the last release.
func (b *bench) published() []*contender { return b.contenders[:postgresContender:postgresContender] }

// postgresContender is its index.
const postgresContender = 5

// ours is leaderexec on each store, and the last release if that was asked for.
func (b *bench) ours() []*contender {
	return append([]*contender{b.contenders[0]}, b.contenders[postgresContender:]...)
}

// warm is leaderexec with --warm, for the measures in which that matters.
func (b *bench) warm() *contender {
	warm := *b.contenders[0]
	warm.name, warm.flags = "leaderexec --warm", func(_, lock string) []string { return []string{"--lease", lock, "--warm", "--"} }
	return &warm
}

// onPostgres has a copy of the binary, so that it shares no memory with the first contender.
func (b *bench) onPostgres() *contender {
	b.postgres = rig.Must(database.Start(database.Options{Fsync: true}))
	b.database = rig.Must(b.postgres.NewDatabase())
	folder := filepath.Join(b.Dir, "copy")
	rig.Must(0, b.Command("", b.Program("leaderexec"), "-q", "install", folder).Run())
	return &contender{name: "on PostgreSQL", program: filepath.Join(folder, "leaderexec"), server: b.postgres.Address(), flags: func(address, lock string) []string {
		return []string{"--store", b.postgres.URLAt(b.database, address), "--lease", lock, "--"}
	}}
}

func (b *bench) startEtcd() string {
	client, peer := "127.0.0.1:"+rig.FreePort(), "http://127.0.0.1:"+rig.FreePort()
	b.etcd = rig.Must(rig.Launch(b.Command("", rig.Must(cluster.Find("etcd")), "--data-dir", filepath.Join(b.Dir, "etcd"),
		"--listen-client-urls", "http://"+client, "--advertise-client-urls", "http://"+client,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)))
	return client
}

// startConsul runs a server that writes to disk, as the other two do.
func (b *bench) startConsul() string {
	port := rig.FreePort()
	rig.Must(rig.Launch(b.Command("", rig.Must(cluster.Find("consul")), "agent", "-server", "-bootstrap", "-bind=127.0.0.1",
		"-data-dir", filepath.Join(b.Dir, "consul"), "-http-port", port, "-dns-port=-1", "-server-port", rig.FreePort(),
		"-serf-lan-port", rig.FreePort(), "-serf-wan-port=-1", "-hcl", "disable_update_check = true")))
	return "127.0.0.1:" + port
}

func (b *bench) await(what string, condition func() bool) {
	if !rig.Await(patience, condition) {
		panic("gave up waiting until " + what)
	}
}

// A lock is one contender's lock, and a way to its server.
type lock struct {
	*contender
	bench               *bench
	name                string
	address, kubeconfig string
	evidence            rig.Evidence
}

func (b *bench) newLock(c *contender) lock {
	l := lock{contender: c, bench: b, name: fmt.Sprint("lock-", b.locks.Add(1)), evidence: b.NewEvidence()}
	return l.via(cluster.Access{Address: c.server})
}

func (l lock) via(access cluster.Access) lock {
	access.Namespace = "default"
	l.address, l.kubeconfig = access.Address, l.bench.Kubeconfig(access)
	return l
}

func (l lock) command(job ...string) *exec.Cmd {
	return l.bench.Command(l.kubeconfig, slices.Concat([]string{l.program}, l.flags(l.address, l.name), job)...)
}

func (b *bench) launch(cmd *exec.Cmd) *rig.Process {
	process := rig.Must(rig.Launch(cmd))
	b.mu.Lock()
	defer b.mu.Unlock()
	b.started = append(b.started, process)
	return process
}

// enter starts a candidate whose job is a witness.
func (l lock) enter(flags ...string) *rig.Process {
	return l.bench.launch(l.command(slices.Concat([]string{l.bench.Program("witness")}, flags, []string{string(l.evidence), "job"})...))
}

// job waits for the nth job to start.
func (l lock) job(n int) rig.Entry {
	l.bench.await(fmt.Sprintf("%s starts job %d", l.contender.name, n), func() bool { return len(l.evidence.Entries(rig.Start)) >= n })
	return l.evidence.Entries(rig.Start)[n-1]
}

// clear kills everything but the servers.
func (b *bench) clear() {
	for _, process := range b.started {
		process.Signal(syscall.SIGKILL)
	}
	for _, process := range b.started {
		process.Wait()
	}
	b.started = nil
	rig.KillDescendants(b.servers...)
}
