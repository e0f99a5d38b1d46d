package nest

import (
	"crypto/rand"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"leaderexec/supervisor/guard/tree"
)

// The supervisor's answers.
const (
	waitForTurn byte = iota
	turnBegins
)

// turnPoll is how often the next in line looks whether the turn has ended.
const turnPoll = 10 * time.Millisecond

// Turns lets one call at a time run inside this process's job. Such a call becomes its command, so
// it can keep no lock: a descriptor would be closed by sudo, or inherited by a daemon. Instead it
// asks the job's supervisor for a turn, which lasts until its process has exited.
type Turns struct {
	Name     string
	listener net.Listener
	// line is held by the next caller while it waits.
	line sync.Mutex

	mu     sync.Mutex
	holder *tree.Watched
}

// ServeTurns does not fail: most jobs make no call, and one that does is told why it cannot.
func ServeTurns() *Turns {
	s := &Turns{Name: rand.Text()}
	listener, err := net.ListenUnix("unix", address(s.Name))
	if err != nil {
		return s
	}
	s.listener = listener
	go func() {
		for {
			if caller, err := listener.AcceptUnix(); err == nil {
				go s.serve(caller)
			} else if errors.Is(err, net.ErrClosed) {
				return
			} else {
				time.Sleep(turnPoll) // No descriptor is left.
			}
		}
	}()
	return s
}

// Close ends the service.
func (s *Turns) Close() {
	if s.listener != nil {
		_ = s.listener.Close()
	}
}

func (s *Turns) serve(connection *net.UnixConn) {
	defer connection.Close()
	var pid int
	if raw, err := connection.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { pid = peerID(int(fd)) })
	}
	if !tree.IsOrDescends(pid, os.Getpid()) {
		return
	}
	if caller := tree.Find(pid); !s.admit(caller) {
		_, _ = connection.Write([]byte{waitForTurn})
		s.line.Lock()
		defer s.line.Unlock()
		for !s.admit(caller) {
			time.Sleep(turnPoll)
		}
	}
	_, _ = connection.Write([]byte{turnBegins})
}

// admit gives the turn to the caller if it is free. A call inside the one that has it is part of that.
func (s *Turns) admit(caller *tree.Watched) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holder == nil || s.holder.HasExited() {
		s.holder = caller
		return true
	}
	return tree.IsOrDescends(caller.ID(), s.holder.ID())
}

// AwaitTurn returns when this process has the turn at the named Server, or with
// [os.ErrDeadlineExceeded] once it has waited for limit. It calls waiting if it has to.
func AwaitTurn(name string, limit time.Duration, waiting func()) error {
	if name == "" {
		return nil // The outer leaderexec is 0.2.0, whose calls take no turns.
	}
	connection, err := net.DialUnix("unix", nil, address(name))
	if err != nil {
		return err
	}
	defer connection.Close()
	for answer := []byte{0}; ; {
		if _, err := connection.Read(answer); err != nil || answer[0] == turnBegins {
			return err
		}
		if limit > 0 {
			waiting()
		}
		_ = connection.SetReadDeadline(time.Now().Add(limit))
	}
}
