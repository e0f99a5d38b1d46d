// Package aside lists the standbys that keep out of the queue, so that people can see them and why. It decides nothing.
package aside

import (
	"slices"
	"strings"

	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

const noteName lease.NoteName = "aside"

const (
	room                         = 16
	identityLength, excuseLength = 80, 120
	// maxNoteLength is more than a full list can take. A longer note is garbage.
	maxNoteLength = 8 << 10
)

// A Standby is one that has no place in the queue.
type Standby struct {
	Candidate string `json:"id"`
	Identity  string `json:"who"`
	Why       string `json:"why"`
}

type note struct {
	Format   int       `json:"v"`
	Standbys []Standby `json:"standbys"`
}

// Of returns those who have stood aside in the present term.
func Of(notes lease.Notes) []Standby {
	if len(notes[noteName]) > maxNoteLength {
		return nil
	}
	list := lease.ReadNote[note](notes, noteName).Standbys
	return list[:min(len(list), room)]
}

func replace(candidate string, with ...Standby) lease.Amendment {
	return func(notes lease.Notes) {
		list := append(slices.DeleteFunc(Of(notes), func(s Standby) bool { return s.Candidate == candidate }), with...)
		if delete(notes, noteName); len(list) > 0 {
			lease.WriteNote(notes, noteName, note{lease.NoteFormat, list})
		}
	}
}

// Recorder keeps a candidate's entry. Every candidate has it, after the features that give an excuse.
type Recorder struct{ lock.Base }

// Waiting writes only while the Lease is held, since a write would delay an acquisition.
func (r Recorder) Waiting(v election.View) election.Advice {
	if !v.Home || !v.Known || !v.Held() {
		return election.Advice{}
	} else if v.Excuse == "" {
		return election.Advice{Amend: r.Leaving(v)}
	}
	if at := v.Began.Add(v.Timing.Retry / 4); v.Now.Mono < at {
		return election.Advice{AskAgain: at} // Many excuses last only for a moment.
	}
	wanted, list := Standby{v.Candidate, lease.Clip(v.Identity, identityLength), lease.Clip(v.Excuse, excuseLength)}, Of(v.Record.Notes)
	if slices.Contains(list, wanted) || len(list) == room && r.Leaving(v) == nil {
		return election.Advice{}
	}
	return election.Advice{Amend: replace(v.Candidate, wanted)}
}

// Acquiring empties the list, which is how the dead leave it. The living write again.
func (Recorder) Acquiring(_ election.View, _ *lease.TermNote, notes lease.Notes) {
	delete(notes, noteName)
}

// Leaving implements [election.Hooks].
func (Recorder) Leaving(v election.View) lease.Amendment {
	if !strings.Contains(v.Record.Notes[noteName], v.Candidate) || !slices.ContainsFunc(Of(v.Record.Notes), func(s Standby) bool { return s.Candidate == v.Candidate }) {
		return nil
	}
	return replace(v.Candidate)
}
