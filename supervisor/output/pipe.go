package output

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
)

// maxRest is more than a pipe holds. It only matters if a process outside the job keeps writing.
const maxRest = 4 << 20

// A pipe carries one stream of one attempt, and records what is read from it.
//
// Whoever reads our own stdout may be slow. So once the job is gone, what is left in the pipe moves
// to memory, and the Recording is complete without waiting for that reader.
type pipe struct {
	// writer is the job's end.
	writer   *os.File
	isStderr bool

	mu        sync.Mutex
	reader    *os.File
	recording *Recording
	// rest is nil until the pipe has been emptied and closed.
	rest *bytes.Buffer
}

func newPipe(recording *Recording, isStderr bool) (*pipe, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, pipeError(err)
	}
	return &pipe{reader: reader, writer: writer, recording: recording, isStderr: isStderr}, nil
}

func pipeError(err error) error {
	return fmt.Errorf("cannot make the job's pipes: %w; raise the limit on open files", err)
}

// Read implements io.Reader.
func (p *pipe) Read(buffer []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.rest == nil {
		n, err := p.reader.Read(buffer)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			p.recording.add(buffer[:n], p.isStderr, time.Now())
			return n, err
		}
		p.moveRestToMemory()
	}
	return p.rest.Read(buffer)
}

// finish closes the pipe, and keeps what is in it for Read. It does not wait for the end of the input,
// because the job may have passed its end to a process that outlives it, as ssh does to a control master.
func (p *pipe) finish() {
	_ = p.writer.Close()
	_ = p.reader.SetReadDeadline(time.Now()) // This interrupts a Read, which holds the mutex.
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.rest == nil {
		p.moveRestToMemory()
	}
}

func (p *pipe) moveRestToMemory() {
	p.rest = new(bytes.Buffer)
	defer p.reader.Close()
	raw, err := p.reader.SyscallConn()
	if err != nil {
		return
	}
	// The descriptor is non-blocking, so a read fails once the pipe is empty.
	_ = raw.Control(func(fd uintptr) {
		buffer := make([]byte, 4<<10)
		for p.rest.Len() < maxRest {
			n, _ := syscall.Read(int(fd), buffer)
			if n <= 0 {
				return
			}
			p.rest.Write(buffer[:n])
		}
	})
	p.recording.add(p.rest.Bytes(), p.isStderr, time.Time{})
}

// isSameFile reports whether two streams lead to one file, as after 2>&1. One pipe then serves both,
// which keeps their order.
func isSameFile(a, b *os.File) bool {
	aInfo, aErr := a.Stat()
	bInfo, bErr := b.Stat()
	return aErr == nil && bErr == nil && os.SameFile(aInfo, bInfo)
}
