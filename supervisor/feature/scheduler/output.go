package scheduler

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"leaderexec/supervisor/guard"
)

// maxLineLength is where a line is broken, so that output without newlines cannot fill the memory.
const maxLineLength = 1 << 20

// An Output merges the output of a crontab's jobs. It writes whole lines, each with the name of its
// job in front.
type Output struct {
	Stdout, Stderr io.Writer

	// writing protects both writers, since they are often the same file.
	writing sync.Mutex
	// copiers counts the goroutines that read the jobs' pipes.
	copiers sync.WaitGroup
}

// A pipe is both ends of an os.Pipe.
type pipe struct{ reader, writer *os.File }

func newPipe() (pipe, error) {
	reader, writer, err := os.Pipe()
	return pipe{reader: reader, writer: writer}, err
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // A nil or closed file only returns an error.
	}
}

// Open returns the streams for one attempt of the named job, whose stdin has the given input.
// Call done when the attempt is over.
func (o *Output) Open(name, input string) (streams guard.Streams, done func(), err error) {
	stdin, stdinErr := newPipe()
	stdout, stdoutErr := newPipe()
	stderr, stderrErr := newPipe()
	if err := errors.Join(stdinErr, stdoutErr, stderrErr); err != nil {
		closeAll(stdin.reader, stdin.writer, stdout.reader, stdout.writer, stderr.reader, stderr.writer)
		return streams, nil, fmt.Errorf("cannot make the job's pipes: %w; raise the limit on open files", err)
	}

	var feeder sync.WaitGroup
	feeder.Go(func() {
		_, _ = io.WriteString(stdin.writer, input) // The job need not read it.
		_ = stdin.writer.Close()
	})
	o.copiers.Go(func() {
		defer stdout.reader.Close()
		o.copyLines(o.Stdout, stdout.reader, name+": ")
	})
	o.copiers.Go(func() {
		defer stderr.reader.Close()
		o.copyLines(o.Stderr, stderr.reader, name+": ")
	})

	done = func() {
		// Closing stdin's writer interrupts the feeder. The copiers end when they have read everything.
		closeAll(stdin.reader, stdin.writer, stdout.writer, stderr.writer)
		feeder.Wait()
	}
	return guard.Streams{Stdin: stdin.reader, Stdout: stdout.writer, Stderr: stderr.writer}, done, nil
}

// copyLines copies until the end of the input, and puts the prefix in front of each line.
func (o *Output) copyLines(to io.Writer, from io.Reader, prefix string) {
	reader := bufio.NewReader(from)
	line := []byte(prefix)
	for {
		part, err := reader.ReadSlice('\n')
		line = append(line, part...)
		lineContinues := errors.Is(err, bufio.ErrBufferFull)
		if lineContinues && len(line) < maxLineLength {
			continue
		}
		if len(line) > len(prefix) {
			if err != nil { // The line is too long, or is the last one and has no newline.
				line = append(line, '\n')
			}
			o.writeLine(to, line)
			line = line[:len(prefix)]
		}
		if err != nil && !lineContinues {
			return
		}
	}
}

// writeLine ignores errors: a closed stdout is no reason for a job to fail.
func (o *Output) writeLine(to io.Writer, line []byte) {
	o.writing.Lock()
	defer o.writing.Unlock()
	_, _ = to.Write(line)
}

// Drain waits until the jobs' last output has been written, or for the timeout.
// Call it after the last attempt, just before the process exits.
func (o *Output) Drain(timeout time.Duration) {
	drained := make(chan struct{})
	// After a timeout, neither this goroutine nor the copiers can be joined: a write to a stdout that
	// nobody reads cannot be interrupted.
	go func() {
		o.copiers.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(timeout):
	}
}
