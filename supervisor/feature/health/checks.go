package health

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"leaderexec/supervisor"
)

const (
	// maxLoggedOutput is how many bytes of a failed check's output are logged.
	maxLoggedOutput = 200
	// outputTimeout limits the wait for that output. The check may have passed its pipe to another
	// process, which keeps it open.
	outputTimeout = 100 * time.Millisecond
)

// A Check returns nil if the job passes, or else why it does not. It returns within the limit.
type Check func(ctx context.Context, t *supervisor.Term, limit time.Duration) error

// Checks pass if every one of them does.
type Checks []Check

// run runs the checks in order, up to the first that fails.
func (all Checks) run(ctx context.Context, t *supervisor.Term, limit time.Duration) error {
	for _, check := range all {
		if err := check(ctx, t, limit); err != nil {
			return err
		}
	}
	return nil
}

// CommandCheck passes if the program exits 0. Its error includes the start of the program's output.
func CommandCheck(program supervisor.Program) Check {
	return func(ctx context.Context, t *supervisor.Term, limit time.Duration) error {
		output, err := newOutputCapture()
		if err != nil {
			return err
		}
		defer output.close()

		err = t.Supervisor.RunAuxiliary(ctx, supervisor.Auxiliary{
			Program: program,
			Env:     t.Environment(),
			Output:  output.writer,
			Limit:   limit,
			Within:  t,
		})
		if err == nil || ctx.Err() != nil {
			return err
		}
		if text := output.finish(); text != "" {
			return errorWithOutput{err: err, output: text}
		}
		return err
	}
}

// An errorWithOutput is the failure of a check that has printed something.
type errorWithOutput struct {
	err    error
	output string
}

func (e errorWithOutput) Error() string { return e.err.Error() + ": " + e.output }
func (e errorWithOutput) Unwrap() error { return e.err }

// withoutOutput returns the part of a check's error that may be stored on the Lease.
func withoutOutput(err error) error {
	if failure, hasOutput := errors.AsType[errorWithOutput](err); hasOutput {
		return failure.err
	}
	return err
}

// An outputCapture is a pipe that keeps the start of what is written to it, and discards the rest.
type outputCapture struct {
	reader, writer *os.File
	head           chan []byte
	reading        sync.WaitGroup
}

func newOutputCapture() (*outputCapture, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c := &outputCapture{reader: reader, writer: writer, head: make(chan []byte, 1)}
	c.reading.Go(func() {
		head, _ := io.ReadAll(io.LimitReader(reader, maxLoggedOutput))
		c.head <- head
		_, _ = io.Copy(io.Discard, reader)
	})
	return c, nil
}

// finish returns the start of the output as one line. Call it once, after the program has ended.
func (c *outputCapture) finish() string {
	_ = c.writer.Close()
	_ = c.reader.SetReadDeadline(time.Now().Add(outputTimeout))
	head := <-c.head
	return strings.Join(strings.Fields(string(head)), " ")
}

func (c *outputCapture) close() {
	_ = c.writer.Close()
	_ = c.reader.Close() // This interrupts the goroutine's read.
	c.reading.Wait()
}
