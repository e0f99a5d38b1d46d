package trust

import (
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/lock/store/storetest"
)

func second(n int) clock.Instant { return clock.Instant(0).Add(time.Duration(n) * time.Second) }

// A sighting is what one read returned. Its times are in seconds.
type sighting struct {
	at     int
	server Epoch
	// The stamp in the table, if any.
	stamped Epoch
	age     time.Duration
}

func historyAfter(sightings ...sighting) (h history) {
	for _, s := range sightings {
		h.observe(second(s.at), s.server, Stamp{Epoch: s.stamped, Age: s.age * time.Second})
	}
	return h
}

func TestWhenALostTermIsOver(t *testing.T) {
	type reads = []sighting
	for name, tt := range map[string]struct {
		reads reads
		want  int
	}{
		"never promoted":                        {reads{{at: 100, server: 1}}, 0},
		"a new process":                         {reads{{at: 100, server: 2}}, 160},
		"a process that saw the failover":       {reads{{at: 10, server: 1}, {at: 100, server: 2}}, 160},
		"back on the first server":              {reads{{at: 100, server: 2}, {at: 130, server: 1}}, 190},
		"another has waited the whole time":     {reads{{at: 100, server: 2, stamped: 2, age: 60}}, 100},
		"another has waited for a short Lease":  {reads{{at: 100, server: 2, stamped: 2, age: 15}}, 145},
		"the stamp is from an earlier timeline": {reads{{at: 100, server: 3, stamped: 2, age: 90}}, 160},
		"reading again changes nothing": {
			reads{{at: 100, server: 2}, {at: 130, server: 2, stamped: 2, age: 5}}, 160,
		},
		"a second failover": {
			reads{{at: 100, server: 2, stamped: 2, age: 90}, {at: 130, server: 3, stamped: 2, age: 90}}, 190,
		},
	} {
		if got := historyAfter(tt.reads...).trustedFrom(time.Minute); got != second(tt.want) {
			t.Errorf("%s: got %v, want %ds", name, got.Sub(0), tt.want)
		}
	}
}

func TestWhenTheTableIsStamped(t *testing.T) {
	var none Stamp
	for name, tt := range map[string]struct {
		read sighting
		now  int
		want Stamp
	}{
		"never promoted":        {sighting{at: 100, server: 1}, 900, none},
		"upgraded":              {sighting{at: 100, server: 1, stamped: 2, age: 90}, 100, Stamp{Epoch: 1}},
		"upgraded, and stamped": {sighting{at: 100, server: 1, stamped: 1}, 900, none},
		"a new timeline":        {sighting{at: 100, server: 3, stamped: 2, age: 90}, 104, Stamp{3, 4 * time.Second}},
		"still waiting":         {sighting{at: 100, server: 2, stamped: 2, age: 50}, 109, none},
		"the wait is over":      {sighting{at: 100, server: 2, stamped: 2, age: 50}, 110, Stamp{2, time.Minute}},
		"the table says so":     {sighting{at: 100, server: 2, stamped: 2, age: 60}, 160, none},
		"the age has doubled":   {sighting{at: 100, server: 2, stamped: 2, age: 60}, 161, Stamp{2, 121 * time.Second}},
	} {
		got, due := historyAfter(tt.read).nextStamp(second(tt.now), time.Minute)
		if !due {
			got = none
		}
		if got != tt.want {
			t.Errorf("%s: got %v, want %v", name, got, tt.want)
		}
	}
}

func released(r lease.Record) lease.Record {
	r = lease.Editable(r)
	lease.TermAnnotation.Amend(r.Annotations, func(n *lease.TermInfo) { n.Released = true })
	lease.Vacate(&r, time.Unix(1, 0))
	return r
}

func asRead(r lease.Record) lease.Record {
	r.Version = 1
	return AsRead(r)
}

func TestWhatBeginsATerm(t *testing.T) {
	held := asRead(storetest.WithNewTerm(lease.Record{}, "a.1", 15))
	renewed, recreated, stripped := held, held, held
	renewed.Spec.Renewed++
	recreated.Version = 0
	stripped.Original = originalOf(lease.Record{Spec: held.Spec})
	for name, tt := range map[string]struct {
		next lease.Record
		want bool
	}{
		"on a missing Lease":           {storetest.WithNewTerm(lease.Record{}, "b.1", 15), true},
		"on a free one":                {storetest.WithNewTerm(asRead(released(held)), "b.1", 15), true},
		"on one that has been deleted": {storetest.WithNewTerm(recreated, "b.1", 15), true},
		"by the last holder":           {storetest.WithNewTerm(held, "a.2", 15), true},
		"an annotation":                {lease.Record{Annotations: lease.Annotations{"one": "{}"}}, false},
		"a renewal":                    {renewed, false},
		"a release":                    {released(held), false},
		"recreating the Lease":         {recreated, false},
		"restoring the annotation":     {stripped, false},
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
	young := storetest.WithNewTerm(lease.Record{}, "a.1", 30)
	auto := lease.TimingFor(lease.DefaultDuration)
	auto.RideOut = lease.AutoRideOut
	auto.Grows = true
	lease.RaiseLongest(auto)(young.Annotations)
	for name, tt := range map[string]struct {
		r    lease.Record
		want time.Duration
	}{
		"a missing Lease":           {lease.Record{}, 15},
		"a shorter term":            {asRead(storetest.WithNewTerm(lease.Record{}, "a.1", 5)), 15},
		"a longer term":             {asRead(storetest.WithNewTerm(lease.Record{}, "a.1", 60)), 60},
		"a longer one that is over": {asRead(released(storetest.WithNewTerm(lease.Record{}, "a.1", 60))), 60},
		"a term that may grow":      {asRead(young), 342},
		"a hold, which has no job":  {asRead(hold), 15},
	} {
		client := NewClient(nil, new(Memory), 15*time.Second)
		client.raiseLostTerm(StatedDuration(tt.r))
		if got := client.lostTermDuration(); got != tt.want*time.Second {
			t.Errorf("%s: got %v, want %ds", name, got, tt.want)
		}
	}
}
