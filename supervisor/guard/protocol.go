package guard

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"syscall"
)

// A message goes either way between the two processes. They are one binary, so
// the form has no version. It is not JSON, because arguments need not be UTF-8.
type message struct {
	kind kind
	// What a and b mean depends on the kind.
	a, b      int64
	text      string
	args, env []string
}

type kind uint8

// Orders to the guard.
const (
	orderIgnore    kind = iota // a: a signal that commands start out ignoring
	orderWill                  // args, env: what to become if the supervisor dies
	orderRenewer               // args, env: what to run while the tree cannot be killed
	orderShare                 // text: a file to lock for life
	orderExtend                // a, b: when to send the stop signal, and when to kill
	orderStopSig               // a: the stop signal
	orderRun                   // text: the path; args, env; a: Streams; b: Placement
	orderSignal                // a: a signal for the command
	orderAskToStop             // a: a request to stop for the command; b: 1 if it has been delivered
	orderStop                  // a: when to kill; b: when every process gets the stop signal
	orderGot                   // a: a signal that the guard may have been sent too
	orderSurvey                // look at what the command left behind
	orderTell                  // text: a warm job's line, or nothing for never
	orderAnswer                // show a sign of life
	orderDismiss
)

// Reports from the guard.
const (
	reportStarted kind = iota + 128 // a: the process ID; b: its Streams
	reportRefused                   // a: an errno, or 0 if the deadline has passed; b: its Streams
	reportOverdue
	reportExited     // a: the wait status; b: 1 if the guard had begun to stop it
	reportHookExited // the same
	reportAnswered   // a: 1 if the warm job has been told, and not that it never will be
	reportEmpty      // a: the wait status of the last process to end after the command
	reportLeftovers  // text: their names
	reportKilling    // text: their names
	reportSurvivors  // text: why; a: 1 if they cannot be signalled
	reportTrouble    // text: what failed
	reportGot        // a: 1 if it was
	reportSurveyed   // a: the Work
	reportAnswer
)

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func (m message) appendTo(out []byte) []byte {
	out = binary.AppendVarint(binary.AppendVarint(append(out, byte(m.kind)), m.a), m.b)
	out = appendText(out, m.text)
	for _, list := range [...][]string{m.args, m.env} {
		out = binary.AppendVarint(out, int64(len(list)))
		for _, text := range list {
			out = appendText(out, text)
		}
	}
	return out
}

func appendText(out []byte, text string) []byte {
	return append(binary.AppendVarint(out, int64(len(text))), text...)
}

// decoder keeps its first error, after which it yields zeros.
type decoder struct {
	in  *bufio.Reader
	err error
}

func (d *decoder) number() (n int64) {
	if d.err == nil {
		n, d.err = binary.ReadVarint(d.in)
	}
	if d.err != nil {
		return 0
	}
	return n
}

func (d *decoder) text() string {
	text := make([]byte, d.number())
	if d.err == nil {
		_, d.err = io.ReadFull(d.in, text)
	}
	return string(text)
}

func (d *decoder) list() []string {
	list := make([]string, d.number())
	for i := range list {
		list[i] = d.text()
	}
	return list
}

func readMessage(in *bufio.Reader) (message, error) {
	first, err := in.ReadByte()
	d := decoder{in: in, err: err}
	m := message{kind: kind(first), a: d.number(), b: d.number(), text: d.text(), args: d.list(), env: d.list()}
	return m, d.err
}

// peerIsGone tells the other process's end, which is noticed elsewhere, from a write that failed.
func peerIsGone(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, os.ErrClosed)
}
