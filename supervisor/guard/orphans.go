package guard

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"leaderexec/supervisor/guard/tree"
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
	adopted = tree.NoChildList
	// inherited holds the children that this process had before it was leaderexec,
	// as after "helper & exec leaderexec".
	inherited = map[int]bool{}
)

// Supervise runs work while reaping orphans, as PID 1 must. Call it from the
// main goroutine, and start guards only from work.
func Supervise(work func() error) error {
	if err := tree.CheckSystem(); err != nil {
		return err
	}
	if err := tree.AdoptOrphans(); err != nil {
		return err
	}
	adopted = tree.OpenChildList(os.Getpid())
	if !reapOrphans() {
		all := tree.Tree{Root: os.Getpid(), Children: adopted}
		_, _ = all.Members(func(pid int) { inherited[pid] = true }, func(int) []int { return nil })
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
	if !tree.WaitsByThread {
		return true
	}
	for {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG|tree.OwnChildren, nil)
		if pid <= 0 {
			return err == syscall.ECHILD
		}
		delete(inherited, pid)
	}
}

// killOrphans kills what a dead guard left to this process, and returns when it
// is gone. Orphans older than the guard, and other children, are not the guard's.
func killOrphans(guard tree.Process, commands []int, survive func(error)) {
	orphans := tree.Tree{Root: os.Getpid(), Callers: syscall.Getpgrp(), Commands: commands, Spares: func(pid int) bool {
		p, visible := tree.ReadProcess(pid)
		return inherited[pid] || visible && p.Started < guard.Started || !tree.ChildOfThisThread(pid)
	}}
	var progress tree.Killing
	for gone := make(chan bool, 1); ; time.Sleep(progress.Pause()) {
		var news error
		onMainThread <- func() {
			orphans.Children = adopted
			if _, changed := progress.Sweep(&orphans); changed {
				news = progress.Survivors
			}
			childless := reapOrphans()
			// Nobody else reaps these, so the kernel's list of them skips none.
			left, unlisted := orphans.Heads()
			if news != nil && unlisted != nil {
				news = fmt.Errorf("%w (%w)", news, unlisted)
			}
			gone <- (childless || unlisted == nil && len(left) == 0) && orphans.Gone()
		}
		if <-gone {
			return
		}
		if news != nil {
			survive(news)
		}
	}
}
