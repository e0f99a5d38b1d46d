package queue

import (
	"slices"
	"strings"

	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

const ineligibleNoteName lease.NoteName = "aside"

const (
	maxIneligible                          = 16
	ineligibleIdentityLength, excuseLength = 80, 120
	// maxIneligibleLength is more than a full list can take. A longer note is garbage.
	maxIneligibleLength = 8 << 10
)

// A Ineligible is one that has no place in the queue.
type Ineligible struct {
	Candidate string `json:"id"`
	Identity  string `json:"who"`
	Why       string `json:"why"`
}

type ineligibleNote struct {
	Format   int          `json:"v"`
	Standbys []Ineligible `json:"standbys"`
}

// IneligibleOf returns those who have stood aside in the present term.
func IneligibleOf(notes lease.Notes) []Ineligible {
	if len(notes[ineligibleNoteName]) > maxIneligibleLength {
		return nil
	}
	list := lease.ReadNote[ineligibleNote](notes, ineligibleNoteName).Standbys
	return list[:min(len(list), maxIneligible)]
}

func replaceIneligible(candidate string, with ...Ineligible) lease.Amendment {
	return func(notes lease.Notes) {
		list := append(slices.DeleteFunc(IneligibleOf(notes), func(s Ineligible) bool { return s.Candidate == candidate }), with...)
		if delete(notes, ineligibleNoteName); len(list) > 0 {
			lease.WriteNote(notes, ineligibleNoteName, ineligibleNote{lease.NoteFormat, list})
		}
	}
}

// IneligibleRecorder keeps a candidate's entry. Every candidate has it, after the features that give an excuse.
type IneligibleRecorder struct{ lock.Base }

// Waiting writes only while the Lease is held, since a write would delay an acquisition.
func (r IneligibleRecorder) Waiting(v election.View) election.Advice {
	if !v.Home || !v.Known || !v.Held() {
		return election.Advice{}
	} else if v.Excuse == "" {
		return election.Advice{Amend: r.Leaving(v)}
	}
	if at := v.Began.Add(v.Timing.Retry / 4); v.Now.Mono < at {
		return election.Advice{AskAgain: at} // Many excuses last only for a moment.
	}
	wanted, list := Ineligible{v.Candidate, lease.Clip(v.Identity, ineligibleIdentityLength), lease.Clip(v.Excuse, excuseLength)}, IneligibleOf(v.Record.Notes)
	if slices.Contains(list, wanted) || len(list) == maxIneligible && r.Leaving(v) == nil {
		return election.Advice{}
	}
	return election.Advice{Amend: replaceIneligible(v.Candidate, wanted)}
}

// Acquiring empties the list, which is how the dead leave it. The living write again.
func (IneligibleRecorder) Acquiring(_ election.View, _ *lease.TermNote, notes lease.Notes) {
	delete(notes, ineligibleNoteName)
}

// Leaving implements [election.Feature].
func (IneligibleRecorder) Leaving(v election.View) lease.Amendment {
	if !strings.Contains(v.Record.Notes[ineligibleNoteName], v.Candidate) || !slices.ContainsFunc(IneligibleOf(v.Record.Notes), func(s Ineligible) bool { return s.Candidate == v.Candidate }) {
		return nil
	}
	return replaceIneligible(v.Candidate)
}
