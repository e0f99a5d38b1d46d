package guard

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/internal/threads"
	"leaderexec/signals"
)

// A signal does not say who else it was sent to. So when leaderexec gets one, it asks two
// other processes whether they got it too: the guard, which is signalled along with a whole
// systemd unit, and on a terminal a listener in the process group that the job shares.

// ListenerName is the argv[0] and command name of a GroupListener's process.
const ListenerName = "leader-signals"

const (
	// sameSignalWithin is how long ago a signal may have arrived to count as the one asked about.
	sameSignalWithin = time.Second
	// answerPatience bounds the wait for a process that may be frozen.
	answerPatience = time.Second
)

// A signalLog remembers when each signal last arrived.
type signalLog struct {
	incoming chan os.Signal
	arrived  map[os.Signal]clock.Instant
}

func newSignalLog() *signalLog {
	return &signalLog{incoming: make(chan os.Signal, 16), arrived: map[os.Signal]clock.Instant{}}
}

func (l *signalLog) record(sig os.Signal) { l.arrived[sig] = clock.Now() }

// take reports whether sig has just arrived, and forgets it.
func (l *signalLog) take(sig syscall.Signal) bool {
	signals.Settle()
	for range len(l.incoming) {
		l.record(<-l.incoming)
	}
	at, arrived := l.arrived[sig]
	delete(l.arrived, sig)
	return arrived && clock.Now().Sub(at) < sameSignalWithin
}

// Got reports whether the guard has just been sent sig. Unlike the other methods, it waits for an answer.
func (g *Guard) Got(sig syscall.Signal) bool {
	for range len(g.got) {
		<-g.got // The late answer to an earlier question.
	}
	g.send(message{kind: orderGot, a: int64(sig)})
	select {
	case got := <-g.got:
		return got
	case <-g.dead:
	case <-time.After(answerPatience):
	}
	return false
}

// A GroupListener is a process in this one's process group that only notes signals.
// The guard cannot be that process: a SIGKILL or SIGSTOP for the group must miss it.
type GroupListener struct {
	process            *os.Process
	questions, answers *os.File
}

// ListenToGroup starts one. Call it within [Supervise], and Close it before exiting.
func ListenToGroup() (*GroupListener, error) {
	input, questions, inputErr := os.Pipe()
	defer input.Close()
	answers, output, outputErr := os.Pipe()
	defer output.Close()
	l := &GroupListener{questions: questions, answers: answers}
	err := errors.Join(inputErr, outputErr)
	if err == nil {
		l.process, err = os.StartProcess(Self(), []string{ListenerName}, &os.ProcAttr{Env: guardEnv(), Files: []*os.File{input, output, os.Stderr}})
	}
	if err != nil {
		return nil, errors.Join(err, questions.Close(), answers.Close())
	}
	return l, nil
}

// Got reports whether the group has just been sent sig. After one error, it always fails.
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
	return answer[0] == 1, err
}

// Close returns when the process has gone.
func (l *GroupListener) Close() {
	_, _, _ = l.process.Kill(), l.questions.Close(), l.answers.Close()
	_, _ = l.process.Wait()
}

// listen is a GroupListener's process. It ends when its parent does.
func listen() int {
	log := newSignalLog()
	for _, sig := range signals.Catchable() {
		signal.Notify(log.incoming, sig)
	}
	signals.IgnoreReserved()
	Rename(ListenerName)
	threads.Reserve(guardThreads)
	questions := make(chan syscall.Signal)
	go func() {
		defer close(questions)
		for number := []byte{0}; ; questions <- syscall.Signal(number[0]) {
			if _, err := os.Stdin.Read(number); err != nil {
				return
			}
		}
	}()
	for {
		select {
		case sig := <-log.incoming:
			log.record(sig)
		case sig, open := <-questions:
			if !open {
				return 0
			}
			_, _ = os.Stdout.Write([]byte{byte(flag(log.take(sig)))})
		}
	}
}
