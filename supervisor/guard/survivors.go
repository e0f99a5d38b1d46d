package guard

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

// A killing is the sweeps over one tree, from the first SIGKILL until it is gone.
type killing struct {
	began  clock.Instant
	sweeps int
	// survivors is set once waiting a moment longer is not going to end it.
	survivors error
}

// sweep makes one more pass, and reports whether that has changed survivors.
func (k *killing) sweep(t *tree) (pass sweep, news bool) {
	k.sweeps++
	if k.sweeps == 1 {
		k.began = clock.Now()
	}
	lasted := clock.Now().Sub(k.began)
	pass = t.kill()
	switch {
	case len(pass.refused) > 0 && lasted >= refusedAfter && !errors.Is(k.survivors, ErrUnkillable):
		k.survivors = refusal(names(pass.refused), pass.refusal)
	case lasted >= stuckAfter && k.survivors == nil:
		k.survivors = stuck(names(pass.reached))
	default:
		return pass, false
	}
	return pass, true
}

// pause grows, so that a process that does not die costs little.
func (k *killing) pause() time.Duration {
	return min(time.Duration(k.sweeps)*100*time.Microsecond, 250*time.Millisecond)
}

func cannotWait(err error) error {
	return fmt.Errorf("cannot wait for the job's processes, so the Lease stays held: %w; allow the system call wait4", err)
}

func refusal(who string, errno syscall.Errno) error {
	return fmt.Errorf("leaderexec cannot signal %s: %w; %w", who, errno, ErrUnkillable)
}

func stuck(who string) error {
	if who == "" {
		who = "a process that /proc does not show"
	}
	return fmt.Errorf("%s survives SIGKILL so far, and may be stuck in the kernel", who)
}

// names gives IDs and command names, never arguments.
func names(processes []process) string {
	var words []string
	for _, p := range processes[:min(len(processes), namedProcesses)] {
		if p.hidden() {
			words = append(words, fmt.Sprintf("a hidden process (PID %d)", p.pid))
		} else {
			words = append(words, fmt.Sprintf("%s (PID %d)", p.name, p.pid))
		}
	}
	if more := len(processes) - len(words); more > 0 {
		words = append(words, fmt.Sprintf("%d more", more))
	}
	return strings.Join(words, ", ")
}
