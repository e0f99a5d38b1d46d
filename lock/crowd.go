package lock

import (
	"time"

	"leaderexec/internal/clock"
)

// More may wait than the queue has places, and among short jobs a write for a place
// seldom lands. Such a crowd takes turns without places. The queue's note says how far
// they have been served and how closely they came, and from that each guesses its rank.
// A wrong guess, as from a wrong clock, costs order or requests, and nothing else.
const (
	// turnTime is how long a free Lease is left to each rank ahead, up to crowdGrace in all.
	turnTime, crowdGrace = 12 * time.Millisecond, time.Second
	// blur spreads the times of arrival, or those who came in one burst would write at once.
	blur = 1500 * time.Millisecond
	// Up to watchingRank a waiter watches. The rest read now and then, which keeps a handover's
	// cost from growing with the crowd. They allow restPerRank for each who is ahead, but never
	// so long that one who came more than mayPass later could be served meanwhile.
	watchingRank         = 20
	restPerRank, mayPass = 50 * time.Millisecond, 2 * time.Second
	// longTerm is when a holder leaves time for everyone to write.
	longTerm = time.Second
	// crowdCollisions is how many lost writes in a row show a crowd.
	crowdCollisions = 2
	// usualSpacing, in milliseconds, is a first guess.
	usualSpacing = 20
)

type crowd struct {
	// Seen and Since are those of the latest arrival that has been served or has a place.
	Seen  uint64 `json:"seen"`
	Since int64  `json:"since"`
	// Spacing is the usual time between arrivals, in milliseconds.
	Spacing int64 `json:"spacing"`
}

func (c crowd) exists() bool { return c.Spacing > 0 }

// gap is how many milliseconds later the arrival came, and whether the versions show that a clock is wrong.
func (c crowd) gap(a Arrival) (gap int64, wrong bool) {
	gap, far := a.Since-c.Since, 3*blur.Milliseconds()
	return gap, gap > far && a.Seen < c.Seen || gap < -far && a.Seen > c.Seen
}

// rank guesses how many without a place came before this waiter.
func (q *Queue) rank() float64 {
	gap, wrong := q.note.Crowd.gap(q.blurred)
	if !q.note.Crowd.exists() || wrong || !q.options.Priority.IsZero() { // A priority does not wait for the crowd.
		return 0
	}
	return min(max(float64(gap)/float64(q.note.Crowd.Spacing), 0), 1e6)
}

// longAt is when the present term counts as long.
func longAt(v View) clock.Instant {
	if v.hold != noHold {
		return 0
	}
	return min(v.HandedAt, v.Now.Mono.Add(v.Record.Spec.Acquired.Time().Sub(v.Now.Wall))).Add(longTerm)
}

// noteCrowd goes into a write for a place.
func (q *Queue) noteCrowd(v View, note *storedQueue) {
	first, last := note.Waiters[0].Known, note.Waiters[len(note.Waiters)-1].Known
	switch {
	case q.options.Slots:
	case len(note.Waiters) == QueuePlaces:
		note.Crowd = crowd{last.Seen, last.Since, max((last.Since-first.Since)/(QueuePlaces-1), 1)}
	case v.collisions > 0 && v.Now.Mono < longAt(v) && !note.Crowd.exists():
		note.Crowd = crowd{first.Seen, first.Since, usualSpacing}
	}
}

// crowdAfter is what the acquiring write leaves of the crowd's note.
func (q *Queue) crowdAfter(v View) crowd {
	c, spec := q.note.Crowd, v.Record.Spec
	switch wasLong := spec.Renewed.Time().Sub(spec.Acquired.Time()) >= longTerm; {
	case q.options.Slots, !v.Waited, wasLong && len(q.note.Waiters) < QueuePlaces:
		return crowd{}
	case q.placed:
		return c
	case !c.exists() && v.collisions < crowdCollisions:
		return crowd{}
	case !c.exists():
		return crowd{q.me.Seen, q.me.Since, usualSpacing}
	}
	// A quicker average swings: too high lets latecomers ahead, and too low leaves the Lease idle.
	c.Spacing = max((31*c.Spacing+int64(min(q.rank(), 8)*float64(c.Spacing))+16)/32, 1)
	if gap, wrong := c.gap(q.blurred); gap > 0 != wrong {
		c.Seen, c.Since = q.blurred.Seen, q.blurred.Since
	}
	return c
}

// crowdTurn is how long a waiter without a place leaves a free Lease to the rest of the crowd.
func (q *Queue) crowdTurn(v View) time.Duration {
	if !q.note.Crowd.exists() {
		return scale(v.Crowd, v.Jitter)
	}
	if !v.Waited && v.Now.Wall.Sub(v.Record.Spec.Renewed.Time()) > crowdGrace {
		return 0 // They have gone.
	}
	if rank := q.rank(); rank > 0 {
		return min(scale(turnTime, rank), crowdGrace+scale(graceSpread, v.Jitter))
	}
	// The further one has fallen behind, the sooner it tries.
	gap, _ := q.note.Crowd.gap(q.me.Arrival)
	return scale(min(v.Crowd, 4*turnTime), v.Jitter*min(max(1+float64(gap)/float64(mayPass.Milliseconds()), 0), 1))
}

// withoutPlace adds to the verdict of a waiter that has none.
func (q *Queue) withoutPlace(v View, verdict Verdict) Verdict {
	if knownUntil := v.Now.Mono; v.Held() && len(q.ahead) < QueuePlaces {
		if q.resting() {
			knownUntil = v.ConfirmedAt
		}
		if !q.note.Crowd.exists() && v.collisions < crowdCollisions || knownUntil >= longAt(v) {
			return verdict.and(Verdict{Amend: q.keepPlace(v)}, v.Now.Mono)
		}
		if !q.resting() {
			verdict = verdict.and(Verdict{AskAgain: longAt(v)}, v.Now.Mono)
		}
	}
	if !q.resting() {
		return verdict
	}
	rank := float64(len(q.ahead)) + q.rank()
	verdict.rest = min(scale(restPerRank, rank), scale(turnTime, rank+float64(2*mayPass.Milliseconds()/q.note.Crowd.Spacing)))
	if !v.Held() && v.ConfirmedAt < verdict.NotBefore && v.Now.Mono < verdict.NotBefore.Add(crowdGrace) {
		// It reads again at its turn, since what it saw is too old to act on.
		verdict.rest, verdict.NotBefore = min(verdict.rest, verdict.NotBefore.Sub(v.ConfirmedAt)), verdict.NotBefore.Add(crowdGrace)
	}
	return verdict
}

func (q *Queue) resting() bool {
	return q.note.Crowd.exists() && !q.options.Slots && float64(len(q.ahead))+q.rank() > watchingRank
}
