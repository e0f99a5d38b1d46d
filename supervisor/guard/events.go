package guard

import (
	"bufio"
	"errors"
	"syscall"

	"leaderexec/internal/clock"
	"leaderexec/signals"
)

// An Event is news of the commands.
type Event struct {
	Kind EventKind
	// Hook is set if what was Started or Refused, or has Exited, has HookStreams.
	Hook bool
	// PID is a Started command's.
	PID int
	// Status is an Exited command's, as a shell would report it. For Empty, it is
	// that of the last process to end after the command.
	Status int
	// Asked is set if an Exited command was being stopped or killed.
	Asked bool
	// Signalled is set if a signal ended an Exited command.
	Signalled bool
	// Processes names the Leftovers, or what Killing is about to kill.
	Processes string
	// Work is what was Surveyed.
	Work Work
	// Err is why a command was Refused, why there are Survivors, or the Trouble.
	Err error
}

// An EventKind says what happened. Each Run is followed by Refused, or by
// Started and Exited, unless the guard dies.
type EventKind uint8

// The kinds of Event.
const (
	Started EventKind = iota
	Refused
	Exited
	// Empty: no process is left, of any command.
	Empty
	// Leftovers: a Stop found processes that outlived their command.
	Leftovers
	// Killing: time is up for what is still running.
	Killing
	// Overdue: the deadline has passed, and the tree is being stopped.
	Overdue
	// Died: the guard is dead, and so is the tree. Nothing follows.
	Died
	// Survivors: SIGKILL has not ended the tree. If it was refused, Err is [ErrUnkillable].
	Survivors
	// Trouble: a system call failed that signalling or reaping relies on.
	Trouble
	// Told: a warm job has its line.
	Told
	// Surveyed answers Survey.
	Surveyed
)

// ErrOverdue is why a command is Refused after the deadline.
var ErrOverdue = errors.New("the deadline has passed")

func (g *Guard) read() {
	for in, told := bufio.NewReader(g.socket), false; ; {
		report, err := readMessage(in)
		if err != nil {
			return
		}
		if report.kind == reportAnswer {
			g.mu.Lock() // Waking the watchdog would only have it ask again.
			g.askedAt = 0
			g.mu.Unlock()
			continue
		}
		if report.kind == reportGot {
			select {
			case g.got <- report.a == 1:
			default:
			}
			continue
		}
		if report.kind == reportAnswered {
			if _ = g.pipe.Close(); report.a == 0 {
				continue
			}
		}
		event := g.hear(report)
		if told = told || event.Kind == Killing; event.Kind == Empty {
			// If the watchdog came first, the guard has found nothing to kill.
			if victims := g.takeVictims(); victims != "" && !told {
				g.events <- Event{Kind: Killing, Processes: victims}
			}
			told = false
		}
		g.events <- event
	}
}

func shellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return signals.ExitStatus(status.Signal())
	}
	return status.ExitStatus()
}

func (g *Guard) hear(report message) Event {
	switch report.kind {
	case reportStarted:
		g.change(func() { g.commands, g.forking = append(g.commands, int(report.a)), false })
		return Event{Kind: Started, PID: int(report.a), Hook: Streams(report.b) == HookStreams}
	case reportRefused:
		g.change(func() { g.forking = false })
		refused := Event{Kind: Refused, Err: ErrOverdue, Hook: Streams(report.b) == HookStreams}
		if report.a != 0 {
			refused.Err = syscall.Errno(report.a)
		}
		return refused
	case reportAnswered:
		return Event{Kind: Told}
	case reportExited, reportHookExited:
		status := syscall.WaitStatus(report.a)
		g.mu.Lock()
		defer g.mu.Unlock()
		// The watchdog may have killed it before the guard had read the order.
		ours := status.Signaled() && status.Signal() == syscall.SIGKILL && clock.Now() >= min(g.killAt, g.graceEnds)
		return Event{
			Kind: Exited, Hook: report.kind == reportHookExited, Status: shellStatus(status), Asked: report.b == 1 || ours, Signalled: status.Signaled(),
		}
	case reportEmpty:
		g.change(func() { g.commands, g.graceEnds = nil, clock.Never })
		return Event{Kind: Empty, Status: shellStatus(syscall.WaitStatus(report.a))}
	case reportSurveyed:
		return Event{Kind: Surveyed, Work: Work(report.a)}
	case reportLeftovers:
		return Event{Kind: Leftovers, Processes: report.text}
	case reportKilling:
		return Event{Kind: Killing, Processes: report.text}
	case reportSurvivors:
		if report.a == 1 {
			return Event{Kind: Survivors, Err: unkillable(report.text)}
		}
		return Event{Kind: Survivors, Err: errors.New(report.text)}
	case reportTrouble:
		return Event{Kind: Trouble, Err: errors.New(report.text)}
	default:
		return Event{Kind: Overdue}
	}
}
