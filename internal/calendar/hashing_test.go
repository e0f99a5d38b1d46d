package calendar

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestHashesAreStoredFormat(t *testing.T) {
	for _, tt := range []struct{ spec, lease, want string }{
		{"H H H H H", "report", "4 14 23 11 4"},
		{"H H H H H", "jobs-backup", "33 7 5 4 0"},
		{"h/15 H(1-5),12 * * H(Mon-Fri)", "report", "4-59/15 4,12 * * 1"},
		{"H(0-29)/10 * H/10,L * *", "report", "4-29/10 * 5-28/10,L * *"},
	} {
		s := must(Parse(tt.spec)).For(tt.lease)
		if s.fields != must(Parse(tt.want)).fields || s.String() != strings.ToLower(tt.spec)+" in UTC" {
			t.Errorf("%s for %s gave %v, with %v; want that of %s", tt.spec, tt.lease, s, s.fields, tt.want)
		}
	}
}

func TestHashesCoverTheirRangeAndNoMore(t *testing.T) {
	for spec, want := range map[string]string{
		"H H H H H": "* * 1-28 * *",
		"H(0-29) H(22-2) H(29-31) jan H(mon-fri)": "0-29 22-2 29-31 jan 1-5",
		"H(10-29)/10 H/6 H/7 H(nov-feb)/2 H(5-7)": "10-29 * 1-28 11-2 5-7",
	} {
		var seen fields
		for i := range 1000 {
			f := must(Parse(spec)).For(fmt.Sprint("job-", i)).fields
			seen.minutes |= f.minutes
			seen.hours |= f.hours
			seen.days |= f.days
			seen.months |= f.months
			seen.weekdays |= f.weekdays
		}
		all := must(Parse(want)).fields
		all.eitherDay = false
		all.ticksInRepeatedHour = false
		if seen != all {
			t.Errorf("%s covers %v, want %v", spec, seen, all)
		}
	}
}

func TestForChangesOnlyH(t *testing.T) {
	berlin := must(ParseZone("Europe/Berlin"))
	for _, s := range []Schedule{
		{}, Every(time.Hour), must(Parse("@hourly")), must(Parse("month")),
		must(Parse("0 0 L * thu")).In(berlin),
	} {
		if s.For("report") != s {
			t.Errorf("%v has changed", s)
		}
	}
	s := must(Parse("H H * * *"))
	if s.In(berlin).For("a").For("b") != s.For("b").In(berlin) {
		t.Error("the zone is lost, or an earlier Lease counts")
	}
}

func TestRefusedExtensions(t *testing.T) {
	for want, specs := range map[string][]string{
		"for some Leases": {
			"0 0 H(28-30) feb *", "0 0 31 H *", "0 0 H(30-31) H(3-4) *", "0 0 30 H/12 *", "0 0 */31,H * mon#5",
		},
		"does not fall": {"0 0 */20 * mon#2", "0 0 */31 * friL"},
		"write H,": {
			"H/0 * * * *", "H/61 * * * *", "H(0-9)/11 * * * *", "H(5) * * * *", "H(0-60) * * * *",
			"H(0-5 * * * *", "H() * * * *", "0 H(24-2) * * *", "HH * * * *", "0 0 * * H#2", "0 0 H(0-5) * *",
		},
		"that field takes": {
			"L * * * *", "0 0 * L *", "0 0 * * L", "0 0 5L * *", "0 0 L-2 * *", "0 0 L/2 * *",
			"0 0 * * 1#0", "0 0 * * 1#6", "0 0 * * 8#1", "0 0 * * 1-2#1", "0 0 * * *L", "0 0 * * 5L#2",
			"0 0 * * #2", "0 0 * * 1#2/2", "60-0/9 * * * *",
		},
	} {
		for _, spec := range specs {
			if _, err := Parse(spec); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s gave %v, want %q", spec, err, want)
			}
		}
	}
}

func TestWhatParsesTicksForEveryLease(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	now := time.Date(2090, 1, 1, 0, 0, 0, 0, time.UTC)
	accepted := 0
	// field returns a list of one or two of the given items.
	field := func(items string) string {
		all := strings.Fields(items)
		two := []string{all[r.IntN(len(all))], all[r.IntN(len(all))]}
		return strings.Join(two[:1+r.IntN(2)], ",")
	}
	for range 400 {
		days := field("L 29 30 31 H H(28-31) */28 */30 */31 */21")
		months := field("2 4 H H(1-2) H/6")
		weekdays := field("* */7 1#5 2#2 5L H")
		spec := fmt.Sprintf("H H %s %s %s", days, months, weekdays)
		s, err := Parse(spec)
		if err != nil {
			continue
		}
		accepted++
		for i := range 12 {
			resolved := s.For(fmt.Sprint(i))
			if !resolved.Next(now).After(now) || resolved.Latest(now).IsZero() {
				t.Fatalf("%s never ticks for the Lease %d", spec, i)
			}
		}
	}
	if accepted < 200 {
		t.Errorf("only %d were accepted", accepted)
	}
}

func TestTheZeroScheduleHasNoTick(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	if !(Schedule{}).Next(now).IsZero() || !(Schedule{}).Latest(now).IsZero() {
		t.Error("it has one")
	}
}
