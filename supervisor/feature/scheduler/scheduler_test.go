package scheduler

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

func TestANewVersionWaitsForTheOldOnesRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Options{})
		old := s.NewJob("job", nil, nil)
		runEnds := make(chan struct{})
		s.Go("job", old, func() supervisor.Result {
			<-runEnds
			return supervisor.Result{}
		})
		edited := s.NewJob("job", nil, nil)
		editedStarted := make(chan struct{})
		s.Go("job", edited, func() supervisor.Result {
			close(editedStarted)
			<-edited.retired
			return supervisor.Result{}
		})

		synctest.Wait()
		if old.errIfRetired() == nil || supervisor.IsClosed(editedStarted) {
			t.Error("the old version must be retired, and the new one must wait for it")
		}
		close(runEnds)
		<-editedStarted
		if supervisor.IsClosed(s.Finished()) {
			t.Error("it has finished before Shutdown")
		}
		s.Shutdown()
		<-s.Finished()
	})
}

func TestRemovingAJobLeavesOneThatIsNamedLikeItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Options{})
		start := func(name string) *Job {
			job := s.NewJob("cron-"+name, nil, nil)
			s.Go(name, job, func() supervisor.Result {
				<-job.retired
				return supervisor.Result{}
			})
			return job
		}
		removed := start("x")
		old := start("cron-x")
		removed.Retire()
		synctest.Wait()

		start("cron-x")
		if old.errIfRetired() == nil {
			t.Error("the old version of an edited job keeps running")
			old.Retire()
		}
		s.Shutdown()
	})
}

func TestAJobThatCannotBeKilledKeepsTheShutdownFromFinishing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Options{})
		s.Go("job", s.NewJob("job", nil, nil), func() supervisor.Result {
			return supervisor.Result{MustExit: true, Exit: 75}
		})
		s.Shutdown()
		synctest.Wait()
		if supervisor.IsClosed(s.Finished()) {
			t.Error("the process could exit as if the job had ended")
		}
		if result := <-s.MustExit(); result.Exit != 75 {
			t.Errorf("got %+v", result)
		}
	})
}

func TestPermitsLimitConcurrentStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Options{})
		job := s.NewJob("job", nil, nil)
		began := time.Now()
		acquire := func(wantAfter time.Duration) Permit {
			t.Helper()
			permit, err := s.permits.acquire(t.Context(), job)
			if err != nil || time.Since(began) != wantAfter {
				t.Fatalf("got %v after %v, want a permit after %v", err, time.Since(began), wantAfter)
			}
			return permit
		}
		for range maxConcurrentStarts - 1 {
			acquire(0)
		}
		last := acquire(0)
		last.Release()
		last.Release() // This must not free someone else's permit.
		acquire(0)
		acquire(maxPermitTime)

		job.Retire()
		if _, err := s.permits.acquire(t.Context(), job); !errors.Is(err, ErrRetired) {
			t.Errorf("a retired job got %v", err)
		}
	})
}

func TestWatchBackoff(t *testing.T) {
	timing := lease.Timing{Lease: 15 * time.Second, Retry: 2 * time.Second}
	for _, tt := range []struct{ previous, lasted, want time.Duration }{
		{0, 0, 500 * time.Millisecond},
		{time.Second, 0, 2 * time.Second},
		{10 * time.Second, 0, 15 * time.Second},
		{10 * time.Second, time.Minute, 500 * time.Millisecond},
	} {
		if got := watchBackoff(tt.previous, tt.lasted, timing); got != tt.want {
			t.Errorf("%+v: got %v", tt, got)
		}
	}
}

func TestARetiredPeerLeavesOnlyAfterARenewal(t *testing.T) {
	job := New(Options{}).NewJob("job", nil, nil)
	permit, err := job.scheduler.permits.acquire(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	job.Retire()
	seen := &election.Observation{ChangedAt: 1, PeerStatus: election.PeerStatus{Admitted: true}}
	adviceAt := func(now clock.Instant) election.Advice {
		return permit.Waiting(election.View{Now: lease.Now{Mono: now}, Observation: seen})
	}
	if advice := adviceAt(2); advice.GiveUp != nil || advice.Eligibility.Level != election.Ineligible {
		t.Errorf("before a renewal, the advice is %+v", advice)
	}
	seen.ChangedAt = 3
	if advice := adviceAt(3); !errors.Is(advice.GiveUp, ErrRetired) {
		t.Errorf("after a renewal, the advice is %+v", advice)
	}
}
