package queue

import (
	"slices"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// Standbys that take no place are listed in an annotation of their own, so that status can show
// them and say why. No decision depends on that list.

const (
	maxUnqueued     = 16
	maxReasonLength = 120
)

// Unqueued describes a standby that takes no place in the queue.
type Unqueued struct {
	Candidate string `json:"id"`
	Identity  string `json:"who"`
	Why       string `json:"why"`
}

type unqueuedList struct {
	Format   lease.Format `json:"v"`
	Standbys []Unqueued   `json:"standbys"`
}

var unqueuedAnnotation = lease.Annotation[unqueuedList]{
	Name:      "aside",
	MaxLength: 8 << 10,
	Normalize: func(list *unqueuedList) { list.Standbys = lease.First(list.Standbys, maxUnqueued) },
	IsEmpty:   func(list unqueuedList) bool { return len(list.Standbys) == 0 },
}

// UnqueuedOf returns the standbys that have listed themselves during the current term.
func UnqueuedOf(annotations lease.Annotations) []Unqueued {
	return unqueuedAnnotation.Read(annotations).Standbys
}

// listIfUnqueued adds to a Place the write that lists this candidate, or that unlists it if the reason
// is empty. It writes only while the Lease is held, so that it never delays an acquisition.
func listIfUnqueued(place election.Place, v election.View, reason string) election.Place {
	if !v.Known || !v.Unavailable() {
		return place
	}
	if reason == "" {
		place.Amend = place.Amend.And(unlist(v))
		return place
	}
	listAt := v.Began.Add(v.Timing.Retry / 4) // Many reasons last only for a moment after the start.
	if v.Now.Mono < listAt {
		return askAgainBy(place, v, listAt)
	}
	place.Amend = place.Amend.And(list(v, reason))
	return place
}

// list returns nil if the candidate is already listed with this reason, or the list is full.
func list(v election.View, reason string) lease.Amendment {
	entry := Unqueued{
		Candidate: v.Candidate,
		Identity:  lease.Clip(v.Identity, maxIdentityLength),
		Why:       lease.Clip(reason, maxReasonLength),
	}
	standbys := UnqueuedOf(v.Record.Annotations)
	hasNoRoom := len(standbys) == maxUnqueued && !isListed(v)
	if hasNoRoom || slices.Contains(standbys, entry) {
		return nil
	}
	return func(annotations lease.Annotations) {
		unqueuedAnnotation.Amend(annotations, func(stored *unqueuedList) {
			stored.remove(v.Candidate)
			stored.Standbys = append(stored.Standbys, entry)
		})
	}
}

// unlist returns nil if the candidate is not listed.
func unlist(v election.View) lease.Amendment {
	if !isListed(v) {
		return nil
	}
	return func(annotations lease.Annotations) {
		unqueuedAnnotation.Amend(annotations, func(stored *unqueuedList) { stored.remove(v.Candidate) })
	}
}

func isListed(v election.View) bool {
	if !unqueuedAnnotation.Mentions(v.Record.Annotations, v.Candidate) {
		return false
	}
	return slices.ContainsFunc(UnqueuedOf(v.Record.Annotations), func(s Unqueued) bool {
		return s.Candidate == v.Candidate
	})
}

func (l *unqueuedList) remove(candidate string) {
	l.Standbys = slices.DeleteFunc(l.Standbys, func(s Unqueued) bool { return s.Candidate == candidate })
}
