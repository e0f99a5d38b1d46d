package postgres

import (
	"context"
	"errors"
	"testing"
	"time"

	"leaderexec/lock/store/postgres/trust"
)

func TestLooksLikeFormerPrimary(t *testing.T) {
	for name, tt := range map[string]struct {
		err       error
		timedOut  bool
		lockedFor time.Duration
		roundTrip time.Duration
		want      bool
	}{
		"success":                    {},
		"an ordinary error":          {err: serverError(diskFull)},
		"read-only":                  {err: serverError(readOnlyTransaction), want: true},
		"a standby":                  {err: trust.ErrStandby, want: true},
		"a warning among the errors": {err: errors.Join(trust.ErrRowSecurity, errUnacknowledged), want: true},
		"no answer":                  {timedOut: true, want: true},
		"locked briefly":             {lockedFor: time.Millisecond},
		"locked for long":            {lockedFor: time.Minute, want: true},
		"locked on a slow link":      {lockedFor: time.Minute, roundTrip: time.Minute},
	} {
		s := offlineSession()
		s.roundTrip = tt.roundTrip
		if tt.lockedFor > 0 {
			s.connection.lockTimer.start(time.Now().Add(-tt.lockedFor))
			s.connection.lockTimer.start(time.Now()) // A further lock must not restart the timer.
		}
		ctx, cancel := context.WithCancel(t.Context())
		if tt.timedOut {
			cancel()
		}
		if got := s.looksLikeFormerPrimary(ctx, tt.err); got != tt.want {
			t.Errorf("%s: got %t", name, got)
		}
		cancel()
	}
}

func TestDialPassLeavesOutAddresses(t *testing.T) {
	isolateEnvironment(t)
	d := dialer{address: must(ParseAddress("postgres://u@a,b,c/d"))}
	mayDial := func(pass *dialPass, address string) bool {
		_, err := pass.beginDial(address)
		return err == nil
	}
	pass := d.newPass(0, func() {})
	pass.excluded = map[string]bool{"a": true}
	if mayDial(pass, "a") || !pass.hasSkipped() || !mayDial(pass, "b") {
		t.Error("the pass should skip exactly the suspect")
	}
	pass.giveUpOn("b", new(watchedConn))
	if mayDial(pass, "b") {
		t.Error("a silent address was dialled twice")
	}
	rest := pass.remainder()
	if !mayDial(rest, "a") || mayDial(rest, "b") || !mayDial(rest, "c") {
		t.Error("the remainder should have exactly the addresses that were not dialled")
	}
	if suspects := pass.finish(); len(suspects) != 2 || !suspects["a"] || !suspects["b"] {
		t.Errorf("the suspects are %v", suspects)
	}
}
