package protocol

import "syscall"

// An Event is a message from the guard to leaderexec. Kind says which of the other fields are set.
type Event struct {
	Kind EventKind
	// Hook is set if the Event is about a hook, rather than the job's command.
	Hook bool
	PID  int
	// Status is an exit status, as a shell would report it.
	Status int
	// Asked is set if the guard had begun to stop the command.
	Asked bool
	// Signalled is set if a signal ended the command.
	Signalled bool
	// Errno is why a command could not be started. It is 0 if the stop deadline had passed.
	Errno syscall.Errno
	// Text names processes, or says what has failed.
	Text string
	// Unkillable is set if the kernel refuses to signal those processes.
	Unkillable bool
	// Unfinished is set if stopping the command's leftovers would lose work.
	Unfinished bool
	// Busy is set if that work is making progress.
	Busy bool
	// Serial repeats that of an Extend.
	Serial uint64
}

// An EventKind says what happened. Unless the guard dies, each Run is answered either by Refused,
// or by Started and later Exited.
type EventKind uint8

// The kinds of Event.
const (
	// Started means that a command is running. It sets Hook and PID.
	Started EventKind = iota
	// Refused means that a command was not started. It sets Hook and Errno.
	Refused
	// Exited means that a command has ended. It sets Hook, Status, Asked and Signalled.
	Exited
	// Empty means that no process is left. Status is that of the last one to end after the command.
	Empty
	// Leftovers means that a stop has found processes that outlived their command. Text names them,
	// and is empty if all are stray sleeps.
	Leftovers
	// Killing means that time is up, and the processes that Text names have been sent SIGKILL.
	Killing
	// Overdue means that the stop deadline has passed, and the tree is being stopped.
	Overdue
	// Survivors means that SIGKILL has not ended the tree. It sets Text and Unkillable.
	Survivors
	// Failure means that a system call that the guard relies on has failed. It sets Text.
	Failure
	// Activated means that a warm job's line has been written.
	Activated
	// Surveyed answers Survey. It sets Unfinished and Busy.
	Surveyed
	// Extended means that the guard has the deadlines that came with Serial.
	Extended
	// Detached means that the guard has given up the tree, and is exiting. Died follows.
	Detached
	// Died means that the guard is dead, and so is the tree unless it was detached. Package guard
	// generates it as the last event.
	Died

	// Package guard handles the remaining kinds itself, and does not pass them on.

	// PipeClosed means that the guard has closed its writing end of a warm job's pipe.
	PipeClosed
	// SignalArrived answers AskSignal with yes.
	SignalArrived
	// NoSignal answers AskSignal with no.
	NoSignal
	// Pong answers Ping.
	Pong
)
