// Package election decides when a candidate holds a Lease, and until when. It
// reads no clock and does no I/O: it is told what happened, and answers with requests.
//
// Two terms never overlap because of four rules, each in a file of its own:
//
//   - expiry.go: a rival may take a Lease only if it is free, or has been seen
//     unchanged for its whole duration; and only by compare-and-swap (waiting.go).
//   - ownership.go: a Lease is ours only while its spec is one that we sent, and
//     that counts from when we sent it, which no rival can have seen it before.
//   - leading.go: the job must be dead by a deadline that falls short of that duration.
//   - releasing.go: a Lease is freed only after Leave, which says that the job is gone.
//
// A holder that rides out outages lets some rivals come sooner, by the rules in peers.go and promises.go.
// A Lease and its slots exclude each other by the rules in sharing.go.
package election

import (
	"cmp"
	"errors"
	"math/rand/v2"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/lock/pacing"
)

// Config describes one try at one term.
type Config struct {
	// ID is unique to this Election. Each of its nonces starts with it.
	ID       string
	Identity string
	About    lease.About
	Elector  Elector
	Timing   lease.Timing
	Features Feature
	// Seed fixes the jitter.
	Seed uint64
	// Secret seeds the challenges to peers.
	Secret [32]byte
}

// A Phase is how far an Election has come. It only moves forward.
type Phase uint8

// The phases.
const (
	Waiting Phase = iota
	Leading
	// Lost: the job must stop, and be dead by Status.KillAt.
	Lost
	// Leaving: whatever is held is being released.
	Leaving
	Done
)

// Status is what an Election tells its owner.
type Status struct {
	Phase Phase
	// Err is why the candidate gave up, why the term was lost, or why a release failed.
	Err error
	// Held describes the term, from Leading on.
	Held Holding
	// StopAt and KillAt are the renew and kill deadlines. They move later only while Leading, and may move earlier.
	StopAt, KillAt clock.Instant
	// Recorded is set once the Outcome is known to be stored.
	Recorded bool
	// Trouble is why requests fail at present, or nil.
	Trouble error
	Ride    Ride
	// Unshared is why a slot's candidate goes on without excluding NAME, or nil.
	Unshared error
}

// Holding describes what a term holds.
type Holding struct {
	Leases []HeldLease
	// Slot is the index of the first of Leases among the Elector's names.
	Slot  int
	Token uint64
}

// A HeldLease names one Lease of a term.
type HeldLease struct{ Name, UID string }

// Why a term is lost, does not begin, or is not released.
var (
	ErrOverdue    = errors.New("no renewal within the renew deadline")
	ErrTaken      = errors.New("someone else changed the holder")
	ErrUnreleased = errors.New("the Lease was not released, and will expire instead")
	ErrStalled    = errors.New("gave up the Lease without starting the job")
)

// An Election is the rules for one try at one term. After any other method,
// and at the time that it names, call Advance.
type Election struct {
	config Config
	// leases has a tracker for each of the Elector's names, and then for each neighbour.
	leases        []*tracker
	random        *rand.Rand
	retreatEnds   clock.Instant
	began         clock.Instant
	status        Status
	outcome       *lease.Outcome
	ledAt, leftAt clock.Instant
	stall         stall
	lastID        int
	challenges    *rand.ChaCha8
	// enforced is the last Ride.Counted that the guard has acknowledged.
	enforced uint64

	// What the current Advance has come up with.
	now      lease.Now
	requests []Request
	wakeAt   clock.Instant
}

// New starts an Election.
func New(config Config, now lease.Now) *Election {
	e := &Election{config: config, began: now.Mono, challenges: rand.NewChaCha8(config.Secret), random: rand.New(rand.NewPCG(config.Seed, 0))}
	for _, name := range config.Elector.names {
		e.track(name, own)
	}
	if config.Elector.whole != "" {
		e.track(config.Elector.whole, whole)
	}
	return e
}

func (e *Election) track(name string, as role) {
	timing := e.config.Timing
	e.leases = append(e.leases, &tracker{candidate: e.config.ID, index: len(e.leases), name: name, role: as, timing: timing, pace: pacing.New(timing, e.random)})
}

// Tracked is how many Leases there are to View. It grows when slots become known.
func (e *Election) Tracked() int { return len(e.leases) }

// Status is valid as of the last Advance.
func (e *Election) Status() Status { return e.status }

// Advance returns the requests to make now, and when to call it again.
func (e *Election) Advance(now lease.Now) (requests []Request, wakeAt clock.Instant) {
	e.now, e.requests, e.wakeAt = now, nil, clock.Never
	e.expire(now)
	if e.status.Phase == Waiting {
		e.wait()
	}
	if e.status.Phase == Leading || e.status.Phase == Lost {
		e.lead()
	}
	if e.status.Phase == Leaving {
		e.leave()
	}
	e.status.Trouble = e.stall.why
	for _, t := range e.ownLeases() {
		e.status.Trouble = cmp.Or(e.status.Trouble, t.trouble())
	}
	e.status.Trouble = cmp.Or(e.status.Trouble, e.neighboursTrouble())
	return e.requests, e.wakeAt
}

// Answer reports the result of a Read or Write, or the end of a Watch. It
// returns false if there is nothing to tell anyone, as for a request that the Election has stopped waiting for.
func (e *Election) Answer(now lease.Now, req Request, r lease.Record, err error) (awaited bool) {
	e.expire(now)
	t := e.leases[req.Index]
	switch {
	case req.Op == Watch && t.watch.is(req):
		t.watchEnded(now.Mono, err)
	case t.pending.is(req):
		fatal := t.answered(now.Mono, req, r, err)
		if t.role != own && e.neighbourAnswered(now, t, req, err) {
			return false
		}
		// A candidate that has waited this long was set up well, so a refusal will pass.
		if lease.Incurable(err) && now.Mono.Sub(e.began) < e.config.Timing.Lease {
			fatal = err
		}
		if fatal != nil && e.status.Phase == Waiting {
			e.giveUp(now, fatal)
		}
	default:
		return false
	}
	return true
}

// Report passes on a Record from a Watch. It returns false if Advance can wait until its time:
// a waiter sees every renewal of up to 64 slots, and would ask its hooks about all of them each time.
func (e *Election) Report(now lease.Now, req Request, r lease.Record) (news bool) {
	e.expire(now)
	t := e.leases[req.Index]
	if !t.watch.is(req) {
		return true
	}
	routine := e.status.Phase == Waiting && t != e.home() && t.expects(now.Mono, r)
	t.reported(now.Mono, r)
	return !routine
}

// Conclude sets the term's Outcome. It is written at once, or with the release.
func (e *Election) Conclude(outcome lease.Outcome) {
	if e.outcome == nil {
		e.outcome = &outcome
	}
}

// Leave ends the Election and releases what it holds. Call it only once the
// job is gone, because a standby may start its own copy at once.
func (e *Election) Leave(now lease.Now) {
	if e.status.Phase < Leaving {
		e.Conclude(lease.Outcome{Result: lease.NotRun})
		e.status.Phase, e.status.Err, e.leftAt = Leaving, nil, now.Mono
	}
}

// giveUp is only for the Waiting phase, in which there is no job.
func (e *Election) giveUp(now lease.Now, why error) {
	e.Leave(now)
	e.status.Err = why
}

// due reports whether the time has come, and otherwise asks to be woken then.
func (e *Election) due(at clock.Instant) bool {
	if at <= e.now.Mono {
		return true
	}
	e.wakeAt = min(e.wakeAt, at)
	return false
}
