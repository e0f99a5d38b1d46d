// Package signals receives leaderexec's signals, and says what each one means for the job.
//
// Read subscription.go first. names.go parses and prints signal names, terminal.go chooses the job's
// process group, and runtime.go works around the limits of os/signal.
package signals
