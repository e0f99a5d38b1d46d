package yield

import (
	"errors"
	"math"
	"testing"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/internal/fakelease"
	"leaderexec/lock/lease"
)

var (
	forStepDown = Request{Reason: lease.StepDown}
	forPriority = Request{Reason: lease.Preempted, Priority: "2"}
	forTrial    = Request{Reason: lease.Preempted, Revision: "new"}
)

func ask(l *fakelease.Lease, request Request) { l.Amend(Ask(l.View("requester"), request)) }

func TestWhichRequestsAHolderMustObey(t *testing.T) {
	for name, tt := range map[string]struct {
		request        Request
		holderPriority string
		once           bool
		want           bool
	}{
		"a step-down":                  {request: forStepDown, want: true},
		"a step-down of a key":         {request: forStepDown, once: true, want: true},
		"a priority":                   {request: forPriority, holderPriority: "1", want: true},
		"a priority, and it has none":  {request: forPriority},
		"a priority, and it has a key": {request: forPriority, holderPriority: "1", once: true},
		"a trial":                      {request: forTrial, want: true},
		"a trial, and it has a key":    {request: forTrial, once: true},
		"a trial in format 2":          {request: Request{Reason: lease.StepDown, Revision: "new"}, once: true},
		"an unknown reason":            {request: Request{Reason: "other"}, holderPriority: "1"},
	} {
		l := fakelease.New(nil)
		l.Acquire("holder")
		l.AmendTerm(func(term *lease.TermInfo) {
			term.Priority = tt.holderPriority
			term.Once = tt.once
		})
		ask(l, tt.request)
		if _, got := Pending(l.View("holder")); got != tt.want {
			t.Errorf("%s: pending = %t", name, got)
		}
		l.Acquire("next")
		if request, _ := Pending(l.View("next")); request != (Request{}) {
			t.Errorf("%s: the next term got %+v", name, request)
		}
	}
}

func TestWatch(t *testing.T) {
	l := fakelease.New(nil)
	watch := new(Watch)
	l.Acquire("holder", watch)
	for i, step := range []struct {
		request     Request
		want        lease.Reason
		wantChanged bool
	}{
		{request: forPriority}, // The holder has no priority.
		{request: forTrial, want: lease.Preempted, wantChanged: true},
		{request: forTrial, want: lease.Preempted},
		{request: forStepDown, want: lease.StepDown, wantChanged: true},
		{request: forTrial, want: lease.StepDown},
	} {
		_, before := watch.Request()
		ask(l, step.request)
		watch.Leading(l.View("holder"))
		got, _ := watch.Request()
		if got.Reason != step.want || isClosed(before) != step.wantChanged {
			t.Errorf("step %d: got %+v, changed = %t", i, got, isClosed(before))
		}
	}
	l.Acquire("holder", watch)
	if got, _ := watch.Request(); got != (Request{}) || requestAnnotation.Text(l.Record().Annotations) != "" {
		t.Errorf("the next term has %+v, and the annotations %v", got, l.Record().Annotations)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestPenaltyDoubles(t *testing.T) {
	for previous, want := range map[int64]int64{0: 15, 15: 30, 480: 600, 600: 600, -1: 15, math.MaxInt64: 600} {
		got := Penalty{Seconds: previous}.Doubled(15*time.Second, time.Unix(1000, 0))
		if got != (Penalty{Seconds: want, Until: 1001 + want}) {
			t.Errorf("after %d seconds: %+v", previous, got)
		}
	}
}

func TestAWrongClockDoesNotExtendAPenalty(t *testing.T) {
	v := fakelease.New(nil).View("a")
	for stated, want := range map[time.Duration]time.Duration{time.Second: time.Second, time.Hour: 30 * time.Second} {
		penalty := Penalty{Seconds: 30, Until: v.Now.Wall.Add(stated).Unix()}
		if got := penalty.Ends(v).Sub(v.Now.Mono); got != want {
			t.Errorf("with %v left by the wall clock, it ends in %v", stated, got)
		}
	}
}

func TestStepDown(t *testing.T) {
	for name, tt := range map[string]struct {
		then     func(*fakelease.Lease)
		wantDone bool
		wantErr  error
	}{
		"the job is still stopping": {then: (*fakelease.Lease).Renew},
		"the holder releases":       {then: func(l *fakelease.Lease) { l.Release(lease.Outcome{}) }, wantDone: true},
		"a successor leads":         {then: func(l *fakelease.Lease) { l.Acquire("next") }, wantDone: true},
		"the term leaves a hold":    {then: func(l *fakelease.Lease) { l.LeaveHold(time.Hour) }},
		"the limit passes": {
			then:     func(l *fakelease.Lease) { l.Advance(5 * time.Second) },
			wantDone: true,
			wantErr:  election.ErrBusy,
		},
	} {
		l := fakelease.New(nil)
		l.Acquire("holder")
		next := StepDown(5*time.Second, lease.About{Message: "why"})
		l.Amend(next(l.View("")).Amend)
		const wantText = `{"v":1,"nonce":"holder.1","reason":"step-down","message":"why"}`
		if got := requestAnnotation.Text(l.Record().Annotations); got != wantText {
			t.Errorf("%s: it wrote %s", name, got)
		}
		tt.then(l)
		got := next(l.View(""))
		if got.Done != tt.wantDone || !errors.Is(got.Err, tt.wantErr) || got.Amend != nil {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestStepDownFollowsAHoldToItsNextStep(t *testing.T) {
	for acquirer, wantRequest := range map[string]bool{"owner": true, "someone else": false} {
		l := fakelease.New(nil)
		l.Acquire("owner")
		l.LeaveHold(time.Hour)
		next := StepDown(time.Second, lease.About{})
		next(l.View("")) // Its write, which would end the hold, loses the race.
		l.Acquire(acquirer)
		if got := next(l.View("")); (got.Amend != nil) != wantRequest || got.Done == wantRequest {
			t.Errorf("after %s has acquired: %+v", acquirer, got)
		}
	}
}

func TestStepDownCannotAskAnotherKindOfElector(t *testing.T) {
	l := fakelease.New(nil)
	l.AcquireAsOtherElector("controller")
	if got := StepDown(time.Minute, lease.About{})(l.View("")); got.Err == nil {
		t.Errorf("got %+v", got)
	}
}
