package nest

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"leaderexec/supervisor"
	"leaderexec/supervisor/guard/tree"
)

// The server's answers, of one byte each.
const (
	answerWait byte = iota
	answerLocked
)

// pollInterval is how often the next caller checks whether the mutex's owner has exited.
const pollInterval = 10 * time.Millisecond

// A MutexServer lets only one nested call at a time run inside this process's job.
//
// A nested call replaces itself with its command, so it cannot keep a file lock: sudo would close the
// descriptor, or a daemon would inherit it. Instead it asks this server, over a Unix socket, and then
// owns the mutex until its process has exited.
type MutexServer struct {
	// Name is what callers pass to LockMutex.
	Name string

	stop       func()
	goroutines sync.WaitGroup
	// nextInLine is held by the one waiting caller that polls.
	nextInLine sync.Mutex

	mu    sync.Mutex
	owner *tree.Watched
}

// ServeMutex starts a server. It does not report a failure to listen: most jobs make no nested call,
// and one that does gets an error from LockMutex.
func ServeMutex() *MutexServer {
	s := &MutexServer{Name: rand.Text(), stop: func() {}}
	listener, err := net.ListenUnix("unix", socketAddress(s.Name))
	if err != nil {
		return s
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.stop = func() {
		cancel()
		_ = listener.Close()
	}
	s.goroutines.Go(func() { s.accept(ctx, listener) })
	return s
}

// Close stops the server, and waits for its goroutines. Callers that are still waiting get an error.
func (s *MutexServer) Close() {
	s.stop()
	s.goroutines.Wait()
}

func (s *MutexServer) accept(ctx context.Context, listener *net.UnixListener) {
	for {
		connection, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			supervisor.Sleep(ctx, pollInterval) // This process has run out of descriptors.
			continue
		}
		s.goroutines.Go(func() { s.serve(ctx, connection) })
	}
}

func (s *MutexServer) serve(ctx context.Context, connection *net.UnixConn) {
	defer connection.Close()
	pid := callerPID(connection)
	if !tree.IsOrDescends(pid, os.Getpid()) {
		return
	}
	caller := tree.Find(pid)
	if !s.tryLock(caller) {
		_, _ = connection.Write([]byte{answerWait})
		if !s.awaitLock(ctx, caller) {
			return
		}
	}
	_, _ = connection.Write([]byte{answerLocked})
}

// callerPID returns 0 if the kernel does not tell.
func callerPID(connection *net.UnixConn) int {
	raw, err := connection.SyscallConn()
	if err != nil {
		return 0
	}
	var pid int
	_ = raw.Control(func(fd uintptr) { pid = peerPID(int(fd)) })
	return pid
}

// awaitLock waits until the caller has the mutex. It returns false if ctx is done first.
func (s *MutexServer) awaitLock(ctx context.Context, caller *tree.Watched) bool {
	s.nextInLine.Lock()
	defer s.nextInLine.Unlock()
	for !s.tryLock(caller) {
		if !supervisor.Sleep(ctx, pollInterval) {
			return false
		}
	}
	return true
}

// tryLock gives the mutex to the caller if it is free. It also succeeds for a descendant of the
// owner, since that is part of the owner's work.
func (s *MutexServer) tryLock(caller *tree.Watched) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.owner == nil || s.owner.HasExited() {
		s.owner = caller
		return true
	}
	return tree.IsOrDescends(caller.ID(), s.owner.ID())
}

// LockMutex returns when this process owns the named mutex, which it then does until it exits.
// If it has to wait, it calls onWait, unless the limit is 0. After the limit it fails with
// [os.ErrDeadlineExceeded].
func LockMutex(name string, limit time.Duration, onWait func()) error {
	if name == "" {
		return nil // The outer leaderexec is release 0.2.0, which has no mutex.
	}
	connection, err := net.DialUnix("unix", nil, socketAddress(name))
	if err != nil {
		return err
	}
	defer connection.Close()

	answer := make([]byte, 1)
	for {
		if _, err := connection.Read(answer); err != nil {
			return err
		}
		if answer[0] == answerLocked {
			return nil
		}
		if limit > 0 {
			onWait()
		}
		_ = connection.SetReadDeadline(time.Now().Add(limit))
	}
}
