package election

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/lock/pacing"
)

// A View is what one candidate knows about one Lease. It is valid during the call that it is given to.
type View struct {
	Now lease.Now
	// Name is the Lease's, and Candidate is the Election's ID.
	Name, Candidate, Identity string
	// Index is the Lease's place among the Elector's names. A neighbour's comes after those.
	Index int
	// Neighbour is set for a Lease that is only read: NAME for a slot's candidate, and its slots for NAME's. Hooks are asked only about the first kind.
	Neighbour bool
	// Home is set for the Lease that has this candidate's queue.
	Home   bool
	Timing lease.Timing
	// Began is when the Election began.
	Began clock.Instant
	// Trouble is why requests fail, or nil.
	Trouble error
	// Polling is set where a watch is refused, or does not work.
	Polling bool
	// Jitter lies in [0, 1). Backoff grows with each race for the Lease that is lost.
	Jitter  float64
	Backoff time.Duration
	// These come from the Advice of earlier features.
	Abstains bool
	Excuse   string
	Closure  Closure
	// Hooks are those of all features together.
	Features Feature
	*Observation
	// blocker is the other Lease that must be free too, if any. Of several, it is the one that decides.
	blocker *View
}

// View describes the Lease with the given index.
func (e *Election) View(index int) View {
	t := e.leases[index]
	v, others := e.viewAlone(t), e.neighbours()
	if t.role == whole {
		others = e.ownLeases()
	} else if t.role != own {
		return v
	}
	for _, other := range others {
		// A plain run needs the last of the slots to end, and a slot's candidate the first.
		if next := e.viewAlone(other); v.blocker == nil || next.FreeAt() > v.blocker.FreeAt() == (t.role == own) {
			t.blocker, v.blocker = next, &t.blocker
		}
	}
	if t.role == own && v.blocker != nil {
		v.Closure, v.Trouble = v.blocker.Closure, cmp.Or(v.Trouble, e.neighboursTrouble())
	}
	return v
}

// ViewAlone is the View of a Lease by itself, which costs less.
func (e *Election) ViewAlone(index int) View { return e.viewAlone(e.leases[index]) }

// Alone leaves out what the neighbours mean for this Lease.
func (v View) Alone() View {
	v.blocker = nil
	return v
}

// Blocker is the View of the Lease that keeps this candidate waiting: NAME if that is held, and else a slot.
func (v View) Blocker() View {
	if v.blocker != nil && v.blocker.Held() && (v.blocker.Home || !v.Alone().Held()) {
		return *v.blocker
	}
	return v.Alone()
}

func (e *Election) viewAlone(t *tracker) View {
	v := View{
		Neighbour: t.role != own, Home: t == e.home(), Closure: t.closure,
		Now: e.now, Name: t.name, Candidate: e.config.ID, Identity: e.config.Identity, Index: t.index, Timing: t.timing, Began: e.began,
		Trouble: t.trouble(), Polling: t.pace.Polling, Jitter: t.pace.Jitter, Backoff: t.pace.Backoff, Features: e.config.Features, Observation: &t.seen,
	}
	if v.Trouble == nil && e.now.Mono >= t.seen.ExpiresAt() {
		v.Trouble = e.stall.why
	}
	return v
}

// A HoldState says whether the Lease is kept for an identity that has no job running.
type HoldState uint8

// The states. An EndedHold has run out, but other electors still see a holder.
const (
	NoHold HoldState = iota
	OwnHold
	OthersHold
	EndedHold
)

// Hold goes by the wall clock, which is safe because a hold only delays.
func (v View) Hold() HoldState {
	switch {
	case !v.Record.Exists() || v.Tenure > 0 || !v.Term.IsHold(v.Record.Spec):
		return NoHold
	case v.Now.Mono >= v.holdEnds():
		return EndedHold
	case v.Record.Spec.Holder == v.Identity && !v.Neighbour:
		return OwnHold
	}
	return OthersHold
}

