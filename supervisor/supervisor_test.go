package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/signals"
	"leaderexec/supervisor/term"
)

func TestOutcomeFor(t *testing.T) {
	for _, tt := range []struct {
		reason lease.Reason
		result lease.RunResult
		exit   int
		faulty bool
	}{
		{lease.OutOfTime, lease.Failed, 124, true},
		{lease.Lost, lease.Interrupted, 75, true},
		{lease.Unhealthy, lease.Interrupted, 75, true},
		{lease.HookFailed, lease.Interrupted, 75, true},
		{lease.Preempted, lease.Interrupted, 75, false},
		{lease.StepDown, lease.Interrupted, 75, false},
		{lease.Exited, lease.Interrupted, term.CommandsStatus, false},
	} {
		want := lease.Outcome{Reason: tt.reason, Result: tt.result, Exit: tt.exit, Faulty: tt.faulty}
		if got := outcomeFor(tt.reason); got != want {
			t.Errorf("outcomeFor(%s) = %+v, want %+v", tt.reason, got, want)
		}
	}
}

func TestResultOf(t *testing.T) {
	stopped := ResultOf(fmt.Errorf("editing: %w", StopError{Signal: syscall.SIGTERM}))
	if stopped.Err != nil || stopped.Exit != 143 || stopped.StoppedBy != syscall.SIGTERM {
		t.Errorf("a wrapped StopError gives %+v", stopped)
	}
	failed := ResultOf(os.ErrPermission)
	if !errors.Is(failed.Err, os.ErrPermission) || failed.IsFinal() {
		t.Errorf("another error gives %+v", failed)
	}
}

func TestLingerAfter(t *testing.T) {
	explicit := LeftoverPolicy{Linger: new(time.Minute)}
	for _, tt := range []struct {
		name   string
		policy LeftoverPolicy
		exit   term.Exit
		want   time.Duration
	}{
		{"success", LeftoverPolicy{}, term.Exit{}, 5 * time.Second},
		{"failure", LeftoverPolicy{}, term.Exit{Status: 1}, time.Second},
		{"signal", LeftoverPolicy{}, term.Exit{Status: 143, Signalled: true}, 0},
		{"--linger applies to every exit", explicit, term.Exit{Status: 143, Signalled: true}, time.Minute},
	} {
		if got := tt.policy.lingerAfter(tt.exit); got != tt.want {
			t.Errorf("%s: got %v, want %v", tt.name, got, tt.want)
		}
	}
}

func TestExplainExecError(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for _, tt := range []struct {
		name    string
		program Program
		errno   syscall.Errno
		status  int
		mention string
	}{
		{"missing file", Program{Path: missing}, syscall.ENOENT, 127, missing},
		{"missing script", Program{Path: "/bin/sh", Script: missing}, syscall.ENOENT, 127, missing},
		{"missing interpreter", Program{Path: "/bin/sh"}, syscall.ENOENT, 127, "interpreter"},
		{"no permission", Program{Path: "/bin/sh"}, syscall.EACCES, 126, "noexec"},
	} {
		tt.program.Args = []string{"job"}
		status, err := tt.program.ExplainExecError(tt.errno)
		if status != tt.status || !strings.Contains(err.Error(), tt.mention) {
			t.Errorf("%s: got %d and %q, want %d and %q", tt.name, status, err, tt.status, tt.mention)
		}
	}
}

func TestTermEnvironmentHidesAnOuterTerm(t *testing.T) {
	var plan Plan
	plan.Election.Identity = "me"
	plan.Job.Env = []string{"A=1", "LEADER_IDENTITY=outer", "LEADER_PERIOD=outer", "LEADER_LEASE=outer"}
	plan.Job.Variables = []VariableSource{SlotVariable}
	held := election.Holding{Leases: []election.HeldLease{{Name: "a"}, {Name: "b"}}, Token: 7, Slot: 2}

	want := []string{"A=1", "LEADER_IDENTITY=me", "LEADER_LEASE=a,b", "LEADER_FENCING_TOKEN=7", "LEADER_SLOT=2"}
	if got := plan.termEnvironment(held); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if plan.Job.Env[1] != "LEADER_IDENTITY=outer" {
		t.Errorf("the plan was modified: %q", plan.Job.Env)
	}
}

func TestOnlyACronLineHasSIGINTReplaced(t *testing.T) {
	for _, tt := range []struct {
		cronLine  bool
		sig, want syscall.Signal
	}{
		{false, syscall.SIGINT, syscall.SIGINT},
		{true, syscall.SIGINT, syscall.SIGTERM},
		{true, syscall.SIGQUIT, syscall.SIGQUIT},
	} {
		plan := Plan{Job: Job{Program: Program{CronLine: tt.cronLine}}, Stopping: StopPolicy{Signal: syscall.SIGTERM}}
		if got := plan.signalForJob(tt.sig); got != tt.want {
			t.Errorf("%+v: got %v", tt, got)
		}
	}
}

// newWithSignals returns a Supervisor whose signals come from the returned channel.
func newWithSignals(plan Plan) (*Supervisor, chan<- os.Signal) {
	received := make(chan os.Signal, 1)
	return New(plan, &signals.Subscription{C: received}, zerolog.Nop()), received
}

func TestASlowObserverLosesOnlyItsOldestEvents(t *testing.T) {
	const extra = 10
	published := make(chan struct{})
	var exits []int
	observer := Observer{
		Kinds: []EventKind{TermEnded},
		Run: func(_ context.Context, _ *Supervisor, events <-chan *Event) {
			<-published
			for event := range events {
				exits = append(exits, event.Exit)
			}
		},
	}
	s, _ := newWithSignals(Plan{Features: Features{Observers: []Observer{observer}}})
	s.Run(func() Result {
		for i := range eventQueueLength + extra {
			s.Publish(Event{Kind: TermEnded, Exit: i})
			s.Publish(Event{Kind: Renewal, Exit: -1})
		}
		close(published)
		return Result{}
	})
	s.Publish(Event{Kind: TermEnded}) // An event after the end is dropped.

	if len(exits) != eventQueueLength || exits[0] != extra || !slices.IsSorted(exits) {
		t.Errorf("the observer received %v", exits)
	}
}

func TestInterruptibleWaitsForTheWorkThatItCancels(t *testing.T) {
	s, send := newWithSignals(Plan{})
	send <- syscall.SIGTERM
	returned := false
	err := s.Interruptible(func(ctx context.Context) error {
		<-ctx.Done()
		returned = true
		return ctx.Err()
	})
	if StoppedBy(err) != syscall.SIGTERM || !returned {
		t.Errorf("got %v; the work has returned: %v", err, returned)
	}
}
