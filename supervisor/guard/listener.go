package guard

import (
	"errors"
	"os"
	"syscall"
	"time"

	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// answerPatience bounds the wait for a process that may be frozen.
const answerPatience = time.Second

// A GroupListener is a process in this one's process group that only notes signals.
// The guard cannot be that process: a SIGKILL or SIGSTOP for the group must miss it.
type GroupListener struct {
	process            *os.Process
	questions, answers *os.File
}

// ListenToGroup starts one. Call it within [Supervise], and Close it before exiting.
func ListenToGroup() (*GroupListener, error) {
	input, questions, inputErr := os.Pipe()
	answers, output, outputErr := os.Pipe()
	l, err := &GroupListener{questions: questions, answers: answers}, errors.Join(inputErr, outputErr)
	if err == nil {
		oneFork.Lock()
		// Its stderr cannot be written. A job may use up the process limit while it starts, and its crash would read as leaderexec's.
		l.process, err = os.StartProcess(tree.Self(), []string{tree.ListenerName}, &os.ProcAttr{Env: guardEnv(), Files: []*os.File{input, output, input}})
		oneFork.Unlock()
	}
	_, _ = input.Close(), output.Close()
	if err != nil {
		return nil, errors.Join(err, questions.Close(), answers.Close())
	}
	return l, nil
}

// Got reports whether the group has been sent sig since the last question. Once an answer has been late, it always fails.
func (l *GroupListener) Got(sig syscall.Signal) (bool, error) {
	answer := []byte{0}
	_, err := l.questions.Write([]byte{byte(sig)})
	if err == nil {
		_ = l.answers.SetReadDeadline(time.Now().Add(answerPatience))
		_, err = l.answers.Read(answer)
	}
	if err != nil {
		_ = l.answers.Close() // A late answer would pass for the next one.
	}
	if answer[0] == protocol.TooEarly {
		return false, errors.New("the signal may have come before the listener had started")
	}
	return answer[0] == byte(sig), err
}

// Close returns when the process has gone.
func (l *GroupListener) Close() {
	_, _, _ = l.process.Kill(), l.questions.Close(), l.answers.Close()
	_, _ = l.process.Wait()
}
