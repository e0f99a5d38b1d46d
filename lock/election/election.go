package election

import (
	"errors"
	"math/rand/v2"
	"slices"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/lock/pacing"
)

// Config describes one attempt to get one term.
type Config struct {
	// ID is the candidate's ID, which is unique to this Election.
	ID string
	// Identity is the holder's name in the spec. Several candidates may share it.
	Identity    string
	About       lease.About
	Requirement Requirement
	Timing      lease.Timing
	// PutsBack lets a holder keep its job when the store has gone back in time; see rollback.go.
	PutsBack bool

	Features Features
	// Queue may be nil. The candidate then takes a free Lease without waiting for a turn.
	Queue Queue
	// Pauses may be nil. The candidate then ignores pauses.
	Pauses PauseReader

	// Seed determines the jitter.
	Seed uint64
	// Secret seeds the challenges to peers.
	Secret [32]byte
}

// A Phase says how far an Election has come. It only moves forward.
type Phase uint8

// The phases.
const (
	// Waiting: there is no job yet, although a Lease may already have been acquired.
	Waiting Phase = iota
	// Leading: the job may run.
	Leading
	// Lost: the job must stop, and be dead by Status.KillAt.
	Lost
	// Leaving: the job is gone, and any Lease that is held is being released.
	Leaving
	Done
)

// Status is what an Election reports to its driver.
type Status struct {
	Phase Phase
	// Err is why the candidate gave up, why the term was lost, or why a release failed.
	Err error
	// Held describes the term, from Leading on.
	Held Holding
	// StopAt is the renew deadline, and KillAt is the kill deadline. They can move earlier at
	// any time, but later only while Leading.
	StopAt clock.Instant
	KillAt clock.Instant
	// Recorded is set once the Outcome is known to be stored.
	Recorded bool
	// RequestErr is why requests are failing, or nil.
	RequestErr error
	RideOut    RideOutStatus
	// PoolDenied is set if a slot's candidate may not read its pool, and so continues without
	// excluding plain runs.
	PoolDenied error
}

// Holding describes what a term holds.
type Holding struct {
	Leases []HeldLease
	// Slot is the index of the first Lease among the Requirement's names.
	Slot int
	// Token is the fencing token.
	Token uint64
}

// A HeldLease names one Lease of a term.
type HeldLease struct{ Name, UID string }

// Reasons why a term does not begin, is lost, or is not released.
var (
	// ErrBusy means that the Lease is not available, and the candidate will wait no longer.
	ErrBusy       = errors.New("busy")
	ErrStalled    = errors.New("gave up the Lease without starting the job")
	ErrOverdue    = errors.New("no renewal within the renew deadline")
	ErrTaken      = errors.New("someone else changed the holder")
	ErrUnreleased = errors.New("the Lease was not released, and will expire instead")
)

// An Election is one attempt to get one term. Call Advance after every other method that
// reports an event, and again at the time that it returns.
type Election struct {
	config Config
	// features has the Config's features and its queue.
	features Features
	strategy strategy
	random   *rand.Rand
	// challenges is separate from random, because its output must be unguessable.
	challenges *rand.ChaCha8
	status     Status

	// leases has a tracker for every Lease that the Election reads. It starts with wanted.
	leases []*tracker
	// wanted has the Leases that the candidate may acquire, and term has those of its term.
	wanted []*tracker
	term   []*tracker
	// excluders has the other Leases that must be free; see exclusion.go.
	excluders []*excluder

	beganAt     clock.Instant
	termBeganAt clock.Instant
	leftAt      clock.Instant
	stall       stall
	outcome     *lease.Outcome
	// enforced is the last RideOut.PeerSerial that the guard has acknowledged.
	enforced uint64
	// lastID numbers requests and nonces.
	lastID int

	// These are the argument and the results of the current Advance.
	now      lease.Now
	requests []Request
	wakeAt   clock.Instant
}

// New starts an Election.
func New(config Config, now lease.Now) *Election {
	if config.Queue == nil {
		config.Queue = noQueue{}
	}
	e := &Election{
		config:     config,
		features:   append(slices.Clip(config.Features), config.Queue),
		random:     rand.New(rand.NewPCG(config.Seed, 0)),
		challenges: rand.NewChaCha8(config.Secret),
		beganAt:    now.Mono,
	}
	for _, name := range config.Requirement.names {
		e.wanted = append(e.wanted, e.track(name))
	}
	e.strategy = config.Requirement.newStrategy(e)
	return e
}

