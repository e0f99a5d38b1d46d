package protocol

import "syscall"

// An Event comes from the guard. Its Kind says which fields are set.
type Event struct {
	Kind EventKind
	// Hook is set if the Event is about a hook, and not the job's command.
	Hook bool
	PID  int
	// Status is an exit status, as a shell would report it.
	Status int
	// Asked is set if the command was being stopped, and Signalled if a signal ended it.
	Asked, Signalled bool
	// Errno is why a command could not start. It is 0 if the deadline had passed.
	Errno syscall.Errno
	// Text names processes, or says what has gone wrong.
	Text string
	// Unkillable is set if the kernel refuses to signal them.
	Unkillable bool
	// Unfinished is set if stopping what the command has left would lose work, and Busy if that is making progress.
	Unfinished, Busy bool
	Serial           uint64
}

// An EventKind says what happened. Each Run is followed by Refused, or by Started and Exited, unless the guard dies.
type EventKind uint8

// The kinds of Event, each with the fields that it sets.
const (
	Started   EventKind = iota // Hook, PID
	Refused                    // Hook, Errno
	Exited                     // Hook, Status, Asked, Signalled
	Empty                      // No process is left. Status is that of the last one to end after the command.
	Leftovers                  // A Stop has found processes that outlived their command. Text, which is empty if all are stray sleeps
	Killing                    // Time is up for what is still running. Text
	Overdue                    // The deadline has passed, and the tree is being stopped.
	Survivors                  // SIGKILL has not ended the tree. Text, Unkillable
	Trouble                    // A system call has failed that signalling or reaping relies on. Text
	Activated                  // A warm job has its line.
	Surveyed                   // Unfinished, Busy
	Extended                   // The guard has the deadlines that came with Serial.
	Detached                   // The guard has let go of the tree, and exits. Died follows.
	Died                       // The guard is dead, and so is the tree. Nothing follows.

	// The client keeps these to itself.
	PipeClosed
	SignalArrived
	NoSignal
	Pong
)

// TooEarly is the answer of a listener that has not had a signal, and may have started after it was sent.
const TooEarly = 0xff
