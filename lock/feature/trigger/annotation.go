package trigger

import (
	"slices"
	"time"

	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

var triggerAnnotation = lease.Annotation[requestList]{Name: "trigger", MaxLength: 8 << 10}

// These limits keep a Lease small.
const (
	// maxRequests includes the requests that have ended.
	maxRequests       = 8
	maxIdentityLength = 48
)

// requestList is the content of the annotation.
type requestList struct {
	Format lease.Format `json:"v"`
	// Requests has the oldest first.
	Requests []Request `json:"requests,omitempty"`
	// SucceededAt is when a triggered run last succeeded, in Unix seconds.
	SucceededAt int64 `json:"succeededAt,omitempty"`
}

// A Request asks for one run. Its times are in Unix seconds.
type Request struct {
	ID string `json:"id"`
	At int64  `json:"at"`
	// Expires prevents a run long after the Requester has been killed.
	Expires int64 `json:"expires"`
	// Result is empty until a candidate takes the request.
	Result lease.RunResult `json:"result,omitempty"`
	// Nonce identifies that candidate's term, and By is its identity.
	Nonce string `json:"nonce,omitempty"`
	By    string `json:"by,omitempty"`
	Exit  int    `json:"exit,omitempty"`
}

// Time returns when the request was made.
func (r Request) Time() time.Time { return time.Unix(r.At, 0).UTC() }

// isTaken reports whether the request's run has started. It may also have ended.
func (r Request) isTaken() bool { return r.Result != lease.NotRun }

// isWaiting reports whether a candidate may take the request.
func (r Request) isWaiting(wall time.Time) bool { return !r.isTaken() && wall.Unix() <= r.Expires }

// isOver reports whether the request has expired, or its run has ended.
func (r Request) isOver(wall time.Time) bool { return !r.isWaiting(wall) && r.Result != lease.Started }

// readList shows a run as interrupted if its term has ended without recording an outcome.
func readList(r lease.Record) requestList {
	if !r.Exists() {
		return requestList{}
	}
	list := triggerAnnotation.Read(r.Annotations)
	for i, request := range list.Requests {
		if request.Result == lease.Started && !runs.TermIsUnfinished(r, request.Nonce) {
			list.Requests[i].Result = lease.Interrupted
			list.Requests[i].Exit = lease.ExitInterrupted
		}
	}
	return list
}

// find returns the first matching request, which the caller may change, or nil.
func (l requestList) find(matches func(Request) bool) *Request {
	if i := slices.IndexFunc(l.Requests, matches); i >= 0 {
		return &l.Requests[i]
	}
	return nil
}

func hasID(id string) func(Request) bool {
	return func(r Request) bool { return r.ID == id }
}

// LastSuccess returns when a triggered run last succeeded, in Unix seconds.
func LastSuccess(r lease.Record) int64 { return readList(r).SucceededAt }
