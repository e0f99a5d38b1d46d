package clock

import (
	"math"
	"testing"
	"time"
)

func TestAdd(t *testing.T) {
	for _, tt := range []struct {
		name string
		from Instant
		add  time.Duration
		want Instant
	}{
		{name: "forward", from: 5, add: 3, want: 8},
		{name: "backward", from: 5, add: -3, want: 2},
		{name: "just before overflow", from: Never - 2, add: 1, want: Never - 1},
		{name: "overflow", from: Never - 2, add: 3, want: Never},
		{name: "an unlimited duration", from: 1, add: math.MaxInt64, want: Never},
		{name: "Never stays Never", from: Never, add: time.Second, want: Never},
	} {
		if got := tt.from.Add(tt.add); got != tt.want {
			t.Errorf("%s: %d.Add(%d) = %d, want %d", tt.name, tt.from, tt.add, got, tt.want)
		}
	}
}

func TestAlarmRingsAtItsLatestSettingAndNotBefore(t *testing.T) {
	for name, when := range map[string]func() Instant{
		"the zero Instant": func() Instant { return 0 },
		"the past":         func() Instant { return Now().Add(-time.Millisecond) },
		"the future":       func() Instant { return Now().Add(5 * time.Millisecond) },
	} {
		t.Run(name, func(t *testing.T) {
			alarm, err := NewAlarm()
			if err != nil {
				t.Fatal(err)
			}
			defer alarm.Close()
			alarm.Set(Now().Add(time.Hour))
			at := when()
			alarm.Set(at)
			select {
			case <-alarm.C:
			case <-time.After(time.Minute):
				t.Fatal("the alarm never rang")
			}
			if early := at.Sub(Now()); early > 0 {
				t.Errorf("the alarm rang %v early", early)
			}
		})
	}
}
