package election

import (
	"errors"
	"slices"

	"leaderexec/lock/lease"
)

// An Elector says which Leases make a term. It waits while holding nothing.
type Elector struct {
	names []string
	// whole is NAME, if the names are its slots.
	whole  string
	choose func(have []*tracker, prospects []prospect) choice
}

// Names returns the Leases that the Elector may acquire.
func (e Elector) Names() []string { return e.names }

// Uses returns those, and then NAME if they are its slots.
func (e Elector) Uses() []string {
	if e.whole == "" {
		return e.names
	}
	return append(slices.Clip(e.names), e.whole)
}

type choice struct {
	keep, drop []*tracker
	take       *tracker
	// survey, if not nil, has the only Leases to read for the first time now. None is watched or written to meanwhile.
	survey []*tracker
	// complete is set if keep is enough for a term.
	complete bool
	giveUp   error
}

// ErrBusy means that a live holder has the Lease, and the candidate will wait no longer.
var ErrBusy = errors.New("busy")

// All leads only with every one of the named Leases.
func All(names ...string) Elector {
	// Rivals acquire in the same order, so they meet at the first Lease they
	// share instead of each taking a part.
	return Elector{names: slices.Compact(slices.Sorted(slices.Values(names))), choose: chooseAll}
}

func chooseAll(have []*tracker, prospects []prospect) choice {
	if len(prospects) == 0 {
		return choice{keep: have, complete: true}
	}
	for _, p := range prospects {
		if p.advice.GiveUp != nil {
			return choice{giveUp: p.advice.GiveUp}
		}
	}
	if slices.ContainsFunc(prospects, func(p prospect) bool { return !p.open }) {
		return choice{drop: have}
	}
	return choice{keep: have, take: prospects[0].tracker}
}

// Slots leads with any one of the Leases NAME-0 to NAME-(count-1).
func Slots(name string, count int) Elector {
	return Elector{names: lease.SlotNames(name, count), whole: name, choose: chooseAny}
}

// nextToRead looks for a free slot a few at a time, or a crowd of starters would
// swamp the server. It goes in order until a race is lost, and then from a random slot.
func nextToRead(prospects []prospect) []*tracker {
	var unread []*tracker
	from := 0.0
	for _, p := range prospects {
		if !p.seen.Known {
			unread = append(unread, p.tracker)
		} else if p.pace.Backoff > 0 {
			from = p.pace.Jitter
		}
	}
	if len(unread) == 0 {
		return nil
	}
	room, start := 1+(len(prospects)-len(unread))/8, int(from*float64(len(unread)))
	next := slices.DeleteFunc(slices.Concat(unread[start:], unread[:start]), func(t *tracker) bool {
		if t.pending != nil {
			room--
		}
		return t.pending != nil
	})
	return next[:min(max(room, 0), len(next))]
}

func chooseAny(have []*tracker, prospects []prospect) choice {
	if len(have) > 0 {
		return choice{keep: have[:1], drop: have[1:], complete: true}
	}
	// One acquisition at a time: a second could only be released again.
	if slices.ContainsFunc(prospects, func(p prospect) bool { return p.claim != nil && p.pending != nil && p.pending.purpose == acquiring }) {
		return choice{survey: []*tracker{}}
	}
	if i := slices.IndexFunc(prospects, func(p prospect) bool { return p.open }); i >= 0 {
		return choice{take: prospects[i].tracker, survey: []*tracker{}}
	}
	var giveUp error
	for _, p := range prospects {
		switch err := p.advice.GiveUp; {
		case err != nil && !errors.Is(err, ErrBusy):
			return choice{giveUp: err}
		case err == nil:
			return choice{survey: nextToRead(prospects)}
		case giveUp == nil:
			giveUp = err
		}
	}
	return choice{giveUp: giveUp}
}
