package lock

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"leaderexec/internal/clock"
)

// Config describes one try at one term.
type Config struct {
	// ID is unique to this Election. Each of its nonces starts with it.
	ID       string
	Identity string
	About    About
	Elector  Elector
	Timing   Timing
	Policies []Policy
	// Seed fixes the jitter.
	Seed uint64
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
	// StopAt and KillAt are the renew and kill deadlines. They move later only while Leading.
	StopAt, KillAt clock.Instant
	// Yield is set if someone has asked for the Lease.
	Yield Yield
	// Recorded is set once the Outcome is known to be stored.
	Recorded bool
	// Trouble is why requests fail at present, or nil.
	Trouble error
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

// Why a term is lost, or a release is given up.
var (
	ErrOverdue    = errors.New("no renewal within the renew deadline")
	ErrTaken      = errors.New("someone else changed the holder")
	ErrUnreleased = errors.New("the Lease was not released, and will expire instead")
)

// ErrNotesDropped means that a write was stored without leaderexec's annotations.
var ErrNotesDropped = errors.New("the server strips the annotations")

// An Op is a kind of Request.
type Op uint8

// The kinds of Request. A Watch replaces the seat's last one, and a Read or
// Write replaces its last one of either kind.
const (
	Read Op = iota
	Write
	Watch
	Unwatch
)

// A Request is work for the driver. It answers each Read and Write by the
// Timeout, and reports each Watch's Records and its end.
type Request struct {
	Op   Op
	Seat int
	// Record is what to write. For other requests only its Name is set.
	Record  Record
	Timeout time.Duration

	id         int
	purpose    purpose
	sentAt     clock.Instant
	sawVersion uint64
}

type purpose uint8

const (
	looking purpose = iota
	amending
	acquiring
	renewing
	releasing
)

// An Election is the rules for one try at one term. After any other method,
// and at the time that it names, call Advance.
type Election struct {
	config  Config
	seats   []*seat
	random  *rand.Rand
	began   clock.Instant
	status  Status
	outcome *Outcome
	leftAt  clock.Instant
	lastID  int

	// What the current Advance has come up with.
	now      Now
	requests []Request
	wakeAt   clock.Instant
}

// NewElection starts an Election.
func NewElection(config Config, now Now) *Election {
	e := &Election{config: config, began: now.Mono, random: rand.New(rand.NewPCG(config.Seed, 0))}
	for index, name := range config.Elector.names {
		e.seats = append(e.seats, &seat{index: index, name: name, timing: config.Timing})
	}
	return e
}

// Status is valid as of the last Advance.
func (e *Election) Status() Status { return e.status }

// Answer reports the result of a Read or Write, or the end of a Watch.
func (e *Election) Answer(now Now, req Request, r Record, err error) {
	e.expire(now)
	s := e.seats[req.Seat]
	switch {
	case req.Op == Watch && req.id == s.watchID:
		s.watchEnded(now.Mono, err, e.random.Float64())
	case s.pending != nil && req.id == s.pending.id:
		s.pending = nil
		s.answered(now.Mono, req, r, err, e.random.Float64)
		if dropped := droppedNotes(req, r, err); dropped != nil {
			// Writing them again at once would never end.
			s.writeErr, s.pauseUntil = dropped, now.Mono.Add(s.timing.Retry)
			if e.status.Phase == Waiting {
				e.giveUp(now, dropped)
			}
		}
		if incurable(err) && e.status.Phase == Waiting {
			if req.purpose == acquiring && s.grip != nil && s.grip.state == claiming && len(s.grip.sent) == 1 {
				s.grip = nil // Refused outright, so there is nothing to undo.
			}
			s.hasBid = false
			e.giveUp(now, err)
		}
	}
}

// droppedNotes is the fault of a write that was stored without its notes.
func droppedNotes(req Request, stored Record, err error) error {
	if req.Op != Write || err != nil {
		return nil
	}
	for name := range req.Record.Notes {
		if _, kept := stored.Notes[name]; !kept {
			return Refused(fmt.Errorf("%w of Lease %q, where terms and keys are kept; exempt %s* from the admission webhook or policy that removes them",
				ErrNotesDropped, stored.Name, NotePrefix))
		}
	}
	return nil
}

// Report passes on a Record from a Watch.
func (e *Election) Report(now Now, req Request, r Record) {
	e.expire(now)
	switch s := e.seats[req.Seat]; {
	case req.id != s.watchID:
	case !r.Exists():
		s.readAt = now.Mono // A deletion has no version to tell old news from new.
	case r.Version > s.sight.newest || r.Version == s.sight.Record.Version:
		s.see(now.Mono, r, e.random.Float64)
	}
}

// Conclude sets the term's Outcome. It is written at once, or with the release.
func (e *Election) Conclude(outcome Outcome) {
	if e.outcome == nil {
		e.outcome = &outcome
	}
}

// Leave ends the Election and releases what it holds. Call it only once the
// job is gone, because a standby may start its own copy at once.
func (e *Election) Leave(now Now) {
	if e.status.Phase < Leaving {
		e.Conclude(Outcome{Result: NotRun})
		e.status.Phase, e.status.Err, e.leftAt = Leaving, nil, now.Mono
	}
}

func (e *Election) giveUp(now Now, why error) {
	e.Leave(now)
	e.status.Err = why
}

// expire comes before any news, so that a deadline once passed stays passed.
func (e *Election) expire(now Now) {
	if now.Mono >= e.status.StopAt {
		e.lose(ErrOverdue)
	}
}

func (e *Election) lose(why error) {
	if e.status.Phase == Leading {
		e.status.Phase, e.status.Err = Lost, why
	}
}

// Advance returns the requests to make now, and when to call it again.
func (e *Election) Advance(now Now) (requests []Request, wakeAt clock.Instant) {
	e.now, e.requests, e.wakeAt = now, nil, clock.Never
	e.expire(now)
	if e.status.Phase == Waiting {
		e.seek()
	}
	if e.status.Phase == Leading || e.status.Phase == Lost {
		e.lead()
	}
	if e.status.Phase == Leaving {
		e.leave()
	}
	e.status.Trouble = nil
	for _, s := range e.seats {
		e.status.Trouble = cmp.Or(e.status.Trouble, s.trouble())
	}
	return e.requests, e.wakeAt
}

// due reports whether the time has come, and otherwise asks to be woken then.
func (e *Election) due(at clock.Instant) bool {
	if at <= e.now.Mono {
		return true
	}
	e.wakeAt = min(e.wakeAt, at)
	return false
}

func (e *Election) request(s *seat, op Op, why purpose, r Record) {
	e.lastID++
	r.Name = s.name
	req := Request{
		Op: op, Seat: s.index, Record: r, Timeout: s.timing.waiterTimeout(),
		id: e.lastID, purpose: why, sentAt: e.now.Mono, sawVersion: s.sight.Record.Version,
	}
	if e.status.Phase == Leading || e.status.Phase == Lost {
		req.Timeout = s.timing.holderTimeout()
	}
	switch op {
	case Read, Write:
		s.pending = &req
	case Watch:
		s.watchID, s.watchSince, s.watchLate = req.id, e.now.Mono, false
	case Unwatch:
		s.watchID = 0
	}
	e.requests = append(e.requests, req)
}

// mayWrite reports whether s is ready for a write. If its sight is behind, it reads first.
func (e *Election) mayWrite(s *seat) bool {
	if s.pending != nil || !e.due(s.pauseUntil) {
		return false
	}
	if s.sight.Known && s.readAt == 0 {
		return true
	}
	if e.due(s.readAt) {
		e.request(s, Read, looking, Record{})
	}
	return false
}

func (e *Election) watch(s *seat) {
	if !s.polling && (s.watchLate || s.watchID == 0 && e.due(s.watchAt)) {
		e.request(s, Watch, looking, Record{})
	}
}

func (e *Election) unwatch(s *seat) {
	if s.watchID != 0 {
		e.request(s, Unwatch, looking, Record{})
	}
}

func (e *Election) view(s *seat) View {
	return View{
		Now: e.now, Name: s.name, Candidate: e.config.ID, Timing: s.timing, Began: e.began,
		Trouble: s.trouble(), Polling: s.polling, Jitter: s.jitter, Crowd: s.crowd, Sight: s.sight,
	}
}
