package rollout

import (
	"testing"
	"time"

	"leaderexec/lock/feature/internal/fakelease"
	"leaderexec/lock/feature/priority"
)

func TestTheReadyTimeoutOfATrial(t *testing.T) {
	for name, tt := range map[string]struct {
		stored               string
		timeout, startPeriod time.Duration
		want                 time.Duration
	}{
		"the first revision":   {want: 30 * time.Second},
		"after a quick one":    {stored: `"proven":["a"],"readyMillis":{"a":2000}`, want: 30 * time.Second},
		"after a slow one":     {stored: `"proven":["a"],"readyMillis":{"a":50000}`, want: 100 * time.Second},
		"only the last counts": {stored: `"proven":["a","b"],"readyMillis":{"a":50000,"b":0}`, want: 30 * time.Second},
		"an impossible time":   {stored: `"proven":["a"],"readyMillis":{"a":9000000000000000}`, want: 48 * time.Hour},
		"no time was recorded": {stored: `"proven":["a"]`, want: 5 * time.Minute},
		"a long start period":  {stored: `"proven":["a"]`, startPeriod: time.Hour, want: time.Hour},
		"the flag":             {timeout: time.Second, startPeriod: time.Hour, want: time.Second},
		"already proven":       {stored: `"proven":["new"]`, timeout: time.Second, want: 0},
		"never ready before":   {stored: `"failed":[{"id":"new","failures":1,"checks":"never"}]`, want: NoTimeLeft},
	} {
		revision := New("new", "", ReadyOptions{HasChecks: true, Timeout: tt.timeout, StartPeriod: tt.startPeriod})
		leaseWith("{"+tt.stored+"}").Acquire("holder", revision)
		if got := revision.Timeout(); got != tt.want {
			t.Errorf("%s: got %v, want %v", name, got, tt.want)
		}
	}
}

func TestWhichStandbyEndsALateTrial(t *testing.T) {
	for _, tt := range []struct {
		waiter, pause string
		want          bool
	}{
		{waiter: `{"id":"1","revision":"old"}`, want: true},
		{waiter: `{"id":"1","revision":"fix"}`, want: true},
		{waiter: `{"id":"1"}`, want: true},
		{waiter: ``},
		{waiter: `{"id":"1","revision":"new"}`},
		{waiter: `{"id":"1","revision":"bad"}`},
		{waiter: `{"id":"1","revision":"old"}`, pause: `{"since":1}`},
	} {
		l := leaseWith(`{"proven":["old"],"readyMillis":{"old":0},"failed":[{"id":"bad","failures":1}]}`)
		revision := New("new", "", withChecks)
		l.Acquire("holder", revision)
		setWaiter(l, tt.waiter)
		l.Set("pause", tt.pause)
		revision.Leading(l.View("holder"))
		if revision.ShouldStop(29*time.Second) || revision.ShouldStop(30*time.Second) != tt.want {
			t.Errorf("with the waiter %q and the pause %q, want missed = %t", tt.waiter, tt.pause, tt.want)
		}
	}
}

func TestPriority2GivesWayIfItsJobIsNeverReady(t *testing.T) {
	for name, tt := range map[string]struct {
		standby string
		checks  []bool
		want    bool
	}{
		"a lower standby":     {standby: "1", checks: []bool{false}, want: true},
		"an equal standby":    {standby: "2", checks: []bool{false}},
		"ready, and then not": {standby: "1", checks: []bool{true, false}},
	} {
		l := fakelease.New(nil)
		deadline := &PriorityDeadline{Priority: priority.Stored("2")}
		l.Acquire("holder", deadline)
		setWaiter(l, `{"id":"1","priority":"`+tt.standby+`"}`)
		deadline.Leading(l.View("holder"))
		for _, passing := range tt.checks {
			deadline.RecordChecks(passing, time.Second)
		}
		if got := deadline.ShouldStop(5 * time.Minute); got != tt.want {
			t.Errorf("%s: missed = %t", name, got)
		}
	}
}
