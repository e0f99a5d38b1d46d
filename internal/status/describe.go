package status

import (
	"cmp"
	"time"

	"leaderexec/lock/feature/history"
	"leaderexec/lock/feature/notice"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/feature/rollout"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/lease"
)

// DescribeAll describes each record. The last success of a Lease with slots is the latest of its
// own and those of its slots.
func DescribeAll(records []lease.Record, now time.Time) []Lease {
	leases := make([]Lease, len(records))
	lastSuccess := map[leaseKey]time.Time{}
	for i, r := range records {
		leases[i] = Describe(r, now)
		lastSuccess[keyOf(r)] = leases[i].LastSuccess
	}
	for i := range leases {
		parent := &leases[i]
		for _, slot := range lease.SlotNames(parent.Name, parent.slots) {
			succeeded := lastSuccess[leaseKey{namespace: parent.Namespace, name: slot}]
			if succeeded.After(parent.LastSuccess) {
				parent.LastSuccess = succeeded
			}
		}
	}
	return leases
}

// Describe collects a record's spec and the annotations of every feature. The caller must have set
// the record's Namespace.
func Describe(r lease.Record, now time.Time) Lease {
	state := holderStateOf(r, now)
	l := Lease{
		Name:        r.Name,
		Namespace:   r.Namespace,
		GivenName:   history.TypedNameOf(r),
		Holder:      r.Spec.Holder,
		State:       state,
		Acquired:    r.Spec.Acquired.Time(),
		Renewed:     r.Spec.Renewed.Time(),
		Seconds:     r.Spec.Seconds,
		Transitions: r.Spec.Transitions,
		Keys:        describeRuns(runs.Keys(r)),
		Periods:     describeRuns(runs.Periods(r)),
		Revisions:   rollout.Of(r),
		Queue:       describeQueue(r),
		History:     describeHistory(r),
		Schedule:    schedule.Of(r),
		Output:      notice.OutputOf(r).Text,
		record:      r,
		holderState: state,
		slots:       r.SlotCount(),
		ineligible:  queue.UnqueuedOf(r.Annotations),
		sequence:    queue.HighestOf(r.Annotations),
	}
	if forecast, known := schedule.ForecastOf(r); known {
		l.NextRun = afterFailoverWait(r, forecast.NextRun(now), now)
	}
	if succeeded := history.LastSuccess(r); !succeeded.IsZero() {
		l.LastSuccess = storedTime(succeeded.Unix())
	}
	if state == stateStale && r.Spec.Renewed != 0 {
		l.FreeTime = storedTime(l.Renewed.Add(r.Tenure(lease.DefaultDuration)).Unix() + 1)
	}
	fault := Fault(r, now)
	l.FailsCheck = fault != ""
	if problem := cmp.Or(fault, endlessPause(r, now)); problem != "" {
		l.Problem = r.Name + " " + problem
	}
	l.addHolder(r, now)
	l.addPause(r, now)
	return l
}

// afterFailoverWait delays a run until the end of any wait after a failover.
func afterFailoverWait(r lease.Record, run, now time.Time) time.Time {
	end := failoverWaitEnd(r, now)
	if run.IsZero() || run.After(end) {
		return run
	}
	return end
}

// holderStateOf returns held, stale or free. It ignores any pause.
func holderStateOf(r lease.Record, now time.Time) leaseState {
	holdEnd, isHold := r.HoldEnds()
	if isHold && now.Before(holdEnd) {
		return stateHeld
	}
	term, _ := r.Term()
	tenure := lease.Tenure(r, term, lease.DefaultDuration)
	switch {
	case r.LooksLive(term.Shorten(tenure, r.Spec), now):
		return stateHeld
	case tenure > 0:
		return stateStale
	default:
		return stateFree
	}
}

// addHolder fills in the details of the current term or hold, if there is one.
func (l *Lease) addHolder(r lease.Record, now time.Time) {
	holdEnd, isHold := r.HoldEnds()
	holdInForce := isHold && now.Before(holdEnd)
	if holdInForce {
		l.Until = storedTime(holdEnd.Unix())
	} else if isHold {
		// An expired hold leaves its name in the spec, but nobody holds the Lease.
		l.Holder = ""
	}

	term, isCurrent := r.Term()
	if isCurrent || holdInForce {
		l.Priority = term.Priority
		l.Message = term.Message
		l.User = term.User
		l.Host = term.Host
	}
}

// addPause replaces the holder's details with those of the pause, if one is in force.
func (l *Lease) addPause(r lease.Record, now time.Time) {
	p := pause.Of(r)
	if !p.InForce(now) {
		return
	}
	l.State = statePaused
	l.Until = p.End()
	l.Message = p.Message
	l.User = p.User
	l.Host = p.Host
}

func describeQueue(r lease.Record) []waiterStatus {
	var waiters []waiterStatus
	for _, waiter := range queue.Of(r.Annotations) {
		waiters = append(waiters, waiterStatus{
			Identity: waiter.Identity,
			Since:    storedTime(waiter.Since / 1000), // The queue stores milliseconds.
			Priority: waiter.Priority,
			Message:  waiter.Message,
			Peer:     r.HasPeer(waiter.Candidate),
		})
	}
	return waiters
}

func describeHistory(r lease.Record) []termStatus {
	var terms []termStatus
	for _, term := range history.Of(r) {
		terms = append(terms, termStatus{
			Holder:   term.Holder,
			Start:    storedTime(term.Start),
			End:      storedTime(term.End),
			Reason:   term.Reason,
			Exit:     term.Exit,
			Cause:    term.Explain(),
			About:    term.About,
			StepDown: term.StepDown,
		})
	}
	return terms
}

func describeRuns(stored []runs.Run) []runStatus {
	var described []runStatus
	for _, run := range stored {
		described = append(described, runStatus{
			Key:     run.Key,
			Outcome: run.Result,
			Exit:    run.Exit,
			Tries:   run.Tries,
			At:      storedTime(run.At),
			By:      run.By,
		})
	}
	return described
}

// storedTime converts Unix seconds from an annotation. Anyone may have written those, so it clamps
// them to years that encoding/json accepts.
func storedTime(seconds int64) time.Time {
	const latest = 1 << 37 // In the year 6325.
	return time.Unix(min(max(seconds, 0), latest), 0).UTC()
}
