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

// The kernel gives orphans to a process's main thread, whereas a child of os/exec belongs to the
// thread that forked it. So the main thread is reserved for reaping orphans, and forks nothing. It
// can then never take an exit status that another goroutine is waiting for.
func init() { runtime.LockOSThread() }

// mainThreadTasks carries work to the main thread, which runs it in Supervise.
var mainThreadTasks = make(chan func())

// Only the main thread uses these.
var (
	// adopted lists the main thread's children.
	adopted = tree.NoChildList
	// inherited holds the children that this process had before it became leaderexec, as after
	// "helper & exec leaderexec". They are not part of any job.
	inherited = map[int]bool{}
)

// Supervise runs work while it reaps orphans, as PID 1 must. Call it from the main goroutine, and
// start guards only from within work.
func Supervise(work func() error) error {
	if err := tree.CheckSystem(); err != nil {
		return err
	}
	if err := tree.AdoptOrphans(); err != nil {
		return err
	}
	adopted = tree.OpenChildList(os.Getpid())
	recordInherited()

	done := make(chan error)
	go func() { done <- work() }()
	childChanged := make(chan os.Signal, 1)
	signal.Notify(childChanged, syscall.SIGCHLD)
	for {
		reapOrphans()
		select {
		case err := <-done:
			return err
		case task := <-mainThreadTasks:
			task()
		case <-childChanged:
		}
	}
}

func recordInherited() {
	if childless := reapOrphans(); childless {
		return
	}
	everything := tree.Tree{Root: os.Getpid(), Children: adopted}
	for _, pid := range everything.SearchTopLevel() {
		inherited[pid] = true
	}
}

// reapOrphans reaps the main thread's dead children, and reports whether the kernel says that it
// has no children left.
func reapOrphans() (childless bool) {
	if !tree.WaitsByThread {
		return true // This system gives leaderexec no orphans.
	}
	for {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG|tree.OwnChildren, nil)
		if pid <= 0 {
			return err == syscall.ECHILD
		}
		delete(inherited, pid)
	}
}

// killOrphans kills the processes that a dead guard has left to leaderexec, and returns when they
// are gone. It calls onSurvivors when it finds that some do not die.
func killOrphans(guard tree.Process, commands []int, onSurvivors func(error)) {
	orphans := tree.Tree{
		Root:            os.Getpid(),
		SupervisorGroup: syscall.Getpgrp(),
		Commands:        commands,
		Excludes:        func(pid int) bool { return !mayBeOrphanOf(guard, pid) },
	}
	var progress tree.KillProgress
	for {
		var gone bool
		var survivors error
		onMainThread(func() { gone, survivors = sweepOrphans(&orphans, &progress) })
		if gone {
			return
		}
		if survivors != nil {
			onSurvivors(survivors)
		}
		time.Sleep(tree.SweepDelay(progress.Sweeps))
	}
}

// onMainThread runs task on the main thread, and waits for it.
func onMainThread(task func()) {
	done := make(chan struct{})
	mainThreadTasks <- func() {
		task()
		close(done)
	}
	<-done
}

// mayBeOrphanOf reports whether a child of leaderexec may have come from the guard's tree. Call it
// on the main thread.
func mayBeOrphanOf(guard tree.Process, pid int) bool {
	p, visible := tree.ReadProcess(pid)
	olderThanGuard := visible && p.Started < guard.Started
	if inherited[pid] || olderThanGuard {
		return false
	}
	// leaderexec's own children, such as other guards, belong to other threads.
	return tree.ChildOfThisThread(pid)
}

// sweepOrphans kills and reaps the orphans once, and reports whether they are gone. survivors is
// set if there is something new to report about those that remain. Call it on the main thread.
func sweepOrphans(orphans *tree.Tree, progress *tree.KillProgress) (gone bool, survivors error) {
	orphans.Children = adopted
	_, survivorsChanged := progress.Sweep(orphans)
	childless := reapOrphans()

	// The main thread may have unrelated children, so an empty list is accepted as proof too. The
	// kernel's list can skip a child only while another is being reaped, and only this thread reaps.
	remaining, listErr := orphans.TopLevel()
	noneListed := listErr == nil && len(remaining) == 0
	if (childless || noneListed) && orphans.GroupsAreEmpty() {
		return true, nil
	}
	switch {
	case !survivorsChanged:
		return false, nil
	case listErr != nil:
		return false, fmt.Errorf("%w (%w)", progress.Survivors, listErr)
	default:
		return false, progress.Survivors
	}
}
