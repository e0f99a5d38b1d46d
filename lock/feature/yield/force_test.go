package yield

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/internal/fakelease"
	"leaderexec/lock/lease"
)

// A forceLink gives an Editor a Lease in memory. Its clock moves only when the Editor sleeps.
type forceLink struct {
	*fakelease.Lease
	began time.Time
	// meanwhile runs once, two seconds into the edit.
	meanwhile func(*forceLink)
	// skew is added to the Editor's wall clock.
	skew         time.Duration
	losesReplies bool
	isDeleted    bool
	awayUntil    time.Time
}

func (l *forceLink) Now() lease.Now {
	return lease.Now{Mono: l.Lease.Now.Mono, Wall: l.Lease.Now.Wall.Add(l.skew)}
}

func (l *forceLink) elapsed() time.Duration { return l.Lease.Now.Wall.Sub(l.began) }

func (l *forceLink) Sleep(_ context.Context, d time.Duration) {
	l.Advance(d)
	if l.meanwhile != nil && l.elapsed() >= 2*time.Second {
		l.meanwhile(l)
		l.meanwhile = nil
	}
}

func (l *forceLink) Send(_ context.Context, req election.Request) (lease.Record, error) {
	switch {
	case l.Lease.Now.Wall.Before(l.awayUntil):
		return lease.Record{}, errors.New("the server is away")
	case l.isDeleted:
		return lease.Record{}, nil
	case req.Op == election.Read:
		return l.Record(), nil
	}
	l.Write(func(r *lease.Record) {
		r.Spec = req.Record.Spec
		r.Annotations = req.Record.Annotations
	})
	if l.losesReplies {
		return lease.Record{}, errors.New("no answer")
	}
	return l.Record(), nil
}

// silentLease has a holder named alice, which rides out outages and last renewed a minute ago.
func silentLease() *fakelease.Lease {
	l := fakelease.New(nil)
	l.Acquire("alice")
	l.Write(func(r *lease.Record) { r.Spec.Seconds = 342 })
	l.AmendTerm(func(term *lease.TermInfo) {
		term.Seconds = 342
		term.Short = 15
		term.Host = "node-1"
	})
	l.Advance(time.Minute)
	return l
}

func blank(l *forceLink) { l.Write(func(r *lease.Record) { r.Spec.Holder = "" }) }

func TestForce(t *testing.T) {
	type action = func(*forceLink)
	renew := func(l *forceLink) { l.Renew() }
	for _, tt := range []struct {
		name              string
		before, meanwhile action
		// wantErr is part of the error. With one, the Lease must stay held.
		wantErr    string
		wantHolder string
		// watches is the least time that it must take, in seconds. It may take two more.
		watches time.Duration
	}{
		{name: "a silent holder", watches: 4},
		{name: "a write that seems to fail", before: func(l *forceLink) { l.losesReplies = true }, watches: 4},
		{name: "a free Lease", before: func(l *forceLink) { l.Release(lease.Outcome{}, election.Base{}) }},
		{name: "a blanked holder", before: blank, watches: 4},
		{name: "a waiter's write is no renewal", meanwhile: func(l *forceLink) { l.Set("x", "y") }, watches: 4},
		{name: "our clock is behind", before: func(l *forceLink) { l.skew = -time.Hour }, watches: 15},
		{
			name:    "a long retry period",
			before:  func(l *forceLink) { l.AmendTerm(func(term *lease.TermInfo) { term.RetryMillis = 4500 }) },
			watches: 9,
		},
		{
			name:      "an outage is not watched time",
			meanwhile: func(l *forceLink) { l.awayUntil = l.began.Add(10 * time.Second) },
			watches:   11,
		},
		{
			name:       "a successor with the same identity",
			meanwhile:  func(l *forceLink) { l.Acquire("alice", election.Base{}) },
			wantHolder: "alice",
			watches:    2,
		},

		{name: "another holder", before: func(l *forceLink) { l.Acquire("bob") }, wantErr: "held by bob"},
		{name: "a recent renewal", before: renew, wantErr: "try again in 16s"},
		{name: "a renewal during the watch", meanwhile: renew, wantErr: "just now"},
		{
			name:      "our clock is ahead",
			before:    func(l *forceLink) { l.Renew(); l.skew = time.Hour },
			meanwhile: renew,
			wantErr:   "just now",
		},
		{
			name:      "its guard renews",
			meanwhile: func(l *forceLink) { l.Renew(); l.AmendTerm(func(term *lease.TermInfo) { term.Guarded = true }) },
			wantErr:   "end that job on host node-1",
		},
		{name: "a hold", before: func(l *forceLink) { l.LeaveHold(time.Hour) }, wantErr: "that is a hold"},
		{
			name:    "another elector",
			before:  func(l *forceLink) { l.AcquireAsOtherElector("alice"); l.Advance(time.Hour) },
			wantErr: "is not leaderexec",
		},
		{
			name:    "another holder that was blanked",
			before:  func(l *forceLink) { l.Acquire("bob"); l.Advance(time.Hour); blank(l) },
			wantErr: "is not that of alice",
		},
		{name: "a deletion", meanwhile: func(l *forceLink) { l.isDeleted = true }, wantErr: "deleted"},
	} {
		l := &forceLink{Lease: silentLease(), meanwhile: tt.meanwhile}
		if tt.before != nil {
			tt.before(l)
		}
		l.began = l.Lease.Now.Wall
		editor := edit.Editor{Link: l, Timing: lease.TimingFor(fakelease.Duration), Features: election.Base{}}
		result, err := editor.Make(context.Background(), "web", Force("alice", time.Minute, lease.About{}))
		if tt.wantErr != "" {
			if !strings.Contains(fmt.Sprint(err), tt.wantErr) || result.Changed {
				t.Errorf("%s: got %v, want %q; wrote: %t", tt.name, err, tt.wantErr, result.Changed)
			}
			continue
		}
		isFree := l.Record().Tenure(0) == 0
		if err != nil || l.Record().Spec.Holder != tt.wantHolder || isFree != (tt.wantHolder == "") {
			t.Errorf("%s: got %v and %+v", tt.name, err, l.Record())
		}
		if took := l.elapsed(); took < tt.watches*time.Second || took >= (tt.watches+2)*time.Second {
			t.Errorf("%s: it took %v, want about %ds", tt.name, took, tt.watches)
		}
	}
}

func TestForceAdvice(t *testing.T) {
	const warning = "Its job may still be running on host node-1 until 2027-01-15T08:05:43Z at the latest. " +
		"Confirm that it is dead"
	for holder, want := range map[string]string{
		"alice":   `: "leaderexec step-down web --force alice -n prod"`,
		"$(boom)": `: "leaderexec step-down web --force '$(boom)' -n prod"`,
		"--local": `: "leaderexec step-down web --force=--local -n prod"`,
		"":        `as HOLDER: "leaderexec step-down web --force HOLDER -n prod"`,
	} {
		v := silentLease().View("waiter")
		v.Record.Spec.Holder = holder
		if got := ForceAdvice(v, "-n prod"); !strings.HasPrefix(got, warning) || !strings.HasSuffix(got, want) {
			t.Errorf("for %q: %s", holder, got)
		}
	}
}
