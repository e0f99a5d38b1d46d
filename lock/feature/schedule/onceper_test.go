package schedule

import (
	"testing"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/lease"
)

func TestOncePerStoresItsScheduleIfThatDiffers(t *testing.T) {
	noon, err := calendar.Parse("0 12 * * *")
	if err != nil {
		t.Fatal(err)
	}
	tokyo, err := calendar.ParseZone("Asia/Tokyo")
	if err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct {
		name   string
		stored calendar.Schedule
		log    []string
	}{
		{name: "the same", stored: noon},
		{name: "a zone that the start rules out", stored: noon.In(tokyo)},
		{name: "another", stored: calendar.Every(time.Minute), log: []string{"while both are in use"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f := newFixture("12h", Options{})
			earlier := agreement{schedule: tt.stored, since: midnight}
			earlier.write(f.record.Annotations)

			feature := OncePerCheck([]calendar.Schedule{noon.In(tokyo), noon}, at("12h"), f.options.Warn)
			feature.Waiting(f.view("12h"))
			feature.Waiting(f.view("12h1s"))
			feature.Acquiring(f.view("12h1s"), new(lease.TermInfo), f.record.Annotations)
			f.wantLog(t, tt.log...)
			if got := Of(f.record); got != noon.String() {
				t.Errorf("stored %q", got)
			}
		})
	}
}
