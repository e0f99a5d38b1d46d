package guard

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

// The kernel hands orphans to a process's main thread, while os/exec's children
// belong to the thread that forked them. So the main thread forks nothing and
// does all the reaping, and cannot take a status that someone is waiting for.
func init() { runtime.LockOSThread() }

// onMainThread carries work to Supervise.
var onMainThread = make(chan func())

// inherited holds the children that this process had before it was leaderexec,
// as after "helper & exec leaderexec". Only the main thread uses it.
var inherited = map[int]uint64{}

// Supervise runs work while reaping orphans, as PID 1 must. Call it from the
// main goroutine, and start guards only from work.
func Supervise(work func() error) error {
	if err := checkSystem(); err != nil {
		return err
	}
	if err := adoptOrphans(); err != nil {
		return err
	}
	if reapThisThreads() {
		for _, p := range processes(nil) {
			if p.parent == os.Getpid() {
				inherited[p.pid] = p.started
			}
		}
	}
	done := make(chan error)
	go func() { done <- work() }()
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	for {
		reapThisThreads()
		select {
		case err := <-done:
			return err
		case task := <-onMainThread:
			task()
		case <-children:
		}
	}
}

// killOrphans kills what a dead guard left to this process, and returns when it
// is gone. Orphans older than the guard, and other children, are not the guard's.
func killOrphans(guard process, commands []int) {
	orphans := tree{root: os.Getpid(), callers: syscall.Getpgrp(), commands: commands, spares: func(p process) bool {
		started, known := inherited[p.pid]
		return known && started == p.started || p.started < guard.started || !childOfThisThread(p.pid)
	}}
	// One reading can miss a process whose parent exits meanwhile, but then it finds the parent's zombie.
	found := make(chan int, 1)
	for sweeps := 0; ; sweeps++ {
		onMainThread <- func() { found <- len(orphans.kill()) }
		if <-found == 0 {
			return
		}
		time.Sleep(sweepPause(sweeps))
	}
}
