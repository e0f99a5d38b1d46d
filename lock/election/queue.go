package election

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A Queue orders the waiting candidates. It is asked after the features, and is given their
// combined [Eligibility]. Like a feature, it can only delay, so it has no part in safety.
// Package queue implements it.
type Queue interface {
	Feature
	// KeepPlace is given a Lease on which waiters queue. For a slot's candidate that is the pool,
	// and for any other it is each Lease that the candidate still needs.
	KeepPlace(View, Eligibility) Place
	// Turn is called after KeepPlace, for each Lease that the candidate could acquire.
	Turn(View, Eligibility) Turn
}

// A Place says what the Election must do to keep a candidate's place in the queue.
type Place struct {
	// Amend takes, updates or gives up the place. The candidate does not acquire while there is one.
	Amend lease.Amendment
	// PollEvery, if set, makes the candidate close its watch, and read this often.
	PollEvery time.Duration
	Read      Urgency
	AskAgain  clock.Instant
}

// A Turn says when the queue lets a candidate acquire a Lease.
type Turn struct {
	At       clock.Instant
	AskAgain clock.Instant
	// GiveUp ends the Election with this error.
	GiveUp error
}

type noQueue struct{ Base }

func (noQueue) KeepPlace(View, Eligibility) Place { return Place{} }
func (noQueue) Turn(View, Eligibility) Turn       { return Turn{} }
