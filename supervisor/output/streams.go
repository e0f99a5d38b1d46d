package output

import (
	"os"
	"sync"

	"leaderexec/supervisor/guard"
)

// A Sink is leaderexec's own stdout and stderr, to which the output of its jobs is copied.
type Sink struct {
	Stdout, Stderr *os.File

	// copiers counts the goroutines that read the jobs' pipes.
	copiers sync.WaitGroup
	// writingLine keeps the lines of a crontab's jobs whole.
	writingLine sync.Mutex
}

// Wait returns when all output has been written. Call it after the last attempt.
// It cannot be interrupted, and neither can a write to a stdout that nobody reads.
func (s *Sink) Wait() { s.copiers.Wait() }

// An Attempt has the streams for one attempt of a job.
type Attempt struct {
	guard.Streams
	// Recording is nil if the output is not captured.
	Recording *Recording

	pipes []*pipe
	// closeInput is nil if the job inherits stdin.
	closeInput func()
}

// Finish closes the streams and completes the Recording. Call it once the job is gone.
// It does not wait until the output has been written.
func (a *Attempt) Finish() {
	for _, p := range a.pipes {
		p.finish()
	}
	if a.closeInput != nil {
		a.closeInput()
	}
}

// A copier copies from a pipe to one of our own streams, until the pipe has ended.
type copier func(to *os.File, from *pipe)

// connect gives the attempt a pipe to each of our streams that is wanted.
// If it fails, it finishes the attempt.
func (s *Sink) connect(a *Attempt, wanted func(*os.File) bool, copyAll copier) error {
	open := func(to *os.File, isStderr bool) (*os.File, error) {
		if !wanted(to) {
			return nil, nil
		}
		p, err := newPipe(a.Recording, isStderr)
		if err != nil {
			a.Finish()
			return nil, err
		}
		a.pipes = append(a.pipes, p)
		s.copiers.Go(func() { copyAll(to, p) })
		return p.writer, nil
	}

	var err error
	a.Stdout, err = open(s.Stdout, false)
	if err != nil {
		return err
	}
	if isSameFile(s.Stdout, s.Stderr) {
		a.Stderr = a.Stdout
		return nil
	}
	a.Stderr, err = open(s.Stderr, true)
	return err
}
