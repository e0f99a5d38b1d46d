package output

import (
	"bufio"
	"errors"
	"io"
	"os"
	"sync"
)

// maxLineLength is where a line is broken, so that output without newlines cannot fill the memory.
const maxLineLength = 1 << 20

// Labelled returns streams for one of several jobs. Its output is copied in whole lines, each with the
// job's name in front, and its stdin has the given input. The recording may be nil.
func (s *Sink) Labelled(name, input string, recording *Recording) (*Attempt, error) {
	stdin, closeInput, err := Input(input)
	if err != nil {
		return nil, err
	}
	a := &Attempt{Recording: recording, closeInput: closeInput}
	a.Stdin = stdin
	always := func(*os.File) bool { return true }
	copyAll := func(to *os.File, from *pipe) { s.copyLines(to, from, name+": ") }
	return a, s.connect(a, always, copyAll)
}

// Input returns a pipe from which a program can read the text. Call done when that program is gone.
func Input(text string) (stdin *os.File, done func(), err error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, nil, pipeError(err)
	}
	var feeder sync.WaitGroup
	feeder.Go(func() {
		_, _ = io.WriteString(writer, text) // The program need not read it.
		_ = writer.Close()
	})
	done = func() {
		_ = writer.Close() // This interrupts the feeder.
		feeder.Wait()
		_ = reader.Close()
	}
	return reader, done, nil
}

// copyLines copies until the end of the input, and puts the prefix in front of each line.
func (s *Sink) copyLines(to io.Writer, from io.Reader, prefix string) {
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
			s.writeLine(to, line)
			line = line[:len(prefix)]
		}
		if err != nil && !lineContinues {
			return
		}
	}
}

// writeLine ignores errors: a closed stdout is no reason for a crontab's job to fail.
func (s *Sink) writeLine(to io.Writer, line []byte) {
	s.writingLine.Lock()
	defer s.writingLine.Unlock()
	_, _ = to.Write(line)
}
