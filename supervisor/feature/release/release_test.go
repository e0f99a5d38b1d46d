package release

import (
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/clock"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
	"leaderexec/supervisor/guard/protocol"
)

var (
	errStopped = supervisor.StopError{Signal: syscall.SIGTERM}
	leases     = []string{"a", "b"}
)

// fakeSupervisor records the calls, and fails each edit with err.
type fakeSupervisor struct {
	err      error
	edited   []string
	deferred []supervisor.UnfinishedRelease
}

func (s *fakeSupervisor) Edit(name string, _ time.Duration, _ edit.Edit) (edit.Result, error) {
	s.edited = append(s.edited, name)
	return edit.Result{View: election.View{Observation: new(election.Observation)}}, s.err
}

func (s *fakeSupervisor) ReportUnfinishedRelease(unfinished supervisor.UnfinishedRelease) {
	s.deferred = append(s.deferred, unfinished)
}

// newPID1 returns a Finisher that keeps its markers in the directory.
func newPID1(directory, location string) *Finisher {
	f := New(Options{Leases: leases, Now: clock.Now, Log: zerolog.Nop()})
	f.markers = newMarkers(directory, location, leases)
	return f
}

// die drops the Finisher's locks, as the end of its process would.
func die(f *Finisher) {
	_ = f.markers.current.Close()
	_ = f.markers.kept.Close()
}

func TestAfterRestartReleasesOnlyOnProof(t *testing.T) {
	failed := lease.Outcome{Reason: lease.Exited, Result: lease.Failed, Exit: 3}
	for _, tt := range []struct {
		name     string
		location string
		// then happens to the predecessor after its attempt has begun.
		then func(*Finisher)
		// want is nil if nothing may be released.
		want *lease.Outcome
	}{
		{name: "killed", location: "here", then: die, want: &lease.Killed},
		{name: "still alive", location: "here", then: func(*Finisher) {}},
		{name: "killed, but another store", location: "elsewhere", then: die},
		{name: "released by itself", location: "here", then: func(f *Finisher) {
			f.AfterAttempt(nil, supervisor.Result{})
			die(f)
		}},
		{name: "its job cannot be killed", location: "here", then: func(f *Finisher) {
			f.AfterAttempt(nil, supervisor.Result{MustExit: true, Unreleased: &supervisor.UnfinishedRelease{}})
		}},
		{name: "its release failed", location: "here", want: &failed, then: func(f *Finisher) {
			f.AfterAttempt(nil, supervisor.Result{Unreleased: &supervisor.UnfinishedRelease{Outcome: failed}})
			die(f)
		}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			directory := t.TempDir()
			predecessor := newPID1(directory, tt.location)
			defer die(predecessor)
			predecessor.PrepareGuard("old", new(protocol.Setup))
			tt.then(predecessor)

			// A failing server makes the Finisher hand over what it would release.
			s := &fakeSupervisor{err: os.ErrDeadlineExceeded}
			if err := newPID1(directory, "here").AfterRestart(s); err != nil {
				t.Fatal(err)
			}
			if tt.want == nil {
				if len(s.edited) > 0 {
					t.Errorf("it tried to release %v", s.edited)
				}
				return
			}
			if len(s.deferred) != 1 || s.deferred[0].Candidate != "old" || s.deferred[0].Outcome != *tt.want {
				t.Errorf("got %+v, want the outcome %+v", s.deferred, *tt.want)
			}
		})
	}
}

func TestASignalKeepsTheMarkerForTheNextRestart(t *testing.T) {
	directory := t.TempDir()
	predecessor := newPID1(directory, "here")
	var setup protocol.Setup
	predecessor.PrepareGuard("old", &setup)
	die(predecessor)

	err := newPID1(directory, "here").AfterRestart(&fakeSupervisor{err: errStopped})
	if supervisor.StoppedBy(err) != syscall.SIGTERM {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(setup.SharedLock); err != nil {
		t.Error(err)
	}
}

func TestBeforeExit(t *testing.T) {
	inAnHour := clock.Now().Add(time.Hour)
	for _, tt := range []struct {
		name          string
		heldUntil     clock.Instant
		stoppedBy     syscall.Signal
		err           error
		wantEdited    []string
		wantReleased  bool
		wantStoppedBy syscall.Signal
	}{
		{name: "without --ride-out"},
		{name: "the server returns", heldUntil: inAnHour, wantEdited: leases, wantReleased: true},
		{name: "the server stays away", heldUntil: inAnHour, err: os.ErrDeadlineExceeded, wantEdited: leases[:1]},
		{name: "stopped before", heldUntil: inAnHour, stoppedBy: syscall.SIGINT, wantStoppedBy: syscall.SIGINT},
		{
			name: "stopped while waiting", heldUntil: inAnHour, err: errStopped,
			wantEdited: leases[:1], wantStoppedBy: syscall.SIGTERM,
		},
	} {
		s := &fakeSupervisor{err: tt.err}
		result := New(Options{Now: clock.Now, Log: zerolog.Nop()}).BeforeExit(s, supervisor.Result{
			StoppedBy:  tt.stoppedBy,
			Unreleased: &supervisor.UnfinishedRelease{Leases: leases, HeldUntil: tt.heldUntil},
		})
		released := result.Unreleased == nil
		editsMatch := slices.Equal(s.edited, tt.wantEdited)
		if !editsMatch || released != tt.wantReleased || result.StoppedBy != tt.wantStoppedBy {
			t.Errorf("%s: edited %v, released %v, stopped by %d", tt.name, s.edited, released, result.StoppedBy)
		}
	}
}

func TestRecordTimeout(t *testing.T) {
	for _, tt := range []struct{ lease, rideOut, want time.Duration }{
		{2 * time.Second, 0, time.Minute},
		{10 * time.Second, 0, 200 * time.Second},
		{time.Minute, 0, 5 * time.Minute},
		{15 * time.Second, time.Hour, time.Hour},
	} {
		if got := recordTimeout(lease.Timing{Lease: tt.lease, RideOut: tt.rideOut}); got != tt.want {
			t.Errorf("%+v: got %v", tt, got)
		}
	}
}

func TestAnOutcomeIsRecordedBeforeAClosedTermIsReleased(t *testing.T) {
	spec := lease.Spec{Holder: "me", Seconds: 15, Acquired: 1, Renewed: 1}
	acquired := lease.Record{Name: "a", Version: 1, Spec: spec, Annotations: lease.Annotations{}}
	term := lease.NewTermInfo("ME.1", spec, lease.About{})
	runs.Period{Key: "2030-01-01T00:00:00Z"}.Acquiring(election.View{}, &term, acquired.Annotations)
	lease.TermAnnotation.Write(acquired.Annotations, term)
	closed := lease.Editable(acquired)
	lease.Close(closed, lease.Abandoned, time.Now(), runs.Recorder{}.Closing)

	v := election.View{Observation: new(election.Observation), Features: runs.Recorder{}}
	v.Update(1, closed, lease.DefaultDuration)
	outcome := lease.Outcome{Reason: lease.Exited, Result: lease.Succeeded}
	step := Edit(supervisor.UnfinishedRelease{Candidate: "ME", Outcome: outcome, Acquired: acquired})(v)
	step.Amend.Apply(closed.Annotations)
	if result := runs.Periods(closed)[0].Result; result != lease.Succeeded {
		t.Errorf("after the first write, the run is %s", result)
	}
}
