package guard

import (
	"encoding/gob"
	"os"
	"slices"
	"syscall"
	"testing"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/protocol"
)

// These tests start no guard process. The end-to-end tests in testscripts do.

const (
	past   clock.Instant = 1
	future               = clock.Never - 1
)

// replay has g read the given events, and returns those that it passes on.
func replay(t *testing.T, g *Guard, events []protocol.Event) []protocol.Event {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	encoder := gob.NewEncoder(writer)
	for _, event := range events {
		if err := encoder.Encode(event); err != nil {
			t.Fatal(err)
		}
	}
	_ = writer.Close()

	g.socket = reader
	g.events = make(chan protocol.Event, 32)
	g.readEvents()
	close(g.events)
	var passedOn []protocol.Event
	for event := range g.events {
		passedOn = append(passedOn, event)
	}
	return passedOn
}

func TestWhichEventsArePassedOn(t *testing.T) {
	type events = []protocol.Event
	killed := protocol.Event{Kind: protocol.Exited, Status: 137, Signalled: true}
	killedByUs := protocol.Event{Kind: protocol.Exited, Status: 137, Signalled: true, Asked: true}
	exited137 := protocol.Event{Kind: protocol.Exited, Status: 137}
	guardKills := protocol.Event{Kind: protocol.Killing, Text: "seen by the guard"}
	empty := protocol.Event{Kind: protocol.Empty}
	for _, tt := range []struct {
		name             string
		killAt           clock.Instant
		killedByWatchdog string
		sent, want       events
	}{
		{name: "answers are not", sent: events{{Kind: protocol.Pong}, {Kind: protocol.NoSignal}}},
		{name: "someone else's SIGKILL", killAt: future, sent: events{killed}, want: events{killed}},
		{name: "the watchdog's SIGKILL", killAt: past, sent: events{killed}, want: events{killedByUs}},
		{name: "a plain exit 137", killAt: past, sent: events{exited137}, want: events{exited137}},
		{
			name:             "the watchdog's kill is reported",
			killedByWatchdog: "job",
			sent:             events{empty, empty},
			want:             events{{Kind: protocol.Killing, Text: "job"}, empty, empty},
		},
		{
			name:             "but not in addition to the guard's",
			killedByWatchdog: "job",
			sent:             events{guardKills, empty},
			want:             events{guardKills, empty},
		},
	} {
		g := &Guard{killAt: tt.killAt, graceEnds: clock.Never, killedByWatchdog: tt.killedByWatchdog}
		if got := replay(t, g, tt.sent); !slices.Equal(got, tt.want) {
			t.Errorf("%s: got %+v, want %+v", tt.name, got, tt.want)
		}
	}
}

func TestWhenTheWatchdogSweeps(t *testing.T) {
	job := []int{10}
	for _, tt := range []struct {
		name  string
		guard *Guard
		want  bool
	}{
		{name: "before the kill time", guard: &Guard{commands: job, killAt: future, graceEnds: future}},
		{name: "at the kill deadline", guard: &Guard{commands: job, killAt: past, graceEnds: future}, want: true},
		{name: "at the end of grace", guard: &Guard{commands: job, killAt: future, graceEnds: past}, want: true},
		{name: "a start is unanswered", guard: &Guard{starting: true, killAt: past, graceEnds: future}, want: true},
		{name: "the tree is empty", guard: &Guard{killAt: past, graceEnds: past}},
		{name: "the guard's PID may be reused", guard: &Guard{commands: job, reaped: true, killAt: past}},
	} {
		target, _ := tt.guard.planSweep() // This only decides. It kills nothing.
		if got := target != nil; got != tt.want {
			t.Errorf("%s: sweeps = %v, want %v", tt.name, got, tt.want)
		}
	}
}

// The watchdog's goroutine may not run at all between the end of the job and the start of a hook.
func TestKillingTheJobDoesNotCarryOverToTheNextHook(t *testing.T) {
	for name, events := range map[string][]protocol.Event{
		"the job was killed":      {{Kind: protocol.Started, PID: 10}, {Kind: protocol.Empty}},
		"the job could not start": {{Kind: protocol.Refused, Errno: syscall.ENOENT}},
	} {
		g := &Guard{killAt: future, graceEnds: clock.Never}
		g.Run(protocol.Command{Path: "job"})
		g.Stop(0)
		if target, _ := g.planSweep(); target == nil {
			t.Errorf("%s: the job is not killed", name)
		}
		replay(t, g, events)
		g.Run(protocol.Command{Path: "hook", Hook: true})
		if target, _ := g.planSweep(); target != nil {
			t.Errorf("%s: the hook is killed", name)
		}
	}
}

func TestAStopOfAnEmptyTreeDoesNotApplyToTheNextCommand(t *testing.T) {
	g := &Guard{killAt: clock.Never, graceEnds: clock.Never}
	g.Stop(0)
	g.Run(protocol.Command{Path: "hook"})
	if got := g.killTime(); got != clock.Never {
		t.Errorf("the hook would be killed at %d", got)
	}
}
