package rollout

import (
	"testing"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// trialOn starts a trial of the revision "new" on a Lease with the given notes.
func trialOn(notes lease.Notes, options ReadyOptions) (*Revision, election.View) {
	options.HasChecks = true
	revision := New("new", "", options)
	v := election.View{Observation: &election.Observation{Record: lease.Record{Version: 1, Notes: notes}}}
	revision.Acquiring(v, &lease.TermNote{Nonce: "trial"}, notes)
	return revision, v
}

func TestTheDefaultReadyTimeout(t *testing.T) {
	for name, tt := range map[string]struct {
		note    string
		options ReadyOptions
		want    time.Duration
	}{
		"the first revision":          {`{}`, ReadyOptions{}, 30 * time.Second},
		"after a quick one":           {`{"proven":["a"],"readyMillis":{"a":2000}}`, ReadyOptions{}, 30 * time.Second},
		"after a slow one":            {`{"proven":["a"],"readyMillis":{"a":50000}}`, ReadyOptions{}, 100 * time.Second},
		"only the last counts":        {`{"proven":["a","b"],"readyMillis":{"a":50000,"b":0}}`, ReadyOptions{}, 30 * time.Second},
		"proven by an older release":  {`{"proven":["a"]}`, ReadyOptions{}, 5 * time.Minute},
		"a long start period":         {`{"proven":["a"]}`, ReadyOptions{StartPeriod: time.Hour}, time.Hour},
		"the flag":                    {`{"proven":["a"]}`, ReadyOptions{Timeout: time.Second, StartPeriod: time.Hour}, time.Second},
		"a revision that is proven":   {`{"proven":["new"]}`, ReadyOptions{Timeout: time.Second}, 0},
		"a figure that is impossible": {`{"proven":["a"],"readyMillis":{"a":9000000000000000000}}`, ReadyOptions{}, 48 * time.Hour},
	} {
		if revision, _ := trialOn(lease.Notes{noteName: tt.note}, tt.options); revision.Timeout() != tt.want {
			t.Errorf("%s: %v, want %v", name, revision.Timeout(), tt.want)
		}
	}
}

func TestWhichStandbyEndsALateTrial(t *testing.T) {
	const note = `{"proven":["old"],"readyMillis":{"old":0},"failed":[{"id":"bad","failures":1}]}`
	for _, tt := range []struct {
		waiter, pause string
		want          bool
	}{
		{`{"id":"1","revision":"old"}`, "", true},
		{`{"id":"1","revision":"fix"}`, "", true},
		{`{"id":"1"}`, "", true},
		{``, "", false},
		{`{"id":"1","revision":"new"}`, "", false},
		{`{"id":"1","revision":"bad"}`, "", false},
		{`{"id":"1","revision":"old"}`, `{"since":1}`, false},
	} {
		revision, v := trialOn(lease.Notes{noteName: note, "queue": `{"waiters":[` + tt.waiter + `]}`, "pause": tt.pause}, ReadyOptions{})
		revision.Leading(v)
		if revision.Missed(29*time.Second) || revision.Missed(30*time.Second) != tt.want {
			t.Errorf("with the waiter %q and the pause %q, want missed = %t", tt.waiter, tt.pause, tt.want)
		}
	}
}

func TestWhatAFailedTrialCosts(t *testing.T) {
	for name, tt := range map[string]struct {
		earlier     string
		checks      []bool
		reason      lease.Reason
		failures    int
		outOfTrials bool
	}{
		"never ready":                  {"", []bool{false}, lease.Unhealthy, 1, true},
		"crashed before it was ready":  {"", nil, lease.Exited, 1, true},
		"stepped down before that":     {"", []bool{false}, lease.StepDown, 1, true},
		"deleted before that":          {"", []bool{false}, lease.Signalled, 0, false},
		"an outage before that":        {"", []bool{false}, lease.Lost, 1, false},
		"ready, and then not":          {"", []bool{true, false}, lease.Unhealthy, 1, false},
		"stepped down while ready":     {"", []bool{true}, lease.StepDown, 0, false},
		"stepped down while not ready": {"", []bool{true, false}, lease.StepDown, 1, false},
		"ready in an earlier trial":    {`{"id":"new","failures":1,"checks":"passed"}`, nil, lease.Unhealthy, 2, false},
	} {
		notes := lease.Notes{noteName: `{"failed":[` + tt.earlier + `]}`}
		revision, _ := trialOn(notes, ReadyOptions{})
		for _, passing := range tt.checks {
			revision.RecordChecks(passing, time.Second)
		}
		closing := lease.Closing{Term: lease.TermNote{Nonce: "trial"}, Outcome: lease.Outcome{Reason: tt.reason}}
		election.Features{revision, Recorder{}}.Closing(closing, notes)
		note := readNote(notes)
		if got := note.failures("new"); got.Failures != tt.failures || got.outOfTrials() != tt.outOfTrials {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestTheProofRecordsHowLongTheJobNeeded(t *testing.T) {
	notes := lease.Notes{}
	revision, v := trialOn(notes, ReadyOptions{})
	revision.RecordChecks(true, 40*time.Second)
	revision.Prove()
	revision.Leading(v).Apply(notes)
	note := readNote(notes)
	if got := note.defaultReadyTimeout(); got != 80*time.Second || revision.Timeout() != 0 {
		t.Errorf("the next revision gets %v, and this one has %v", got, revision.Timeout())
	}
}