// holdEnds is never more than the hold's length away, even by a clock that is far behind.
func (v View) holdEnds() clock.Instant {
	spec := v.Record.Spec
	return max(min(v.At(spec.Acquired.Time().Add(spec.Duration())), v.ChangedAt.Add(spec.Duration())), v.ChangedAt)
}

// At converts a wall time.
func (v View) At(wall time.Time) clock.Instant { return v.Now.Mono.Add(wall.Sub(v.Now.Wall)) }

// FreeAt is when the Lease expires, or another's hold or a Closure ends, unless it changes. The neighbours count too.
func (v View) FreeAt() clock.Instant {
	at := max(v.ExpiresAt(), v.Closure.Until)
	if hold := v.Hold(); hold == OthersHold || hold == EndedHold {
		at = max(at, v.holdEnds())
	}
	if v.blocker != nil {
		at = max(at, v.blocker.FreeAt())
	}
	return at
}

// Barred reports whether a Closure is in force. Asking the holder to yield would then leave nobody.
func (v View) Barred() bool { return v.Now.Mono < v.Closure.Until }

// OpenAt is when the next in line may take the Lease. After an outage, its last holder first gets time to record its outcome and release.
func (v View) OpenAt() clock.Instant { return max(v.FreeAt(), v.afterFirstWord()) }

// HeadStartsFrom is when the waiters who are further back begin to count their delays.
func (v View) HeadStartsFrom() clock.Instant {
	if v.BackAt == 0 {
		return v.FreeAt()
	}
	if v.ChangedAt <= v.BackAt {
		return v.OpenAt().Add(pacing.Reconnect) // Those ahead may count the expiry from a later return.
	}
	return max(v.FreeAt(), v.afterFirstWord().Add(pacing.Reconnect))
}

func (v View) afterFirstWord() clock.Instant {
	if v.BackAt == 0 || !v.Current {
		return v.BackAt
	}
	return v.BackAt.Add(pacing.FirstWord(v.Timing, v.Term.Once && !v.Term.Closed))
}

// Held reports whether someone's job may still be running, or another's hold or a Closure stands.
func (v View) Held() bool { return v.Now.Mono < v.FreeAt() }

// Mine reports whether the holder is this candidate.
func (v View) Mine() bool { return v.Current && v.Term.BelongsTo(v.Candidate) }

// LiveUntil is when to stop telling people that the holder is alive.
func (v View) LiveUntil() clock.Instant {
	switch tenure := v.ShortTenure(); {
	case v.Renewed && tenure < v.Tenure:
		return v.ChangedAt.Add(tenure)
	case v.Renewed || v.Hold() == OthersHold:
		return v.FreeAt()
	case v.Record.LooksLive(tenure, v.Now.Wall):
		return min(v.FreeAt(), v.At(v.Record.Spec.Renewed.Time().Add(tenure)))
	}
	return 0
}

// Jittered scales a time by the Jitter.
func (v View) Jittered(d time.Duration) time.Duration { return time.Duration(float64(d) * v.Jitter) }

// Busy is the error of a candidate that will wait no longer.
func (v View) Busy() error {
	if v.Barred() {
		return fmt.Errorf("%w: Lease %q is %s", ErrBusy, v.Name, v.Closure.Why)
	}
	return fmt.Errorf("%w: Lease %q is %s", ErrBusy, v.Name, v.Record.Describe())
}

// Outlast advises giving up on a failing server after limit, or after one lease duration if that is longer.
func (v View) Outlast(limit time.Duration) Advice {
	patience := max(limit, v.Timing.Lease)
	if end := v.Began.Add(patience); v.Now.Mono < end {
		return Advice{AskAgain: end}
	}
	why := fmt.Errorf("still failing after %v: %w", patience, v.Trouble)
	if !errors.Is(why, lease.ErrRefused) {
		why = fmt.Errorf("%w; check the server and the network", why)
	}
	return Advice{GiveUp: why}
}

// CloseTerm records the outcome of the Lease's last term, for one who does not acquire.
func (v View) CloseTerm(notes lease.Notes, outcome lease.Outcome) {
	lease.Close(lease.Record{Spec: v.Record.Spec, Notes: notes}, outcome, v.Now.Wall, v.Features.Closing)
}
