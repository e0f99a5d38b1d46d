package election

import (
	"errors"
	"slices"
	"strconv"
)

// An Elector says which Leases make a term. It waits while holding nothing.
type Elector struct {
	names  []string
	choose func(have []*tracker, prospects []prospect) choice
}

// Names returns the Leases that the Elector may acquire.
func (e Elector) Names() []string { return e.names }

type choice struct {
	keep, drop []*tracker
	take       *tracker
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
	names := make([]string, count)
	for i := range names {
		names[i] = name + "-" + strconv.Itoa(i)
	}
	return Elector{names: names, choose: chooseAny}
}

func chooseAny(have []*tracker, prospects []prospect) choice {
	if len(have) > 0 {
		return choice{keep: have[:1], drop: have[1:], complete: true}
	}
	// One acquisition at a time: a second could only be released again.
	if slices.ContainsFunc(prospects, func(p prospect) bool { return p.claim != nil && p.pending != nil && p.pending.purpose == acquiring }) {
		return choice{}
	}
	if i := slices.IndexFunc(prospects, func(p prospect) bool { return p.open }); i >= 0 {
		return choice{take: prospects[i].tracker}
	}
	var giveUp error
	for _, p := range prospects {
		switch err := p.advice.GiveUp; {
		case err != nil && !errors.Is(err, ErrBusy):
			return choice{giveUp: err}
		case err == nil:
			return choice{}
		case giveUp == nil:
			giveUp = err
		}
	}
	return choice{giveUp: giveUp}
}
