package guard

import (
	"errors"
	"os"
	"syscall"
	"time"

	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// A GroupListener is a helper process in leaderexec's process group that only records signals. If
// it has received a signal too, the signal was sent to the whole group. The guard cannot do this
// job, because a SIGKILL or SIGSTOP for the group must not reach it.
type GroupListener struct {
	process            *os.Process
	questions, answers *os.File
}

// ListenToGroup starts a GroupListener. Call it within [Supervise], and call Close before exiting.
func ListenToGroup() (*GroupListener, error) {
	stdin, questions, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	answers, stdout, err := os.Pipe()
	if err != nil {
		_ = questions.Close()
		return nil, err
	}
	defer stdout.Close()

	l := &GroupListener{questions: questions, answers: answers}
	l.process, err = startListener(stdin, stdout)
	if err != nil {
		l.closePipes()
		return nil, err
	}
	return l, nil
}

func startListener(stdin, stdout *os.File) (*os.Process, error) {
	forkMu.Lock()
	defer forkMu.Unlock()
	// The listener crashes if a job uses up the process limit while it starts. That would look like
	// a crash of leaderexec, so it gets a stderr that cannot be written.
	stderr := stdin
	attr := &os.ProcAttr{Env: helperEnv(), Files: []*os.File{stdin, stdout, stderr}}
	return os.StartProcess(tree.Self(), []string{tree.ListenerName}, attr)
}

var errTooEarly = errors.New("the signal may have come before the listener had started")

// Got asks whether the group has been sent sig since the last question about that signal. Once an
// answer has been late, every later call fails.
func (l *GroupListener) Got(sig syscall.Signal) (bool, error) {
	answer, err := l.ask(sig)
	if err != nil {
		_ = l.answers.Close() // A late answer would be mistaken for the next one.
		return false, err
	}
	if answer == protocol.TooEarly {
		return false, errTooEarly
	}
	return answer == byte(sig), nil
}

func (l *GroupListener) ask(sig syscall.Signal) (byte, error) {
	if _, err := l.questions.Write([]byte{byte(sig)}); err != nil {
		return 0, err
	}
	_ = l.answers.SetReadDeadline(time.Now().Add(answerTimeout))
	answer := make([]byte, 1)
	_, err := l.answers.Read(answer)
	return answer[0], err
}

// Close kills the process, and waits until it is gone.
func (l *GroupListener) Close() {
	_ = l.process.Kill()
	l.closePipes()
	_, _ = l.process.Wait()
}

func (l *GroupListener) closePipes() {
	_ = l.questions.Close()
	_ = l.answers.Close()
}
