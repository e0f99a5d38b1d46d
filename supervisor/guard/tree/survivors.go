package tree

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"leaderexec/internal/clock"
)

const (
	// refusedAfter lets a zombie of another user be reaped before it is taken for alive.
	refusedAfter = 20 * time.Millisecond
	// stuckAfter leaves time to renew between the kill deadline and the Lease's expiry.
	stuckAfter = 500 * time.Millisecond
	// namedProcesses bounds a message.
	namedProcesses = 5
)

// ErrUnkillable marks processes that the kernel does not let leaderexec signal.
var ErrUnkillable = errors.New("it may signal another user's process only with CAP_KILL; grant that, or run leaderexec as the job's user")

// A Killing is the sweeps over one tree, from the first SIGKILL until it is gone.
type Killing struct {
	began  clock.Instant
	Sweeps int
	// Survivors is set once waiting a moment longer is not going to end it.
	Survivors error
}

// Sweep makes one more pass, and reports whether that has changed survivors.
func (k *Killing) Sweep(t *Tree) (pass Sweep, news bool) {
	k.Sweeps++
	if k.Sweeps == 1 {
		k.began = clock.Now()
	}
	lasted := clock.Now().Sub(k.began)
	pass = t.Kill()
	switch {
	case len(pass.Refused) > 0 && lasted >= refusedAfter && !errors.Is(k.Survivors, ErrUnkillable):
		k.Survivors = Refusal(Names(pass.Refused), pass.Refusal)
	case lasted >= stuckAfter && k.Survivors == nil:
		k.Survivors = stuck(Names(pass.Reached))
	default:
		return pass, false
	}
	return pass, true
}

// Pause grows, so that a process that does not die costs little.
func (k *Killing) Pause() time.Duration {
	return min(time.Duration(k.Sweeps)*100*time.Microsecond, 250*time.Millisecond)
}

// CannotWait explains a failure of wait4.
func CannotWait(err error) error {
	return fmt.Errorf("cannot wait for the job's processes, so the Lease stays held: %w; allow the system call wait4", err)
}

// Refusal explains that the kernel refuses to signal the named processes.
func Refusal(who string, errno syscall.Errno) error {
	return fmt.Errorf("leaderexec cannot signal %s: %w; %w", who, errno, ErrUnkillable)
}

func stuck(who string) error {
	if who == "" {
		who = "a process that /proc does not show"
	}
	return fmt.Errorf("%s survives SIGKILL so far, and may be stuck in the kernel", who)
}

// Names gives IDs and command names, never arguments.
func Names(processes []Process) string {
	var words []string
	for _, p := range processes[:min(len(processes), namedProcesses)] {
		if p.Hidden() {
			words = append(words, fmt.Sprintf("a hidden process (PID %d)", p.PID))
		} else {
			words = append(words, fmt.Sprintf("%s (PID %d)", p.name, p.PID))
		}
	}
	if more := len(processes) - len(words); more > 0 {
		words = append(words, fmt.Sprintf("%d more", more))
	}
	return strings.Join(words, ", ")
}
