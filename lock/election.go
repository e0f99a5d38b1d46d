package lock

import (
	"cmp"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// Config describes one try at one term.
type Config struct {
	// ID is unique to this Election. Each of its nonces starts with it.
	ID       string
	Identity string
	About    lease.About
	Elector  election.Elector
	Timing   lease.Timing
	Policies []Policy
	// Edit, if set, is made to the Elector's one Lease in place of seeking a term.
	Edit *Edit
	// Seed fixes the jitter.
	Seed uint64
}

// Status is what an Election tells its owner.
type Status struct {
	Phase election.Phase
	// Err is why the candidate gave up, why the term was lost, or why a release failed.
	Err error
	// Held describes the term, from Leading on.
	Held election.Holding
	// StopAt and KillAt are the renew and kill deadlines. They move later only while Leading.
	StopAt, KillAt clock.Instant
	// Yield is set if someone has asked for the Lease.
	Yield Yield
	// Recorded is set once the Outcome is known to be stored.
	Recorded bool
	// Trouble is why requests fail at present, or nil.
	Trouble error
}

// An Election is the rules for one try at one term, with the features plugged
// in. After any other method, and at the time that it names, call Advance.
type Election struct {
	rules  *election.Election
	yields *yieldWatch
	// errand is set for an Edit that was given as a Policy.
	errand *Edit
}

// NewElection starts an Election.
func NewElection(config Config, now lease.Now) *Election {
	e := &Election{yields: &yieldWatch{}, errand: errandAmong(config.Policies)}
	core := election.Config{
		ID: config.ID, Identity: config.Identity, About: config.About, Elector: config.Elector, Timing: config.Timing, Seed: config.Seed,
		Hooks: newHooks(config.Policies, e.yields),
	}
	if edit := cmp.Or(config.Edit, e.errand); edit != nil {
		core.ID, core.Edit = edit.candidate, edit.step
	}
	e.rules = election.New(core, now)
	return e
}

// Status is valid as of the last Advance.
func (e *Election) Status() Status {
	s := e.rules.Status()
	if s.Phase == election.Done && s.Err == nil && e.errand != nil {
		s.Err = e.errand.errandResult()
	}
	return Status{
		Phase: s.Phase, Err: s.Err, Held: s.Held, StopAt: s.StopAt, KillAt: s.KillAt,
		Yield: e.yields.asked, Recorded: s.Recorded, Trouble: s.Trouble,
	}
}

// Advance returns the requests to make now, and when to call it again.
func (e *Election) Advance(now lease.Now) (requests []election.Request, wakeAt clock.Instant) {
	return e.rules.Advance(now)
}

// Answer reports the result of a Read or Write, or the end of a Watch.
func (e *Election) Answer(now lease.Now, req election.Request, r lease.Record, err error) {
	e.rules.Answer(now, req, r, err)
}

// Report passes on a Record from a Watch.
func (e *Election) Report(now lease.Now, req election.Request, r lease.Record) {
	e.rules.Report(now, req, r)
}

// Conclude sets the term's Outcome. It is written at once, or with the release.
func (e *Election) Conclude(outcome lease.Outcome) { e.rules.Conclude(outcome) }

// Leave ends the Election and releases what it holds. Call it only once the
// job is gone, because a standby may start its own copy at once.
func (e *Election) Leave(now lease.Now) { e.rules.Leave(now) }
