// Package fakelease has a Lease in memory for the features' table tests. It changes the Lease as an
// Election would, but in single steps, with no requests and with a clock that the test moves.
package fakelease

import (
	"strconv"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// Duration is every candidate's lease duration.
const Duration = 15 * time.Second

// Start is the time at which a new Lease is first seen.
var Start = lease.Now{Mono: clock.Instant(time.Hour), Wall: time.Unix(1_800_000_000, 0)}

// A Lease is named "web". All candidates see each change to it immediately.
type Lease struct {
	Now  lease.Now
	seen election.Observation
}

// New returns a free Lease with the given annotations, which may be nil.
func New(annotations lease.Annotations) *Lease {
	l := &Lease{Now: Start}
	l.seen.Update(l.Now.Mono, lease.Record{Name: "web", Version: 1, Annotations: annotations}, Duration)
	return l
}

// Record returns the Lease as it is stored.
func (l *Lease) Record() lease.Record { return l.seen.Record }

// View returns what a candidate knows. Its ID is the same as its identity.
func (l *Lease) View(identity string) election.View {
	return election.View{
		Now:         l.Now,
		Name:        l.seen.Record.Name,
		Candidate:   identity,
		Identity:    identity,
		Timing:      lease.TimingFor(Duration),
		Began:       Start.Mono,
		Observation: new(l.seen),
	}
}

// Advance moves both clocks.
func (l *Lease) Advance(d time.Duration) {
	l.Now = lease.Now{Mono: l.Now.Mono.Add(d), Wall: l.Now.Wall.Add(d)}
}

// Write stores the next version of the Lease.
func (l *Lease) Write(change func(*lease.Record)) {
	next := lease.Editable(l.seen.Record)
	next.Version++
	change(&next)
	l.seen.Update(l.Now.Mono, next, Duration)
}

// Amend writes an Amendment, which may be nil.
func (l *Lease) Amend(amend lease.Amendment) {
	l.Write(func(r *lease.Record) { amend.Apply(r.Annotations) })
}

// Set writes the text of one annotation.
func (l *Lease) Set(name lease.AnnotationName, text string) {
	l.Write(func(r *lease.Record) { r.Annotations[name] = text })
}

// AmendTerm edits the term's annotation, in place of a feature that the test does not have.
func (l *Lease) AmendTerm(change func(*lease.TermInfo)) {
	l.Write(func(r *lease.Record) { lease.TermAnnotation.Amend(r.Annotations, change) })
}

// Acquire begins a term. An earlier term that is still open is closed as if its holder had died.
func (l *Lease) Acquire(identity string, features ...election.Feature) {
	all := election.Features(features)
	l.Write(func(r *lease.Record) {
		lease.Close(*r, lease.Abandoned, l.Now.Wall, all.Closing)
		r.Spec = l.nextSpec(identity)
		nonce := identity + "." + strconv.Itoa(int(r.Spec.Transitions))
		term := lease.NewTermInfo(nonce, r.Spec, lease.About{})
		all.Acquiring(l.View(identity), &term, r.Annotations)
		lease.TermAnnotation.Write(r.Annotations, term)
	})
}

// AcquireAsOtherElector writes a holder and no annotations, as client-go would.
func (l *Lease) AcquireAsOtherElector(identity string) {
	l.Write(func(r *lease.Record) { r.Spec = l.nextSpec(identity) })
}

func (l *Lease) nextSpec(holder string) lease.Spec {
	return lease.Spec{
		Holder:      holder,
		Seconds:     int32(Duration / time.Second),
		Acquired:    lease.StampOf(l.Now.Wall),
		Renewed:     lease.StampOf(l.Now.Wall),
		Transitions: l.seen.Record.Spec.Transitions + 1,
	}
}

// Renew sets the renewal time.
func (l *Lease) Renew() {
	l.Write(func(r *lease.Record) { r.Spec.Renewed = lease.StampOf(l.Now.Wall) })
}

// Release ends the term.
func (l *Lease) Release(outcome lease.Outcome, features ...election.Feature) {
	l.Write(func(r *lease.Record) { election.Free(r, outcome, l.Now.Wall, election.Features(features)) })
}

// LeaveHold ends the term, and keeps the Lease for its holder's identity.
func (l *Lease) LeaveHold(length time.Duration) {
	l.Write(func(r *lease.Record) {
		lease.CloseAndRelease(*r, lease.Outcome{Reason: lease.Exited}, l.Now.Wall, election.Base{}.Closing)
		lease.MakeHold(r, length, l.Now.Wall)
	})
}