func (e *Election) track(name string) *tracker {
	t := &tracker{
		name:      name,
		index:     len(e.leases),
		candidate: e.config.ID,
		timing:    e.config.Timing,
		pace:      pacing.New(e.config.Timing, e.random),
	}
	e.leases = append(e.leases, t)
	return t
}

// Tracked returns the number of Leases that the Election reads. It grows when slots are discovered.
func (e *Election) Tracked() int { return len(e.leases) }

// Status is valid as of the last Advance.
func (e *Election) Status() Status { return e.status }

// Advance returns the requests to send now, and the time at which to call it again.
func (e *Election) Advance(now lease.Now) (requests []Request, wakeAt clock.Instant) {
	e.now = now
	e.requests = nil
	e.wakeAt = clock.Never
	e.checkDeadline(now)
	// One step can lead into the next phase, which then starts without a delay.
	if e.status.Phase == Waiting {
		e.wait()
	}
	if e.status.Phase == Leading || e.status.Phase == Lost {
		e.lead()
	}
	if e.status.Phase == Leaving {
		e.leave()
	}
	e.status.RequestErr = e.requestErr()
	return e.requests, e.wakeAt
}

// wakeBy makes the next Advance come no later than the given time, if that is in the future.
// Every Advance starts afresh, so a rule that waits for a time must call this each time.
func (e *Election) wakeBy(at clock.Instant) {
	if at > e.now.Mono {
		e.wakeAt = min(e.wakeAt, at)
	}
}

// advanceAgain makes another Advance follow immediately.
func (e *Election) advanceAgain() { e.wakeAt = e.now.Mono }

func (e *Election) requestErr() error {
	if e.stall.err != nil {
		return e.stall.err
	}
	for _, t := range e.wanted {
		if err := t.requestErr(); err != nil {
			return err
		}
	}
	return e.excluderErr()
}

// Answer reports the result of a Read or Write, or the end of a Watch. It returns false if the
// result is not worth logging, for example because the request had been abandoned.
func (e *Election) Answer(now lease.Now, req Request, r lease.Record, err error) (relevant bool) {
	e.checkDeadline(now)
	t := e.leases[req.Index]
	if req.Op == Watch && t.watch.request.is(req) {
		t.watchEnded(now.Mono, err)
		return true
	}
	if !t.pending.is(req) {
		return false
	}
	fatal := t.answered(now.Mono, req, r, err)
	handled := e.handleExcluderError(now, t, req, err)
	if handled {
		return false
	}
	// An early refusal means a wrong setup. A later one, after the setup has worked for a while,
	// is more likely to be temporary.
	if lease.Incurable(err) && now.Mono.Sub(e.beganAt) < e.config.Timing.Lease {
		fatal = err
	}
	if fatal != nil && e.status.Phase == Waiting {
		e.giveUp(now, fatal)
	}
	return true
}

// Report passes on a Record from a Watch. It returns false if there is no need to call Advance
// early. That saves work for a waiter that sees every renewal of up to 64 slots.
func (e *Election) Report(now lease.Now, req Request, r lease.Record) (needsAdvance bool) {
	e.checkDeadline(now)
	t := e.leases[req.Index]
	if !t.watch.request.is(req) {
		return true
	}
	isRoutine := e.status.Phase == Waiting && t != e.strategy.queueLease() && t.isRoutineRenewal(now.Mono, r)
	t.reported(now.Mono, r)
	return !isRoutine
}

// Conclude sets the term's Outcome, unless it has one. It is stored by the next renewal, which is
// sent immediately, or else by the release.
func (e *Election) Conclude(outcome lease.Outcome) {
	if e.outcome == nil {
		e.outcome = &outcome
	}
}

// Leave ends the Election and releases what it holds. Call it only once the job is gone,
// because a standby may start its own copy immediately.
func (e *Election) Leave(now lease.Now) {
	if e.status.Phase >= Leaving {
		return
	}
	e.Conclude(lease.Outcome{Result: lease.NotRun})
	e.status.Phase = Leaving
	e.status.Err = nil
	e.leftAt = now.Mono
}

// giveUp may be called only in the Waiting phase, in which there is no job.
func (e *Election) giveUp(now lease.Now, why error) {
	e.Leave(now)
	e.status.Err = why
}
