package output

import (
	"errors"
	"os"
	"syscall"

	"github.com/rs/zerolog"
	"golang.org/x/term"
)

// copyBufferSize is also the size of the pipe. With the default of 64 KiB, the copier wakes up so often
// that it slows down a job that prints a lot.
const copyBufferSize = 256 << 10

// Passthrough returns streams whose output is recorded, and copied unchanged. A stream that is a
// terminal is inherited instead, because programs behave differently without one.
func (s *Sink) Passthrough(log zerolog.Logger) (*Attempt, error) {
	a := &Attempt{Recording: new(Recording)}
	copyAll := func(to *os.File, from *pipe) {
		err := copyUnchanged(to, from)
		if err == nil {
			return
		}
		// The job must learn that its output is lost, as it would have without the pipe.
		from.finish()
		if !errors.Is(err, syscall.EPIPE) {
			log.Error().Msgf("the job's output is incomplete, and its next write will fail: %v", err)
		}
	}
	if err := s.connect(a, isNoTerminal, copyAll); err != nil {
		return nil, err
	}
	for _, p := range a.pipes {
		resizePipe(p.writer, copyBufferSize)
	}
	return a, nil
}

func isNoTerminal(file *os.File) bool {
	var isTerminal bool
	if raw, err := file.SyscallConn(); err == nil { // Unlike Fd, this leaves a non-blocking file as it is.
		_ = raw.Control(func(fd uintptr) { isTerminal = term.IsTerminal(int(fd)) })
	}
	return !isTerminal
}

// copyUnchanged returns only the errors of writes.
func copyUnchanged(to *os.File, from *pipe) error {
	buffer := make([]byte, copyBufferSize)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return nil
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return err
		}
	}
}
