package protocol

import (
	"bytes"
	"encoding/gob"
	"os"
	"reflect"
	"syscall"
	"testing"

	"leaderexec/internal/clock"
	"leaderexec/signals"
)

func roundTrip[T any](t *testing.T, sent T) {
	t.Helper()
	var wire bytes.Buffer
	if err := gob.NewEncoder(&wire).Encode(sent); err != nil {
		t.Fatal(err)
	}
	var received T
	if err := gob.NewDecoder(&wire).Decode(&received); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(received, sent) {
		t.Errorf("received %+v, want %+v", received, sent)
	}
}

func TestEveryOrderArrivesUnchanged(t *testing.T) {
	command := Command{
		Path:      "/bin/job",
		Dir:       "/srv",
		Args:      []string{"job", "", "not UTF-8: \xff\xfe"},
		Env:       []string{"A=b\nc"},
		Hook:      true,
		Placement: signals.Foreground,
	}
	roundTrip(t, []Order{
		Setup{StopSignal: syscall.SIGQUIT, Ignored: []syscall.Signal{syscall.SIGHUP}, Renewer: command},
		Extend{StopAt: 10, KillAt: clock.Never, Serial: 3},
		Run{Command: command},
		Run{},
		Signal{Number: syscall.SIGTERM, Group: true, Once: true},
		Delivered{Number: syscall.SIGTERM, Group: true},
		Stop{KillAt: clock.Never},
		Activate{Line: "7"},
		AskSignal{Number: syscall.SIGINT},
		Survey{},
		StopStraySleeps{},
		Detach{},
		Ping{},
		Dismiss{},
	})
}

func TestEventsArriveUnchanged(t *testing.T) {
	for _, event := range []Event{
		{Kind: Started, PID: 12},
		{Kind: Refused, Hook: true, Errno: syscall.ENOENT},
		{Kind: Exited, Status: 137, Asked: true, Signalled: true},
		{Kind: Survivors, Text: "name \xff (PID 12)", Unkillable: true},
		{Kind: Surveyed, Unfinished: true, Busy: true},
		{Kind: Extended, Serial: 3},
	} {
		roundTrip(t, event)
	}
}

func TestLastQuarter(t *testing.T) {
	for _, tt := range []struct {
		name              string
		now, killAt, want clock.Instant
	}{
		{name: "ahead", now: 100, killAt: 500, want: 400},
		{name: "now", now: 100, killAt: 100, want: 100},
		{name: "past", now: 100, killAt: 20, want: 20},
		{name: "never", now: 100, killAt: clock.Never, want: clock.Never},
	} {
		if got := LastQuarter(tt.now, tt.killAt); got != tt.want {
			t.Errorf("%s: LastQuarter = %d, want %d", tt.name, got, tt.want)
		}
	}
}

func TestPeerIsGone(t *testing.T) {
	for cause, want := range map[error]bool{
		syscall.EPIPE:      true,
		syscall.ECONNRESET: true,
		os.ErrClosed:       true,
		syscall.ENOBUFS:    false,
		syscall.EPERM:      false,
	} {
		err := &os.PathError{Op: "write", Path: "guard", Err: cause}
		if got := PeerIsGone(err); got != want {
			t.Errorf("PeerIsGone(%v) = %v, want %v", err, got, want)
		}
	}
}
