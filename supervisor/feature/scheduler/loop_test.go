package scheduler

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/calendar"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/feature/trigger"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

var (
	start     = time.Date(2030, 1, 1, 0, 0, 10, 0, time.UTC)
	freeLease = lease.Record{Name: "job", Version: 1}
	success   = supervisor.Result{Reason: lease.Exited, Run: lease.Succeeded, LastSeen: freeLease}
	noTick    = supervisor.Result{Err: schedule.ErrNoTick}
)

func heldWithRideOut() lease.Record {
	spec := lease.Spec{Holder: "other", Seconds: 60}
	record := lease.Record{Name: "job", Version: 2, Spec: spec, Annotations: lease.Annotations{}}
	term := lease.NewTermInfo("other.1", spec, lease.About{})
	term.RideOut(lease.TimingFor(lease.DefaultDuration))
	lease.TermAnnotation.Write(record.Annotations, term)
	return record
}

// A world implements all of a Loop's interfaces, in simulated time.
type world struct {
	election.Base
	ticks *schedule.Ticks
	now   time.Time
	// retireAt is when the job is retired.
	retireAt time.Time

	// registrations, results and changes are the next answers. Once they run out, everything succeeds.
	registrations []error
	results       []supervisor.Result
	changes       []lease.Record

	permits int
	// history has each registration and attempt, with its time.
	history []string
}

func pop[T any](list *[]T, fallback T) T {
	if len(*list) == 0 {
		return fallback
	}
	first := (*list)[0]
	*list = (*list)[1:]
	return first
}

func (w *world) record(what string) {
	w.history = append(w.history, fmt.Sprint(what, " ", w.now.Format("04:05")))
}

func (w *world) view() election.View {
	observation := new(election.Observation)
	observation.Update(0, freeLease, time.Minute)
	return election.View{Now: w.Now(), Name: freeLease.Name, Observation: observation}
}

func (w *world) Attempt(...election.Feature) supervisor.Result {
	w.record("attempt")
	result := pop(&w.results, success)
	// The schedule learns from the election which tick is sought, and which is claimed.
	w.ticks.Waiting(w.view())
	if result.Reason != "" {
		w.ticks.Acquiring(w.view(), new(lease.TermInfo), lease.Annotations{})
	}
	return result
}

func (w *world) Edit(string, time.Duration, edit.Edit) (edit.Result, error) {
	w.record("register")
	return edit.Result{View: w.view()}, pop(&w.registrations, nil)
}

func (w *world) Publish(supervisor.Event)            {}
func (w *world) Now() lease.Now                      { return lease.Now{Wall: w.now} }
func (w *world) Idle(wait func(Sleeper) error) error { return wait(w) }
func (w *world) Release()                            { w.permits-- }

func (w *world) AwaitPermit() (Permit, error) {
	w.permits++
	return w, nil
}

func (w *world) Sleep(duration time.Duration) error {
	w.now = w.now.Add(duration)
	if w.now.After(w.retireAt) || len(w.history) > 20 {
		return ErrRetired
	}
	return nil
}

func (w *world) NextChange(timeout time.Duration) (lease.Record, bool, error) {
	if len(w.changes) > 0 {
		return pop(&w.changes, lease.Record{}), true, nil
	}
	return lease.Record{}, false, w.Sleep(timeout)
}

func TestLoop(t *testing.T) {
	stopped := supervisor.StopError{Signal: syscall.SIGTERM}
	for _, tt := range []struct {
		name              string
		retryRegistration bool
		world             world
		want              []string
		wantErr           error
	}{
		{
			name:    "one attempt for each tick",
			want:    []string{"register 00:10", "attempt 01:00", "attempt 02:00"},
			wantErr: ErrRetired,
		},
		{
			name:    "a tick is tried again after an error",
			world:   world{results: []supervisor.Result{{Err: os.ErrClosed}}},
			want:    []string{"register 00:10", "attempt 01:00", "attempt 01:15", "attempt 02:00"},
			wantErr: ErrRetired,
		},
		{
			name:    "a run that failed is not tried again",
			world:   world{results: []supervisor.Result{{Reason: lease.Exited, Run: lease.Failed, Exit: 1}}},
			want:    []string{"register 00:10", "attempt 01:00", "attempt 02:00"},
			wantErr: ErrRetired,
		},
		{
			name:  "a signal during a run ends the loop",
			world: world{results: []supervisor.Result{{StoppedBy: syscall.SIGTERM}}},
			want:  []string{"register 00:10", "attempt 01:00"},
		},
		{
			name:    "a deleted Lease is registered again",
			world:   world{changes: []lease.Record{{Name: "job"}}},
			want:    []string{"register 00:10", "register 00:10", "attempt 01:00", "attempt 02:00"},
			wantErr: ErrRetired,
		},
		{
			name:    "a holder that rides out outages is followed, once for each version",
			world:   world{changes: []lease.Record{heldWithRideOut(), heldWithRideOut()}, results: []supervisor.Result{noTick}},
			want:    []string{"register 00:10", "attempt 00:10", "attempt 01:00", "attempt 02:00"},
			wantErr: ErrRetired,
		},
		{
			name:    "a failed registration ends a single job",
			world:   world{registrations: []error{os.ErrPermission}},
			want:    []string{"register 00:10"},
			wantErr: os.ErrPermission,
		},
		{
			name:              "a crontab's job tries to register again",
			retryRegistration: true,
			world:             world{registrations: []error{os.ErrPermission}},
			want:              []string{"register 00:10", "register 00:25", "attempt 01:00", "attempt 02:00"},
			wantErr:           ErrRetired,
		},
		{
			name:              "but not after a signal",
			retryRegistration: true,
			world:             world{registrations: []error{stopped}},
			want:              []string{"register 00:10"},
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			options := schedule.Options{Schedule: calendar.Every(time.Minute), LogError: func(string) {}}
			options.Warn = func(string) {}
			options.Started = start
			w := &tt.world
			w.ticks = schedule.New(options)
			w.now = start
			w.retireAt = start.Add(2 * time.Minute)
			loop := Loop{
				Lease:             "job",
				LeaseDuration:     15 * time.Second,
				Ticks:             w.ticks,
				Requests:          &trigger.Taker{Ticks: w.ticks},
				RetryRegistration: tt.retryRegistration,
				Attempter:         w,
				Editor:            w,
				Idler:             w,
				Publisher:         w,
				Log:               zerolog.Nop(),
			}

			result := loop.Run()
			if !slices.Equal(w.history, tt.want) {
				t.Errorf("got %q, want %q", w.history, tt.want)
			}
			if !errors.Is(result.Err, tt.wantErr) {
				t.Errorf("it ended with %v, want %v", result.Err, tt.wantErr)
			}
			if w.permits != 0 {
				t.Errorf("%d permits were not released", w.permits)
			}
		})
	}
}
