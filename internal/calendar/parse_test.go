package calendar

import (
	"strings"
	"testing"
	"time"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"30 2 * * *", "*/5 22-2 1,15 jan-mar/2 fri-mon", "@daily x", "0 0 */31 2 7", "? ? ? ? ?",
		"H/15 H(22-2) L,H * 5L,1#2",
	} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, spec, name string) {
		zone, _ := ParseZone(name)
		s, err := Parse(spec)
		if err != nil {
			return
		}
		s = s.For(name).In(zone)
		now := time.Unix(1_800_000_000, 0)
		if s.Latest(now).After(now) || !s.Next(now).After(now) {
			t.Fatalf("%q has no period", spec)
		}
	})
}

func TestSteps(t *testing.T) {
	for text, want := range map[string]string{
		"0 0 * * 1/2":         "0 0 * * mon,wed,fri",
		"0 0 * * sat-mon/2":   "0 0 * * sat,mon",
		"0 0 * * fri-tue/2":   "0 0 * * fri,sun,tue",
		"0 0 * * 1-7/2":       "0 0 * * mon,wed,fri,sun",
		"0 0 * * 0-7/3":       "0 0 * * sun,wed,sat",
		"0 0 * * 7/2":         "0 0 * * sun",
		"0 22-4/3 * * *":      "0 22,1,4 * * *",
		"0 0 1 nov-feb/2 *":   "0 0 1 nov,jan *",
		"0 0/24 * * *":        "0 0 * * *",
		"30/30 * * * *":       "30 * * * *",
		"0 9-17/12 * * *":     "0 9 * * *",
		"10/20,5 0 2/10 * *":  "5,10,30,50 0 2,12,22 * *",
		"0 0 */100,1-7 * MON": "0 0 */31,2,3,4,5,6,7 * 1",
	} {
		if got, err := Parse(text); err != nil || got.fields != must(Parse(want)).fields {
			t.Errorf("%s gave %v, %v; want that of %s", text, got.fields, err, want)
		}
	}
	firstMondays := must(Parse("0 0 */100,1-7 * MON"))
	next := firstMondays.Next(time.Date(2027, 1, 5, 0, 0, 0, 0, time.UTC))
	if next != time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC) {
		t.Errorf("the next first Monday is not %v", next)
	}
	for _, text := range []string{
		"*/90 * * * *", "*/0 * * * *", "1/ * * * *", "1/2/3 * * * *", "/2 * * * *", "1/-1 * * * *",
	} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestCommonMistakesAreNamed(t *testing.T) {
	for spec, want := range map[string]string{
		"":                         "is empty",
		"5m":                       ErrNoCalendar.Error(),
		"CRON_TZ=UTC 0 0 * * *":    "--timezone",
		`"0 0 * * *"`:              "has quotes",
		"@daily backup":            "has more after @daily",
		"@every 5m":                "just the duration",
		"@reboot":                  "choose from @hourly",
		"0 0 * * mon, wed":         "space after a comma",
		"0 0 *":                    "none for the month",
		"0 0 0 * * mon":            "sixth field",
		"0 0 * * * 2027":           "sixth field",
		"0 0 * * * backup, secret": "has a command",
		"0 0 30 feb *":             "never runs",
	} {
		_, err := Parse(spec)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v, want %q", spec, err, want)
		}
	}
}
