package history

import (
	"strings"
	"testing"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

func TestTheLongestTermsFitAndAreListedNewestFirst(t *testing.T) {
	long := strings.Repeat("x", 1000)
	r := lease.Record{Annotations: lease.Annotations{}}
	for exit := range maxTerms + 2 {
		Recorder{}.Closing(lease.Closing{
			Spec:    lease.Spec{Holder: long},
			Term:    lease.TermInfo{About: lease.About{Message: long, User: long, Host: long}},
			Outcome: lease.Outcome{Reason: lease.Exited, Exit: exit, Cause: long},
		}, r.Annotations)
	}
	Recorder{}.Closing(lease.Closing{}, r.Annotations) // A release before any term began is not listed.
	terms := Of(r)
	if len(terms) != maxTerms || terms[0].Exit != maxTerms+1 {
		t.Errorf("got %+v", terms)
	}
}

func TestEachTermHasACause(t *testing.T) {
	for _, tt := range []struct {
		outcome       lease.Outcome
		request, want string
	}{
		{lease.Outcome{Reason: lease.Exited, Exit: 3}, "", "the command exited with status 3"},
		{lease.Outcome{Reason: lease.Unhealthy, Cause: "HTTP status 503"}, "", "HTTP status 503"},
		{lease.Outcome{Reason: lease.Preempted}, `"reason":"step-down","revision":"v2"`, "a trial of revision v2"},
		{lease.Outcome{Reason: lease.Preempted}, `"reason":"preempted","priority":"7"`, "the higher priority 7"},
		{lease.Outcome{Reason: lease.StepDown}, `"reason":"step-down","user":"u","host":"h"`, "step down by u@h"},
		{lease.Abandoned, "", "without recording why"},
	} {
		r := lease.Record{Annotations: lease.Annotations{"yield": `{"nonce":"a.1",` + tt.request + `}`}}
		Recorder{}.Closing(lease.Closing{Term: lease.TermInfo{Nonce: "a.1"}, Outcome: tt.outcome}, r.Annotations)
		if got := Of(r)[0].Explain(); !strings.HasSuffix(got, tt.want) {
			t.Errorf("%s: got %q, want %q", tt.outcome.Reason, got, tt.want)
		}
	}
}

func TestAnInvalidHistoryIsReplaced(t *testing.T) {
	tooLong := `{"terms":[{"holder":"` + strings.Repeat("x", historyAnnotation.MaxLength) + `"}]}`
	for _, text := range []string{"garbage", tooLong} {
		r := lease.Record{Annotations: lease.Annotations{"history": text}}
		Recorder{}.Closing(lease.Closing{Outcome: lease.Abandoned}, r.Annotations)
		if terms := Of(r); len(terms) != 1 || terms[0].Reason != lease.Died {
			t.Errorf("got %+v", terms)
		}
	}
}

func TestLastSuccess(t *testing.T) {
	const (
		plain    = `{"succeededAt":300}`
		schedule = `{"text":"1h"}`
		run      = `{"runs":[{"key":"k","result":"succeeded","at":100}]}`
	)
	for _, tt := range []struct {
		name        string
		annotations lease.Annotations
		want        time.Time
	}{
		{name: "never"},
		{name: "a plain run", annotations: lease.Annotations{"history": plain}, want: time.Unix(300, 0)},
		{name: "a key", annotations: lease.Annotations{"keys": run}, want: time.Unix(100, 0)},
		{name: "a plain run on a schedule's Lease", annotations: lease.Annotations{"history": plain, "schedule": schedule}},
		{name: "a period", annotations: lease.Annotations{"history": plain, "periods": run}, want: time.Unix(100, 0)},
		{name: "a trigger", annotations: lease.Annotations{"trigger": plain, "periods": run}, want: time.Unix(300, 0)},
	} {
		if got := LastSuccess(lease.Record{Version: 1, Annotations: tt.annotations}); !got.Equal(tt.want) {
			t.Errorf("%s: got %v, want %v", tt.name, got, tt.want)
		}
	}
}

func TestTypedNames(t *testing.T) {
	feature := TypedNames{Typed: map[string]string{"feature-x": "feature/x"}}
	for name, want := range map[string]string{"feature-x": "feature/x", "main": "main"} {
		r := lease.Record{Name: name, Annotations: lease.Annotations{}}
		feature.Acquiring(election.View{Name: name}, nil, r.Annotations)
		if got := TypedNameOf(r); got != want {
			t.Errorf("%s was typed as %q, want %q", name, got, want)
		}
	}
}
