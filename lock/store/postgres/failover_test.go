package postgres

import (
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/lock/store/storetest"
)

func second(n int) clock.Instant { return clock.Instant(0).Add(time.Duration(n) * time.Second) }

type sighting struct {
	at      int
	server  epoch
	stamped epoch
	age     time.Duration
}

func after(sightings ...sighting) (h history) {
	for _, r := range sightings {
		h.learn(second(r.at), r.server, stamp{r.stamped, r.age * time.Second})
	}
	return h
}

func TestWhenALostTermIsOver(t *testing.T) {
	for name, tt := range map[string]struct {
		history history
		want    int
	}{
		"never promoted":                      {after(sighting{100, 1, 0, 0}), 0},
		"a newcomer":                          {after(sighting{100, 2, 0, 0}), 160},
		"one who saw the failover":            {after(sighting{10, 1, 0, 0}, sighting{100, 2, 0, 0}), 160},
		"reading again changes nothing":       {after(sighting{100, 2, 0, 0}, sighting{130, 2, 2, 5}), 160},
		"a second failover":                   {after(sighting{100, 2, 2, 90}, sighting{130, 3, 2, 90}), 190},
		"back on the first server":            {after(sighting{100, 2, 0, 0}, sighting{130, 1, 0, 0}), 190},
		"another has waited for all of it":    {after(sighting{100, 2, 2, 60}), 100},
		"another has waited for its own only": {after(sighting{100, 2, 2, 15}), 145},
		"the stamp is an earlier timeline's":  {after(sighting{100, 3, 2, 90}), 160},
	} {
		if got := tt.history.trustedFrom(time.Minute); got != second(tt.want) {
			t.Errorf("%s: got %v, want %ds", name, got.Sub(0), tt.want)
		}
	}
}

func TestWhenTheTableIsStamped(t *testing.T) {
	for name, tt := range map[string]struct {
		read sighting
		now  int
		want stamp
	}{
		"never promoted":           {sighting{100, 1, 0, 0}, 900, stamp{}},
		"upgraded":                 {sighting{100, 1, 2, 90}, 100, stamp{1, 0}},
		"upgraded, and stamped":    {sighting{100, 1, 1, 0}, 900, stamp{}},
		"a new timeline":           {sighting{100, 3, 2, 90}, 104, stamp{3, 4 * time.Second}},
		"still in doubt":           {sighting{100, 2, 2, 50}, 109, stamp{}},
		"the doubt is over":        {sighting{100, 2, 2, 50}, 110, stamp{2, time.Minute}},
		"the table says so":        {sighting{100, 2, 2, 60}, 160, stamp{}},
		"the age has been doubled": {sighting{100, 2, 2, 60}, 161, stamp{2, 121 * time.Second}},
	} {
		if got, due := after(tt.read).nextStamp(second(tt.now), time.Minute); due != (tt.want != stamp{}) || due && got != tt.want {
			t.Errorf("%s: got %v and %t, want %v", name, got, due, tt.want)
		}
	}
}

func released(r lease.Record) lease.Record {
	r = lease.Editable(r)
	lease.AmendNote(r.Notes, lease.TermNoteName, func(n *lease.TermNote) { n.Released = true })
	lease.Vacate(&r, time.Unix(1, 0))
	return r
}

func asRead(r lease.Record) lease.Record {
	r.Version, r.Original = 1, originalOf(r)
	return r
}

func TestWhatBeginsATerm(t *testing.T) {
	held := asRead(storetest.WithNewTerm(lease.Record{}, "a.1", 15))
	renewed, putBack, stripped := held, held, held
	renewed.Spec.Renewed++
	putBack.Version = 0
	stripped.Original = originalOf(lease.Record{Spec: held.Spec})
	for name, tt := range map[string]struct {
		next lease.Record
		want bool
	}{
		"on a missing Lease":             {storetest.WithNewTerm(lease.Record{}, "b.1", 15), true},
		"on a free one":                  {storetest.WithNewTerm(asRead(released(held)), "b.1", 15), true},
		"on one that was seen, and went": {storetest.WithNewTerm(putBack, "b.1", 15), true},
		"by the last holder":             {storetest.WithNewTerm(held, "a.2", 15), true},
		"a note":                         {lease.Record{Notes: lease.Notes{"one": "{}"}}, false},
		"a renewal":                      {renewed, false},
		"a release":                      {released(held), false},
		"putting the Lease back":         {putBack, false},
		"putting the note back":          {stripped, false},
	} {
		if got := beginsTerm(tt.next); got != tt.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestTheDurationOfALostTerm(t *testing.T) {
	hold := released(storetest.WithNewTerm(lease.Record{}, "a.1", 5))
	hold.Spec.Holder = "a"
	lease.MakeHold(&hold, time.Hour, time.Unix(1, 0))
	for name, tt := range map[string]struct {
		r    lease.Record
		want time.Duration
	}{
		"a missing Lease":           {lease.Record{}, 15},
		"a shorter term":            {asRead(storetest.WithNewTerm(lease.Record{}, "a.1", 5)), 15},
		"a longer term":             {asRead(storetest.WithNewTerm(lease.Record{}, "a.1", 60)), 60},
		"a longer one that is over": {asRead(released(storetest.WithNewTerm(lease.Record{}, "a.1", 60))), 60},
		"a hold, which has no job":  {asRead(hold), 15},
	} {
		store := new(Store).For(15 * time.Second)
		store.noteDuration(tt.r)
		if got := store.lostDuration(); got != tt.want*time.Second {
			t.Errorf("%s: got %v, want %ds", name, got, tt.want)
		}
	}
}
