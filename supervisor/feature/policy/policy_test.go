package policy

import (
	"errors"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/hold"
	"leaderexec/lock/feature/wait"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

func TestRejoin(t *testing.T) {
	const least = 15 * time.Second
	const exits = time.Duration(-1)
	// The cases are consecutive attempts of one candidate.
	rejoin := Rejoin{MinBackoff: least, Log: zerolog.Nop()}
	for _, tt := range []struct {
		name   string
		result supervisor.Result
		want   time.Duration
	}{
		{"lost", supervisor.Result{Reason: lease.Lost}, 0},
		{"preempted", supervisor.Result{Reason: lease.Preempted}, 0},
		{"stepped down", supervisor.Result{Reason: lease.StepDown}, least},
		{"first failure", supervisor.Result{Reason: lease.Unhealthy}, least},
		{"second failure", supervisor.Result{Reason: lease.HookFailed}, 2 * least},
		{"a loss does not reset it", supervisor.Result{Reason: lease.Lost}, 0},
		{"third failure", supervisor.Result{Reason: lease.Unhealthy}, 4 * least},
		{"failure after a long term", supervisor.Result{Reason: lease.Unhealthy, Lasted: yield.MaxPenalty + 1}, least},
		{"the command exited", supervisor.Result{Reason: lease.Exited}, exits},
		{"--max-run", supervisor.Result{Reason: lease.OutOfTime}, exits},
		{"no term", supervisor.Result{}, exits},
		{"asked to stop", supervisor.Result{Reason: lease.Lost, StoppedBy: syscall.SIGTERM}, exits},
		{"the job cannot be killed", supervisor.Result{Reason: lease.Lost, MustExit: true}, exits},
	} {
		got := exits
		if feature, again := rejoin.Next(tt.result, lease.Now{}); again {
			got = feature.(wait.RejoinDelay).Until.Sub(0)
		}
		if got != tt.want {
			t.Errorf("%s: the back-off is %v, want %v", tt.name, got, tt.want)
		}
	}
}

func TestFailIfInterrupted(t *testing.T) {
	for _, tt := range []struct {
		run        lease.RunResult
		exit, want int
	}{
		{lease.Succeeded, 0, 0},
		{lease.Interrupted, 0, 75},
		{lease.Interrupted, 143, 143},
	} {
		result := supervisor.Result{Run: tt.run, Exit: tt.exit}
		FailIfInterrupted(nil, &result)
		if result.Exit != tt.want {
			t.Errorf("%+v: got %d", tt, result.Exit)
		}
	}
}

// failingEditor fails every edit with err, which may be nil.
type failingEditor struct{ err error }

func (e failingEditor) Edit(string, time.Duration, edit.Edit) (edit.Result, error) {
	return edit.Result{View: election.View{Observation: new(election.Observation)}}, e.err
}

func TestOnlyADeclaredSlotIsRefused(t *testing.T) {
	pool := lease.Editable(lease.Record{Name: "pool", Version: 1})
	lease.DeclareSlots(2).Apply(pool.Annotations)
	for name, wantRefused := range map[string]bool{"pool-0": true, "pool-1": true, "pool-2": false} {
		if err := checkPool(pool, []string{"other", name}); (err != nil) != wantRefused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAPoolThatMayNotBeReadIsIgnored(t *testing.T) {
	names := []string{"pr-12"}
	if err := RefuseSlotNames(failingEditor{lease.ErrRefused}, names, 0); err != nil {
		t.Errorf("a refusal gives %v", err)
	}
	if err := RefuseSlotNames(failingEditor{os.ErrDeadlineExceeded}, names, 0); err == nil {
		t.Error("an outage gives no error")
	}
}

func TestExtendExisting(t *testing.T) {
	for _, tt := range []struct {
		name                         string
		attemptErr, editErr, wantErr error
		wantRetry                    bool
	}{
		{name: "another error", attemptErr: election.ErrBusy, wantErr: election.ErrBusy},
		{name: "extended", attemptErr: hold.ErrAlreadyHeld},
		{name: "vanished", attemptErr: hold.ErrAlreadyHeld, editErr: hold.ErrGone, wantErr: hold.ErrAlreadyHeld, wantRetry: true},
		{name: "failed", attemptErr: hold.ErrAlreadyHeld, editErr: os.ErrClosed, wantErr: os.ErrClosed},
	} {
		result, retry := Hold{}.ExtendExisting(failingEditor{tt.editErr}, supervisor.Result{Err: tt.attemptErr})
		if retry != tt.wantRetry || !errors.Is(result.Err, tt.wantErr) {
			t.Errorf("%s: got %v, retry %v", tt.name, result.Err, retry)
		}
	}
}

func TestAMissingHoldFailsOnlyACallWithoutACommand(t *testing.T) {
	ours := lease.Record{Spec: lease.Spec{Holder: "me"}}
	unanswered := &supervisor.UnfinishedRelease{}
	for _, tt := range []struct {
		name       string
		hasCommand bool
		result     supervisor.Result
		wantErr    bool
	}{
		{"ended by someone", false, supervisor.Result{Reason: lease.Exited}, true},
		{"ended, but a command ran", true, supervisor.Result{Reason: lease.Exited}, false},
		{"no answer", false, supervisor.Result{Reason: lease.Exited, LastSeen: ours, Unreleased: unanswered}, true},
		{"already resumed", false, supervisor.Result{Reason: lease.Exited, LastSeen: ours}, false},
		{"no term", false, supervisor.Result{}, false},
	} {
		result := Hold{Identity: "me", HasCommand: tt.hasCommand, Log: zerolog.Nop()}.Verify(tt.result)
		if (result.Err != nil) != tt.wantErr {
			t.Errorf("%s: got %v", tt.name, result.Err)
		}
	}
}
