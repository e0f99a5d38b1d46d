package guard

import (
	"fmt"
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

// Only the main thread uses these.
var (
	// adopted lists its children.
	adopted = noChildList
	// inherited holds the children that this process had before it was leaderexec,
	// as after "helper & exec leaderexec".
	inherited = map[int]bool{}
)

// Supervise runs work while reaping orphans, as PID 1 must. Call it from the
// main goroutine, and start guards only from work.
func Supervise(work func() error) error {
	if err := checkSystem(); err != nil {
		return err
	}
	if err := adoptOrphans(); err != nil {
		return err
	}
	adopted = openChildList(os.Getpid())
	if !reapOrphans() {
		all := tree{root: os.Getpid(), children: adopted}
		_, _ = all.members(func(pid int) { inherited[pid] = true }, func(int) []int { return nil })
	}
	done := make(chan error)
	go func() { done <- work() }()
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	for {
		reapOrphans()
		select {
		case err := <-done:
			return err
		case task := <-onMainThread:
			task()
		case <-children:
		}
	}
}

// reapOrphans reports whether the kernel says that the main thread has no children.
func reapOrphans() (childless bool) {
	if !waitsByThread {
		return true
	}
	for {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG|ownChildren, nil)
		if pid <= 0 {
			return err == syscall.ECHILD
		}
		delete(inherited, pid)
	}
}

// killOrphans kills what a dead guard left to this process, and returns when it
// is gone. Orphans older than the guard, and other children, are not the guard's.
func killOrphans(guard process, commands []int, survive func(error)) {
	orphans := tree{root: os.Getpid(), callers: syscall.Getpgrp(), commands: commands, spares: func(pid int) bool {
		p, visible := readProcess(pid)
		return inherited[pid] || visible && p.started < guard.started || !childOfThisThread(pid)
	}}
	var progress killing
	for gone := make(chan bool, 1); ; time.Sleep(progress.pause()) {
		var news error
		onMainThread <- func() {
			orphans.children = adopted
			if _, changed := progress.sweep(&orphans); changed {
				news = progress.survivors
			}
			childless := reapOrphans()
			// Nobody else reaps these, so the kernel's list of them skips none.
			left, unlisted := orphans.heads()
			if news != nil && unlisted != nil {
				news = fmt.Errorf("%w (%w)", news, unlisted)
			}
			gone <- (childless || unlisted == nil && len(left) == 0) && orphans.gone()
		}
		if <-gone {
			return
		}
		if news != nil {
			survive(news)
		}
	}
}
