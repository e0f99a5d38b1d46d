package keeper

import (
	"encoding/gob"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// These tests start no process, and send no signal. The end-to-end tests in testscripts do.

const (
	past   clock.Instant = 1
	future               = clock.Never - 1
)

// checkEvents compares the kinds of all events that k has reported.
func checkEvents(t *testing.T, k *keeper, want ...protocol.EventKind) {
	t.Helper()
	var got []protocol.EventKind
	decoder := gob.NewDecoder(&k.outbox)
	for {
		var event protocol.Event
		if decoder.Decode(&event) != nil {
			break
		}
		got = append(got, event.Kind)
	}
	if !slices.Equal(got, want) {
		t.Errorf("events = %v, want %v", got, want)
	}
}

func TestALateRenewalDoesNotReviveTheTerm(t *testing.T) {
	k := newKeeper(0)
	k.extend(protocol.Extend{StopAt: past, KillAt: future - 10})
	k.extend(protocol.Extend{StopAt: future, KillAt: future})
	if !k.overdue || k.killAt != future-10 {
		t.Errorf("overdue = %v, killAt = %d; want the first deadlines to stand", k.overdue, k.killAt)
	}
	k.extend(protocol.Extend{StopAt: past, KillAt: past})
	if k.killAt != past {
		t.Error("an overdue kill deadline could not be brought forward")
	}
	checkEvents(t, k, protocol.Overdue)
}

func TestEachSerialIsAcknowledgedOnce(t *testing.T) {
	k := newKeeper(0)
	for _, serial := range []uint64{0, 1, 1, 2} {
		k.extend(protocol.Extend{StopAt: future, KillAt: future, Serial: serial})
	}
	checkEvents(t, k, protocol.Extended, protocol.Extended)
}

func TestNothingStartsAfterTheDeadline(t *testing.T) {
	k := newKeeper(0)
	k.extend(protocol.Extend{StopAt: past, KillAt: future})
	k.run(protocol.Command{Path: filepath.Join(t.TempDir(), "never-run")})
	decoder := gob.NewDecoder(&k.outbox)
	// A refusal with no Errno means that the guard did not even try.
	for _, want := range []protocol.Event{{Kind: protocol.Overdue}, {Kind: protocol.Refused}} {
		var got protocol.Event
		if err := decoder.Decode(&got); err != nil || got != want {
			t.Errorf("event = %+v, %v, want %+v", got, err, want)
		}
	}
}

func TestActivate(t *testing.T) {
	type kinds = []protocol.EventKind
	activated := kinds{protocol.Activated, protocol.PipeClosed}
	for _, tt := range []struct {
		name, line string
		stopAt     clock.Instant
		stopping   bool
		read       string
		events     kinds
	}{
		{name: "in time", line: "7", stopAt: future, read: "7\n", events: activated},
		{name: "too late", line: "7", stopAt: past, events: kinds{protocol.Overdue}},
		{name: "while stopping", line: "7", stopAt: future, stopping: true},
		{name: "closing is never too late", stopAt: past, events: kinds{protocol.Overdue, protocol.PipeClosed}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var ends [2]int
			if err := syscall.Pipe(ends[:]); err != nil {
				t.Fatal(err)
			}
			reader := os.NewFile(uintptr(ends[0]), "pipe")
			defer reader.Close()
			k := newKeeper(0)
			k.pipe = &pipe{reader: ends[0], writer: ends[1]}
			k.stopAt = tt.stopAt
			k.stopping = tt.stopping

			k.activate(tt.line)
			checkEvents(t, k, tt.events...)
			if k.pipe != nil {
				k.closePipe()
			}
			if read, err := io.ReadAll(reader); err != nil || string(read) != tt.read {
				t.Errorf("the job read %q, %v, want %q", read, err, tt.read)
			}
		})
	}
}

func TestWhoGetsTheStopSignalEarly(t *testing.T) {
	const guard, session, command, signalledByOthers = 1, 5, 10, 30
	worker := tree.Process{PID: 11, Parent: command, Session: session}
	for _, tt := range []struct {
		name       string
		commandPID int
		p          tree.Process
		want       bool
	}{
		{name: "the command", commandPID: command, p: tree.Process{PID: command}, want: true},
		{name: "a worker of a running command", commandPID: command, p: worker},
		{name: "a worker after the command's exit", p: worker, want: true},
		{name: "a daemon", p: tree.Process{PID: 20, Parent: guard, Session: 20}, want: true},
		{name: "a daemon's worker", p: tree.Process{PID: 21, Parent: 20, Session: 20}},
		{name: "probably signalled", p: tree.Process{PID: signalledByOthers, Parent: guard, Session: session}},
	} {
		k := &keeper{commandPID: tt.commandPID, tree: tree.Tree{Root: guard}}
		k.probablySignalled = []int{signalledByOthers}
		if got := k.isDueEarly(tt.p, session); got != tt.want {
			t.Errorf("%s: isDueEarly = %v, want %v", tt.name, got, tt.want)
		}
	}
}

