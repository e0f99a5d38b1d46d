// Package streams gives a crontab's job its input, and puts its name in front of each line of its output.
package streams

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

// maxLine is where a line is broken, so that output with no newline cannot fill the memory.
const maxLine = 1 << 20

// An Outlet is this process's stdout and stderr. It writes whole lines.
type Outlet struct {
	// One lock serves both, since they are often one file.
	mu      sync.Mutex
	copying sync.WaitGroup
}

// Open returns the streams for one try, and what closes this process's copies when that is over.
func (o *Outlet) Open(name, input string) (streams guard.Streams, done func(), err error) {
	stdin, feed, inErr := os.Pipe()
	fromOut, stdout, outErr := os.Pipe()
	fromErr, stderr, errErr := os.Pipe()
	done = func() { _, _, _ = stdin.Close(), stdout.Close(), stderr.Close() }
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		done()
		_, _, _ = feed.Close(), fromOut.Close(), fromErr.Close()
		return streams, nil, fmt.Errorf("cannot make the job's pipes: %w; raise the limit on open files", err)
	}
	go func() {
		_, _ = io.WriteString(feed, input) // The job need not read it.
		_ = feed.Close()
	}()
	o.copying.Go(func() { o.copy(os.Stdout, fromOut, name+": ") })
	o.copying.Go(func() { o.copy(os.Stderr, fromErr, name+": ") })
	return guard.Streams{Stdin: stdin, Stdout: stdout, Stderr: stderr}, done, nil
}

// copy goes on reading if its output has been closed: that is no reason for a job to fail.
func (o *Outlet) copy(to io.Writer, from *os.File, prefix string) {
	defer from.Close()
	reader, line := bufio.NewReader(from), []byte(prefix)
	for {
		part, err := reader.ReadSlice('\n')
		line = append(line, part...)
		full := errors.Is(err, bufio.ErrBufferFull)
		if len(line) > len(prefix) && (!full || len(line) >= maxLine) {
			if err != nil {
				line = append(line, '\n')
			}
			o.mu.Lock()
			_, _ = to.Write(line)
			o.mu.Unlock()
			line = line[:len(prefix)]
		}
		if err != nil && !full {
			return
		}
	}
}

// Drain waits for the last output, but no longer than patience.
func (o *Outlet) Drain(patience time.Duration) {
	drained := make(chan struct{})
	go func() {
		o.copying.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(patience):
	}
}
