package election

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/lock/pacing"
)

// A View is what one candidate knows about one Lease. It is valid only during the call that
// receives it.
//
// In the Waiting phase, a View combines everything that keeps the Lease from being available:
// its holder, a hold, a pause, and the Leases that exclude it (a Lease and its slots exclude
// each other). So FreeAt, Unavailable and Occupancy work the same with and without slots.
type View struct {
	Now lease.Now
	// Name is the Lease's name.
	Name string
	// Candidate is the Election's ID.
	Candidate string
	Identity  string
	Timing    lease.Timing
	// Began is when the Election began.
	Began clock.Instant

	// Observation describes this Lease alone.
	*Observation
	// Pause is the Lease's current or last pause. It is set only in the Waiting phase.
	Pause Pause

	// RequestErr is why requests are failing, or nil.
	RequestErr error
	// Polling is set if a watch is refused or does not work.
	Polling bool
	// Jitter is a random number in [0, 1), drawn again whenever the holder changes.
	Jitter float64
	// Backoff is zero until the candidate loses a race to write. It grows with each lost race,
	// and shrinks while the Lease is left idle.
	Backoff time.Duration
	// Features has all the features, for [View.CloseTerm].
	Features Feature

	// source is nil outside an Election.
	source *tracker
	// excluder is another Lease that must be free too. Of several, it is the one that decides.
	excluder *View
	// isExcluder is set for a Lease that the candidate only reads, and cannot acquire.
	isExcluder bool
	// isSlot is set if the excluder is this Lease's pool.
	isSlot bool
}

// A Pause is a time in which nobody may acquire a Lease, although it may be free.
type Pause struct {
	// Until is in the past once the pause is over.
	Until clock.Instant
	// Description follows the words "the Lease is".
	Description string
}

// A PauseReader finds a Lease's pause. Package pause implements it.
type PauseReader interface {
	ReadPause(View) Pause
}

// View describes the Lease with the given index by itself.
func (e *Election) View(index int) View { return e.viewOf(e.leases[index]) }

// viewOf describes a Lease by itself, without its pause.
func (e *Election) viewOf(t *tracker) View {
	v := View{
		Now:         e.now,
		Name:        t.name,
		Candidate:   e.config.ID,
		Identity:    e.config.Identity,
		Timing:      t.timing,
		Began:       e.beganAt,
		Observation: &t.seen,
		RequestErr:  t.requestErr(),
		Polling:     t.pace.Polling,
		Jitter:      t.pace.Jitter,
		Backoff:     t.pace.Backoff,
		Features:    &e.features,
		source:      t,
		isExcluder:  e.Role(t.index) != Wanted,
	}
	if v.RequestErr == nil && e.now.Mono >= t.seen.ExpiresAt() {
		v.RequestErr = e.stall.err
	}
	return v
}

// viewWithPause is for the Waiting phase.
func (e *Election) viewWithPause(t *tracker) View {
	v := e.viewOf(t)
	v.Pause = t.pause
	return v
}

func (e *Election) updatePause(t *tracker) {
	if e.config.Pauses != nil {
		t.pause = e.config.Pauses.ReadPause(e.viewOf(t))
	}
}

// At converts a wall time to the candidate's clock. Use it only for delays, which a wrong wall
// clock cannot make unsafe.
func (v View) At(wall time.Time) clock.Instant { return v.Now.Mono.Add(wall.Sub(v.Now.Wall)) }

// Jittered returns a random part of a duration, which stays the same until the holder changes.
func (v View) Jittered(d time.Duration) time.Duration { return time.Duration(float64(d) * v.Jitter) }

// Mine reports whether the holder is this candidate.
func (v View) Mine() bool { return v.TermIsCurrent && v.Term.BelongsTo(v.Candidate) }

// Paused reports whether a pause is in force.
func (v View) Paused() bool { return v.Now.Mono < v.Pause.Until }

// Unavailable reports whether anything prevents acquiring the Lease; see [View.FreeAt].
func (v View) Unavailable() bool { return v.Now.Mono < v.FreeAt() }

// HeldOnlyBySlots reports whether the Lease would be available if none of its slots were held.
func (v View) HeldOnlyBySlots() bool { return v.Unavailable() && !v.heldItself() }

func (v View) heldItself() bool { return v.Now.Mono < v.freeAtItself() }

// FreeAt returns when the Lease becomes available if nothing changes: it has expired, any pause
// and any hold of another identity have ended, and the same is true of the Leases that exclude it.
// For a released Lease, that is when the release was first seen.
func (v View) FreeAt() clock.Instant {
	if v.excluder == nil {
		return v.freeAtItself()
	}
	return max(v.freeAtItself(), v.excluder.FreeAt())
}

func (v View) freeAtItself() clock.Instant {
	at := max(v.ExpiresAt(), v.Pause.Until)
	hold := v.Hold()
	if hold == OthersHold || hold == EndedHold {
		at = max(at, v.holdEnds())
	}
	return at
}

// FirstTurnAt returns when the first waiter may acquire the Lease. That is FreeAt, except after an
// outage, when the last holder first gets time to record its outcome and release.
func (v View) FirstTurnAt() clock.Instant { return max(v.FreeAt(), v.holderRecoveryEnd()) }

// LaterTurnsFrom returns the time from which the other waiters count their delays. That is FreeAt,
// except after an outage, when the waiters ahead may notice the server's return later.
func (v View) LaterTurnsFrom() clock.Instant {
	if v.RecoveredAt == 0 {
		return v.FreeAt()
	}
	if v.ChangedAt <= v.RecoveredAt {
		// They may also have first seen this spec later, so it expires later for them.
		return v.FirstTurnAt().Add(pacing.ReconnectSpread)
	}
	return max(v.FreeAt(), v.holderRecoveryEnd().Add(pacing.ReconnectSpread))
}

func (v View) holderRecoveryEnd() clock.Instant {
	if v.RecoveredAt == 0 || !v.TermIsCurrent {
		return v.RecoveredAt
	}
	hasUnrecordedRun := v.Term.Once && !v.Term.Closed
	return v.RecoveredAt.Add(pacing.HolderHeadStart(v.Timing, hasUnrecordedRun))
}

// LiveUntil returns until when to tell people that the holder is alive, or 0 if it looks dead.
func (v View) LiveUntil() clock.Instant {
	tenure := v.ShortTenure()
	holderRidesOut := tenure < v.Tenure
	switch {
	case v.SeenToChange && holderRidesOut:
		return v.ChangedAt.Add(tenure)
	case v.SeenToChange || v.Hold() == OthersHold:
		return v.FreeAt()
	case v.Record.LooksLive(tenure, v.Now.Wall):
		return min(v.FreeAt(), v.At(v.Record.Spec.Renewed.Time().Add(tenure)))
	default:
		return 0
	}
}

// CloseTerm records the outcome of the Lease's last term, for a feature that does so without
// acquiring the Lease.
func (v View) CloseTerm(annotations lease.Annotations, outcome lease.Outcome) {
	r := lease.Record{Spec: v.Record.Spec, Annotations: annotations}
	lease.Close(r, outcome, v.Now.Wall, v.Features.Closing)
}
