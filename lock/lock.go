// Package lock elects one holder for a Lease.
//
// An [Election] holds the rules. It reads no clock and does no I/O: it is told
// what happened and answers with requests, so tests can replay any schedule.
// A [Campaign] drives an Election against a [Store] in real time. A [Policy]
// may delay, annotate or give up an Election, but never acquires or releases.
//
// The rules are in internal/election, which knows no feature. Each feature is a
// file of this package, which owns its note and plugs into hooks.go.
package lock

import (
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// The stored format.
type (
	// A Store keeps Leases.
	Store = lease.Store
	// A Record is one version of a Lease.
	Record = lease.Record
	// Original is a Store's own form of a Record.
	Original = lease.Original
	// Spec is the part of a Lease that every elector understands.
	Spec = lease.Spec
	// A Stamp is a wall time at a Lease's precision.
	Stamp = lease.Stamp
	// Notes are a Lease's annotations under NotePrefix.
	Notes = lease.Notes
	// A NoteName names one of the Notes.
	NoteName = lease.NoteName
	// Extensible is a JSON object that keeps the keys that T does not know.
	Extensible[T any] = lease.Extensible[T]
	// Term is the note that ties a Lease's spec to one acquisition.
	Term = lease.TermNote
	// About tells people who holds a Lease, and why.
	About = lease.About
	// A Run is what a Lease remembers of one key or period.
	Run = lease.Run
	// A Result says how a run went.
	Result = lease.RunResult
	// A Reason is why a term ended.
	Reason = lease.Reason
	// An Outcome is what a term leaves on its Lease.
	Outcome = lease.Outcome
	// An IncurableError is a fault that waiting cannot cure.
	IncurableError = lease.IncurableError
	// A ThrottledError asks the caller to pause before the next request.
	ThrottledError = lease.ThrottledError
)

// The rules.
type (
	// Now is one moment on both clocks.
	Now = lease.Now
	// Timing is a candidate's pace.
	Timing = lease.Timing
	// An Elector says which Leases make a term.
	Elector = election.Elector
	// A Phase is how far an Election has come.
	Phase = election.Phase
	// Holding describes what a term holds.
	Holding = election.Holding
	// A HeldLease names one Lease of a term.
	HeldLease = election.HeldLease
	// A Request is work for the driver.
	Request = election.Request
	// An Op is a kind of Request.
	Op = election.Op
)

// NotePrefix starts the name of every annotation of ours.
const NotePrefix = lease.NotePrefix

// The results. All but NotRun are stored.
const (
	NotRun      = lease.NotRun
	Started     = lease.Started
	Succeeded   = lease.Succeeded
	Failed      = lease.Failed
	Interrupted = lease.Interrupted
)

// The reasons that features of the Lease tell apart.
const (
	Exited    = lease.Exited
	Signalled = lease.Signalled
	OutOfTime = lease.OutOfTime
	TermLost  = lease.Lost
)

// ExitInterrupted is the exit status of an interrupted run that has no failure of its own.
const ExitInterrupted = lease.ExitInterrupted

// The phases, which only move forward.
const (
	Waiting = election.Waiting
	Leading = election.Leading
	Lost    = election.Lost
	Leaving = election.Leaving
	Done    = election.Done
)

// The kinds of Request.
const (
	Read    = election.Read
	Write   = election.Write
	Watch   = election.Watch
	Unwatch = election.Unwatch
)

// What a Store reports.
var (
	ErrConflict = lease.ErrConflict
	ErrDenied   = lease.ErrDenied
	ErrRefused  = lease.ErrRefused
)

// Why a term is lost, does not begin, or is not released.
var (
	ErrOverdue      = election.ErrOverdue
	ErrTaken        = election.ErrTaken
	ErrUnreleased   = election.ErrUnreleased
	ErrNotesDropped = election.ErrNotesDropped
	ErrBusy         = election.ErrBusy
)

// Refused marks err as a fault whose cause is known, and whose text names the remedy.
func Refused(err error) error { return lease.Refused(err) }

// StampOf converts a time.
func StampOf(t time.Time) Stamp { return lease.StampOf(t) }

// StoredLength is the room that text takes in a note.
func StoredLength(text string) int { return lease.StoredLength(text) }

// Present reads the clocks, for drivers.
func Present() Now { return lease.Present() }

// TimingFor scales the default 10s and 2s of a 15s Lease with the kill deadline.
func TimingFor(duration time.Duration) Timing { return lease.TimingFor(duration) }

// All leads only with every one of the named Leases.
func All(names ...string) Elector { return election.All(names...) }

// Slots leads with any one of the Leases NAME-0 to NAME-(count-1).
func Slots(name string, count int) Elector { return election.Slots(name, count) }
