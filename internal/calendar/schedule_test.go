package calendar

import (
	"cmp"
	"strings"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTicks(t *testing.T) {
	for _, tt := range []struct{ spec, zone, after, want string }{
		{"30 2 * * *", "Europe/Berlin", "2027-03-27T12:00:00Z", "2027-03-28T03:00:00+02:00 2027-03-29T02:30:00+02:00"},
		{"30 2 * * *", "Europe/Berlin", "2027-10-30T12:00:00Z", "2027-10-31T02:30:00+02:00 2027-11-01T02:30:00+01:00"},
		{"30 * * * *", "Europe/Berlin", "2027-10-31T00:00:00Z", "2027-10-31T02:30:00+02:00 2027-10-31T02:30:00+01:00"},
		{"day", "America/Santiago", "2027-09-04T12:00:00Z", "2027-09-05T01:00:00-03:00 2027-09-06T00:00:00-03:00"},
		{"15 2 * * *", "Australia/Lord_Howe", "2027-10-02T00:00:00Z", "2027-10-03T02:30:00+11:00"},
		{" 1W\r", "", "2027-01-01T00:00:00Z", "2027-01-04T00:00:00Z 2027-01-11T00:00:00Z"},
		{"@Weekly", "", "2027-01-01T00:00:00Z", "2027-01-03T00:00:00Z"},
		{"MONTH", "asia/kolkata", "2027-01-01T00:00:00Z", "2027-02-01T00:00:00+05:30 2027-03-01T00:00:00+05:30"},
		{"0  0\t13 * Fri", "", "2027-01-07T00:00:00Z", "2027-01-08T00:00:00Z 2027-01-13T00:00:00Z"},
		{"0 0 */2 * fri", "", "2027-01-01T00:00:00Z", "2027-01-15T00:00:00Z"},
		{"0 0 * * sat-7", "", "2027-01-01T00:00:00Z", "2027-01-02T00:00:00Z 2027-01-03T00:00:00Z 2027-01-09T00:00:00Z"},
		{"0 0 * * fri-sun", "", "2027-01-02T00:00:00Z", "2027-01-03T00:00:00Z 2027-01-08T00:00:00Z"},
		{"0 0 * jul wed", "", "2027-01-02T00:00:00Z", "2027-07-07T00:00:00Z"},
		{"*/60 */24 ? * *", "", "2027-01-01T00:00:00Z", "2027-01-02T00:00:00Z"},
		{"0 0 29 feb *", "", "2096-03-01T00:00:00Z", "2104-02-29T00:00:00Z"},
		{"0 0 31 feb mon", "", "2027-01-01T00:00:00Z", "2027-02-01T00:00:00Z"},
		{"0 0 L * *", "", "2028-01-31T00:00:00Z", "2028-02-29T00:00:00Z 2028-03-31T00:00:00Z 2028-04-30T00:00:00Z"},
		{"0 0 15,l feb *", "", "2027-01-01T00:00:00Z", "2027-02-15T00:00:00Z 2027-02-28T00:00:00Z"},
		{"0 0 * * 5L", "", "2027-01-01T00:00:00Z", "2027-01-29T00:00:00Z 2027-02-26T00:00:00Z"},
		{"0 0 * * MON#2,fril,7#1", "", "2027-01-01T00:00:00Z",
			"2027-01-03T00:00:00Z 2027-01-11T00:00:00Z 2027-01-29T00:00:00Z"},
		{"0 0 L * 1#1", "", "2027-01-05T00:00:00Z", "2027-01-31T00:00:00Z 2027-02-01T00:00:00Z"},
		{"0 0 * feb 1#5", "", "2072-03-01T00:00:00Z", "2112-02-29T00:00:00Z"},
		{"0 0 */21 feb monL", "", "2022-01-01T00:00:00Z", "2027-02-22T00:00:00Z"},
		{"30 2 * * sunL", "Europe/Berlin", "2027-03-01T00:00:00Z", "2027-03-28T03:00:00+02:00"},
	} {
		s := must(Parse(tt.spec)).In(must(ParseZone(cmp.Or(tt.zone, "utc"))))
		at := must(time.Parse(time.RFC3339, tt.after))
		for want := range strings.FieldsSeq(tt.want) {
			at = s.Next(at)
			if s.Format(at) != want {
				t.Errorf("%v: got %s, want %s", s, s.Format(at), want)
			}
		}
	}
}

func TestAnEarlyStartBelongsToTheTick(t *testing.T) {
	midnight := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	daily := must(Parse("day"))
	earliest := midnight.Add(-2 * time.Second)
	if !daily.Period(earliest).Equal(midnight) || daily.Period(earliest.Add(-1)).Equal(midnight) {
		t.Error("a calendar allows two seconds")
	}
	if Every(day).Period(midnight.Add(-1)).Equal(midnight) {
		t.Error("a duration allows no early start")
	}
}

func TestHashIdentifiesTheTicks(t *testing.T) {
	hash := func(spec, zone string) uint32 {
		return must(Parse(spec)).In(must(ParseZone(zone))).Hash(time.Unix(1_800_000_000, 0))
	}
	berlin := hash("day", "Europe/Berlin")
	if berlin != 544358589 {
		t.Errorf("the stored hash has changed to %d", berlin)
	}
	if hash("0 0 * 1-12 0-7", "Europe/Paris") != berlin || hash("@daily", "Europe/Berlin") != berlin {
		t.Error("the same ticks have another hash")
	}
	if hash("day", "Africa/Lagos") == berlin || hash("1 0 * * *", "Europe/Berlin") == berlin {
		t.Error("other ticks have the same hash")
	}
}
