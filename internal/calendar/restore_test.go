package calendar

import (
	"testing"
	"time"
)

func TestRestore(t *testing.T) {
	since := time.Unix(1_800_000_000, 0)
	daily := must(Parse("day"))
	const rule = "CET-1CEST,M3.5.0,M10.5.0/3"
	for _, s := range []Schedule{
		Every(15 * time.Minute),
		daily,
		must(Parse("H H L * friL")).For("report").In(must(ParseZone("America/New_York"))),
		daily.In(Zone{rule, posixRules(rule)}),
		daily.In(Zone{"the zone of /etc/localtime", time.Local}),
		daily.In(Zone{"Nowhere/Known", time.UTC}),
	} {
		got, ok := Restore(s.String(), "report", since, s.Hash(since))
		if !ok || got.String() != s.String() || !got.Next(since).Equal(s.Next(since)) {
			t.Errorf("%v came back as %v, %t", s, got, ok)
		}
		if _, ok := Restore(s.String(), "report", since, s.Hash(since)+1); ok {
			t.Errorf("%v was restored with another hash", s)
		}
	}
	hashed := must(Parse("H H * * *")).For("report")
	if _, ok := Restore(hashed.String(), "other", since, hashed.Hash(since)); ok {
		t.Error("H was restored for another Lease")
	}
}

// A stored text may be anything, and these would have no ticks.
func TestRestoreRefusesWhatIsNoSchedule(t *testing.T) {
	since := time.Unix(1_800_000_000, 0)
	for text, s := range map[string]Schedule{
		"":                  {},
		" in UTC":           {},
		"0s":                {},
		"-1m0s":             Every(-time.Minute),
		"500ms":             Every(time.Second / 2),
		"0 0 31 2 * in UTC": {},
	} {
		if _, ok := Restore(text, "report", since, s.Hash(since)); ok {
			t.Errorf("%q was restored", text)
		}
	}
}