func TestReasonToRenew(t *testing.T) {
	refusal := errors.New("the stop signal was refused")
	survivors := errors.New("SIGKILL has failed")
	for _, tt := range []struct {
		name                     string
		noLease, orphaned        bool
		refusal, survivors, want error
	}{
		{name: "the tree is dying normally"},
		{name: "the supervisor may be frozen", refusal: refusal, want: refusal},
		{name: "the supervisor is dead, so SIGKILL is tried first", orphaned: true, refusal: refusal},
		{name: "SIGKILL has failed", orphaned: true, refusal: refusal, survivors: survivors, want: survivors},
		{name: "a warm standby", noLease: true, survivors: survivors},
	} {
		k := &keeper{stopAt: past, orphaned: tt.orphaned}
		if tt.noLease {
			k.stopAt = clock.Never
		}
		k.refusal = tt.refusal
		k.killing.Survivors = tt.survivors
		if got := k.reasonToRenew(); !errors.Is(got, tt.want) {
			t.Errorf("%s: reasonToRenew = %v, want %v", tt.name, got, tt.want)
		}
	}
}

func TestEachKindOfFailureIsReportedOnce(t *testing.T) {
	k := newKeeper(0)
	for _, kind := range []failureKind{waitFailed, waitFailed, tableUnreadable} {
		k.reportFailure(kind, syscall.EPERM)
	}
	checkEvents(t, k, protocol.Failure, protocol.Failure)
}

func TestWhichLeftoversMayBeWorkers(t *testing.T) {
	l := leftovers{fromHooks: []int{20}}
	worker := tree.Process{PID: 10, Parent: 1}
	members := []tree.Process{worker, {PID: 20, Parent: 1}, {PID: 21, Parent: 20}, {PID: 11, Parent: 10, Zombie: true}}
	if got := l.possibleWorkers(&tree.Tree{Root: 1}, members); !slices.Equal(got, []tree.Process{worker}) {
		t.Errorf("workers = %+v, want only %+v", got, worker)
	}
}

func TestWhenLeftoversAreBusy(t *testing.T) {
	before := usage{cpu: time.Second, bytes: 1 << 20}
	for _, tt := range []struct {
		name          string
		now           usage
		working, want bool
	}{
		{name: "idle", now: before},
		{name: "almost idle", now: usage{cpu: before.cpu + busyCPU - 1, bytes: before.bytes + busyBytes - 1}},
		{name: "computing", now: usage{cpu: before.cpu + busyCPU, bytes: before.bytes}, want: true},
		{name: "copying", now: usage{cpu: before.cpu, bytes: before.bytes + busyBytes}, want: true},
		{name: "waiting for a disk", now: before, working: true, want: true},
		{name: "the counters have fallen"},
	} {
		l := leftovers{lastUsage: map[int]usage{10: before}}
		workers := []tree.Process{{PID: 10, CPU: tt.now.cpu, Working: tt.working}}
		if got := l.measure(workers, func(int) uint64 { return tt.now.bytes }); got != tt.want {
			t.Errorf("%s: busy = %v, want %v", tt.name, got, tt.want)
		}
	}
}

func TestLaunchGivesOnlyAScriptToTheShell(t *testing.T) {
	path := filepath.Join(t.TempDir(), "program")
	direct := []string{path, "program", "arg"}
	viaShell := []string{"/bin/sh", "sh", path, "arg"}
	for _, tt := range []struct {
		name, content string
		execErr       error
		lastCall      []string
	}{
		{name: "a script", content: "echo\n", execErr: syscall.ENOEXEC, lastCall: viaShell},
		{name: "a foreign binary", content: "\x7fELF\x00", execErr: syscall.ENOEXEC, lastCall: direct},
		{name: "no permission", content: "echo\n", execErr: syscall.EACCES, lastCall: direct},
	} {
		if err := os.WriteFile(path, []byte(tt.content), 0o600); err != nil {
			t.Fatal(err)
		}
		var lastCall []string
		_ = Launch(path, []string{"program", "arg"}, func(path string, args []string) error {
			lastCall = append([]string{path}, args...)
			return tt.execErr
		})
		if !slices.Equal(lastCall, tt.lastCall) {
			t.Errorf("%s: ran %q, want %q", tt.name, lastCall, tt.lastCall)
		}
	}
}

func TestListenerAnswer(t *testing.T) {
	for _, tt := range []struct {
		arrived bool
		uptime  time.Duration
		want    byte
	}{
		{arrived: true, want: byte(syscall.SIGTERM)},
		{uptime: listenerWarmUp - 1, want: protocol.TooEarly},
		{uptime: listenerWarmUp, want: protocol.NotReceived},
	} {
		if got := listenerAnswer(syscall.SIGTERM, tt.arrived, tt.uptime); got != tt.want {
			t.Errorf("listenerAnswer(%v, %v) = %d, want %d", tt.arrived, tt.uptime, got, tt.want)
		}
	}
}
