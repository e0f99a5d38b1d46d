package trigger

import (
	"errors"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/lease"
)

// ErrNoRequest ends an Election for a request that is no longer waiting. Another candidate has taken
// it, it has expired or been withdrawn, or the Lease has been paused.
var ErrNoRequest = errors.New("no request is waiting")

// A Taker is the feature that lets a scheduled job's candidate run requests. Each of its Elections
// is either for a request or for a tick, as [Taker.ChooseRequest] has last decided.
type Taker struct {
	election.Base
	// Ticks is the feature that handles an Election for a tick.
	Ticks election.Feature

	// forRequest is set if the current or last Election is for a request.
	forRequest bool
	// newestVersion is the newest version of the Lease that such an Election has been based on.
	// A watch may report older versions later, with requests that are no longer waiting.
	newestVersion uint64
	// taken is the request of the last acquiring write.
	taken Request
}

// ChooseRequest decides what the next Election is for. It returns true for a request, if r has one that is
// waiting, and false for a tick. Do not call it during an Election.
func (t *Taker) ChooseRequest(r lease.Record, wall time.Time) bool {
	_, found := nextRequest(r, wall)
	t.forRequest = found && r.Version > t.newestVersion
	if t.forRequest {
		t.newestVersion = r.Version
	}
	return t.forRequest
}

// CurrentRequest returns the request of the current or last term, or false if that term is for a tick.
func (t *Taker) CurrentRequest() (Request, bool) { return t.taken, t.forRequest }

// Waiting gives up once no request is waiting, unless there is a holder to follow. The Election is
// then for a tick instead.
func (t *Taker) Waiting(v election.View) election.Advice {
	if !t.forRequest {
		return t.Ticks.Waiting(v)
	}
	// This candidate's own acquisition has marked the request as started, which is no reason to give
	// up. Once that term has expired, acquiring again needs a waiting request.
	hasAcquired := v.Mine() && v.Unavailable()
	if !v.Known || hasAcquired {
		return election.Advice{}
	}
	t.newestVersion = max(t.newestVersion, v.Record.Version)
	request, found := nextRequest(v.Record, v.Now.Wall)
	// Once the holder has expired, an acquisition for the request may already have been sent.
	if !found && schedule.IsFollowing(v) && v.Now.Mono < v.ExpiresAt() {
		t.forRequest = false // A tick may come before the holder's term ends.
		return t.Ticks.Waiting(v)
	}
	if !found {
		return election.Advice{GiveUp: ErrNoRequest}
	}
	expired := time.Unix(request.Expires+1, 0)
	return election.Advice{AskAgain: v.At(expired)}
}

// Acquiring marks the request as started.
func (t *Taker) Acquiring(v election.View, term *lease.TermInfo, annotations lease.Annotations) {
	if !t.forRequest {
		t.Ticks.Acquiring(v, term, annotations)
		return
	}
	t.taken, _ = nextRequest(v.Record, v.Now.Wall)
	term.Once = true
	triggerAnnotation.Amend(annotations, func(list *requestList) {
		if request := list.find(hasID(t.taken.ID)); request != nil {
			request.Result = lease.Started
			request.Nonce = term.Nonce
			request.By = lease.Clip(v.Identity, maxIdentityLength)
		}
	})
}

// nextRequest returns the oldest waiting request. None may run during a pause.
func nextRequest(r lease.Record, wall time.Time) (_ Request, found bool) {
	oldest := readList(r).find(func(request Request) bool { return request.isWaiting(wall) })
	if oldest == nil || pause.Of(r).InForce(wall) {
		return Request{}, false
	}
	return *oldest, true
}
