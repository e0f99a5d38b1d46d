package trigger

import (
	"errors"
	"slices"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/lease"
)

// ErrTaken ends the Election for a request that no longer waits.
var ErrTaken = errors.New("no request is waiting")

// A Taker is a scheduler's part. Each of its Elections is for a tick or for a request, as Seek has last decided.
type Taker struct {
	election.Base
	// Ticks is the feature for the first kind.
	Ticks election.Feature

	seeking bool
	// judged is the newest version in which a request has been sought. A watch may report older ones later.
	judged uint64
	taken  Request
}

func firstWaiting(r lease.Record, wall time.Time) (Request, bool) {
	requests := readNote(r).Requests
	i := slices.IndexFunc(requests, func(request Request) bool { return request.waits(wall) })
	if i < 0 || pause.Of(r).InForce(wall) {
		return Request{}, false
	}
	return requests[i], true
}

// Seek reports whether a request waits in r, and if so makes the next Election one for that. Do not call it during one.
func (t *Taker) Seek(r lease.Record, wall time.Time) bool {
	_, waits := firstWaiting(r, wall)
	if t.seeking = waits && r.Version > t.judged; t.seeking {
		t.judged = r.Version
	}
	return t.seeking
}

// Taken returns the request of the present or last term, and whether that was for one.
func (t *Taker) Taken() (Request, bool) { return t.taken, t.seeking }

// Waiting implements [election.Feature].
func (t *Taker) Waiting(v election.View) election.Advice {
	if !t.seeking {
		return t.Ticks.Waiting(v)
	} else if !v.Known || v.Mine() && v.Held() { // Its own term that has expired is no request.
		return election.Advice{}
	}
	t.judged = max(t.judged, v.Record.Version)
	request, waits := firstWaiting(v.Record, v.Now.Wall)
	if !waits {
		return election.Advice{GiveUp: ErrTaken}
	}
	return election.Advice{AskAgain: v.At(time.Unix(request.Expires+1, 0))}
}

// Acquiring marks the request as started.
func (t *Taker) Acquiring(v election.View, term *lease.TermNote, notes lease.Notes) {
	if !t.seeking {
		t.Ticks.Acquiring(v, term, notes)
		return
	}
	t.taken, _ = firstWaiting(v.Record, v.Now.Wall)
	term.Once = true
	amendNote(notes, func(n *note) {
		if request := n.find(t.taken.ID); request != nil {
			request.Result, request.Nonce, request.By = lease.Started, term.Nonce, lease.Clip(v.Identity, runnerLength)
		}
	})
}
